"""Learning from batches. While every row fits in a sample, the fit is that of all of them.

Beyond that, each posterior is the next batch's prior. That is sound only while it moves little, so
whenever it has drifted, as it does when batches come sorted, the sample is fitted afresh.
"""

from dataclasses import dataclass, replace

import numpy as np

from tightbound._estimator.reservoir import Reservoir
from tightbound._logistic.fitting import Climbed, Fitting
from tightbound._logistic.posterior import Posterior, Probabilities
from tightbound._sources import ArraySource, Source, in_memory

_SAMPLE_ROWS, _SAMPLE_CELLS = 65_536, 1 << 22
_DRIFT = 0.003  # nats a row


@dataclass(frozen=True)
class Memory:
    reservoir: Reservoir
    refitted: Posterior
    """As it was when the sample was last fitted."""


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
    if memory and posterior and posterior.span is None and not reservoir.is_whole:
        moved, ascent = fitting.continued(posterior, rows)
        if abs(_log_loss(moved, sample) - _log_loss(memory.refitted, sample)) < _DRIFT:
            return moved, ascent, replace(memory, reservoir=reservoir)
    posterior, ascent = fitting(rows if memory is None else sample)
    return posterior, ascent, Memory(reservoir, posterior)


def _log_loss(posterior: Posterior, sample: ArraySource) -> float:
    shares = sample.map(Probabilities(posterior))[np.arange(sample.n_rows), sample.targets]
    return float(np.average(-np.log(np.maximum(shares, 1e-300)), weights=sample.weights))
