"""The maximum-likelihood estimator."""

from typing import Any

from numpy.typing import ArrayLike

from tightbound._mixture.estimator import MixtureEstimator, Sizes, sizes_asked
from tightbound._mixture.forms import Form
from tightbound._mixture.likelihood import Estimate, MaximumLikelihood
from tightbound._mixture.model import AnyModel
from tightbound._mixture.survey import Survey
from tightbound.variational._progress import Verbose


class GaussianMixture(MixtureEstimator):
    """A mixture of Gaussians, fitted by maximum likelihood with EM.

    It takes the arguments of `sklearn.mixture.GaussianMixture` and has its attributes. Those
    below are new, or have other defaults.

    Parameters
    ----------
    n_components : int, range or "auto", default=1
        A range or "auto" chooses by BIC.
    covariance_type : str, default="full"
        "full", "tied", "diag", "tied_diag", "spherical", "tied_spherical", or "auto" to choose.
    strategy : "auto" or "plain", default="auto"
        "auto" searches for the best optimum and accelerates the steps. "plain" is the textbook
        iteration on all rows from one start.
    tol : float, default=None
        The gain in mean log likelihood at which to stop. None follows the number of rows.
    reg_covar : float, default=None
        Added to the variances. None adds nothing, and only keeps a component from collapsing,
        in any units; under "plain" it is 1e-6.
    max_iter : int, default=1000
        The most steps on all rows.
    verbose : int or callable, default=0
        1 shows progress on standard error. A function is called with each message.
    n_jobs : int, default=None
        The number of threads. None is every core allowed. It never changes the result.
    device : str, default=None
        A PyTorch device, such as "cuda", for the passes over all rows.

    Attributes
    ----------
    n_components_ : int
        The number of components that hold rows.
    covariance_type_ : str
        The form of `covariances_`.
    selection_ : list of dict
        A row for each structure compared. `pandas.DataFrame` takes it as it is.
    """

    def __init__(
        self,
        n_components: Sizes = 1,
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
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.n_jobs = n_jobs
        self.device = device

    def _model(self, form: Form, survey: Survey) -> MaximumLikelihood:
        if self._plain:
            return MaximumLikelihood(form, self._ridge)
        alone = sizes_asked("n_components", self.n_components) == [1]
        return MaximumLikelihood.guarded(form, survey, self._ridge, alone)

    def _bound_unit(self, survey: Survey) -> float:
        return survey.total_weight

    def _fewest(self, n_components: int) -> int:
        return n_components

    def _state_at(self, model: AnyModel, point: Estimate, survey: Survey) -> Estimate:
        return point
