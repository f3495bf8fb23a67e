"""`tightbound reduce`."""

import re
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from tightbound._cli import options
from tightbound._cli.job import Job
from tightbound._cli.terminal import working
from tightbound._estimator.folds import fit_with
from tightbound._features.pca import PCA
from tightbound._features.scaler import Scaler
from tightbound._io import InputError, counted
from tightbound._io.features import Use
from tightbound._text import aligned

_MOST_AXES, _USUAL_SHARE = 24, 0.95


def run(command: options.Reduce) -> None:
    pca = PCA(
        _parse_d(command.d or "auto"), center=not command.no_center, random_state=command.seed
    )
    job = Job.open(command, Use.NUMBERS)
    # With the unbiased sd, standardised columns have variances that sum to their number.
    scaler = Scaler(command.scale.value, ddof=1, with_mean=pca.center)
    scaling = [("scale", scaler)] * (command.scale != "none")
    model = Pipeline([("encode", job.encoder(gaps="keep")), *scaling, ("reduce", pca)])
    if isinstance(pca.n_components, int) and pca.n_components > (
        most := min(job.features.values.shape)
    ):
        raise InputError(f"-d {command.d} is more axes than this table has: at most {most}.")
    with working(command.quiet):
        fit_with(model, job.features.values, None, job.weights)
        # Where the noise is uneven, the evidence keeps nearly every axis, which reduces nothing.
        if command.d is None and pca.n_components_ > max(_MOST_AXES, pca.n_features_in_ / 2):
            pca.set_params(n_components=_USUAL_SHARE)
            fit_with(model, job.features.values, None, job.weights)

    names, shares = list(model[0].get_feature_names_out()), pca.explained_variance_ratio_
    findings = job.findings() | {
        "n_components": pca.n_components_,
        "explained_variance": pca.explained_variance_.tolist(),
        "explained_variance_ratio": shares.tolist(),
        "reconstruction_error": pca.reconstruction_error_,
        "loadings": [dict(zip(names, axis, strict=True)) for axis in pca.components_.tolist()],
    }
    subject = "1 axis keeps" if len(shares) == 1 else f"{len(shares):,} axes keep"
    whole = "variance" if pca.center else "sum of squares"
    size = f"{counted(len(names), 'column')} and {counted(findings['rows'], 'row')}"
    headline = f"{subject} {shares.sum():.1%} of the {whole} in {size}."
    axes = [["axis", "variance", "share", "so far", "heaviest loadings"]]
    for n, axis in enumerate(pca.components_[:_MOST_AXES]):
        heaviest = ", ".join(
            f"{names[j][:20]} {axis[j]:+.2f}" for j in np.argsort(-np.abs(axis))[:2]
        )
        figures = (
            f"{pca.explained_variance_[n]:.4g}",
            f"{shares[n]:.1%}",
            f"{shares[: n + 1].sum():.1%}",
        )
        axes.append([f"pc{n + 1}", *figures, heaviest])

    def page() -> Any:
        from tightbound._report.axes import axes_page

        return axes_page(headline, axes, pca, names, model[:-1].transform(job.features.values))

    job.finish(model, findings, [headline, *aligned(axes)], page)


def _parse_d(text: str) -> int | float | str:
    if re.fullmatch(r"[1-9][0-9]{0,8}", text):
        return int(text)
    if re.fullmatch(r"0?\.[0-9]*[1-9][0-9]*|1\.0+", text):
        return float(text)
    if text != "auto":
        raise InputError(f"-d must be a count, a share such as 0.95, or auto; got {text}.")
    return text
