"""Quads: four registers that hold the same rows of four consecutive columns."""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import types

from tightbound._kernels.simd import REGISTER_BYTES, Vector, address, primitive, shuffle


def _quad_of(dtype: Any) -> Vector:
    return Vector(dtype, 4 * 8 * REGISTER_BYTES // dtype.bitwidth)


def _load(builder: Any, pointer: Any, element: Any, lanes: int) -> Any:
    kind = ir.VectorType(element, lanes)
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1)


def _join(builder: Any, parts: Iterable[Any]) -> Any:
    a, b, c, d = parts
    width = a.type.count
    low, high = (shuffle(builder, *pair, range(2 * width)) for pair in ((a, b), (c, d)))
    return shuffle(builder, low, high, range(4 * width))


@primitive
def quad(typing: Any, array: Any, index: Any) -> Any:
    """A register from each of `array[i : i + 4, at]`."""
    kind = _quad_of(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = context.get_value_type(array.dtype)
        pointers = (address(context, builder, signature, values, down) for down in range(4))
        return _join(builder, (_load(builder, p, element, kind.lanes // 4) for p in pointers))

    return kind(array, index), emit


@primitive
def quad_of_items(typing: Any, array: Any, index: Any) -> Any:
    """Each of the four numbers from `array[index]` on, filling a register."""
    kind = _quad_of(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = address(context, builder, signature, values)
        items = _load(builder, pointer, context.get_value_type(array.dtype), 4)
        return shuffle(builder, items, items, (4 * n // kind.lanes for n in range(kind.lanes)))

    return kind(array, index), emit


@primitive
def repeated(typing: Any, vector: Any, which: Any) -> Any:
    """One register of a vector, four times. `which` must be a constant."""
    if not isinstance(which, types.IntegerLiteral):
        return None
    kind = _quad_of(vector.dtype)
    width = kind.lanes // 4
    order = [which.literal_value * width + n % width for n in range(kind.lanes)]

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return shuffle(builder, values[0], values[0], order)

    return kind(vector, which), emit


@primitive
def totals(typing: Any, vector: Any) -> Any:
    """The sums of a quad's four registers, as a vector of four."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = values[0]
        while (count := value.type.count) > 4:
            even, odd = (shuffle(builder, value, value, range(n, count, 2)) for n in (0, 1))
            value = builder.fadd(even, odd)
        return value

    return Vector(vector.dtype, 4)(vector), emit
