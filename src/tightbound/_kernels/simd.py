"""A SIMD vector type for Numba, so that kernels can keep a tile of sums in registers.

A *register* is one machine vector. A *pack* is a few of them, which LLVM unrolls. Vectors take
`+ - * /` with each other and with numbers, and a product followed by a sum is fused. Nothing
here checks bounds: the caller pads its arrays to whole vectors.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_HOST = codegen.get_host_cpu_features()
_FEATURES = _HOST if config.CPU_FEATURES is None else config.CPU_FEATURES
_HAS_AVX = "+avx" in _HOST and config.CPU_NAME != "generic"

# Any width is right on any processor; its own is fastest.
REGISTER_BYTES = 64 if "+avx512f" in _FEATURES else 32 if _HAS_AVX else 16
# Four packs of sums, and their operands, must fit in the register file.
PACK_BYTES = 256 if REGISTER_BYTES == 64 else 64

FUSE = ("contract",)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype} x {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def primitive(typer: Callable[..., Any]) -> Callable[..., Any]:
    """Define an operation from a function of types that returns (result type, IR emitter)."""
    return intrinsic(typer)  # type: ignore[no-any-return]


def as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """The value itself if it is a vector, or the number in every lane."""
    if isinstance(kind, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), None)
    number = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(empty, number, ir.IntType(32)(0))
    return shuffle(builder, first, empty, [0] * vector.lanes)


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    vector = next(kind for kind in signature.args if isinstance(kind, Vector))
    pairs = zip(values, signature.args, strict=True)
    return [as_vector(context, builder, value, kind, vector) for value, kind in pairs]


def _define_operator(function: Any, instruction: str) -> None:
    def typer(left: Any, right: Any) -> Any:
        return next((kind for kind in (left, right) if isinstance(kind, Vector)), None)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _operands(context, builder, signature, values)
        return getattr(builder, instruction)(*operands, flags=FUSE)

    type_callable(function)(lambda context: typer)
    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *kinds)(emit)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)
    _define_operator(getattr(operator, f"i{_name}"), _instruction)


def shuffle(builder: Any, left: Any, right: Any, order: Iterable[int]) -> Any:
    """These lanes of the two vectors laid end to end."""
    lanes = list(order)
    return builder.shuffle_vector(left, right, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def address(context: Any, builder: Any, signature: Any, values: Any, down: int = 0) -> Any:
    """Where `array[index]` lies, or that many rows below, for a call on (array, index, …)."""
    array_type, index_type = signature.args[:2]
    if isinstance(index_type, types.BaseTuple):
        parts = zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
    else:
        parts = zip([values[1]], [index_type], strict=True)
    index = [context.cast(builder, part, kind, types.intp) for part, kind in parts]
    index[0] = builder.add(index[0], index[0].type(down))
    array = context.make_array(array_type)(context, builder, values[0])
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


def _loader(result: Callable[[Any], Any]) -> Callable[..., Any]:
    def load(typing: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            kind = context.get_value_type(signature.return_type)
            pointer = address(context, builder, signature, values)
            return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1)

        return result(array.dtype)(array, index), emit

    return primitive(load)


def _vector_of(size: int) -> Callable[[Any], Vector]:
    return lambda dtype: Vector(dtype, 8 * size // dtype.bitwidth)


pack = _loader(_vector_of(PACK_BYTES))
register = _loader(_vector_of(REGISTER_BYTES))
item = _loader(lambda dtype: dtype)  # array[index], without the test for a negative index


@primitive
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a number, or a vector of the array's own type, at `array[index]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = address(context, builder, signature, values)
        stored = values[2]
        if not isinstance(value, Vector):
            stored = context.cast(builder, stored, value, array.dtype)
        builder.store(stored, builder.bitcast(pointer, stored.type.as_pointer()), align=1)

    return types.none(array, index, value), emit


@primitive
def accumulate(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Add a vector of either precision to a float64 array, from `array[index]` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        wide = ir.VectorType(ir.DoubleType(), vector.lanes)
        pointer = builder.bitcast(address(context, builder, signature, values), wide.as_pointer())
        term = values[2] if vector.dtype == types.float64 else builder.fpext(values[2], wide)
        builder.store(builder.fadd(builder.load(pointer, align=1), term), pointer, align=1)

    return types.none(array, index, vector), emit


@primitive
def filled(typing: Any, like: Any, number: Any) -> Any:
    """A vector of the same type as `like`, with the number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _operands(context, builder, signature, values)[1]

    return like(like, number), emit


@primitive
def lanes(typing: Any, vector: Any) -> Any:
    """The vector's length, as a constant."""
    return types.intp(vector), lambda context, *_: context.get_constant(types.intp, vector.lanes)


@primitive
def where_above(typing: Any, vector: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, `then if vector > limit else otherwise`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right, *choices = _operands(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered(">", left, right), *choices)

    return vector(vector, limit, then, otherwise), emit


@primitive
def bits_above(typing: Any, vector: Any, limit: Any) -> Any:
    """An integer whose bit i says whether lane i exceeds the limit."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        above = builder.fcmp_ordered(">", *_operands(context, builder, signature, values))
        return builder.zext(builder.bitcast(above, ir.IntType(vector.lanes)), ir.IntType(64))

    return types.int64(vector, limit), emit


@primitive
def lowest_bit(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(0))

    return bits(bits), emit


@primitive
def count_bits(typing: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, signature, values: builder.ctpop(values[0])


@primitive
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, as a float64."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value, width = values[0], vector.lanes
        while width > 1:
            width //= 2
            halves = (shuffle(builder, value, value, range(n, n + width)) for n in (0, width))
            value = builder.fadd(*halves)
        number = builder.extract_element(value, ir.IntType(32)(0))
        return context.cast(builder, number, vector.dtype, types.float64)

    return types.float64(vector), emit
