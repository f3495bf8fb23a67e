"""The estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.utils.validation import check_is_fitted

from tightbound._estimator import arguments
from tightbound._estimator.classifier import Classifier
from tightbound._estimator.convergence import warn_unless_converged
from tightbound._estimator.labelled import ByClass, ClassWeights, with_labels
from tightbound._estimator.labels import class_factors
from tightbound._estimator.listing import Listing
from tightbound._estimator.rows import remember_columns, rows_to_fit, rows_to_predict
from tightbound._logistic import batches
from tightbound._logistic.belief import Belief
from tightbound._logistic.fitting import Climbed, Fitting
from tightbound._logistic.posterior import Posterior
from tightbound._logistic.predictions import Intervals, Likeliest, Probabilities
from tightbound._logistic.terms import terms
from tightbound._sources import Source, single_threaded_blas
from tightbound._typing import Floats, Rows
from tightbound.variational._progress import Verbose, reporter

_LARGEST_COVARIANCE = 12_000


class BayesianLogisticRegression(Classifier):
    """Logistic regression with a Gaussian posterior over its coefficients.

    Parameters
    ----------
    method : "quadrature" or "bound", default="quadrature"
        "bound" is Jaakkola and Jordan's, whose error bars are too narrow. More than two classes
        use a softmax with a bound of its own, under either name.
    prior_variance : "auto", "ard", float, vector or matrix, default="auto"
        "auto" learns one variance and "ard" one for each column, both on standardised columns.
        Numbers are used as given, on the raw columns.
    prior_mean : float or array shaped like `coef_` or like one row of it, default=0.0
        In the raw columns' units.
    intercept_variance : float, default=100.0
        Of the logit at the columns' means under a learned prior; else of the raw intercept.
    fit_intercept : bool, default=True
    min_prior_variance : float, default=0.25
        The floor of "auto". It falls where there are fewer than three rows to a column.
    standardize : bool, default=False
        Whether one number given as `prior_variance` is for standardised columns, as "auto" is.
    class_weight : dict or "balanced", default=None
    max_iter : int, default=5000
    tol : float, default=None
        The gain in the bound at which to stop. None follows the size of the problem.
    verbose : int or callable, default=0
    n_jobs : int, default=None
        The number of threads. None is every core allowed. It never changes the result.
    device : str, default=None
        A PyTorch device, such as "cuda", for the passes over all rows.

    Attributes
    ----------
    coef_, coef_std_ : arrays of shape (1, n_features) or (n_classes, n_features)
        Posterior means and sds. With many classes, each column's coefficients sum to 0.
    intercept_, intercept_std_ : arrays of shape (1,) or (n_classes,)
    covariance_ : array
        Of each class's coefficients and then its intercept, class by class. Built when read.
    support_ : mask of shape (n_features,)
        The columns whose 95% interval excludes 0, for any class.
    lower_bound_ : float
        On the log evidence; it compares models of the same labels.
    classes_, converged_, n_iter_, lower_bounds_
    """

    takes_gaps, takes_sparse = False, True

    def __init__(
        self,
        method: str = "quadrature",
        prior_variance: ArrayLike = "auto",
        prior_mean: ArrayLike = 0.0,
        intercept_variance: float = 100.0,
        fit_intercept: bool = True,
        *,
        min_prior_variance: float = 0.25,
        standardize: bool = False,
        class_weight: Any = None,
        max_iter: int = 5000,
        tol: float | None = None,
        verbose: Verbose = 0,
        n_jobs: int | None = None,
        device: Any = None,
    ) -> None:
        self.method = method
        self.prior_variance = prior_variance
        self.prior_mean = prior_mean
        self.intercept_variance = intercept_variance
        self.fit_intercept = fit_intercept
        self.min_prior_variance = min_prior_variance
        self.standardize = standardize
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: Rows, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Rows may be sparse, and labels of any type. A weight counts repeats of its row."""
        opened = rows_to_fit(self, X, sample_weight, y)
        rows, classes, fitting = self._prepared(opened, y, None)
        with single_threaded_blas():
            self._show(*fitting(rows), classes)
        self._crowded = (
            fitting.belief.is_named("auto") and fitting.belief.room(rows.census.weight) < 1
        )
        remember_columns(self, X, opened)
        self.__dict__.pop("_memory", None)
        return self

    def partial_fit(
        self,
        X: Rows,
        y: Any = None,
        classes: Any = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add these rows to all that were seen before.

        The first call must name all `classes`, unless its own rows have every one.
        """
        if isinstance(self.class_weight, str):
            raise ValueError(
                "One batch cannot tell how to balance the classes; give class_weight a dict."
            )
        if again := self.__sklearn_is_fitted__():
            if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
                raise ValueError(f"classes={classes!r} is not the same as on the first call.")
            classes = self.classes_
        opened = rows_to_fit(self, X, sample_weight, y, again=again)
        rows, classes, fitting = self._prepared(opened, y, classes)
        earlier = getattr(self, "_posterior", None), getattr(self, "_memory", None)
        with single_threaded_blas():
            posterior, ascent, self._memory = batches.absorb(fitting, *earlier, rows)
            self._show(posterior, ascent, classes)
        self._crowded = posterior.span is not None and fitting.belief.is_named("auto")
        if not again:
            remember_columns(self, X, opened)
        return self

    def _prepared(self, opened: Source, y: Any, classes: Any) -> tuple[Source, Any, Fitting]:
        arguments.check_choice("method", self.method, ["quadrature", "bound"])
        arguments.check_whole("max_iter", self.max_iter, 1)
        arguments.check_optional_number("tol", self.tol, zero_allowed=True)
        rows, classes = with_labels(opened, y, classes=classes)
        if self.class_weight is not None:
            totals = ClassWeights(len(classes))
            factors = class_factors(self.class_weight, classes, lambda: rows.reduce(totals)[1:])
            rows = rows.reweighed(ByClass(factors))
        belief = Belief.of(self, len(classes) if len(classes) > 2 else 1, rows.n_columns)
        report = reporter(self.verbose)
        return (
            rows,
            classes,
            Fitting(belief, self.method == "quadrature", self.max_iter, self.tol, report),
        )

    def _show(self, posterior: Posterior, ascent: Climbed, classes: Any) -> None:
        mean, sd, size = posterior.raw_mean, posterior.raw_sd(), len(posterior.frame.scale)
        self.classes_ = classes
        self.coef_, self.intercept_ = mean[:, :size], mean[:, size:].sum(1)
        self.coef_std_, self.intercept_std_ = sd[:, :size], sd[:, size:].sum(1)
        self.support_ = (np.abs(self.coef_) > ndtri(0.975) * self.coef_std_).any(0)
        self.lower_bound_, self.lower_bounds_ = ascent.bound, ascent.bounds
        self.n_iter_ = len(ascent.bounds)
        self._posterior: Posterior = posterior
        self.converged_ = warn_unless_converged(ascent.stop, self.max_iter, self.tol)

    @property
    def covariance_(self) -> Floats:
        check_is_fitted(self)
        size = self._posterior.n_noises
        if size > _LARGEST_COVARIANCE:
            raise AttributeError(
                f"covariance_ is not built for over {_LARGEST_COVARIANCE:,} parameters; "
                "use coef_std_ or sample_coef."
            )
        root = self._posterior.raw_deviations(np.eye(size)).reshape(size, -1)
        return root.T @ root

    def predict_proba(self, X: Rows) -> Floats:
        """Each row's probability of each class, averaged over the posterior."""
        return rows_to_predict(self, X).map(Probabilities(self._posterior))

    def predict_log_proba(self, X: Rows) -> Floats:
        return self._finished(X, _logs)

    def decision_function(self, X: Rows) -> Floats:
        """The log-odds of `predict_proba`; with many classes, its logarithms."""
        return self._finished(X, _log_odds)

    def _ranker(self) -> Probabilities:
        return Probabilities(self._posterior)

    def _chooser(self) -> Likeliest:
        return Likeliest(self._posterior)

    def predict_interval(self, X: Rows, level: float = 0.95) -> Floats:
        """Central posterior intervals, as (lower, upper) along the last axis.

        They are for the probability of `classes_[1]` or, with many classes, for that of each.
        """
        rows = rows_to_predict(self, X)
        return rows.map(Intervals(self._posterior, _checked_level(level)))

    def sample_coef(self, n: int = 1, random_state: Any = None) -> Floats:
        """Posterior draws of the coefficients: (n, n_features), or (n, n_classes, n_features)."""
        check_is_fitted(self)
        arguments.check_whole("n", n, 1)
        noise = arguments.generator(random_state).standard_normal((n, self._posterior.n_noises))
        draws = self.coef_ + self._posterior.raw_deviations(noise)[..., : self.n_features_in_]
        return draws[:, 0] if len(self.classes_) == 2 else draws

    def summary(
        self, level: float = 0.95, *, names: Sequence[str] | None = None, positive: Any = None
    ) -> Listing:
        """Each coefficient's mean, sd, interval, odds ratio and chance of being positive.

        `names` are those of the columns, as from a pipeline's `get_feature_names_out`. With two
        classes, the log-odds are of the `positive` one, which is otherwise `classes_[1]`.
        """
        check_is_fitted(self)
        level, posterior = _checked_level(level), self._posterior
        if names is None:
            names = getattr(
                self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)]
            )
        if positive is not None and (
            len(self.classes_) > 2 or positive not in self.classes_.tolist()
        ):
            raise ValueError(f"positive must be one of two classes; got {positive!r}.")
        flipped = positive is not None and positive == self.classes_[0]
        names = [*map(str, names), "intercept"][: posterior.frame.size]
        means = np.column_stack([self.coef_, self.intercept_]) * (-1 if flipped else 1)
        sds = np.column_stack([self.coef_std_, self.intercept_std_])
        many = len(self.classes_) > 2
        rows = [
            {"class": label} | term if many else term
            for label, mean, sd in zip(self.classes_.tolist(), means, sds, strict=False)
            for term in terms(names, mean, sd, level)
        ]
        against = (
            "each class against the average class"
            if many
            else f"{self.classes_[1 - flipped]} against {self.classes_[0 + flipped]}"
        )
        note = f"Log-odds of {against}, per unit of each column, with {level * 100:g}% intervals."
        if not posterior.q.dense:
            note += " These are too narrow: the covariance is diagonal plus low rank."
        elif self._crowded:
            note += " With so few rows a column, strong effects are shrunk too; try the ard prior."
        elif self.method == "bound" and not many:
            note += " Under method='bound' these are too narrow."
        return Listing(rows, note)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_posterior")


def _logs(shares: Floats) -> Floats:
    return np.log(np.maximum(shares, 1e-300))


def _log_odds(shares: Floats) -> Floats:
    if shares.shape[1] > 2:
        return _logs(shares)
    shares = np.maximum(shares, 1e-300)
    return np.log(shares[:, 1] / shares[:, 0])


def _checked_level(level: float) -> float:
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, as 0.95 does; got {level!r}.")
    return level
