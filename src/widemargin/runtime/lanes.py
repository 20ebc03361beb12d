"""Explicit SIMD for compiled code: a value that holds several vector registers of floats.

LLVM vectorises neither `exp`, nor an arg-max, nor a register-blocked product by itself. With
lanes, those loops are written once for float32 and float64 and for any processor, and the order
of their arithmetic is fixed, which keeps results independent of tiling and threads.

Lanes support `+ - * /`, `abs` and the functions below. Scalars are spread over all lanes.
Nothing checks bounds: arrays are C-contiguous, and padded to a whole number of lanes.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_jitable,
    register_model,
    type_callable,
)

from widemargin.runtime.arrays import Array, Precision

_FEATURES = config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
# Four registers wide, so that a chain such as `exp2` has four independent strands.
LANE_BYTES = 256 if "+avx512f" in _FEATURES else 128 if "+avx" in _FEATURES else 64
# Whether four running sums fit in the registers beside their operands. Otherwise two do.
HOLDS_FOUR = LANE_BYTES != 128
_MOST_LANES = LANE_BYTES // 4
_CACHE_LINE = 64


@register_jitable
def padded(length: int) -> int:
    """`length` rounded up to whole lanes of either precision."""
    return -(-length // _MOST_LANES) * _MOST_LANES


def lane_count(precision: Precision) -> int:
    return LANE_BYTES // (4 if precision is np.float32 else 8)


@register_jitable
def aligned(length: int, dtype: Precision | np.dtype[Any]) -> Array:
    """An uninitialised array that starts on a cache line, so that no load straddles two."""
    spare = np.empty(length + _CACHE_LINE // 4, dtype)
    start = -np.int64(spare.ctypes.data) % _CACHE_LINE // spare.itemsize
    return spare[start : start + length]


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.count = LANE_BYTES * 8 // dtype.bitwidth
        self.vector = ir.VectorType(
            ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType(), self.count
        )
        super().__init__(f"Lanes({dtype} x {self.count})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


def _lanes_among(operands: Any) -> _Lanes | None:
    return next((operand for operand in operands if isinstance(operand, _Lanes)), None)


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, lanes: _Lanes) -> Any:
    if kind == lanes:
        return value
    scalar = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(lanes.vector(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes.count)(None))


def _call(builder: Any, name: str, result: Any, *operands: Any, fastmath: Any = ()) -> Any:
    vector = operands[-1].type
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, operands, fastmath=fastmath)


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Generate code by `emit(builder, *vectors)`, after spreading any scalar operands."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        lanes = signature.return_type
        return emit(builder, *(_as_lanes(context, builder, *pair, lanes) for pair in pairs))

    return lower


def _lanewise(emit: Callable[..., Any], *operands: Any) -> Any:
    lanes = _lanes_among(operands)
    return None if lanes is None else (lanes(*operands), _lowering(emit))


def _define_operator(function: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda left, right: _lanes_among((left, right)))
    for operands in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        lower_builtin(function, *operands)(_lowering(emit))


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)
type_callable(abs)(lambda _: lambda value: _lanes_among((value,)))
lower_builtin(abs, _Lanes)(_lowering(lambda builder, x: _call(builder, "fabs", x.type, x)))


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    data = context.make_array(kind)(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _Lanes(kind.dtype).vector.as_pointer())


@intrinsic
def width(_: Any, array: Any) -> Any:
    """How many of the array's items one value holds, as a constant."""
    count = _Lanes(array.dtype).count
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The lanes that start at a flat offset into the array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, values), align=4)

    return _Lanes(array.dtype)(array, types.intp), lower


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write lanes at a flat offset into the array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _pointer(context, builder, signature, values), align=4)

    return types.void(array, types.intp, _Lanes(array.dtype)), lower


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask for the cache line at a flat offset into the array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data

    return types.void(array, types.intp), lower


@intrinsic
def spread(_: Any, scalar: Any, array: Any) -> Any:
    """The scalar in every lane, at the array's precision."""
    lanes = _Lanes(array.dtype)

    def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return _as_lanes(context, builder, values[0], scalar, lanes)

    return lanes(scalar, array), lower


@intrinsic
def lane_numbers(_: Any, array: Any) -> Any:
    """0, 1, 2, ... at the array's precision."""
    lanes = _Lanes(array.dtype)
    return lanes(array), lambda *_: lanes.vector([float(lane) for lane in range(lanes.count)])


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, "fmuladd", a.type, a, b, c)


def _if_greater(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""
    return _lanewise(_fma, a, b, c)


@intrinsic
def if_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a > b, and `otherwise` in the rest."""
    return _lanewise(_if_greater, a, b, then, otherwise)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return _lanewise(lambda builder, a, b: _if_greater(builder, a, b, a, b), a, b)


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes, added as a tree."""

    def lower(_: Any, builder: Any, __: Any, values: Any) -> Any:
        item = lanes.vector.element
        return _call(builder, "vector.reduce.fadd", item, item(-0.0), *values, fastmath=["reassoc"])

    return lanes.dtype(lanes), lower


@intrinsic
def largest(_: Any, lanes: Any) -> Any:
    """The largest of the lanes, none of which is NaN."""

    def lower(_: Any, builder: Any, __: Any, values: Any) -> Any:
        item = lanes.vector.element
        return _call(builder, "vector.reduce.fmax", item, *values, fastmath=["nnan", "nsz"])

    return lanes.dtype(lanes), lower


@intrinsic
def exp2(_: Any, lanes: Any) -> Any:
    """2 ** x for x <= 0, to about one unit in the last place.

    With x = n + f and n whole, 2 ** f is a Taylor polynomial, and n is added to its exponent bits.
    Results turn to zero well above the subnormal range, where some processors are very slow.
    """
    bits = lanes.dtype.bitwidth
    mantissa, degree, floor = (23, 6, -64.0) if bits == 32 else (52, 12, -900.0)
    whole = ir.VectorType(ir.IntType(bits), lanes.count)

    def emit(builder: Any, x: Any) -> Any:
        def constant(value: float) -> Any:
            return lanes.vector([value] * lanes.count)

        rounder = constant(1.5 * 2.0**mantissa)  # adding this leaves n in the lowest bits
        shifted = builder.fadd(x, rounder)
        fraction = builder.fsub(x, builder.fsub(shifted, rounder))
        terms = [constant(math.log(2) ** k / math.factorial(k)) for k in range(degree + 1)]
        power = terms.pop()
        while terms:
            power = _fma(builder, power, fraction, terms.pop())
        exponent = builder.shl(builder.bitcast(shifted, whole), whole([mantissa] * lanes.count))
        result = builder.bitcast(builder.add(builder.bitcast(power, whole), exponent), x.type)
        return _if_greater(builder, x, constant(floor), result, constant(0.0))

    return _lanewise(emit, lanes)
