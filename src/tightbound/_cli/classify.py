"""`tightbound classify`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from tightbound._cli import options
from tightbound._cli.coefficients import coefficients
from tightbound._cli.job import Job, read_aloud
from tightbound._cli.results import encoder_of, inputs_of, notice_unseen_levels, steps_of
from tightbound._cli.targets import Target
from tightbound._cli.terminal import notice, working
from tightbound._cli.verdict import Verdict
from tightbound._estimator.folds import fit_with, stratified_folds
from tightbound._estimator.listing import Listing
from tightbound._features.fewer import FewerFeatures
from tightbound._io import InputError, counted
from tightbound._io.features import Use, check_names
from tightbound._io.table import Table
from tightbound._logistic.estimator import BayesianLogisticRegression
from tightbound._logistic.terms import surest
from tightbound._mixture.classifier import MixtureClassifier
from tightbound._text import aligned, listed
from tightbound._typing import Floats, Indices

_FOLDS, _MOST_TERMS = 5, 120


def run(command: options.Classify) -> None:
    _check_options(command)
    job = Job.open(command, Use.ANYTHING, command.target)
    target = Target.of(job.table, command.target, command.positive)
    test = command.test and read_aloud(command.test, command.rules, command.quiet)
    codes = target.codes(job.table)
    _notice_labels(command, target, codes)
    with working(command.quiet) as report:
        weights = np.ones(len(codes)) if job.weights is None else job.weights
        training = Training(command, job, target, codes, weights, report)
        model = training.fitted(np.arange(len(codes)))
        if test:
            notice_unseen_levels(model, test, command.quiet)
        verdict = (test and training.tested(model, test)) or training.cross_validated()

    terms, first = coefficients(model, target.positive), steps_of(model)[0]
    findings = (
        job.findings()
        | verdict.findings()
        | {
            "target": target.name,
            "classes": verdict.classes,
            "rows_labelled": int((codes >= 0).sum()),
            "coefficients": terms,
            "references": encoder_of(model).references_,  # type: ignore[union-attr]
        }
    )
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

        return classes_page(summary, findings, verdict, target.positive)

    job.finish(model, findings, [*summary, *_tables(findings, verdict)], page, test)


@dataclass(frozen=True)
class Training:
    command: options.Classify
    job: Job
    target: Target
    codes: Indices
    weights: Floats
    report: Callable[[str], None]

    def fitted(self, rows: Indices) -> Pipeline:
        """A whole new pipeline, which learns from these rows alone."""
        if self.command.method == "logistic":
            rows = rows[self.codes[rows] >= 0]
        table = self.job.features.values[rows]
        # References serve only to show the coefficients, and a fold may lack a rare one.
        references = self._references() if len(rows) >= (self.codes >= 0).sum() else {}
        gaps = "fill" if self.command.method == "logistic" and not self.command.reduce else "keep"
        encoder, classifier = (
            self.job.encoder(gaps=gaps, reference=references or None),
            self._classifier(),
        )
        steps = [("encode", encoder), ("classify", classifier)]
        if size := self.command.reduce or self.command.select:
            method, wanted = (
                "reduce" if self.command.reduce else "select",
                size if size == "auto" else int(size),
            )
            fewer = FewerFeatures(
                classifier, method, wanted, encoder=encoder, random_state=self.command.seed
            )
            steps = [("classify", fewer)]
        return fit_with(
            Pipeline(steps), table, self.target.labels(self.codes[rows]), self.weights[rows]
        )

    def cross_validated(self) -> Verdict:
        shares = np.zeros((len(self.codes), len(self.target.classes)))
        for n, (train, test) in enumerate(
            stratified_folds(self.codes, self.weights, _FOLDS, self.command.seed), 1
        ):
            self.report(f"fold {n} of {_FOLDS}")
            shares[test] = _shares(self.fitted(train), self.job.features.values[test], self.target)
        tested = shares.any(1)
        how = f"from {counted(int(tested.sum()), 'row')}, each predicted by a model that had not seen it"
        return Verdict(
            self.target.classes, shares[tested], self.codes[tested], self.weights[tested], how
        )

    def tested(self, model: Pipeline, test: Table) -> Verdict | None:
        """None if the table has no labels."""
        if self.target.name not in test.names:
            return None
        target = self.target.knowing(test)
        if not (known := (codes := target.codes(test)) >= 0).any():
            return None
        if new := target.classes[len(self.target.classes) :]:
            notice(
                f"Only the test rows have the classes {listed(new)}, which count as errors.",
                self.command.quiet,
            )
        shares = _shares(model, inputs_of(model, test).filter(known), target)
        how = f"from the {counted(len(shares), 'labelled row')} of {self.command.test}"
        return Verdict(target.classes, shares, codes[known], np.ones(len(shares)), how)

    def _classifier(self) -> Any:
        if self.command.method == "mixture":
            return MixtureClassifier(random_state=self.command.seed, verbose=self.report)
        prior = self.command.prior
        variance: Any = prior if prior in ("auto", "ard") else float(prior) ** 2
        return BayesianLogisticRegression(
            prior_variance=variance, standardize=True, verbose=self.report
        )

    def _references(self) -> dict[str, str]:
        pairs = [pair.partition("=") for pair in self.command.reference or ()]
        check_names(self.job.names, "--reference", [name for name, _, _ in pairs])
        return {name: level for name, _, level in pairs}


def _shares(model: Pipeline, rows: Any, target: Target) -> Floats:
    """In the order of the target's classes, some of which the model may never have seen."""
    shares = np.zeros((len(rows), len(target.classes)))
    shares[:, [target.classes.index(label) for label in model.classes_]] = model.predict_proba(rows)
    return shares


def _check_options(command: options.Classify) -> None:
    if command.reduce and command.select:
        raise InputError("Give --reduce or --select, not both.")
    for option, size in {"--reduce": command.reduce, "--select": command.select}.items():
        if size is not None and not re.fullmatch(r"auto|[1-9][0-9]{0,8}", size):
            raise InputError(f"{option} must be auto or a number from 1 up; got {size}.")
    if not re.fullmatch(r"auto|ard|(?=.*[1-9])[0-9]{0,9}\.?[0-9]{1,9}", command.prior):
        raise InputError(f"--prior must be auto, ard or a positive sd; got {command.prior}.")
    if command.prior != "auto" and command.method == "mixture":
        raise InputError("--prior is for --method logistic.")
    if bad := [pair for pair in command.reference or () if "=" not in pair]:
        raise InputError(f"--reference must be COLUMN=LEVEL; got {bad[0]}.")


def _notice_labels(command: options.Classify, target: Target, codes: Indices) -> None:
    unlabelled, *sizes = np.bincount(codes + 1).tolist()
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
            f"Selected {counted(findings['n_features'], 'column')}: {listed(findings['columns_selected'])}."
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
