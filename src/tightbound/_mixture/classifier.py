"""The estimator with a mixture for each class."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin

from tightbound._estimator import arguments
from tightbound._estimator.base import Estimator
from tightbound._estimator.labels import encode_labels
from tightbound._estimator.progress import Verbose, reporter
from tightbound._estimator.rows import (
    remember_columns,
    rows_to_fit,
    rows_to_predict,
    without_blank_rows,
)
from tightbound._mixture import starts
from tightbound._mixture.classes import Classes, ClassLogits, PartlyLabelled
from tightbound._mixture.fit import Fit
from tightbound._mixture.forms import FORMS, forms_to_compare
from tightbound._mixture.grouping import Setting
from tightbound._mixture.kinship import like_the_others
from tightbound._mixture.mapped import MappedMixture
from tightbound._mixture.posterior import Prior, VariationalBayes
from tightbound._mixture.search import Search
from tightbound._mixture.survey import Survey
from tightbound._mixture.tally import Tally
from tightbound._mixture.trials import Trials
from tightbound._sources import ArraySource, single_threaded_blas
from tightbound._typing import Floats, Indices
from tightbound.variational import ascend

_LEAST_SHARE = 0.01  # of an unlabelled row, for the search of a class to see it
_MOST_LOST, _MOST_SWAYED = 0.1, 0.3  # of the labelled rows, and of the others
_FORMS_COMPARED = "full", "tied", "diag"


class MixtureClassifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Classifies by Bayes' rule, with a Bayesian mixture as the density of each class.

    Each class gets the number and form of components that its rows support. A small class borrows
    its shape from the others. Missing values are integrated out. Rows with no label are used too.

    Parameters
    ----------
    n_components : "auto" or int, default="auto"
        The most components in a class.
    covariance_type : str, default="auto"
        One of the forms of `GaussianMixture`, which then holds within each class.
    unlabelled : label, default=None
        A label that means "unknown", such as -1. None and NaN always do.
    random_state : int, Generator, RandomState or None, default=0
    verbose : int or callable, default=0
    n_jobs : int, default=None

    Attributes
    ----------
    classes_ : array
    class_prior_ : array of shape (n_classes,)
    mixtures_ : list of estimators
        The density of each class.
    n_components_ : array of shape (n_classes,)
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        covariance_type: str = "auto",
        unlabelled: Any = None,
        random_state: Any = 0,
        verbose: Verbose = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.unlabelled = unlabelled
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """A weight counts repeats of its row."""
        if self.n_components != "auto":
            arguments.check_whole('n_components, unless it is "auto",', self.n_components, 1)
        arguments.check_choice("covariance_type", self.covariance_type, [*FORMS, "auto"])
        rng, rows = arguments.generator(self.random_state), rows_to_fit(self, X, sample_weight)
        labels = encode_labels(y, rows.weights, self.unlabelled, partly=True)
        n_classes, targets = len(labels.classes), labels.targets
        counts = np.bincount(targets + 1, rows.weights, n_classes + 1)[1:]
        rows = replace(without_blank_rows(rows, X), targets=targets)
        if not (seen := np.bincount(targets + 1, rows.weights, n_classes + 1))[1:].all():
            raise ValueError(
                f"The rows of class {labels.classes[seen[1:].argmin()]} have no values."
            )
        with single_threaded_blas():
            setting = Setting.of(Survey.of(rows, rng))
            members = [rows.take(np.flatnonzero(targets == c)) for c in range(n_classes)]
            fits = list(self._fit_each(members, setting, rng))
            if seen[0]:
                fits, counts = self._with_unlabelled(rows, setting, fits, rng)
        self.mixtures_ = [MappedMixture.of(X, setting.space, fit, self) for fit in fits]
        self.classes_, self.class_prior_ = labels.classes, counts / counts.sum()
        self.n_components_ = np.array([fit.size for fit in fits])
        densities = [mixture._density.components for mixture in self.mixtures_]
        self._logits = ClassLogits(densities, np.log(self.class_prior_))
        remember_columns(self, X)
        return self

    def predict_log_proba(self, X: ArrayLike) -> Floats:
        rows = rows_to_predict(self, X)
        return log_softmax(self.mixtures_[0].space.view(rows).map(self._logits), axis=1)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each row's probability of each class, given the columns that it has."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: ArrayLike) -> Any:
        """Each row's most probable class."""
        best = self.predict_log_proba(X).argmax(1)
        return self.classes_[best]

    def _fit_each(
        self, members: list[ArraySource], setting: Setting, rng: np.random.Generator
    ) -> Iterator[Fit]:
        """The best of a search among a class's own rows and one Gaussian like the other classes."""
        report, columns = reporter(self.verbose), setting.survey.columns
        forms = forms_to_compare(self.covariance_type, setting.survey)
        forms = [form for form in forms if len(forms) == 1 or form.name in _FORMS_COMPARED]
        models = [VariationalBayes(form, Prior(), columns, setting.blur) for form in forms]
        surveys = [setting.survey.of_part(rows, setting.space.forward) for rows in members]
        tallies = [_one_gaussian(survey) for survey in surveys]
        for survey, tally in zip(surveys, tallies, strict=True):
            trials = Trials(survey, rng, report, share=1 / len(members) ** 0.5)
            if not isinstance(self.n_components, str):
                trials.most = self.n_components
            fits = [Search(trials).run(models)] if tally.counts[0] > 2 else []
            if not fits or self.covariance_type in ("auto", "full", "tied"):
                others = [other.moments[0] for other in tallies if other is not tally]
                model = like_the_others(models[0], tally.moments[0], others)
                fits.append(trials.climb(model, survey.rows, model.state_for(tally)))
            yield max((trials.finish(fit) for fit in fits), key=lambda fit: fit.score)

    def _with_unlabelled(
        self, rows: ArraySource, setting: Setting, fits: list[Fit], rng: np.random.Generator
    ) -> tuple[list[Fit], Floats]:
        """Share the rows out, search again on each class's share, and share them out again.

        Where the table's groups are not its classes, unlabelled rows drag the classes away from
        their labels. The second search is then dropped. If that is not enough, the unlabelled rows
        together count only as much as the labelled.
        """
        known = rows.targets >= 0  # type: ignore[operator]

        def guesses(fits: list[Fit]) -> Indices:
            logits = ClassLogits([fit.state.components for fit in fits], np.zeros(len(fits)))
            return setting.space.view(rows).map(logits).argmax(1)

        def faithful(shared: list[Fit]) -> bool:
            moved = guesses(shared) != guesses(fits)
            lost, swayed = (
                np.average(moved[part], 0, rows.weights[part]) for part in (known, ~known)
            )
            return bool(lost <= _MOST_LOST and swayed <= _MOST_SWAYED)

        members, *first = self._shared_out(rows, setting, fits)
        if not faithful(first[0]):
            factor = min(1.0, rows.weights[known].sum() / rows.weights[~known].sum())
            weights = rows.weights * np.where(known, 1.0, factor)
            return self._shared_out(replace(rows, weights=weights), setting, fits)[1:]
        second = self._shared_out(rows, setting, list(self._fit_each(members, setting, rng)))[1:]
        return second if faithful(second[0]) else (first[0], first[1])

    def _shared_out(
        self, rows: ArraySource, setting: Setting, fits: list[Fit]
    ) -> tuple[list[ArraySource], list[Fit], Floats]:
        """Climb with the unlabelled rows. Returns each class's rows, its fit, and its weight."""
        model, view = PartlyLabelled([fit.model for fit in fits]), setting.space.view(rows)
        mixing = model.prior.updated(np.array([fit.weight for fit in fits]))
        start, tol = (
            Classes([fit.state for fit in fits], mixing),
            1e-4 * setting.survey.total_weight,
        )
        ascent = ascend(model, view, start, max_iter=200, tol=tol)
        members = []
        for shares in view.map(model.pass_for(ascent.state).shares).T:
            own: Indices = np.flatnonzero(shares > _LEAST_SHARE)
            members.append(replace(rows.take(own), weights=(rows.weights * shares)[own]))
        parts = zip(fits, ascent.state.states, ascent.last.summary.each, strict=True)
        return members, [fit.moved_to(*part) for fit, *part in parts], ascent.last.summary.counts


def _one_gaussian(survey: Survey) -> Tally:
    columns = survey.columns
    tally = starts.nearest(survey.sample, columns.mean[None], columns.variance**-0.5, dense=True)
    if survey.sample.gaps:  # they were filled from the whole table's mean; fill them from its own
        tally = starts.nearest(
            survey.sample, tally.moments.mean, columns.variance**-0.5, dense=True
        )
    return tally * float(survey.total_weight / tally.counts[0])
