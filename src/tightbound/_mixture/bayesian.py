"""The variational estimator."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tightbound._estimator import arguments
from tightbound._mixture.estimator import MixtureEstimator, Sizes
from tightbound._mixture.forms import Form
from tightbound._mixture.given import checked_stack
from tightbound._mixture.likelihood import Estimate
from tightbound._mixture.model import AnyModel
from tightbound._mixture.passes import MixturePass
from tightbound._mixture.posterior import Posterior, Prior, VariationalBayes, Weights
from tightbound._mixture.survey import Survey
from tightbound.variational import Dirichlet, StickBreaking, _linalg
from tightbound.variational._progress import Verbose

_WEIGHT_PRIORS: dict[str, type[Weights]] = {
    "dirichlet_distribution": Dirichlet,
    "dirichlet_process": StickBreaking,
}


class BayesianGaussianMixture(MixtureEstimator):
    """A mixture of Gaussians, fitted by variational Bayes.

    It takes the arguments of `sklearn.mixture.BayesianGaussianMixture` and those of
    `tightbound.GaussianMixture`, and has the attributes of both. `score_samples` and `sample` use
    the posterior predictive density, a mixture of Student-t distributions.

    Parameters
    ----------
    n_components : int, range or "auto", default="auto"
        A number is an upper limit: the arrays keep that length, and spare components are empty.
    tol : float, default=None
        The gain in the total bound at which to stop. None follows the number of rows.
    weight_concentration_prior_type : str, default="dirichlet_distribution"
        Or "dirichlet_process", for stick-breaking.
    weight_concentration_prior : float, default=None
        None is 1.
    mean_prior : array of shape (n_features,), default=None
        None is the mean of the rows.
    degrees_of_freedom_prior : float, default=None
        None is n_features + 2.
    mean_precision_prior, covariance_prior : default=None
        None learns them from the bound.

    Attributes
    ----------
    lower_bound_ : float
        The complete bound on the log evidence, comparable between any fits to the same rows.
    """

    _is_bayesian = True

    def __init__(
        self,
        n_components: Sizes = "auto",
        *,
        covariance_type: str = "full",
        strategy: str = "auto",
        tol: float | None = None,
        reg_covar: float | None = None,
        max_iter: int = 1000,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        weight_concentration_prior_type: str = "dirichlet_distribution",
        weight_concentration_prior: float | None = None,
        mean_precision_prior: float | None = None,
        mean_prior: ArrayLike | None = None,
        degrees_of_freedom_prior: float | None = None,
        covariance_prior: ArrayLike | None = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: Verbose = 0,
        verbose_interval: int = 10,
        n_jobs: int | None = None,
        device: Any = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.strategy = strategy
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.weight_concentration_prior_type = weight_concentration_prior_type
        self.weight_concentration_prior = weight_concentration_prior
        self.mean_precision_prior = mean_precision_prior
        self.mean_prior = mean_prior
        self.degrees_of_freedom_prior = degrees_of_freedom_prior
        self.covariance_prior = covariance_prior
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.n_jobs = n_jobs
        self.device = device

    def _check_arguments(self) -> None:
        super()._check_arguments()
        kind = self.weight_concentration_prior_type
        arguments.check_choice("weight_concentration_prior_type", kind, _WEIGHT_PRIORS)
        for name in (
            "weight_concentration_prior",
            "mean_precision_prior",
            "degrees_of_freedom_prior",
        ):
            arguments.check_optional_number(name, getattr(self, name), zero_allowed=False)
        if self.covariance_prior is not None and self.covariance_type == "auto":
            raise ValueError("covariance_prior needs a named covariance_type.")

    def _model(self, form: Form, survey: Survey) -> VariationalBayes:
        columns = survey.columns
        blur = np.zeros_like(columns.mean)
        if not self._plain:
            blur = columns.least_blur if self.reg_covar is None else columns.rounding_variance
        return VariationalBayes(form, self._prior(form, len(blur)), columns, blur, self._ridge)

    def _prior(self, form: Form, n_columns: int) -> Prior:
        mean, dof, scale = self.mean_prior, self.degrees_of_freedom_prior, self.covariance_prior
        if dof is not None and form.dense and dof <= n_columns - 1:
            raise ValueError(
                f"degrees_of_freedom_prior must exceed {n_columns - 1}, one less than the number "
                f"of columns; got {dof}."
            )
        return Prior(
            _WEIGHT_PRIORS[self.weight_concentration_prior_type],
            float(self.weight_concentration_prior or 1.0),
            int(self.n_components) if isinstance(self.n_components, Integral) else 0,
            None if mean is None else arguments.checked_array("mean_prior", mean, (n_columns,)),
            None if self.mean_precision_prior is None else float(self.mean_precision_prior),
            None if dof is None else float(dof),
            None
            if scale is None
            else checked_stack("covariance_prior", scale, form, None, n_columns),
        )

    def _bound_unit(self, survey: Survey) -> float:
        return 1.0

    def _fewest(self, n_components: int) -> int:
        return 1

    def _state_at(self, model: AnyModel, point: Estimate, survey: Survey) -> Any:
        return model.state_for(survey.rows.reduce(MixturePass(point.components)).tally)

    def _resumed(self, model: AnyModel, survey: Survey) -> Any:
        last = getattr(self, "_posterior", None)
        return super()._resumed(model, survey) if last is None else last

    def _show(self, model: AnyModel, state: Posterior, weight: float) -> None:
        super()._show(model, state, weight)
        form, prior, dof = model.form.reported, state.prior, state.gaussians.precision.dof
        self._posterior = state
        self.weight_concentration_prior_ = float(self.weight_concentration_prior or 1.0)
        self.weight_concentration_ = state.mixing.concentration
        self.mean_precision_prior_ = float(prior.mean_precision[0])
        self.mean_precision_ = state.gaussians.mean_precision.copy()
        self.mean_prior_ = prior.mean[0].copy()
        self.degrees_of_freedom_prior_ = float(prior.precision.dof[0])
        self.degrees_of_freedom_ = float(dof[0]) if form.tied else dof.copy()
        stack = prior.precision.inverse_scale.copy()
        scale = form.to_public(_linalg.as_dense(stack) if form.dense else stack)
        self.covariance_prior_ = scale if form.tied else scale[0]
