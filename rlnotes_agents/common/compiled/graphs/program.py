"""Instructions for the runner, with the memory that they work in."""

import math
import weakref
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlnotes_agents.common.compiled.graphs import runner
from rlnotes_agents.common.compiled.graphs.matmul import WIDTH
from rlnotes_agents.common.compiled.graphs.runner import N_OPERANDS, Op
from rlnotes_agents.common.compiled.kernels import entry_point

Operand = Tensor | float
_CASTS = {
    torch.bool: Op.FROM_UINT8,
    torch.uint8: Op.FROM_UINT8,
    torch.int8: Op.FROM_INT8,
    torch.int32: Op.FROM_INT32,
    torch.int64: Op.FROM_INT64,
    torch.float64: Op.FROM_FLOAT64,
}
_CACHE_LINE = 64


class Program:
    """Each method adds instructions, and returns the tensor that will hold their result when they run.

    Results are float32, also where they stand for integers or truth values. Their dimensions are in whatever
    order is quickest. The memory of one that Python no longer refers to is used again.
    """

    def __init__(self) -> None:
        self.steps: list[Callable[[], bool]] = []
        self._rows: list[list[int]] = []
        self._memory: list[Any] = []
        self._unused: defaultdict[int, list[Any]] = defaultdict(list)
        self._constants: dict[tuple[str, int], Tensor] = {}

    def keep(self, tensor: Tensor) -> Tensor:
        """For memory that is not the program's own."""
        self._memory.append(tensor.detach())
        return self._memory[-1]  # type: ignore[no-any-return]

    def finish(self) -> None:
        if self._rows:
            table, self._rows = np.array(self._rows, np.int64), []
            self.steps.append(partial(entry_point(runner.run, table), table))

    def call(self, function: Callable[[], object]) -> None:
        """A step that is left to torch."""

        def step() -> bool:
            with torch.no_grad():
                function()
            return True

        self.finish()
        self.steps.append(step)

    def emit(self, op: Op, sizes: Sequence[int], *operands: Tensor | int) -> None:
        row = [op, *sizes, *[1] * (3 - len(sizes))]
        for each in (*operands, *[0] * (N_OPERANDS - len(operands))):
            row += (
                [each, 0, 0, 0] if isinstance(each, int) else [each.data_ptr(), *each.stride(), 0, 0, 0][:4]
            )
        self._rows.append(row)

    def empty(self, shape: Sequence[int], order: Sequence[int] | None = None) -> Tensor:
        """:param order: The dimensions, from the longest stride to the shortest."""
        order, size = order or range(len(shape)), math.prod(shape)
        if not (unused := self._unused[size]):
            block = np.zeros(size + _CACHE_LINE, np.float32)
            start = -block.ctypes.data % _CACHE_LINE // block.itemsize
            unused.append(block[start : start + size])
            self._memory.append(block)
        memory = unused.pop()
        weakref.finalize(loan := memory.view(), unused.append, memory)
        places = sorted(range(len(shape)), key=order.__getitem__)
        return torch.from_numpy(loan).view([shape[each] for each in order]).permute(places)

    def floats(self, tensor: Tensor) -> Tensor:
        if tensor.dtype == torch.float32:
            return tensor
        if tensor.dtype not in _CASTS or not tensor.numel():
            self.call(partial((out := self.empty(tensor.shape)).copy_, tensor))
            return out
        # All the memory that it spans, gaps included.
        count = 1 + sum(
            (size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True)
        )
        self.emit(_CASTS[tensor.dtype], [count], out := self.empty([count]), tensor)
        return out.as_strided(tensor.shape, tensor.stride())

    def copy(self, out: Tensor, source: Operand) -> Tensor:
        source = self._tensor(source).expand(out.shape)
        dimensions: list[tuple[int, int, int]] = []
        for each in order_of(out):
            size, strides = out.shape[each], (out.stride(each), source.stride(each))
            if dimensions and dimensions[-1][1:] == (size * strides[0], size * strides[1]):
                dimensions[-1] = (dimensions[-1][0] * size, *strides)
            elif size != 1:
                dimensions.append((size, *strides))
        if len(dimensions) > 3:
            self.call(partial(out.copy_, source))
        else:
            sizes, *steps = zip(*[(1, 0, 0)] * (3 - len(dimensions)), *dimensions, strict=True)
            self.emit(Op.COPY, sizes, out.as_strided(sizes, steps[0]), source.as_strided(sizes, steps[1]))
        return out

    def laid_out(self, source: Operand, shape: Sequence[int], order: Sequence[int]) -> Tensor:
        """`source`, broadcast to this shape, with no gaps and its dimensions in this order."""
        if not isinstance(source, Tensor):
            places = sorted(range(len(shape)), key=order.__getitem__)
            return self._constant(source, math.prod(shape)).view([shape[i] for i in order]).permute(places)
        source = self.floats(source).expand(tuple(shape))
        return (
            source
            if source.permute(tuple(order)).is_contiguous()
            else self.copy(self.empty(shape, order), source)
        )

    def each(self, op: Op, *operands: Operand) -> Tensor:
        """An operator that works element by element."""
        tensors = [each for each in operands if isinstance(each, Tensor)]
        shape = np.broadcast_shapes(*(each.shape for each in tensors))
        order = next(
            (order_of(each) for each in tensors if each.shape == shape and 0 not in each.stride()),
            range(len(shape)),
        )
        sources = [self.laid_out(each, shape, order) for each in operands]
        self.emit(op, [math.prod(shape)], out := self.empty(shape, order), *sources)
        return out

    def reduce(self, op: Op, source: Tensor, dim: int) -> Tensor:
        """The dimension is kept, with size 1."""
        source = self.laid_out(source, source.shape, order := order_of(source))
        out = self.empty([*source.shape[:dim], 1, *source.shape[dim + 1 :]], order)
        self.emit(op, _around(source, order, dim), out, source)
        return out

    def index(self, op: Op, array: Tensor, dim: int, indices: Tensor, values: Operand = 0.0) -> Tensor:
        """GATHER from `array`, or SCATTER `values` into a copy of it. Other dimensions must agree in size."""
        order = order_of(array)
        indices = self.laid_out(indices, indices.shape, order)
        if op == Op.GATHER:
            source, out = self.laid_out(array, array.shape, order), self.empty(indices.shape, order)
        else:
            source, out = (
                self.laid_out(values, indices.shape, order),
                self.copy(self.empty(array.shape, order), array),
            )
        self.emit(op, _around(indices, order, dim), out, source, indices, array.shape[dim])
        return out

    def matmul(self, a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
        """A·B needs B's rows contiguous, and (Bᵀ·Aᵀ)ᵀ needs A's columns so. The cheaper one is taken."""

        def cycles(left: Tensor, right: Tensor) -> float:
            return (
                left.numel() * math.ceil(right.shape[1] / WIDTH) / 2 + (not _has_rows(right)) * right.numel()
            )

        def product(left: Tensor, right: Tensor, start: Tensor | None) -> Tensor:
            right = right if _has_rows(right) else self.laid_out(right, right.shape, (0, 1))
            out = self.empty((len(left), right.shape[1]))
            if start is not None:
                self.copy(out, start)
            self.emit(Op.MATMUL, (*out.shape, len(right)), out, left, right, int(start is not None))
            return out

        if cycles(a, b) <= cycles(b.T, a.T):
            return product(a, b, bias)
        return product(b.T, a.T, None if bias is None else bias.expand(len(a), b.shape[1]).T).T

    def _tensor(self, value: Operand) -> Tensor:
        return self.floats(value) if isinstance(value, Tensor) else self._constant(value, 1)[0]

    def _constant(self, value: float, size: int) -> Tensor:
        if (key := (repr(value), size)) not in self._constants:
            self._constants[key] = torch.full((size,), value, dtype=torch.float64).float()
        return self._constants[key]


def order_of(tensor: Tensor) -> list[int]:
    return sorted(range(tensor.ndim), key=[-stride for stride in tensor.stride()].__getitem__)


def _has_rows(matrix: Tensor) -> bool:
    return matrix.stride(1) == 1 or matrix.shape[1] == 1


def _around(tensor: Tensor, order: list[int], dim: int) -> tuple[int, int, int]:
    sizes, place = [tensor.shape[each] for each in order], order.index(dim)
    return math.prod(sizes[:place]), sizes[place], math.prod(sizes[place + 1 :])
