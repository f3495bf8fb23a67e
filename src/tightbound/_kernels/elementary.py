"""Elementary functions of vectors. Numba's own are scalar calls, which would dominate a pass."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from tightbound._kernels.compiling import inlined
from tightbound._kernels.simd import FUSE, Vector, primitive, where_above


class _Emitter:
    """Instructions on one vector type, and on the integers that share its bits."""

    def __init__(self, context: Any, builder: Any, vector: Vector) -> None:
        self.builder = builder
        self.double = vector.dtype.bitwidth == 64
        self.mantissa_bits = 52 if self.double else 23
        self.floats = context.get_value_type(vector)
        self.integers = ir.VectorType(ir.IntType(vector.dtype.bitwidth), vector.lanes)
        # Adding this rounds a number to an integer, which then stands in the low bits.
        self.rounder = self.number(1.5 * 2.0**self.mantissa_bits)
        self.shift = self.integers([self.mantissa_bits] * vector.lanes)

    def number(self, value: float) -> Any:
        return self.floats([value] * self.floats.count)

    def bits(self, value: Any) -> Any:
        return self.builder.bitcast(value, self.integers)

    def from_bits(self, value: Any) -> Any:
        return self.builder.bitcast(value, self.floats)

    def multiply_add(self, left: Any, right: Any, term: Any) -> Any:
        return self.builder.fadd(self.builder.fmul(left, right, flags=FUSE), term, flags=FUSE)

    def one_plus_series(
        self, x: Any, slope: Callable[[Any], Any], domain: tuple[float, float], degree: int
    ) -> Any:
        """1 + x p(x), where p interpolates `slope`. It is exactly 1 at 0."""
        fitted: Any = Chebyshev.interpolate(slope, degree, domain=domain)
        highest, *others = fitted.convert(kind=Polynomial).coef[::-1]
        result = self.number(float(highest))
        for coefficient in [*others, 1.0]:
            result = self.multiply_add(result, x, self.number(float(coefficient)))
        return result


@inlined
def larger(vector: Any, other: Any) -> Any:
    """Lane by lane. Where the vector is NaN, it is the other."""
    return where_above(vector, other, vector, other)


@primitive
def exp(typing: Any, x: Any) -> Any:
    """exp(x) = 2ⁿ exp(x − n ln 2), where the result is a normal number; elsewhere, garbage."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        on = _Emitter(context, builder, x)
        rounded = on.multiply_add(values[0], on.number(1 / math.log(2)), on.rounder)
        rest = on.multiply_add(
            builder.fsub(rounded, on.rounder), on.number(-math.log(2)), values[0]
        )
        reach = math.log(2) / 2
        near_one = on.one_plus_series(
            rest, lambda r: np.expm1(r) / r, (-reach, reach), 9 if on.double else 5
        )
        exponent = builder.shl(on.bits(rounded), on.shift)
        return on.from_bits(builder.add(on.bits(near_one), exponent))

    return x(x), emit


@primitive
def log1p(typing: Any, x: Any) -> Any:
    """ln(1 + x) = n ln 2 + 2 artanh(f / (2 + f)), where 1 + x = 2ⁿ (1 + f), for finite x > −1."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        on = _Emitter(context, builder, x)
        whole = on.bits(builder.fadd(values[0], on.number(1.0)))
        n = builder.ashr(builder.sub(whole, on.bits(on.number(math.sqrt(0.5)))), on.shift)
        scaled = on.from_bits(builder.sub(whole, builder.shl(n, on.shift)))
        # Where n is 0, x itself has the digits that 1 + x lost.
        small = builder.icmp_signed("==", n, on.integers(None))
        f = builder.select(small, values[0], builder.fsub(scaled, on.number(1.0)))
        twice = builder.fdiv(f, on.multiply_add(f, on.number(0.5), on.number(1.0)))
        series = on.one_plus_series(
            builder.fmul(twice, twice),
            lambda z: sum(z**i / (4 ** (i + 1) * (2 * i + 3)) for i in range(16)),
            (0.0, 0.118),
            5 if on.double else 2,
        )
        power = builder.fsub(on.from_bits(builder.add(n, on.bits(on.rounder))), on.rounder)
        return on.multiply_add(power, on.number(math.log(2)), builder.fmul(twice, series))

    return x(x), emit


@primitive
def sqrt(typing: Any, x: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, name = values[0].type, f"llvm.sqrt.v{x.lanes}f{x.dtype.bitwidth}"
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(kind, [kind]), name
        )
        return builder.call(function, values)

    return x(x), emit


@primitive
def mills_ratio(typing: Any, z: Any) -> Any:
    """Φ(−z) / φ(z) for z ≥ 0, as t times a polynomial in t = 1 / (1 + z/4)."""

    def slope(t: Any) -> Any:
        return (4 * math.sqrt(math.pi / 2) * erfcx((4 / t - 4) / math.sqrt(2)) / t - 1) / t

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        on = _Emitter(context, builder, z)
        quarter = builder.fdiv(on.number(1.0), builder.fadd(values[0], on.number(4.0)))
        t = builder.fmul(quarter, on.number(4.0))
        return builder.fmul(quarter, on.one_plus_series(t, slope, (0.0, 1.0), 15))

    return z(z), emit
