"""The first stage of the mixture pass: a tile of rows against every component.

Each function reads `columns[:, :size]`, a pack at a time, and writes `out[k, :size]`. Rows are
centred on the component before they are whitened, so a tight group far away loses no digits.
"""

from tightbound._kernels.compiling import stage
from tightbound._kernels.elementary import log1p
from tightbound._kernels.simd import bits_above, filled, item, lanes, pack, store, where_above
from tightbound._typing import Floats


@stage
def dense_distances(
    columns: Floats,
    begin: int,
    size: int,
    means: Floats,
    whiteners: Floats,
    centred: Floats,
    out: Floats,
) -> None:
    """‖U (x − m)‖² for lower-triangular U, four rows of U at a time, from row `begin` on.

    The last pack is left in `centred`.
    """
    n_components, n_columns, _ = whiteners.shape
    odd_rows = n_columns % 4
    zero = filled(pack(columns, (0, 0)), 0.0)
    for at in range(begin, size, lanes(zero)):
        for k in range(n_components):
            distance = zero
            for i in range(odd_rows):
                y = pack(columns, (i, at)) - item(means, (k, i))
                store(centred, (i, 0), y)
                z = y * item(whiteners, (k, i, i))
                for j in range(i):
                    z += pack(centred, (j, 0)) * item(whiteners, (k, i, j))
                distance += z * z
            for a in range(odd_rows, n_columns, 4):
                b, c, d = a + 1, a + 2, a + 3
                y = pack(columns, (a, at)) - item(means, (k, a))
                store(centred, (a, 0), y)
                za = y * item(whiteners, (k, a, a))
                zb = y * item(whiteners, (k, b, a))
                zc = y * item(whiteners, (k, c, a))
                zd = y * item(whiteners, (k, d, a))
                y = pack(columns, (b, at)) - item(means, (k, b))
                store(centred, (b, 0), y)
                zb += y * item(whiteners, (k, b, b))
                zc += y * item(whiteners, (k, c, b))
                zd += y * item(whiteners, (k, d, b))
                y = pack(columns, (c, at)) - item(means, (k, c))
                store(centred, (c, 0), y)
                zc += y * item(whiteners, (k, c, c))
                zd += y * item(whiteners, (k, d, c))
                y = pack(columns, (d, at)) - item(means, (k, d))
                store(centred, (d, 0), y)
                zd += y * item(whiteners, (k, d, d))
                for j in range(a):
                    y = pack(centred, (j, 0))
                    za += y * item(whiteners, (k, a, j))
                    zb += y * item(whiteners, (k, b, j))
                    zc += y * item(whiteners, (k, c, j))
                    zd += y * item(whiteners, (k, d, j))
                distance = distance + za * za + zb * zb + zc * zc + zd * zd
            store(out, (k, at), distance)


@stage
def diagonal_distances(
    columns: Floats, size: int, means: Floats, whiteners: Floats, out: Floats
) -> None:
    """Σ_j z_j², where z_j = u_j (x_j − m_j) and u is `whiteners[k, 0]`."""
    n_components, _, n_columns = whiteners.shape
    zero = filled(pack(columns, (0, 0)), 0.0)
    for at in range(0, size, lanes(zero)):
        for k in range(n_components):
            distance = zero
            for j in range(n_columns):
                z = (pack(columns, (j, at)) - item(means, (k, j))) * item(whiteners, (k, 0, j))
                distance += z * z
            store(out, (k, at), distance)


@stage
def columnwise_distances(
    columns: Floats, size: int, means: Floats, whiteners: Floats, farthest: float, out: Floats
) -> None:
    """Σ_j ln(1 + z_j²), as the logarithm of a product for as long as that cannot overflow."""
    n_components, _, n_columns = whiteners.shape
    zero = filled(pack(columns, (0, 0)), 0.0)
    for at in range(0, size, lanes(zero)):
        for k in range(n_components):
            distance = excess = zero  # the product is 1 + excess
            for j in range(n_columns):
                z = (pack(columns, (j, at)) - item(means, (k, j))) * item(whiteners, (k, 0, j))
                excess += z * z * (excess + 1.0)
                if j == n_columns - 1 or bits_above(excess, 1e8):
                    distance += log1p(where_above(excess, farthest, farthest, excess))
                    excess = zero
            store(out, (k, at), distance)
