"""Functions of a block under one mixture. Each runs the kernel, or else the stages."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from tightbound._mixture import stages
from tightbound._mixture.components import Components, Tails
from tightbound._mixture.tally import MixtureSums
from tightbound._sources import Block, namespace
from tightbound._sources.sampling import TopRows
from tightbound._typing import Array, Floats
from tightbound.variational import _linalg
from tightbound.variational._summaries import per_item

if TYPE_CHECKING:
    from tightbound._kernels.mixture_calls import MixtureKernel

_NEGLIGIBLE, _UNDERFLOW = -30.0, -700.0  # cutoffs on ln r, in sums and in what a caller sees


@dataclass(frozen=True)
class _UnderMixture:
    components: Components
    _kernels: dict[Any, "MixtureKernel"] = field(default_factory=dict, init=False, repr=False)

    @property
    def cost(self) -> int:
        return self.components.cost

    def _kernel(self, values: Floats) -> tuple["MixtureKernel", Floats]:
        """The kernel for rows of this type, and the rows in the precision that it works in."""
        if values.dtype not in self._kernels:
            from tightbound._kernels.mixture_calls import MixtureKernel

            c = self.components
            single = values.dtype == np.float32 and _suits_float32(c)
            dtype = np.dtype(np.float32 if single else np.float64)
            kernel = MixtureKernel(c.means, c.whiteners, c.offsets, c.slopes, int(c.tails), dtype)
            self._kernels[values.dtype] = kernel
        kernel = self._kernels[values.dtype]
        return kernel, np.asarray(values, dtype=kernel.dtype)

    def _evaluated(self, block: Block, *width: int, labels: bool = False) -> Floats:
        kernel, values = self._kernel(block.values)
        out = np.empty((len(values), *width), np.intp if labels else kernel.dtype)
        kernel.evaluate(values, out)
        return out

    def _logits(self, block: Block) -> Array:
        centred = stages.centre(self.components, block.values)
        with np.errstate(over="ignore"):
            return stages.logits(self.components, stages.distances(self.components, centred))


def _suits_float32(components: Components) -> bool:
    """Whether rounding the rows' offsets and the means moves a whitened row by under 1e-4."""
    scaled = components.whiteners * per_item(np.sqrt(2 * components.slopes), components.whiteners)
    inverse_sds = _linalg.diagonals(scaled)
    reach = np.abs(components.means) + 10 / inverse_sds
    magnified = np.abs(scaled) @ reach[..., None] if scaled.ndim == 3 else scaled * reach
    return bool(magnified.max() < 1e3 and inverse_sds.min() > 1e-12 and inverse_sds.max() < 1e12)


class MixturePass(_UnderMixture):
    """The E step, and the sums that the M step needs."""

    def __call__(self, block: Block) -> MixtureSums:
        if not block.compiled:
            return self._defined(block)
        kernel, values = self._kernel(block.values)
        totals, counts, first, second = kernel.summarise(values, block.weights)
        sums = counts[1], first, second
        if self.components.tails is Tails.STUDENT:
            for array in sums:
                array *= per_item(self.components.peak_scales, array)
        return MixtureSums(kernel.means, totals[0], totals[1], counts[0], *sums)

    def _defined(self, block: Block) -> MixtureSums:
        xp, components = namespace(block.values), self.components
        centred = stages.centre(components, block.values)
        distances = stages.distances(components, centred)
        logits = stages.logits(components, distances)
        shares, log_density = stages.responsibilities(logits, _NEGLIGIBLE)
        shares = shares * block.weights
        pulls = stages.pulls(components, shares, distances)
        sums = (
            xp.sum(shares, axis=1),
            xp.sum(pulls, axis=1),
            *stages.scatter(centred, pulls, dense=components.whiteners.ndim == 3),
        )
        return MixtureSums(
            components.means,
            float(xp.vecdot(block.weights, log_density)),
            float(xp.sum(xp.vecdot(shares, log_density - logits))),
            *(sums if xp is np else (np.from_dlpack(array) for array in sums)),
        )


class Labels(_UnderMixture):
    """Each row's most responsible component."""

    def __call__(self, block: Block) -> Array:
        if block.compiled:
            return self._evaluated(block, labels=True)
        return namespace(block.values).argmax(self._logits(block), axis=0)


class Probabilities(_UnderMixture):
    """Each row's responsibilities."""

    def __call__(self, block: Block) -> Array:
        if block.compiled:
            shares = self._evaluated(block, len(self.components.means))
        else:
            shares = stages.responsibilities(self._logits(block), _UNDERFLOW)[0].mT
        return namespace(shares).astype(shares, block.values.dtype, copy=False)


class Certainty(Probabilities):
    """Each row's largest responsibility."""

    def __call__(self, block: Block) -> Array:
        return namespace(block.values).max(super().__call__(block), axis=1)


class LogDensities(_UnderMixture):
    """Each row's ln Σ_k ρ_k, as float64."""

    def __call__(self, block: Block) -> Array:
        if block.compiled:
            return self._evaluated(block).astype(np.float64, copy=False)
        return stages.responsibilities(self._logits(block), _UNDERFLOW)[1]


class LogLikelihood(LogDensities):
    """The weighted sum of the log densities."""

    def __call__(self, block: Block) -> float:
        return float(np.sum(super().__call__(block) * block.weights))


@dataclass(frozen=True)
class WorstRows(LogDensities):
    """The rows of lowest density. Their keys are their log densities, negated."""

    size: int

    def __call__(self, block: Block) -> TopRows:
        return TopRows.of(block, -super().__call__(block), self.size)
