"""Run a list of instructions, each an operator on float32 arrays at fixed addresses, in one compiled call.

An instruction is a row of integers: the operator and three sizes, and then five operands, each an address and
three strides. The first operand gets the result. The runner is compiled once, for all graphs.
"""

import math
from enum import IntEnum, auto
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.graphs.matmul import FLOAT_BYTES, matmul
from rlnotes_agents.common.compiled.kernels import inlined, kernel

N_OPERANDS = 5
LARGEST_EXACT_INTEGER = 2**24
# Smaller moments of Adam's are set to 0. Subnormal numbers are slow on many processors.
_NEGLIGIBLE = np.float32(1e-35)
_ZERO, _ONE, _TWO = np.float32(0), np.float32(1), np.float32(2)
Floats = Any  # A pointer.


class Op(IntEnum):
    # Element by element, on arrays that are laid out alike.
    ADD = auto()
    SUB = auto()
    MUL = auto()
    DIV = auto()
    RELU = auto()
    WHERE_POSITIVE = auto()
    MAXIMUM = auto()
    MINIMUM = auto()
    LESS = auto()
    LESS_EQUAL = auto()
    EQUAL = auto()
    WHERE = auto()
    SQRT = auto()
    EXP = auto()
    TANH = auto()
    # The same, with no vector instructions.
    ABS = auto()
    TRUNC = auto()
    LOG = auto()
    LOG1P = auto()
    EXPM1 = auto()
    ERF = auto()
    SIN = auto()
    COS = auto()
    POW = auto()
    FROM_UINT8 = auto()
    FROM_INT8 = auto()
    FROM_INT32 = auto()
    FROM_INT64 = auto()
    FROM_FLOAT64 = auto()
    # On strided arrays.
    COPY = auto()
    MATMUL = auto()
    # Along the middle one of three contiguous dimensions.
    SUM = auto()
    MAX = auto()
    ARGMAX = auto()
    GATHER = auto()
    SCATTER = auto()
    SCATTER_ADD = auto()
    # For an optimiser.
    ADD_SQUARES = auto()
    CLIP = auto()
    ADAM = auto()


@kernel
def run(instructions: NDArray[np.int64]) -> bool:
    """False, before any weight has changed, at an index out of range or a number that is not finite."""
    for row in instructions:
        op, outer, middle, inner = row[0], row[1], row[2], row[3]
        out, a, b, c = _floats(row[4]), _floats(row[8]), _floats(row[12]), _floats(row[16])
        if op <= Op.TANH.value:
            _vectorised(op, outer, out, a, b, c)
        elif op <= Op.FROM_FLOAT64.value:
            if not _one_by_one(op, outer, out, a, b, row[8]):
                return False
        elif op == Op.COPY.value:
            _copy(row[4:8], row[8:12], outer, middle, inner)
        elif op == Op.MATMUL.value:
            matmul(row[4:8], row[8:12], row[12:16], outer, middle, inner, row[16] != 0)
        elif op <= Op.ARGMAX.value:
            _reduce(op, row[4], row[8], outer, middle, inner)
        elif op <= Op.SCATTER_ADD.value:
            if not _index(op, out, a, b, outer, middle, inner, row[16]):
                return False
        elif op == Op.ADD_SQUARES.value:
            out[0] += _sum(outer, a, True)
        elif op == Op.CLIP.value:
            if not _clip(outer, out, a[0], b[0], c[0]):
                return False
        else:
            _adam(outer, out, a, b, c, _floats(row[20]), _doubles(middle))
    return True


def _pointer_to(number: Any) -> Any:
    """A compiled function from an address to a pointer, which is indexed as an array is."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return intrinsic(lambda context, address: (types.CPointer(number)(types.int64), emit))


_floats, _doubles = _pointer_to(types.float32), _pointer_to(types.float64)
_bytes, _ints, _longs = _pointer_to(types.uint8), _pointer_to(types.int32), _pointer_to(types.int64)


@intrinsic  # type: ignore[untyped-decorator]
def _add_in_any_order(typing_context: Any, total: Any, number: Any) -> Any:
    """This lets the compiler vectorise a sum, and unlike `fastmath` it keeps NaN and infinity."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments, flags=["reassoc"])

    return types.float32(types.float32, types.float32), emit


@inlined
def _vectorised(op: int, count: int, out: Floats, a: Floats, b: Floats, c: Floats) -> None:
    if op == Op.ADD.value:
        for i in range(count):
            out[i] = a[i] + b[i]
    elif op == Op.SUB.value:
        for i in range(count):
            out[i] = a[i] - b[i]
    elif op == Op.MUL.value:
        for i in range(count):
            out[i] = a[i] * b[i]
    elif op == Op.DIV.value:
        for i in range(count):
            out[i] = a[i] / b[i]
    elif op == Op.RELU.value:
        for i in range(count):
            out[i] = _ZERO if a[i] < _ZERO else a[i]
    elif op == Op.WHERE_POSITIVE.value:
        for i in range(count):
            value = b[i]
            out[i] = _ZERO if a[i] <= _ZERO else value
    elif op == Op.MAXIMUM.value:
        for i in range(count):
            out[i] = _larger(a[i], b[i])
    elif op == Op.MINIMUM.value:
        for i in range(count):
            out[i] = -_larger(-a[i], -b[i])
    elif op == Op.LESS.value:
        for i in range(count):
            out[i] = a[i] < b[i]
    elif op == Op.LESS_EQUAL.value:
        for i in range(count):
            out[i] = a[i] <= b[i]
    elif op == Op.EQUAL.value:
        for i in range(count):
            out[i] = a[i] == b[i]
    elif op == Op.WHERE.value:
        for i in range(count):
            either, other = b[i], c[i]
            out[i] = either if a[i] != _ZERO else other
    elif op == Op.SQRT.value:
        for i in range(count):
            out[i] = np.sqrt(a[i])
    elif op == Op.EXP.value:
        for i in range(count):
            exponent, rest = _split_exponential(_clamp(a[i], -104, 89))
            half = exponent >> 1  # In two factors, the result can be subnormal or infinite.
            out[i] = (_ONE + rest) * _power_of_two(half) * _power_of_two(exponent - half)
    else:
        for i in range(count):
            exponent, rest = _split_exponential(_clamp(_TWO * a[i], -20, 20))
            scale = _power_of_two(exponent)
            expm1 = scale * rest + (scale - _ONE)
            out[i] = expm1 / (expm1 + _TWO)


@inlined
def _larger(x: np.float32, y: np.float32) -> np.float32:
    return x if (x > y) | (x != x) else y


@inlined
def _clamp(x: np.float32, low: int, high: int) -> np.float32:
    x = np.float32(low) if x < np.float32(low) else x
    return np.float32(high) if x > np.float32(high) else x


@inlined
def _split_exponential(x: np.float32) -> tuple[np.int32, np.float32]:
    """n and p in exp x = 2ⁿ·(1 + p), by Taylor's series. The C library's exp cannot be vectorised."""
    exponent = np.rint((x if x == x else _ZERO) * np.float32(1 / math.log(2)))
    # ln 2 in two parts, of which the first has so few digits that its product is exact.
    r = x - exponent * np.float32(355 / 512) - exponent * np.float32(math.log(2) - 355 / 512)
    series = np.float32(1 / 120) + r * (np.float32(1 / 720) + r * np.float32(1 / 5040))
    series = np.float32(1 / 2) + r * (np.float32(1 / 6) + r * (np.float32(1 / 24) + r * series))
    return np.int32(exponent), r + r * r * series


@inlined
def _power_of_two(exponent: Any) -> np.float32:
    return np.int32((exponent + 127) << 23).view(np.float32)


@inlined
def _one_by_one(op: int, count: int, out: Floats, a: Floats, b: Floats, address: int) -> bool:
    for i in range(count):
        if op == Op.FROM_UINT8.value:
            out[i] = _bytes(address)[i]
        elif op == Op.FROM_INT8.value:
            out[i] = np.int8(_bytes(address)[i])
        elif op == Op.FROM_INT32.value or op == Op.FROM_INT64.value:
            out[i] = integer = _longs(address)[i] if op == Op.FROM_INT64.value else _ints(address)[i]
            if not -LARGEST_EXACT_INTEGER <= integer <= LARGEST_EXACT_INTEGER:
                return False
        elif op == Op.FROM_FLOAT64.value:
            out[i] = _doubles(address)[i]
        elif op == Op.ABS.value:
            out[i] = abs(a[i])
        elif op == Op.TRUNC.value:
            out[i] = np.trunc(a[i])
        elif op == Op.LOG.value:
            out[i] = np.log(a[i])
        elif op == Op.LOG1P.value:
            out[i] = np.log1p(a[i])
        elif op == Op.EXPM1.value:
            out[i] = np.expm1(a[i])
        elif op == Op.ERF.value:
            out[i] = math.erf(a[i])
        elif op == Op.SIN.value:
            out[i] = np.sin(a[i])
        elif op == Op.COS.value:
            out[i] = np.cos(a[i])
        else:
            out[i] = a[i] ** b[i]
    return True


@inlined
def _copy(target: Any, source: Any, outer: int, middle: int, inner: int) -> None:
    out_step, step = target[3], source[3]
    for i in range(outer):
        for j in range(middle):
            out = _floats(target[0] + FLOAT_BYTES * (i * target[1] + j * target[2]))
            a = _floats(source[0] + FLOAT_BYTES * (i * source[1] + j * source[2]))
            if out_step == 1 and step == 1:
                for k in range(inner):
                    out[k] = a[k]
            elif out_step == 1 and step == 0:
                value = a[0]
                for k in range(inner):
                    out[k] = value
            else:
                for k in range(inner):
                    out[k * out_step] = a[k * step]


@inlined
def _sum(count: int, a: Floats, of_squares: bool) -> np.float32:
    total = _ZERO
    for i in range(count):
        total = _add_in_any_order(total, a[i] * a[i] if of_squares else a[i])
    return total


@inlined
def _reduce(op: int, target: int, source: int, outer: int, middle: int, inner: int) -> None:
    for i in range(outer):
        out = _floats(target + FLOAT_BYTES * i * inner)
        start = source + FLOAT_BYTES * i * middle * inner
        a = _floats(start)
        if op == Op.SUM.value and inner == 1:
            out[0] = _sum(middle, a, False)
        elif op == Op.SUM.value:
            for k in range(inner):
                out[k] = _ZERO
            for j in range(middle):
                a = _floats(start + FLOAT_BYTES * j * inner)
                for k in range(inner):
                    out[k] += a[k]
        else:
            for k in range(inner):
                best, place = a[k], 0
                for j in range(1, middle):
                    value = a[j * inner + k]
                    # As in torch, the first of equals wins, and NaN is the largest.
                    is_better = (best == best) & (not value <= best)
                    best, place = (value if is_better else best), (j if is_better else place)
                out[k] = best if op == Op.MAX.value else np.float32(place)


@inlined
def _index(
    op: int, out: Floats, a: Floats, indices: Floats, outer: int, middle: int, inner: int, n: int
) -> bool:
    """`indices` has `middle` entries along the dimension, and the array that they point into has `n`."""
    for i in range(outer):
        for j in range(middle):
            for k in range(inner):
                here = (i * middle + j) * inner + k
                if not 0 <= indices[here] < n:
                    return False
                there = (i * n + int(indices[here])) * inner + k
                if op == Op.GATHER.value:
                    out[here] = a[there]
                else:
                    out[there] = a[here] + (out[there] if op == Op.SCATTER_ADD.value else _ZERO)
    return True


@inlined
def _clip(
    count: int, gradient: Floats, squared_norm: np.float32, max_norm: np.float32, loss: np.float32
) -> bool:
    """torch's `clip_grad_norm_`."""
    scale = max_norm / (np.sqrt(squared_norm) + np.float32(1e-6))
    if scale < _ONE:
        for i in range(count):
            gradient[i] *= scale
    return math.isfinite(squared_norm + loss)


@inlined
def _adam(
    count: int, weights: Floats, gradient: Floats, mean: Floats, square: Floats, step: Floats, settings: Any
) -> None:
    """torch's `Adam.step`, with AdamW's weight decay."""
    rate, beta_1, beta_2, epsilon, decay = settings[0], settings[1], settings[2], settings[3], settings[4]
    step[0] += _ONE
    step_size = np.float32(rate / (1 - beta_1 ** np.float64(step[0])))
    correction = np.float32(1 / math.sqrt(1 - beta_2 ** np.float64(step[0])))
    kept, share_1, share_2 = np.float32(1 - rate * decay), np.float32(1 - beta_1), np.float32(1 - beta_2)
    for i in range(count):
        m = mean[i] + share_1 * (gradient[i] - mean[i])
        v = square[i] * np.float32(beta_2) + share_2 * gradient[i] * gradient[i]
        mean[i], square[i] = (m if abs(m) > _NEGLIGIBLE else _ZERO), (v if v > _NEGLIGIBLE else _ZERO)
        weights[i] = weights[i] * kept - step_size * m / (np.sqrt(v) * correction + np.float32(epsilon))
