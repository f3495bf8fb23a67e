"""The fused kernel equals the definition. These need an NVIDIA GPU."""

import numpy as np
import pytest
from test_kernels import problem

from tightbound._mixture.components import Tails
from tightbound._mixture.passes import LogDensities, MixturePass, Probabilities
from tightbound.variational import Block

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 2e-3)])
@pytest.mark.parametrize("tails", [Tails.GAUSSIAN, Tails.STUDENT])
@pytest.mark.parametrize("dense", [True, False])
@pytest.mark.parametrize("shape", [(1, 1, 1), (5001, 7, 5), (700, 50, 3)])
def test_the_fused_kernel(shape, dense, tails, dtype, tolerance):
    components, rows, weights, _ = problem(0, *shape, dense, tails)
    host = Block(np.asfortranarray(rows, dtype), weights + 0.1)
    device = Block(torch.tensor(host.values).cuda(), torch.tensor(host.weights).cuda())
    close = {"rtol": tolerance, "atol": tolerance * len(rows) ** 0.5}
    defined, fused = map(MixturePass(components), (host, device))
    for name in ("log_likelihood", "entropy", "counts", "weights", "first", "second"):
        np.testing.assert_allclose(getattr(fused, name), getattr(defined, name), **close)
    for kind in (LogDensities, Probabilities):
        np.testing.assert_allclose(kind(components)(device).cpu(), kind(components)(host), **close)
