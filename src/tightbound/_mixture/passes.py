"""Functions of a block under one mixture. Each runs the kernel, or else the stages."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from tightbound._lazy import PickledByFields, lazy
from tightbound._mixture import stages
from tightbound._mixture.components import Components, Tails
from tightbound._mixture.gaps import Completion, GapTerms
from tightbound._mixture.tally import MixtureSums
from tightbound._sources import Block, beside, namespace, on_host
from tightbound._sources.sampling import TopRows
from tightbound._typing import Array, Floats
from tightbound.variational import _linalg
from tightbound.variational._summaries import per_item

if TYPE_CHECKING:
    from tightbound._kernels.mixture_calls import MixtureKernel

_NEGLIGIBLE, _UNDERFLOW = -30.0, -700.0  # cutoffs on ln r, in sums and in what a caller sees


@dataclass(frozen=True)
class _UnderMixture(PickledByFields):
    components: Components
    _kernels: dict[Any, "MixtureKernel"] = field(default_factory=dict, init=False, repr=False)

    portable = True

    @property
    def cost(self) -> int:
        return self.components.cost

    def cells(self, gaps: bool) -> int:
        """For each row, the numbers in the largest array of the definition."""
        return int((self.components.whiteners if gaps else self.components.means).size)

    @lazy
    def _gap_terms(self) -> GapTerms:
        return GapTerms(self.components)

    def _kernel(self, block: Block) -> tuple["MixtureKernel", Floats]:
        """The kernel for rows of this kind, and the rows in the precision that it works in."""
        kind = block.values.dtype, block.gaps
        if kind not in self._kernels:
            from tightbound._kernels.mixture_calls import MixtureKernel

            c = self.components
            single = kind == (np.float32, False) and _suits_float32(c)
            dtype = np.dtype(np.float32 if single else np.float64)
            for_gaps = self._gap_terms.for_kernel() if block.gaps else None
            self._kernels[kind] = MixtureKernel(
                c.means, c.whiteners, c.offsets, c.slopes, int(c.tails), dtype, for_gaps
            )
        kernel = self._kernels[kind]
        return kernel, np.asarray(block.values, dtype=kernel.dtype)

    def _evaluated(self, block: Block, *width: int, labels: bool = False) -> Floats:
        kernel, values = self._kernel(block)
        out = np.empty((len(values), *width), np.intp if labels else kernel.dtype)
        kernel.evaluate(values, out)
        return out

    def _measured(self, block: Block) -> tuple[Array, Array, Array, Completion | None]:
        """The centred rows, their distances, their logits, and what was done about gaps."""
        components = self.components
        centred = stages.centre(components, block.values)
        with np.errstate(over="ignore"):
            if not block.gaps:
                distances = stages.distances(components, centred)
                return centred, distances, stages.logits(components, distances), None
            done = Completion.of(self._gap_terms, centred)
            distances = stages.distances(components, done.centred, done.unblurred)
            logits = stages.logits(components, distances - done.shortening(distances))
            return done.centred, distances, logits, done

    def _logits(self, block: Block) -> Array:
        return self._measured(block)[2]

    def _blank_rows(self, block: Block) -> Array | None:
        """The rows that have no value, if the components hold a prior for them."""
        if not block.gaps or self.components.prior is None:
            return None
        xp = namespace(block.values)
        return xp.all(xp.isnan(block.values), axis=1)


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
        kernel, values = self._kernel(block)
        totals, counts, first, second, *of_gaps = kernel.summarise(values, block.weights)
        if of_gaps:
            second += self._gap_terms.scatter(*of_gaps)
        sums = counts[1], first, second
        if self.components.tails is Tails.STUDENT:
            for array in sums:
                array *= per_item(self.components.peak_scales, array)
        return MixtureSums(kernel.means, totals[0], totals[1], counts[0], *sums, totals[2])

    def _defined(self, block: Block) -> MixtureSums:
        xp, components = namespace(block.values), self.components
        centred, distances, logits, done = self._measured(block)
        shares, log_density = stages.responsibilities(logits, _NEGLIGIBLE)
        shares = shares * block.weights
        pulls = stages.pulls(components, shares, distances)
        if done is not None:
            pulls = pulls * done.slope_left
        sums = (
            xp.sum(shares, axis=1),
            xp.sum(pulls, axis=1),
            *stages.scatter(centred, pulls, dense=components.whiteners.ndim == 3),
        )
        counts, pulled, first, second = sums if xp is np else map(on_host, sums)
        return MixtureSums(
            components.means,
            float(xp.vecdot(block.weights, log_density)),
            float(xp.sum(xp.vecdot(shares, log_density - logits))),
            counts,
            pulled,
            first,
            second if done is None else second + done.scatter(shares, pulls),
            0.0 if done is None else done.unseen_scales(shares, distances),
        )


class Labels(_UnderMixture):
    """Each row's most responsible component."""

    def __call__(self, block: Block) -> Array:
        if block.compiled:
            labels = self._evaluated(block, labels=True)
        else:
            labels = namespace(block.values).argmax(self._logits(block), axis=0)
        if (blank := self._blank_rows(block)) is not None:
            labels[blank] = int(np.argmax(self.components.prior))  # type: ignore[arg-type]
        return labels


class Probabilities(_UnderMixture):
    """Each row's responsibilities."""

    def __call__(self, block: Block) -> Array:
        if block.compiled:
            shares = self._evaluated(block, len(self.components.means))
        else:
            shares = stages.responsibilities(self._logits(block), _UNDERFLOW)[0].mT
        if (blank := self._blank_rows(block)) is not None:
            shares[blank] = beside(shares, self.components.prior)
        return namespace(shares).astype(shares, block.values.dtype, copy=False)


class Members(Probabilities):
    """Of the rows that are most each component's own: their number, weight and total certainty."""

    def __call__(self, block: Block) -> Floats:
        shares = super().__call__(block)
        xp = namespace(shares)
        labels = on_host(xp.argmax(shares, axis=1))
        totals = None, on_host(block.weights), on_host(xp.max(shares, axis=1))
        return np.array([np.bincount(labels, each, shares.shape[1]) for each in totals])


class Expected(_UnderMixture):
    """The rows, with each gap filled by its mean given the rest of its row."""

    def __call__(self, block: Block) -> Array:
        xp, values = namespace(block.values), block.values
        if not block.gaps:
            return xp.asarray(values, copy=True)
        if block.compiled:
            kernel, wide = self._kernel(block)
            expected = np.array(wide, order="C")
            kernel.evaluate(wide, expected, completing=True)
        else:
            centred, _, logits, _ = self._measured(block)
            shares = stages.responsibilities(logits, _UNDERFLOW)[0]
            rows = centred + beside(centred, self.components.means)[:, :, None]
            expected = xp.where(
                xp.isnan(values), xp.sum(rows * shares[:, None, :], axis=0).mT, values
            )
        return xp.astype(expected, values.dtype, copy=False)


class Certainty(Probabilities):
    """Each row's largest responsibility."""

    def __call__(self, block: Block) -> Array:
        return namespace(block.values).max(super().__call__(block), axis=1)


class LogDensities(_UnderMixture):
    """Each row's ln Σ_k ρ_k, as float64."""

    def __call__(self, block: Block) -> Array:
        if block.compiled:
            return self._evaluated(block).astype(np.float64, copy=False)
        logits = self._logits(block)
        return (
            logits[0, :]
            if len(self.components.means) == 1
            else stages.responsibilities(logits, _UNDERFLOW)[1]
        )


class LogLikelihood(LogDensities):
    """The weighted sum of the log densities."""

    def __call__(self, block: Block) -> float:
        return float((super().__call__(block) * block.weights).sum())


@dataclass(frozen=True)
class WorstRows(LogDensities):
    """The rows of lowest density. Their keys are their log densities, negated.

    A gap counts as a value whose log density is in `typical`, so that rows compare in any units.
    """

    size: int
    typical: Floats

    def __call__(self, block: Block) -> TopRows:
        heights = on_host(super().__call__(block))
        if block.gaps:
            heights = heights + on_host(namespace(block.values).isnan(block.values)) @ self.typical
        return TopRows.of(block, -heights, self.size)
