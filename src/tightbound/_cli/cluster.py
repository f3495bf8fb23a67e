"""`tightbound cluster`."""

import re
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from tightbound._cli import options
from tightbound._cli.job import Job
from tightbound._cli.terminal import working
from tightbound._io import InputError, counted
from tightbound._io.features import Use
from tightbound._mixture.clustering import MixtureClustering
from tightbound._mixture.forms import FORMS
from tightbound._text import aligned, listed, to_one_precision

_MOST_NAMES = 24


def run(command: options.Cluster) -> None:
    asked = _parse_k(command.k)
    if command.covariance not in (forms := ["auto", *FORMS]):
        raise InputError(f"--covariance must be one of {listed(forms)}; got {command.covariance}.")
    with Job.open(command, Use.MEASUREMENTS) as job:
        _cluster(job, command, asked)


def _cluster(job: Job, command: options.Cluster, asked: str | int | range) -> None:
    with working(command.quiet) as report:
        encoder = job.encoder(gaps="keep").fit(job.features.values, sample_weight=job.weights)
        rows = job.rows(encoder)
        model = MixtureClustering(
            asked,
            covariance_type=command.covariance,
            criterion=command.criterion.value,
            compute_labels=False,
            random_state=command.seed,
            verbose=report,
            device=command.device,
        ).fit(rows)
        sizes, weights, certainties = model.group_totals(rows)
        findings = job.findings(rows, encoder.columns_)

    centres = encoder.inverse_transform(model.cluster_centers_).tolist()
    findings |= {
        "rows_used": findings["rows"],
        "n_clusters": model.n_clusters_,
        "sizes": sizes.astype(int).tolist(),
        "centres": [dict(zip(encoder.columns_, centre, strict=True)) for centre in centres],
        "certainty": (certainties / np.maximum(sizes, 1)).tolist(),
        "covariance": model.covariance_type_,
        "criterion": command.criterion.value,
        "selection": model.selection_,
    }
    if job.weights is not None:
        findings["weighted_sizes"] = weights.tolist()
    headline, groups = _headline(findings, asked), _groups(findings)

    def page() -> Any:
        from tightbound._report.groups import groups_page

        return groups_page(
            headline, findings, model, encoder, encoder.transform(job.features.values), rows
        )

    # Groups go down the page, unless the columns are too many to fit across it.
    by_group, by_column = aligned(list(zip(*groups, strict=True))), aligned(groups)
    lines = [headline, *(by_group if by_group.count("") <= by_column.count("") else by_column)]
    lines += ["", "A centre is a typical value: outliers and skew move it less than a mean."]
    lines += _fits(findings["selection"]) if isinstance(asked, range) else []
    job.finish(Pipeline([("encode", encoder), ("cluster", model)]), findings, lines, page)


def _parse_k(text: str) -> str | int | range:
    if text == "auto":
        return text
    match = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", text.strip())
    if match is None or not 1 <= int(match[1]) <= int(match[2] or match[1]):
        raise InputError(
            f"-k must be a number from 1 up, a range such as 3-8, or auto; got {text}."
        )
    return range(int(match[1]), int(match[2]) + 1) if match[2] else int(match[1])


def _headline(findings: dict[str, Any], asked: str | int | range) -> str:
    n_groups, rows = findings["n_clusters"], counted(findings["rows_used"], "row")
    if n_groups > 1:
        return f"{n_groups} groups in {rows}, {FORMS[findings['covariance']].phrase}."
    if asked == 1:
        return f"1 group in {rows}, as asked."
    return f"No real groups: the table's {rows} are best seen as one group."


def _groups(findings: dict[str, Any]) -> list[list[str]]:
    sizes, centres = findings.get("weighted_sizes", findings["sizes"]), findings["centres"]
    rows = [
        ["group", *map(str, range(len(sizes)))],
        ["rows", *(f"{size:,}" for size in findings["sizes"])],
        ["share", *(f"{size / sum(sizes):.1%}" for size in sizes)],
        ["certainty", *(f"{certainty:.0%}" for certainty in findings["certainty"])],
    ]
    names = list(centres[0])[:_MOST_NAMES]
    return rows + [
        [name, *to_one_precision([centre[name] for centre in centres])] for name in names
    ]


def _fits(selection: list[dict[str, Any]]) -> list[str]:
    """The best fit of each size."""
    best = {row["n_components"]: row for row in sorted(selection, key=lambda row: row["score"])}
    totals = {
        "aic": "AIC",
        "bic": "BIC",
        "entropy": "entropy",
        "smallest_group": "smallest",
        "score": "score",
    }
    rows = [["groups", "form", "log likelihood", "parameters", *totals.values()]]
    for size, row in sorted(best.items()):
        label, likelihood = f"{size}{' (chosen)' * row['chosen']}", f"{row['log_likelihood']:,.1f}"
        figures = (f"{row[key]:,.1f}" for key in totals)
        rows.append([label, row["covariance_type"], likelihood, str(row["n_parameters"]), *figures])
    return aligned(rows)
