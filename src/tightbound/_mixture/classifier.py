"""The estimator with a mixture for each class."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tightbound._estimator import arguments
from tightbound._estimator.classifier import Classifier
from tightbound._estimator.labelled import ByClass, ClassWeights, with_labels
from tightbound._estimator.rows import (
    remember_columns,
    rows_to_fit,
)
from tightbound._estimator.values import without_blank_rows
from tightbound._mixture import starts
from tightbound._mixture.classes import ClassLogits
from tightbound._mixture.doubt import learn_trust, tempered
from tightbound._mixture.fit import Fit
from tightbound._mixture.forms import FORMS, forms_to_compare
from tightbound._mixture.grouping import Setting
from tightbound._mixture.kinship import like_the_others
from tightbound._mixture.mapped import MappedMixture
from tightbound._mixture.posterior import Prior, VariationalBayes
from tightbound._mixture.search import Search
from tightbound._mixture.sharing import Sharing
from tightbound._mixture.survey import Survey
from tightbound._mixture.trials import Trials
from tightbound._sources import Source, Then, single_threaded_blas
from tightbound._typing import Floats, Rows
from tightbound.variational._progress import Verbose, reporter

_FORMS_COMPARED = "full", "tied", "diag"


class MixtureClassifier(Classifier):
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
    device : str, default=None
        A PyTorch device, such as "cuda", for the passes over all rows.

    Attributes
    ----------
    classes_ : array
    class_prior_ : array of shape (n_classes,)
    mixtures_ : list of estimators
        The density of each class.
    n_components_ : array of shape (n_classes,)
    trust_ : float
        Log-odds beyond about this size are shrunk. Set it to infinity for Bayes' rule as it stands.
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
        device: Any = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.unlabelled = unlabelled
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: Rows, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """A weight counts repeats of its row."""
        if self.n_components != "auto":
            arguments.check_whole('n_components, unless it is "auto",', self.n_components, 1)
        arguments.check_choice("covariance_type", self.covariance_type, [*FORMS, "auto"])
        rng, opened = arguments.generator(self.random_state), rows_to_fit(self, X, sample_weight, y)
        rows, classes = with_labels(opened, y, self.unlabelled, partly=True)
        counts = rows.reduce(ClassWeights(len(classes)))[1:]
        rows = without_blank_rows(rows, X)
        if not (seen := rows.reduce(ClassWeights(len(classes))))[1:].all():
            raise ValueError(f"The rows of class {classes[seen[1:].argmin()]} have no values.")
        with single_threaded_blas():
            setting = Setting.of(Survey.of(rows, rng))
            members = [rows.reweighed(ByClass(own)) for own in np.eye(len(seen))[:-1]]
            fits = list(self._fit_each(members, setting, rng))
            if seen[0]:
                fits, counts = self._with_unlabelled(Sharing(rows, setting), fits, seen, rng)
        remember_columns(self, X, opened)
        self.mixtures_ = [MappedMixture.of(setting.space, fit, self, fit.weight) for fit in fits]
        self.classes_, self.class_prior_ = classes, counts / counts.sum()
        self.n_components_ = np.array([fit.size for fit in fits])
        densities = [mixture._density.components for mixture in self.mixtures_]
        self._logits = ClassLogits(densities, np.log(self.class_prior_))
        labelled = rows.reweighed(ByClass(np.append(np.ones(len(classes)), 0.0)))
        n_means = len(classes) * setting.space.n_columns
        self.trust_ = learn_trust(labelled, self._ranker(), self.class_prior_, n_means)
        return self

    def predict_log_proba(self, X: Rows) -> Floats:
        return self._finished(X, self._tempered)

    def predict_proba(self, X: Rows) -> Floats:
        """Each row's probability of each class, given the columns that it has."""
        return self._finished(X, lambda logits: np.exp(self._tempered(logits)))

    def _tempered(self, logits: Floats) -> Floats:
        return tempered(logits, self.trust_, self.class_prior_)

    def _ranker(self) -> Then:
        forward, logits = self.mixtures_[0].space.forward, self._logits
        return Then(lambda block: block._replace(values=forward(block.values)), logits, logits.cost)

    def _fit_each(
        self, members: list[Source], setting: Setting, rng: np.random.Generator
    ) -> Iterator[Fit]:
        """The best of a search among a class's own rows and one Gaussian like the other classes."""
        report, columns = reporter(self.verbose), setting.survey.columns
        forms = forms_to_compare(self.covariance_type, setting.survey, bayesian=True)
        forms = [form for form in forms if len(forms) == 1 or form.name in _FORMS_COMPARED]
        models = [VariationalBayes(form, Prior(), columns, setting.blur) for form in forms]
        surveys = [setting.survey.of_part(rows, setting.space.forward) for rows in members]
        tallies = [starts.one_gaussian(survey, dense=True) for survey in surveys]
        for survey, tally in zip(surveys, tallies, strict=True):
            trials = Trials(survey, rng, report, share=1 / len(members) ** 0.5)
            if not isinstance(self.n_components, str):
                trials.most = self.n_components
            fits = [Search(trials, hasty=True).run(models)] if tally.counts[0] > 2 else []
            if not fits or self.covariance_type in ("auto", "full", "tied"):
                others = [other.moments[0] for other in tallies if other is not tally]
                model = like_the_others(models[0], tally.moments[0], others)
                fits.append(trials.climb(model, survey.rows, model.state_for(tally)))
            yield max((trials.finish(fit) for fit in fits), key=lambda fit: fit.score)

    def _with_unlabelled(
        self, sharing: Sharing, fits: list[Fit], seen: Floats, rng: np.random.Generator
    ) -> tuple[list[Fit], Floats]:
        """Share the rows out, search again on each class's share, and share them out again.

        Where the table's groups are not its classes, unlabelled rows drag the classes away from
        their labels. The second search is then dropped. If that is not enough, the unlabelled rows
        together count only as much as the labelled.
        """
        first = sharing.climbed(fits)
        if not sharing.is_faithful(fits, first.fits):
            factors = np.append(np.ones(len(fits)), min(1.0, seen[1:].sum() / seen[0]))
            return replace(sharing, rows=sharing.rows.reweighed(ByClass(factors))).climbed(fits)[:2]
        members = sharing.members(first)
        second = sharing.climbed(list(self._fit_each(members, sharing.setting, rng)))
        return (second if sharing.is_faithful(fits, second.fits) else first)[:2]
