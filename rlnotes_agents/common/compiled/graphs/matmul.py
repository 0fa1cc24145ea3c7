"""The product of two small matrices, a tile of the result at a time, each held in vector registers.

BLAS spends longer on preparing a product of this size than on computing it.
"""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rlnotes_agents.common.compiled.kernels import inlined

_FEATURES = binding.get_host_cpu_features()
# The floats in a vector register, and how many registers a row of a wide tile can have.
WIDTH, _VECTORS = (16, 4) if _FEATURES.get("avx512f") else (8, 2)
FLOAT_BYTES = 4


def _tile(n_rows: int, n_vectors: int) -> Any:
    """A compiled function for one tile. A tile of one vector may be cut short on the right."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        c, c_step, a, a_step, a_inner, b, b_step, rows, columns, depth, adds = arguments
        integer, number, int32 = c.type, ir.FloatType(), ir.IntType(32)
        vector, bits = ir.VectorType(number, WIDTH), ir.VectorType(ir.IntType(1), WIDTH)
        zeros, alignment = vector(None), int32(FLOAT_BYTES)

        def call(name: str, result: Any, *operands: Any) -> Any:
            kind = ir.FunctionType(result, [each.type for each in operands])
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)

        def at(address: Any, index: Any, step: Any) -> Any:
            return builder.add(address, builder.mul(index, step))

        def splat(value: Any) -> Any:
            first = builder.insert_element(ir.VectorType(value.type, WIDTH)(None), value, int32(0))
            return builder.shuffle_vector(first, first, ir.VectorType(int32, WIDTH)(None))

        def pointers(address: Any) -> list[Any]:
            offsets = (integer(each * WIDTH * FLOAT_BYTES) for each in range(n_vectors))
            return [builder.inttoptr(builder.add(address, each), vector.as_pointer()) for each in offsets]

        places = ir.VectorType(integer, WIDTH)(list(range(WIDTH)))
        mask = builder.icmp_signed("<", places, splat(columns)) if n_vectors == 1 else bits([1] * WIDTH)

        def load(pointer: Any) -> Any:
            return call(f"llvm.masked.load.v{WIDTH}f32.p0", vector, pointer, alignment, mask, zeros)

        # Rows past the last one repeat it.
        last = builder.sub(rows, integer(1))
        indices = [
            builder.select(builder.icmp_signed("<", integer(row), rows), integer(row), last)
            for row in range(n_rows)
        ]
        targets = [pointers(at(c, row, c_step)) for row in indices]
        sums = [
            [cgutils.alloca_once_value(builder, builder.select(adds, load(each), zeros)) for each in row]
            for row in targets
        ]
        with cgutils.for_range(builder, depth) as loop:
            b_row = list(map(load, pointers(at(b, loop.index, b_step))))
            for row, totals in zip(indices, sums, strict=True):
                address = at(at(a, row, a_step), loop.index, a_inner)
                factor = splat(builder.load(builder.inttoptr(address, number.as_pointer())))
                for part, total in zip(b_row, totals, strict=True):
                    fused = call(f"llvm.fmuladd.v{WIDTH}f32", vector, factor, part, builder.load(total))
                    builder.store(fused, total)
        store = f"llvm.masked.store.v{WIDTH}f32.p0"
        for row, totals in zip(targets, sums, strict=True):
            for target, total in zip(row, totals, strict=True):
                call(store, ir.VoidType(), builder.load(total), target, alignment, mask)

    def typed(context, c, c_step, a, a_step, a_inner, b, b_step, rows, columns, depth, adds):  # type: ignore[no-untyped-def]
        return types.void(*[types.int64] * 10, types.boolean), emit

    return intrinsic(typed)


_wide_tile, _narrow_tile = _tile(4, _VECTORS), _tile(8, 1)


@inlined
def matmul(c: Any, a: Any, b: Any, rows: int, columns: int, depth: int, adds: bool) -> None:
    """C = A·B, or C += A·B. Each matrix is an address and its strides. B's and C's rows are contiguous."""
    c_step, a_step, a_inner, b_step = (
        c[1] * FLOAT_BYTES,
        a[1] * FLOAT_BYTES,
        a[2] * FLOAT_BYTES,
        b[1] * FLOAT_BYTES,
    )
    column = 0
    while column < columns:
        left, b_part = columns - column, b[0] + column * FLOAT_BYTES
        is_wide = left >= _VECTORS * WIDTH
        for row in range(0, rows, 4 if is_wide else 8):
            c_part, a_part = c[0] + row * c_step + column * FLOAT_BYTES, a[0] + row * a_step
            tile = (c_part, c_step, a_part, a_step, a_inner, b_part, b_step, rows - row, left, depth, adds)
            if is_wide:
                _wide_tile(*tile)
            else:
                _narrow_tile(*tile)
        column += _VECTORS * WIDTH if is_wide else WIDTH
