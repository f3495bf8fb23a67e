"""How either mixture is fitted: from the user's arguments to a start or a search, and a finish."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from tightbound._estimator import arguments
from tightbound._estimator.convergence import warn_unless_converged
from tightbound._estimator.rows import remember_columns, rows_to_fit
from tightbound._estimator.values import without_blank_rows
from tightbound._mixture import batches, selection, starts
from tightbound._mixture.assigned import AssignableMixture
from tightbound._mixture.density import Density
from tightbound._mixture.fit import Fit
from tightbound._mixture.forms import FORMS, Form, forms_to_compare
from tightbound._mixture.given import Given
from tightbound._mixture.likelihood import Estimate
from tightbound._mixture.model import AnyModel
from tightbound._mixture.search import Search
from tightbound._mixture.spaces import Space
from tightbound._mixture.survey import Survey
from tightbound._mixture.trials import Trials
from tightbound._sources import Source, single_threaded_blas
from tightbound._typing import Indices, Rows
from tightbound.variational import Stop
from tightbound.variational._progress import Verbose, reporter

Sizes = int | str | Sequence[int]
_SCIKIT_LEARN_STEPS = "_e_step", "_m_step", "_initialize", "_initialize_parameters"


class MixtureEstimator(AssignableMixture, ABC):
    strategy: str
    tol: float | None
    reg_covar: float | None
    max_iter: int
    n_init: int
    init_params: str
    weights_init: ArrayLike | None
    means_init: ArrayLike | None
    precisions_init: ArrayLike | None
    warm_start: bool
    verbose: Verbose
    verbose_interval: int
    _is_bayesian: ClassVar[bool] = False

    @abstractmethod
    def _model(self, form: Form, survey: Survey) -> AnyModel: ...

    @abstractmethod
    def _bound_unit(self, survey: Survey) -> float:
        """What `tol` and `lower_bound_` are measured in, as a multiple of the total bound."""

    @abstractmethod
    def _fewest(self, n_components: int) -> int:
        """How many components must be in use, when the user asks for this many."""

    @abstractmethod
    def _state_at(self, model: AnyModel, point: Estimate, survey: Survey) -> Any:
        """The model's state that starts from these parameters."""

    def fit(self, X: Rows, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the rows of X. A weight counts repeats of its row."""
        self._check_arguments()
        rows = rows_to_fit(self, X, sample_weight)
        fit = self._fit_rows(without_blank_rows(rows, X))
        remember_columns(self, X, rows)
        self.__dict__.pop("_memory", None)
        warn_unless_converged(fit.ascent.stop, self.max_iter, self.tol)
        return self

    def partial_fit(
        self, X: Rows, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add these rows to all that were seen before. They may bring new components."""
        self._check_arguments()
        if again := self.__sklearn_is_fitted__():
            self._follow_attributes()
        memory = getattr(self, "_memory", None)
        rows = without_blank_rows(rows_to_fit(self, X, sample_weight, again=again), X, again)

        def search(sample: Source) -> batches.Learned:
            fit = self._fit_rows(sample)
            return batches.Learned.of(fit, Space(sample.n_columns), self.n_components_)

        if again and memory is None:
            memory = batches.recalled(self, self._density.n_rows, rows, search)
        self._memory: batches.Memory = batches.absorb(memory, rows, search)
        learned = self._memory.learned
        self._show(learned.fit.model, learned.state, learned.tally.counts.sum())
        self.n_components_ = learned.notes
        if not again:
            remember_columns(self, X, rows)
        return self

    def _fit_rows(self, rows: Source) -> Fit:
        rng = arguments.generator(self.random_state)
        survey = Survey.of(rows, rng)
        most = max(sizes_asked("n_components", self.n_components), default=1)
        survey.check_room(most, "components")
        with single_threaded_blas():
            try:
                fits = self._fits(survey, rng)
                self._store(fits, survey)
            except np.linalg.LinAlgError as error:
                raise ValueError(
                    "A component collapsed onto too few distinct rows to have a covariance. "
                    "Use strategy='auto', a larger reg_covar, or fewer components."
                ) from error
        return fits[0]

    def fit_predict(
        self, X: Rows, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Indices:
        """Fit, and return each row's most probable component."""
        return self.fit(X, y, sample_weight).predict(X)

    def _check_arguments(self) -> None:
        if overridden := [name for name in _SCIKIT_LEARN_STEPS if hasattr(self, name)]:
            raise TypeError(
                f"{overridden[0]} would never be called: it is private to scikit-learn's mixtures. "
                "To change a step, write a tightbound.variational.Model."
            )
        sizes_asked("n_components", self.n_components)
        arguments.check_choice("covariance_type", self.covariance_type, [*FORMS, "auto"])
        arguments.check_choice("strategy", self.strategy, ["auto", "plain"])
        arguments.check_choice("init_params", self.init_params, starts.SEEDINGS)
        arguments.check_optional_number("tol", self.tol, zero_allowed=True)
        arguments.check_optional_number("reg_covar", self.reg_covar, zero_allowed=True)
        arguments.check_whole("max_iter", self.max_iter, 0)
        arguments.check_whole("n_init", self.n_init, 1)
        arguments.check_whole("verbose_interval", self.verbose_interval, 1)

    @property
    def _plain(self) -> bool:
        return self.strategy == "plain"

    @property
    def _ridge(self) -> float:
        if self.reg_covar is None:
            return 1e-6 if self._plain else 0.0
        return float(self.reg_covar)

    def _fits(self, survey: Survey, rng: np.random.Generator) -> list[Fit]:
        """Every structure that was compared, with the winner first."""
        report = reporter(self.verbose)
        rows, accelerate = (survey.source, False) if self._plain else (survey.rows, True)
        # A smaller gain would be lost in the rounding of a pass.
        noise = 1e-6 * survey.total_weight * (rows.dtype == np.float32)
        unit = self._bound_unit(survey)
        tol = max(survey.tolerance, noise) if self.tol is None else self.tol * unit
        climb = selection.Finish(
            rows, self.max_iter, tol, report, accelerate, self.verbose_interval
        )
        if self.warm_start and self.__sklearn_is_fitted__():
            before = getattr(self, "lower_bound_", -np.inf) * unit
            return [climb.continued(*self._warm_start(survey), before)]
        forms = forms_to_compare(self.covariance_type, survey, self._is_bayesian)
        models = [self._model(form, survey) for form in forms]
        sizes = sizes_asked("n_components", self.n_components)
        given = Given.start(forms, sizes, survey.source.n_columns, self)
        if given is not None or (self._plain and len(sizes) == len(models) == 1):
            seeding = starts.SEEDINGS[self.init_params]
            given = given or Given(sizes[0])
            fits = []
            for model in models:
                tries = (
                    climb(model, self._start(model, given, survey, seeding, rng))
                    for _ in range(self.n_init if given.means is None else 1)
                )
                fits.append(max(tries, key=lambda fit: fit.ascent.bound))
            return fits if len(fits) == 1 else sorted(fits, key=lambda fit: -fit.score)

        search = Search(Trials(survey, rng, report), self.n_init, self.init_params)
        if len(sizes) > 1:
            return selection.find_each(search, models, climb, sizes)
        if sizes:
            search.trials.fewest, search.trials.most = self._fewest(sizes[0]), sizes[0]
        return selection.find(search, models, climb, *sizes)

    def _start(
        self,
        model: AnyModel,
        given: Given,
        survey: Survey,
        seeding: starts.Seeding,
        rng: np.random.Generator,
    ) -> Any:
        """A state from what was given, and from the rows nearest to each centre for the rest."""
        weights, means, covariances = given.weights, given.means, given.covariances
        if weights is None or means is None or covariances is None:
            metric = 1 / np.sqrt(survey.columns.variance)
            seeds = starts.without_gaps(survey.sample, survey.columns.mean)
            centres = seeding(seeds, given.size, metric, rng) if means is None else means
            tally = starts.nearest(survey.sample, centres, metric, model.form.dense).padded(
                given.size
            )
            state = model.state_for(tally * float(survey.total_weight / tally.counts.sum()))
            if weights is None and means is None and covariances is None:
                return state
            sizes = np.maximum(tally.counts, survey.least_count)
            weights = sizes / sizes.sum() if weights is None else weights
            means = state.components.means if means is None else means
            covariances = state.covariances if covariances is None else covariances
        return self._state_at(model, Estimate.of(weights, means, covariances), survey)

    def _warm_start(self, survey: Survey) -> tuple[AnyModel, Any]:
        self._follow_attributes()
        size, n_columns = self.means_.shape
        sizes = sizes_asked("n_components", self.n_components) or [size]
        same_form = self.covariance_type in ("auto", self.covariance_type_)
        if n_columns != survey.source.n_columns or size not in sizes or not same_form:
            raise ValueError(
                f"warm_start continues the last fit, which had {size} {self.covariance_type_} "
                f"components on {n_columns} columns; these must stay the same."
            )
        form = FORMS[self.covariance_type_]
        model = self._model(form, survey)
        return model, self._resumed(model, survey)

    def _resumed(self, model: AnyModel, survey: Survey) -> Any:
        covariances = model.form.to_stack(self.covariances_, self.means_.shape[1])
        return self._state_at(model, Estimate.of(self.weights_, self.means_, covariances), survey)

    def _store(self, fits: list[Fit], survey: Survey) -> None:
        fit, unit = fits[0], self._bound_unit(survey)
        if fit.ascent.stop is Stop.NOT_FINITE:
            raise np.linalg.LinAlgError(fit.ascent.stop.value)
        model, state = fit.model, fit.state
        # A textbook step ends with its update. So must a fit that `warm_start` may take further.
        if self.max_iter and (self._plain or len(fit.ascent.bounds) == self.max_iter):
            state = model.update(state, fit.step.summary)
        self._show(model, state, survey.total_weight)
        self.n_components_ = int((fit.step.summary.counts > survey.least_count).sum())
        self.converged_ = fit.ascent.stop is Stop.CONVERGED
        self.lower_bound_ = fit.ascent.bound / unit
        self.lower_bounds_ = [bound / unit for bound in fit.ascent.bounds[: self.max_iter]]
        self.n_iter_ = len(self.lower_bounds_)
        self.selection_ = selection.table(fits, survey)

    def _show(self, model: AnyModel, state: Any, weight: float) -> None:
        density = Density(model.density(state), model.weights(state), float(weight))
        self._publish(model.form, state, density, model.n_parameters(state))


def sizes_asked(name: str, value: Any) -> list[int]:
    """The numbers of components to choose among; none for "auto"."""
    if isinstance(value, str) and value == "auto":
        return []
    sizes = list(value[:10_000]) if isinstance(value, range | list | tuple) else [value]
    if not sizes or not all(isinstance(size, Integral) and int(size) >= 1 for size in sizes):
        raise ValueError(
            f'{name} must be "auto", a whole number from 1 up, or a range of them; got {value!r}.'
        )
    return sorted({int(size) for size in sizes})
