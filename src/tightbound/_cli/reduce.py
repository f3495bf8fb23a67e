"""`tightbound reduce`."""

import re
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from tightbound._cli import options
from tightbound._cli.job import Job
from tightbound._cli.terminal import working
from tightbound._features.pca import PCA
from tightbound._features.scaler import Scaler
from tightbound._io import InputError, counted
from tightbound._io.features import Use
from tightbound._text import aligned

_MOST_AXES, _USUAL_SHARE = 24, 0.95


def run(command: options.Reduce) -> None:
    size, center = _parse_d(command.d or "auto"), not command.no_center
    with Job.open(command, Use.NUMBERS) as job:
        _reduce(
            job, command, PCA(size, center=center, random_state=command.seed, device=command.device)
        )


def _reduce(job: Job, command: options.Reduce, pca: PCA) -> None:
    most = len(job.names) if job.input.pieces else min(job.features.values.shape)
    if isinstance(pca.n_components, int) and pca.n_components > most:
        raise InputError(f"-d {command.d} is more axes than this table has: at most {most}.")
    with working(command.quiet):
        encoder = job.encoder(gaps="keep").fit(job.features.values, sample_weight=job.weights)
        rows, steps = job.rows(encoder), [("encode", encoder)]
        findings = job.findings(rows, encoder.columns_)
        if not job.input.pieces:
            rows = rows.knowing(compiled=False)  # two passes are over before Numba has loaded
        if command.scale != "none":
            # With the unbiased sd, standardised columns have variances that sum to their number.
            scaler = Scaler(command.scale.value, ddof=1, with_mean=pca.center).fit(rows)
            rows = rows.through(
                lambda values: (values - scaler.mean_) / scaler.scale_, rows.n_columns
            )
            steps.append(("scale", scaler))
        pca.fit(rows)
        # Where the noise is uneven, the evidence keeps nearly every axis, which reduces nothing.
        if command.d is None and pca.n_components_ > max(_MOST_AXES, pca.n_features_in_ / 2):
            pca.set_params(n_components=_USUAL_SHARE).fit(rows)
    model = Pipeline([*steps, ("reduce", pca)])

    names, shares = list(model[0].get_feature_names_out()), pca.explained_variance_ratio_
    findings |= {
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
