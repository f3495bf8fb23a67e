"""Learning from batches. Each posterior is the next batch's prior.

That is sound only while it moves little. So a sample of all rows is fitted afresh whenever it has
drifted, as it does when batches come sorted; and, while the sample holds every row, whenever the
rows have grown by a quarter.
"""

from dataclasses import dataclass, replace

import numpy as np

from tightbound._estimator.reservoir import Reservoir
from tightbound._logistic.fitting import Climbed, Fitting
from tightbound._logistic.posterior import Posterior
from tightbound._logistic.predictions import Probabilities
from tightbound._sources import ArraySource, Source, in_memory
from tightbound.variational import Gaussian

_SAMPLE_ROWS, _SAMPLE_CELLS = 65_536, 1 << 22
_GROWTH = 1.25
_DRIFT = 0.003  # nats a row


@dataclass(frozen=True)
class Memory:
    reservoir: Reservoir
    refitted: Posterior
    """As it was when the sample was last fitted."""
    weight: float
    """That of all rows then."""
    latest: Posterior
    """The next batch's prior."""
    n_for_each: float = 1.0
    """How many rows each row of the sample stood for."""

    @property
    def honest(self) -> Posterior:
        """Widened by the noise of the sample, for the share of all rows that it stood for."""
        factor = 1 + (self.n_for_each - 1) * self.weight / self.reservoir.weight
        if factor == 1:
            return self.latest
        q = Gaussian(self.latest.q.mean, self.latest.q.precision / factor)
        return replace(self.latest, inner=replace(self.latest.inner, q=q))


def absorb(
    fitting: Fitting, posterior: Posterior | None, memory: Memory | None, rows: Source
) -> tuple[Posterior, Climbed, Memory | None]:
    if memory is not None:
        reservoir = memory.reservoir.joined(rows)
    elif posterior is not None:  # after `fit` or `load` no rows are at hand
        return *fitting.continued(posterior, rows), None
    else:
        filled = getattr(getattr(rows, "values", None), "nnz", rows.n_rows * rows.n_columns)
        size = np.clip(_SAMPLE_CELLS * rows.n_rows // max(filled, 1), 4096, _SAMPLE_ROWS)
        reservoir = Reservoir.of(rows, int(size))
    sample = in_memory(reservoir.rows.values, reservoir.weights, rows.n_threads)
    sample = replace(sample, targets=reservoir.rows.targets)
    grown = memory and reservoir.is_whole and reservoir.weight > _GROWTH * memory.weight
    if memory and memory.latest.span is None and not grown:
        moved, ascent = fitting.continued(memory.latest, rows)
        if abs(_log_loss(moved, sample) - _log_loss(memory.refitted, sample)) < _DRIFT:
            memory = replace(memory, reservoir=reservoir, latest=moved)
            return memory.honest, ascent, memory
    posterior, ascent = fitting(rows if memory is None else sample)
    n_for_each = 1.0 if memory is None else reservoir.n_for_each
    memory = Memory(reservoir, posterior, reservoir.weight, posterior, n_for_each)
    return memory.honest, ascent, memory


def _log_loss(posterior: Posterior, sample: ArraySource) -> float:
    shares = sample.map(Probabilities(posterior))[np.arange(sample.n_rows), sample.targets]
    return float(np.average(-np.log(np.maximum(shares, 1e-300)), weights=sample.weights))
