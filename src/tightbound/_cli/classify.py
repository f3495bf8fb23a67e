"""`tightbound classify`."""

import re
from typing import Any

from tightbound._cli import options
from tightbound._cli.coefficients import coefficients
from tightbound._cli.job import Job, read_aloud
from tightbound._cli.results import encoder_of, inputs_of, notice_unseen_levels, steps_of
from tightbound._cli.targets import Target
from tightbound._cli.terminal import notice, working
from tightbound._cli.training import LargeTraining, Training
from tightbound._cli.verdict import Verdict
from tightbound._estimator.listing import Listing
from tightbound._features.fewer import FewerFeatures
from tightbound._io import InputError, counted
from tightbound._io.features import Use
from tightbound._logistic.terms import surest
from tightbound._text import aligned, listed
from tightbound._typing import Indices

_MOST_TERMS = 120


def run(command: options.Classify) -> None:
    _check_options(command)
    with Job.open(
        command, Use.ANYTHING, command.target, whole=bool(command.reduce or command.select)
    ) as job:
        _classify(job, command)


def _classify(job: Job, command: options.Classify) -> None:
    target = Target.of(job.table, command.target, command.positive)
    test = (
        None
        if command.test is None
        else read_aloud(command.test, command.rules, command.quiet, False)
    )
    with working(command.quiet) as report:
        training = (LargeTraining if job.input.pieces else Training)(command, job, target, report)
        _notice_labels(command, training.target, training.sizes)
        model, verdict = training.final(), None
        if test is not None:
            with test.placing():
                notice_unseen_levels(model, inputs_of(model, test.table), command.quiet)
                verdict = training.tested(model, test.table)
        verdict = verdict or training.validated()
        findings = training.findings() | verdict.findings()

    terms, first = coefficients(model, training.target.positive), steps_of(model)[0]
    findings |= {
        "target": target.name,
        "classes": verdict.classes,
        "rows_labelled": int(training.sizes[1:].sum()),
        "coefficients": terms,
        "references": encoder_of(model).references_,  # type: ignore[union-attr]
    }
    if isinstance(first, FewerFeatures):
        findings |= {
            "n_features": first.n_features_,
            "errors": getattr(first, "errors_", Listing()),
        }
        if first.method == "select":
            findings["columns_selected"] = first.feature_names_in_[first.support_].tolist()
    summary = [
        verdict.headline(target.name),
        f"The log loss is {findings['log_loss']:.3f}. Both are {verdict.how}.",
    ]
    summary += _fewer(findings)

    def page() -> Any:
        from tightbound._report.classes import classes_page

        return classes_page(summary, findings, verdict, training.target.positive)

    job.finish(model, findings, [*summary, *_tables(findings, verdict)], page, test)


def _check_options(command: options.Classify) -> None:
    if command.reduce and command.select:
        raise InputError("Give --reduce or --select, not both.")
    if command.scheduler and (command.reduce or command.select):
        raise InputError(
            "--reduce and --select work on a table in memory, so not with --scheduler."
        )
    for option, size in {"--reduce": command.reduce, "--select": command.select}.items():
        if size is not None and not re.fullmatch(r"auto|[1-9][0-9]{0,8}", size):
            raise InputError(f"{option} must be auto or a number from 1 up; got {size}.")
    if not re.fullmatch(r"auto|ard|(?=.*[1-9])[0-9]{0,9}\.?[0-9]{1,9}", command.prior):
        raise InputError(f"--prior must be auto, ard or a positive sd; got {command.prior}.")
    if command.prior != "auto" and command.method == "mixture":
        raise InputError("--prior is for --method logistic.")
    if bad := [pair for pair in command.reference or () if "=" not in pair]:
        raise InputError(f"--reference must be COLUMN=LEVEL; got {bad[0]}.")


def _notice_labels(command: options.Classify, target: Target, counts: Indices) -> None:
    unlabelled, *sizes = counts.tolist()
    if unlabelled:
        use = "help to shape the classes" if command.method == "mixture" else "are only predicted"
        notice(f"Rows with no {target.name} ({unlabelled:,}) {use}.", command.quiet)
    if lone := [str(label) for label, size in zip(target.classes, sizes, strict=True) if size == 1]:
        notice(
            f"A class with one row is learned, but cannot be tested: {listed(lone)}.", command.quiet
        )


def _fewer(findings: dict[str, Any]) -> list[str]:
    if "columns_selected" in findings:
        return [
            f"Selected {counted(findings['n_features'], 'column')}: "
            f"{listed(findings['columns_selected'])}."
        ]
    if "n_features" in findings:
        return [f"Reduced to {counted(findings['n_features'], 'principal component')}."]
    return []


def _tables(findings: dict[str, Any], verdict: Verdict) -> list[str]:
    lines = aligned(confusion) if (confusion := verdict.table()) else []
    if errors := findings.get("errors"):
        rows = [
            [
                f"{e['n_features']}{' (chosen)' * e['chosen']}",
                f"{e['error']:.1%}",
                f"{e['log_loss']:.3f}",
            ]
            for e in errors
        ]
        lines += aligned([["features", "error", "log loss"], *rows])
    if terms := findings["coefficients"]:
        keys = [
            key
            for key in ("class", "term", "mean", "lower", "upper", "odds_ratio")
            if key in terms[0]
        ]
        shown = surest(terms, _MOST_TERMS)
        more = f" These are the surest {len(shown)} of {len(terms):,}; --json has all." * (
            len(shown) < len(terms)
        )
        lines += [
            "",
            str(Listing(({key: row[key] for key in keys} for row in shown), terms.note + more)),
        ]
        if references := [f"{name}={level}" for name, level in findings["references"].items()]:
            lines.append(f"Levels are compared with: {listed(references)}")
    return [line for block in lines for line in block.split("\n")]
