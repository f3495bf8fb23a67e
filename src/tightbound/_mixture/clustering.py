"""The estimator of groups."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from tightbound._estimator import arguments
from tightbound._estimator.base import Estimator
from tightbound._estimator.convergence import warn_unless_converged
from tightbound._estimator.listing import Listing
from tightbound._estimator.rows import (
    remember_columns,
    rows_to_fit,
    rows_to_predict,
)
from tightbound._estimator.values import without_blank_rows
from tightbound._mixture import batches, selection
from tightbound._mixture.estimator import Sizes, sizes_asked
from tightbound._mixture.fit import Fit
from tightbound._mixture.forms import FORMS, forms_to_compare
from tightbound._mixture.grouping import (
    Setting,
    choose_space,
    rank_groups,
    real_groups,
    rests_on_a_tie,
)
from tightbound._mixture.likelihood import MaximumLikelihood
from tightbound._mixture.mapped import MappedMixture
from tightbound._mixture.model import AnyModel
from tightbound._mixture.passes import Certainty, Labels, Members, Probabilities
from tightbound._mixture.search import Search
from tightbound._mixture.survey import Survey
from tightbound._mixture.trials import Trials
from tightbound._sources import Source, single_threaded_blas
from tightbound._typing import Floats, Indices, Rows
from tightbound.variational._progress import Verbose, reporter

_OVERLAP_CHARGES = {"groups": 0.5, "bound": 0.0, "bic": 0.0}
_MAX_ITER = 2000


class _Groups(NamedTuple):
    order: Indices
    n_groups: int
    bound: float
    selection: Listing


class MixtureClustering(ClusterMixin, Estimator):  # type: ignore[misc]
    """Finds how many groups a table has, their shapes, and how sure each row's group is.

    Groups are Student-t distributions, so outliers and halos need no groups of their own. Skewed
    columns are straightened, and tied values are spread out, where these would pass for groups.

    Parameters
    ----------
    n_clusters : "auto", int or range, default="auto"
        If the criterion would leave some of them empty, "bic" is used instead.
    criterion : "groups", "bound" or "bic", default="groups"
        "groups" is the variational bound less half the entropy of the assignments, which
        prefers distinct groups. "bound" is the best density. "bic" fits Gaussians by maximum
        likelihood to the columns as they are, as mclust and latent profile analysis do.
    covariance_type : str, default="auto"
        One of the forms of `GaussianMixture`, or "auto" to compare them all.
    compute_labels : bool, default=True
        False leaves out `labels_`, which takes memory for every row.
    random_state : int, Generator, RandomState or None, default=0
    verbose : int or callable, default=0
        1 shows progress on standard error. A function is called with each message.
    n_jobs : int, default=None
        The number of threads. None is every core allowed. It never changes the result.
    device : str, default=None
        A PyTorch device, such as "cuda", for the passes over all rows.

    Attributes
    ----------
    labels_ : array of shape (n_samples,)
        Each row's group; 0 is the largest.
    n_clusters_ : int
    cluster_centers_ : array of shape (n_clusters_, n_features)
        In the data's units.
    covariance_type_ : str
    mixture_ : estimator
        The fitted density. Its first `n_clusters_` components are the groups. Any others hold a
        few outliers or one tied value; their rows are labelled with the most probable group.
    selection_ : list of dict
        A row for each structure compared.
    """

    def __init__(
        self,
        n_clusters: Sizes = "auto",
        *,
        criterion: str = "groups",
        covariance_type: str = "auto",
        compute_labels: bool = True,
        random_state: Any = 0,
        verbose: Verbose = 0,
        n_jobs: int | None = None,
        device: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.criterion = criterion
        self.covariance_type = covariance_type
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: Rows, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the groups among the rows of X. A weight counts repeats of its row."""
        self._check_arguments()
        rows = rows_to_fit(self, X, sample_weight)
        learned = self._learn(without_blank_rows(rows, X))
        remember_columns(self, X, rows)
        self._show(learned, learned.fit, learned.notes.order, rows)
        self.__dict__.pop("_memory", None)
        warn_unless_converged(learned.fit.ascent.stop, _MAX_ITER, None)
        return self

    def partial_fit(
        self, X: Rows, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add these rows to all that were seen before, and label them.

        They may bring new groups, and the groups' numbers follow their sizes.
        """
        self._check_arguments()
        again, memory = hasattr(self, "mixture_"), getattr(self, "_memory", None)
        rows = rows_to_fit(self, X, sample_weight, again=again)
        if again and memory is None:
            memory = batches.recalled(
                self.mixture_, self.mixture_._density.n_rows, rows, self._learn
            )
        self._memory: batches.Memory = batches.absorb(
            memory, without_blank_rows(rows, X, again), self._learn
        )
        if not again:
            remember_columns(self, X, rows)
        learned = self._memory.learned
        fit, order = (
            learned.fit.moved_to(learned.state, learned.fit.step.summary),
            learned.notes.order.copy(),
        )
        groups = order[: learned.notes.n_groups]
        groups[:] = groups[np.argsort(-learned.tally.counts[groups], kind="stable")]
        self._show(learned, fit, order, rows)
        return self

    def fit_predict(
        self, X: Rows, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Indices:
        self.fit(X, y, sample_weight)
        return self.labels_ if self.compute_labels else self.predict(X)

    def predict(self, X: Rows) -> Indices:
        """Each row's most probable group."""
        return self._rows(X).map(Labels(self._groups))

    def predict_proba(self, X: Rows) -> Floats:
        """Each row's probability of each group."""
        return self._rows(X).map(Probabilities(self._groups))

    def certainty(self, X: Rows) -> Floats:
        """Each row's probability of its most probable group."""
        return self._rows(X).map(Certainty(self._groups))

    def group_totals(self, X: Rows, sample_weight: ArrayLike | None = None) -> Floats:
        """For each group: its rows, their weight, and the sum of their certainties.

        It takes one pass, and no memory for each row.
        """
        rows = rows_to_predict(self, X, sample_weight)
        return self.mixture_.space.view(rows).reduce(Members(self._groups))

    def score_samples(self, X: Rows) -> Floats:
        """Each row's log density, in the data's units."""
        check_is_fitted(self)
        return self.mixture_.score_samples(X)

    def score(self, X: Rows, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean log density."""
        check_is_fitted(self)
        return self.mixture_.score(X, sample_weight=sample_weight)

    def tail_probability(self, X: Rows) -> Floats:
        """For each row, the chance that a new row is at least as unusual."""
        check_is_fitted(self)
        return self.mixture_.tail_probability(X)

    def impute(self, X: Rows) -> Any:
        """A copy of X with each NaN filled from the rest of its row."""
        check_is_fitted(self)
        return self.mixture_.impute(X)

    def marginal(self, columns: Sequence[int | str]) -> MappedMixture:
        """The density of these columns alone."""
        check_is_fitted(self)
        return self.mixture_.marginal(columns)

    def condition(self, values: Mapping[Any, float]) -> MappedMixture:
        """The density of the other columns, given that these columns have these values."""
        check_is_fitted(self)
        return self.mixture_.condition(values)

    def _check_arguments(self) -> None:
        sizes_asked("n_clusters", self.n_clusters)
        arguments.check_choice("criterion", self.criterion, _OVERLAP_CHARGES)
        arguments.check_choice("covariance_type", self.covariance_type, [*FORMS, "auto"])

    def _learn(self, rows: Source) -> batches.Learned:
        sizes, rng = (
            sizes_asked("n_clusters", self.n_clusters),
            arguments.generator(self.random_state),
        )
        survey = Survey.of(rows, rng)
        survey.check_room(max(sizes, default=1), "groups")
        with single_threaded_blas():
            plain = Setting.of(survey)
            # The bound empties groups that the rows do not need; the likelihood never does.
            for criterion in dict.fromkeys([self.criterion, "bic"]):
                setting, fits = self._sharpest(plain, criterion, sizes, rng)
                is_group = (
                    np.ones(fits[0].size, bool) if sizes else real_groups(fits[0], setting.survey)
                )
                order, n_groups = rank_groups(
                    is_group, fits[0].state.components, setting.survey.rows
                )
                if n_groups >= min(sizes, default=1):
                    break
            else:
                message = f"Only {n_groups} of the {min(sizes)} groups asked for hold any rows."
                warnings.warn(message, ConvergenceWarning, stacklevel=3)
            shift = setting.space.total_log_jacobian(survey.rows)
            table = selection.table(fits, setting.survey, shift)
        found = _Groups(order, n_groups, fits[0].ascent.bound + shift, table)
        return batches.Learned.of(fits[0], setting.space, found)

    def _show(self, learned: batches.Learned, fit: Fit, order: Indices, rows: Source) -> None:
        found, weight = learned.notes, float(learned.tally.counts.sum())
        self.mixture_ = MappedMixture.of(learned.space, fit, self, weight, order)
        self.mixture_.lower_bound_, self.mixture_.selection_ = found.bound, found.selection
        self.n_clusters_, self.selection_ = found.n_groups, found.selection
        self._groups = self.mixture_._assignment[: self.n_clusters_]
        self.cluster_centers_ = self.mixture_.means_[: self.n_clusters_]
        self.covariance_type_ = self.mixture_.covariance_type_
        self.__dict__.pop("labels_", None)
        if self.compute_labels:
            self.labels_ = learned.space.view(rows).map(Labels(self._groups))

    def _rows(self, X: Rows) -> Source:
        rows = rows_to_predict(self, X)
        return self.mixture_.space.view(rows)

    def _sharpest(
        self, setting: Setting, criterion: str, sizes: list[int], rng: np.random.Generator
    ) -> tuple[Setting, list[Fit]]:
        """Ties cannot add to a given number of groups, so they are spread only if they take one."""
        if len(sizes) == 1 and criterion != "bic" and (sharp := setting.sharpened()):
            found, fits = self._search(sharp, criterion, sizes, rng)
            if not rests_on_a_tie(fits[0], found.survey):
                return found, fits
        return self._search(setting, criterion, sizes, rng)

    def _search(
        self, setting: Setting, criterion: str, sizes: list[int], rng: np.random.Generator
    ) -> tuple[Setting, list[Fit]]:
        report, charge = reporter(self.verbose), _OVERLAP_CHARGES[criterion]
        models: Sequence[AnyModel]
        if criterion == "bic":
            forms = forms_to_compare(self.covariance_type, setting.survey, bayesian=False)
            models, hints = [MaximumLikelihood.guarded(form, setting.survey) for form in forms], []
        else:
            pilot = choose_space(setting, charge, lambda rows: Search(Trials(rows, rng, report)))
            setting, hints = pilot.setting, [pilot.fit]
            forms = forms_to_compare(self.covariance_type, setting.survey, bayesian=True)
            models = pilot.models(forms, charge, size_is_free=not sizes)
        survey = setting.survey
        finish = selection.Finish(
            survey.rows, _MAX_ITER, max(survey.tolerance, 1e-7 * survey.total_weight), report
        )
        search = Search(Trials(survey, rng, report), hints=hints)
        if sizes:
            return setting, selection.find_each(search, models, finish, sizes)
        return setting, selection.find(search, models, finish)
