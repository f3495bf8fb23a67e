"""The machine's arithmetic peak: multiply-adds that touch no memory, on every core."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
from common import seconds

from tightbound._kernels.simd import PACK_BYTES, pack, store
from tightbound._sources.threads import thread_count

TURNS = 20_000_000


@numba.njit(nogil=True)
def spin(cells):
    """Enough separate chains to fill the pipelines, and few enough to stay in registers."""
    a, b, c, d, e = (
        pack(cells, 0),
        pack(cells, 32),
        pack(cells, 64),
        pack(cells, 96),
        pack(cells, 128),
    )
    factor = cells[0]
    for _ in range(TURNS):
        a, b, c, d, e = (
            a * factor + 1,
            b * factor + 1,
            c * factor + 1,
            d * factor + 1,
            e * factor + 1,
        )
    store(cells, 0, (a + b + c + d + e) * 0.01)


def multiply_adds_a_second():
    n_threads = thread_count(None)
    with ThreadPoolExecutor(n_threads) as pool:
        taken = seconds(lambda: list(pool.map(spin, np.full((n_threads, 160), 0.5))))[0][0]
    return n_threads * TURNS * 5 * PACK_BYTES // 8 / taken
