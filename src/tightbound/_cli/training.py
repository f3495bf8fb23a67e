"""Fitting the pipeline of `classify`, and testing it on rows that it has not seen."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from tightbound._cli import options
from tightbound._cli.job import Job
from tightbound._cli.results import inputs_of
from tightbound._cli.targets import Target
from tightbound._cli.terminal import notice
from tightbound._cli.verdict import Verdict
from tightbound._estimator.folds import Part, fit_with, stratified_folds
from tightbound._features.encoder import TableEncoder
from tightbound._features.fewer import FewerFeatures
from tightbound._features.tables import is_tally
from tightbound._io import counted
from tightbound._io.features import check_names
from tightbound._io.table import Table
from tightbound._lazy import lazy
from tightbound._logistic.estimator import BayesianLogisticRegression
from tightbound._mixture.classifier import MixtureClassifier
from tightbound._sources import Block, Source
from tightbound._sources.sampling import Chance
from tightbound._text import listed
from tightbound._typing import Floats, Indices

_FOLDS = 5
_MOST_HELD_OUT = 100_000


@dataclass
class Training:
    """For a table in memory, which is cross-validated."""

    command: options.Classify
    job: Job
    target: Target
    report: Callable[[str], None]

    @lazy
    def sizes(self) -> Indices:
        """The rows with no label, and then those of each class."""
        return np.bincount(self._codes + 1)

    def findings(self) -> dict[str, Any]:
        return self.job.findings()

    def final(self) -> Pipeline:
        return self._fitted(Part(np.arange(len(self._codes)), self._weights), self._references())

    def validated(self) -> Verdict:
        table, tests, shares = self.job.features.values, [], []
        tallied = is_tally(table, self._weights)
        folds = stratified_folds(self._codes, self._weights, _FOLDS, self.command.seed, tallied)
        for n, (train, test) in enumerate(folds, 1):
            self.report(f"fold {n} of {_FOLDS}")
            # References serve only to show the coefficients, and a fold may lack a rare one.
            shares.append(_shares(self._fitted(train, None), table[test.rows], self.target))
            tests.append(test)
        rows, weights = map(np.concatenate, zip(*tests, strict=True))
        cases = counted(int(weights.sum()), "case") if tallied else counted(len(rows), "row")
        how = f"from {cases}, each predicted by a model not fitted to it"
        truth = self._codes[rows]
        return Verdict(self.target.classes, np.vstack(shares), truth, weights, how, tallied)

    def tested(self, model: Pipeline, test: Table) -> Verdict | None:
        """None if the table has no labels."""
        if self.target.name not in test.names:
            return None
        target = self.target.knowing(self.target.spelled(test).drop_nulls().unique())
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

    @lazy
    def _codes(self) -> Indices:
        return self.target.codes(self.job.table)

    @lazy
    def _weights(self) -> Floats:
        return np.ones(len(self._codes)) if self.job.weights is None else self.job.weights

    def _fitted(self, part: Part, references: dict[str, str] | None) -> Pipeline:
        """A whole new pipeline, which learns from these rows alone."""
        command = self.command
        usable = (self._codes[part.rows] >= 0) | (command.method == "mixture")
        rows, weights = part.rows[usable], part.weights[usable]
        encoder, classifier = self._encoder(references), self._classifier()
        model = Pipeline([("encode", encoder), ("classify", classifier)])
        if size := command.reduce or command.select:
            method, wanted = (
                "reduce" if command.reduce else "select",
                size if size == "auto" else int(size),
            )
            fewer = FewerFeatures(
                classifier,
                method,
                wanted,
                encoder=encoder,
                random_state=command.seed,
                verbose=self.report,
            )
            model = Pipeline([("classify", fewer)])
        labels = self.target.labels(self._codes[rows])
        return fit_with(model, self.job.features.values[rows], labels, weights)

    def _encoder(self, references: dict[str, str] | None) -> TableEncoder:
        gaps = "fill" if self.command.method == "logistic" and not self.command.reduce else "keep"
        return self.job.encoder(gaps=gaps, reference=references)

    def _classifier(self) -> Any:
        command = self.command
        shared: dict[str, Any] = {"device": command.device}
        shared["verbose"] = 0 if "auto" in (command.reduce, command.select) else self.report
        if command.method == "mixture":
            return MixtureClassifier(random_state=command.seed, **shared)
        variance: Any = (
            command.prior if command.prior in ("auto", "ard") else float(command.prior) ** 2
        )
        return BayesianLogisticRegression(prior_variance=variance, standardize=True, **shared)

    def _references(self) -> dict[str, str] | None:
        pairs = [pair.partition("=") for pair in self.command.reference or ()]
        check_names(self.job.names, "--reference", [name for name, _, _ in pairs])
        return {name: level for name, _, level in pairs} or None


@dataclass
class LargeTraining(Training):
    """For a table in pieces. Its sample sets the encoding, and some rows are held out."""

    def __post_init__(self) -> None:
        job, sampled = self.job, self.target
        self._encode = self._encoder(self._references()).fit(
            job.features.values, sample_weight=job.weights
        )
        self._all = job.rows(self._encode, lambda table: sampled.spelled(table).to_numpy())
        counts = self._all.reduce(lambda block: Counter(block.targets.tolist()))
        self.target = sampled.knowing(counts.keys() - {None}, alike=True)
        vars(self)["sizes"] = np.array(
            [counts[None], *(counts[str(c)] for c in self.target.classes)]
        )

    def findings(self) -> dict[str, Any]:
        return self.job.findings(self._all)

    def final(self) -> Pipeline:
        return Pipeline([("encode", self._encode), ("classify", self._fit(self._all))])

    def validated(self) -> Verdict:
        chance = Chance(min(1 / _FOLDS, _MOST_HELD_OUT / self.sizes.sum()), self.command.seed + 1)
        classifier = self._fit(self._all.reweighed(lambda block: ~chance(block)))
        test = self._all.reweighed(lambda block: chance(block) & _has_label(block)).gathered()
        indices = {str(label): n for n, label in enumerate(self.target.classes)}
        truth = np.array([indices[label] for label in test.targets])  # type: ignore[union-attr]
        how = f"from {counted(len(truth), 'row')} that were held out of a second fit"
        return Verdict(
            self.target.classes,
            _shares(classifier, test.values, self.target),
            truth,
            test.weights,
            how,
        )

    def _fit(self, rows: Source) -> Any:
        if self.command.method == "logistic" and self.sizes[0]:
            rows = rows.reweighed(_has_label)
        typed = {str(label): label for label in self.target.classes} | {None: None}

        def with_types(block: Block) -> Block:
            return block._replace(targets=np.array([*map(typed.get, block.targets)], dtype=object))

        return self._classifier().fit(rows.edited(with_types))


def _has_label(block: Block) -> Any:
    return np.not_equal(block.targets, None)  # type: ignore[call-overload]


def _shares(model: Any, rows: Any, target: Target) -> Floats:
    """In the order of the target's classes, some of which the model may never have seen."""
    shares = np.zeros((len(rows), len(target.classes)))
    shares[:, [target.classes.index(label) for label in model.classes_]] = model.predict_proba(rows)
    return shares
