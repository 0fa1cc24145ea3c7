"""From a graph of torch's operators to a program. An operator that the runner lacks is left to torch."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from typing import Any

import torch
from torch import Tensor, fx

from rlnotes_agents.common.compiled.graphs.program import Operand, Program, order_of
from rlnotes_agents.common.compiled.graphs.runner import LARGEST_EXACT_INTEGER, Op

# Only their arguments' shapes count.
_FACTORIES = (
    *("arange", "empty", "empty_like", "full", "full_like", "new_full", "new_ones", "new_zeros", "ones"),
    *("empty_strided", "new_empty", "new_empty_strided", "ones_like", "scalar_tensor", "zeros", "zeros_like"),
)
_RESHAPES = ("view", "_unsafe_view")
# These only move or compare numbers, so they are exact for integers too.
_EXACT = (
    *(
        "_to_copy",
        "amax",
        "amin",
        "argmax",
        "argmin",
        "cat",
        "clone",
        "copy",
        "gather",
        "max",
        "min",
        "where",
    ),
    *("scatter", "select_scatter", "slice_scatter", "eq", "ne", "lt", "le", "gt", "ge", "isnan", "isinf"),
    *("logical_not", "logical_and", "logical_or"),
)
_ON_TRUTH_VALUES = {"bitwise_not": "logical_not", "bitwise_and": "logical_and", "bitwise_or": "logical_or"}


class NotCapturedError(Exception):
    """Says why a function must run the ordinary way."""


class _LeftToTorchError(Exception):
    """The runner has this operator, but not for these arguments."""


def lower(graph: fx.GraphModule, inputs: Sequence[Tensor], program: Program) -> Any:
    """Add the graph's instructions to `program`. Returns the tensors that will hold its outputs."""
    try:
        return _Lowering(graph, program).run(*map(program.keep, inputs))
    except (RuntimeError, TypeError, ValueError, IndexError) as error:
        raise NotCapturedError(f"the runner does not know its graph ({error})") from error


class _Lowering(fx.Interpreter):
    """It lets go of each value after its last use, so the program can use the memory again."""

    def __init__(self, graph: fx.GraphModule, program: Program) -> None:
        super().__init__(graph)
        self.extra_traceback = False
        self._program, self._operators = program, operators(program)
        # Writes through a view, and the order of random numbers, depend on the layout that torch has.
        self._writes_unseen = _unseen_writes(graph.graph)
        self._keeps_layouts = any(
            _depends_on_layout(each) for each in graph.graph.nodes if each not in self._writes_unseen
        )

    def run_node(self, node: fx.Node) -> Any:
        if node.op == "get_attr":
            return self._program.keep(super().run_node(node))
        if node.op != "call_function" or node.target is operator.getitem:
            return super().run_node(node)
        target: Any = node.target
        example: Any = node.meta.get("val")
        args, kwargs = self.fetch_args_kwargs_from_env(node)
        if not hasattr(target, "overloadpacket") or not all(map(_has_a_fixed_shape, _leaves(example))):
            raise NotCapturedError(f"what {target} gives depends on a tensor's values")
        if torch.Tag.inplace_view in target.tags:
            raise NotCapturedError(f"{target} reshapes or replaces a tensor in place")
        if _is_mutable(target) and node.args and _base_of(node).op != "call_function":
            # Where the runner stops, torch makes the call again.
            raise NotCapturedError("it changes an argument, a weight or a buffer in place")
        name = target.overloadpacket.__name__
        if name in _RESHAPES and target is not torch.ops.aten.view.dtype:
            return self._reshaped(args[0], example.shape)
        if target.is_view and args[0].dtype in (torch.float32, _dtype(node.args[0])) and name != "view":
            return target(*args, **kwargs)
        if name in _FACTORIES:
            return self._constant(target, args, kwargs, example)
        try:
            return self._by_runner(node, name, args, kwargs)
        except _LeftToTorchError:
            return self._by_torch(node, args, kwargs)

    def _reshaped(self, tensor: Tensor, shape: torch.Size) -> Tensor:
        try:
            return tensor.view(shape)
        except RuntimeError:
            return self._program.laid_out(tensor, tensor.shape, range(tensor.ndim)).view(shape)

    def _constant(self, target: Any, args: Any, kwargs: Any, example: Tensor) -> Tensor:
        made = target(*args, **kwargs | {"dtype": example.dtype})
        if not (self._keeps_layouts or made.is_floating_point()) and made.float().to(made.dtype).equal(made):
            made = made.float()
        constant = self._program.keep(
            torch.empty_strided(example.shape, example.stride(), dtype=made.dtype).copy_(made)
        )
        if not self._keeps_layouts:
            return constant
        if constant.dtype == torch.float32:
            return self._program.copy(self._program.empty(example.shape, order_of(example)), constant)
        self._program.call(partial((fresh := constant.clone()).copy_, constant))
        return fresh

    def _by_runner(self, node: fx.Node, name: str, args: Any, kwargs: Any) -> Any:
        program, example, writes = (
            self._program,
            node.meta.get("val"),
            name.endswith("_") and node not in self._writes_unseen,
        )
        results, sources = _leaves(example), [each.meta["val"] for each in node.all_input_nodes]
        dtypes, name = {each.dtype for each in (*results, *sources)}, name.removesuffix("_")
        name = _ON_TRUTH_VALUES.get(name, name) if dtypes == {torch.bool} else name
        is_exact = name in _EXACT and all(
            dtype == torch.float32 or not dtype.is_floating_point for dtype in dtypes
        )
        is_exact |= (
            name == "sum" and sources[0].dtype == torch.bool and sources[0].numel() <= LARGEST_EXACT_INTEGER
        )
        is_exact &= all(each.dtype in (torch.float32, torch.int64, torch.bool) for each in results)
        if (
            name not in self._operators
            or not all(each.numel() for each in (*results, *sources))
            or not (is_exact or all(each.dtype == torch.float32 for each in results))
            or (writes and args[0].dtype != torch.float32)
            or (name == "copy" and results[0].dtype != torch.float32 and len(dtypes) > 1)
        ):
            raise _LeftToTorchError
        args, kwargs = fx.node.map_aggregate(
            (args, kwargs), lambda each: program.floats(each) if isinstance(each, Tensor) else each
        )
        result = self._operators[name](*args, **kwargs)
        if writes:
            return program.copy(args[0], result)
        if self._keeps_layouts:
            copies = [
                program.copy(program.empty(like.shape, order_of(like)), each)
                for each, like in zip(_leaves(result), results, strict=True)
            ]
            return copies[0] if isinstance(result, Tensor) else copies
        return result

    def _by_torch(self, node: fx.Node, args: Any, kwargs: Any) -> Any:
        target: Any = node.target
        example, values = node.meta.get("val"), {each: self.env[each] for each in node.all_input_nodes}
        converted = {each: _dtype(each) for each, value in values.items() if value.dtype != _dtype(each)}
        if (
            target.is_view
            or node in self._writes_unseen
            or (_is_mutable(target) and converted.keys() & node.args[:1])
        ):
            raise NotCapturedError(f"{target} writes to, or views, a tensor that is not float32")
        if _is_mutable(target) and isinstance(example, Tensor):
            outs = []
        else:
            outs = [torch.empty_like(each, device="cpu") for each in map(_meta, _leaves(example))]
        twins = {each: torch.empty_like(values[each], dtype=dtype) for each, dtype in converted.items()}
        given, named = fx.node.map_arg((node.args, node.kwargs), (values | twins).__getitem__)

        def step() -> None:
            for each, twin in twins.items():
                twin.copy_(values[each])
            for out, result in zip(outs, _leaves(target(*given, **named)), strict=False):
                out.copy_(result)

        self._program.call(step)
        if isinstance(example, Tensor):
            return outs[0] if outs else args[0]
        remaining = iter(outs)
        return [None if each is None else next(remaining) for each in example or ()]


def _leaves(value: Any) -> list[Any]:
    return [each for each in (value if isinstance(value, tuple | list) else [value]) if each is not None]


def _meta(example: Tensor) -> Tensor:
    return torch.empty_strided(example.shape, example.stride(), dtype=example.dtype, device="meta")


def _dtype(node: Any) -> torch.dtype:
    return node.meta["val"].dtype  # type: ignore[no-any-return]


def _has_a_fixed_shape(example: Any) -> bool:
    return isinstance(example, Tensor) and all(isinstance(size, int) for size in example.shape)


def _is_mutable(target: Any) -> bool:
    return bool(target._schema.is_mutable)  # noqa: SLF001 - torch has no public name for it


def _unseen_writes(graph: fx.Graph) -> set[fx.Node]:
    """Operators that change a tensor which shares its memory with no other. They may make a new one."""
    found = set()
    for node in graph.nodes:
        target = node.target
        if (
            hasattr(target, "overloadpacket")
            and target.overloadpacket.__name__[:-1] in known_operators()
            and _is_mutable(target)
        ):
            changed = node.args[0]
            is_own = hasattr(changed.target, "overloadpacket") and (
                changed in found or not _is_mutable(changed.target)
            )
            if is_own and not any(_is_view(each) for each in (changed, *changed.users)):
                found.add(node)
    return found


def _is_view(node: fx.Node) -> bool:
    return getattr(node.target, "is_view", False) or node.target is torch.ops.aten._unsafe_view.default  # noqa: SLF001


def _base_of(node: Any) -> Any:
    """The node that made the memory which this one views or writes to."""
    while (
        _is_view(node)
        or node.target is operator.getitem
        or (hasattr(node.target, "tags") and _is_mutable(node.target))
    ):
        node = node.args[0]
    return node


def _depends_on_layout(node: fx.Node) -> bool:
    target: Any = node.target
    return hasattr(target, "overloadpacket") and (
        _is_mutable(target) or torch.Tag.nondeterministic_seeded in target.tags or "as_strided" in str(target)
    )


@cache
def known_operators() -> frozenset[str]:
    return frozenset(operators(Program()))


def operators(program: Program) -> dict[str, Callable[..., Any]]:
    """Each of torch's operators that the runner can do, under its name and with its arguments."""
    basic = {op.name.lower(): partial(program.each, op) for op in Op if op < Op.FROM_UINT8}
    add, sub, mul, div, sqrt, exp = map(basic.__getitem__, ("add", "sub", "mul", "div", "sqrt", "exp"))
    less, less_equal, equal = basic.pop("less"), basic.pop("less_equal"), basic.pop("equal")
    where_positive = basic.pop("where_positive")

    def require(condition: object) -> None:
        if not condition:
            raise _LeftToTorchError

    def scaled(x: Operand, factor: float) -> Operand:
        return x if factor == 1 else mul(x, factor) if isinstance(x, Tensor) else x * factor

    def negated(x: Tensor) -> Tensor:
        return mul(x, -1)

    def divided(x: Tensor, y: Operand, rounding_mode: str | None = None) -> Tensor:
        require(rounding_mode is None)
        return div(x, y)

    def power(x: Operand, exponent: Operand) -> Tensor:
        if isinstance(exponent, Tensor) or exponent not in (1, 2, 3):
            return program.each(Op.POW, x, exponent)
        return reduce(mul, [x] * int(exponent))  # type: ignore[return-value]

    def clamped(x: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
        x = x if min is None else basic["maximum"](x, min)
        return x if max is None else basic["minimum"](x, max)

    def converted(x: Tensor, dtype: torch.dtype | None = None, device: Any = "cpu", **layout: Any) -> Tensor:
        require(torch.device(device).type == "cpu")
        if dtype == torch.bool:
            return equal(equal(x, 0), 0)
        return program.each(Op.TRUNC, x) if dtype == torch.int64 else x

    def reduced(op: Op, x: Tensor, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
        require(x.ndim or op != Op.ARGMAX)
        if not x.ndim:
            return x
        dims = tuple(each % x.ndim for each in ([dim] if isinstance(dim, int) else dim or range(x.ndim)))
        x = reduce(partial(program.reduce, op), dims, x)
        return x if keepdim else x.squeeze(dims)

    def mean(x: Tensor, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
        total = reduced(Op.SUM, x, dim, keepdim)
        return div(total, x.numel() // total.numel())

    def var_mean(
        x: Tensor, dim: Any = None, correction: Any = None, keepdim: bool = False
    ) -> tuple[Tensor, Tensor]:
        centre = mean(x, dim, True)
        total = reduced(Op.SUM, power(sub(x, centre), 2), dim, keepdim)
        count = x.numel() // total.numel() - (1 if correction is None else correction)
        return div(total, max(count, 0)), centre.view(total.shape) if centre.is_contiguous() else mean(
            x, dim, keepdim
        )

    def argmax(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
        require(dim is not None)
        return reduced(Op.ARGMAX, x, dim, keepdim)

    def largest(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
        return (
            reduced(Op.MAX, x) if dim is None else (reduced(Op.MAX, x, dim, keepdim), argmax(x, dim, keepdim))
        )

    def least(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
        found = largest(negated(x), dim, keepdim)
        return negated(found) if dim is None else (negated(found[0]), found[1])

    def indexed(op: Op, x: Tensor, dim: int, index: Tensor, source: Operand = 0.0, **options: Any) -> Tensor:
        require(x.ndim and index.ndim and not any(options.values()))
        dim %= x.ndim
        require(all(x.shape[each] == index.shape[each] for each in range(x.ndim) if each != dim))
        require(not isinstance(source, Tensor) or source.shape == index.shape)
        return program.index(op, x, dim, index, source)

    def joined(parts: list[Tensor], dim: int = 0) -> Tensor:
        shape, sizes = list(parts[0].shape), [each.shape[dim] for each in parts]
        shape[dim] = sum(sizes)
        out = program.empty(shape)
        for place, part in zip(out.split(sizes, dim), parts, strict=True):  # type: ignore[no-untyped-call]
            program.copy(place, part)
        return out

    def with_part(view: Callable[..., Tensor], x: Tensor, part: Tensor, *place: Any) -> Tensor:
        out = program.copy(program.empty(x.shape, order_of(x)), x)
        program.copy(view(out, *place), part)
        return out

    def addmm(bias: Tensor, a: Tensor, b: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
        require(beta == alpha == 1)
        return program.matmul(a, b, bias)

    def threshold_backward(gradient: Tensor, x: Tensor, threshold: float) -> Tensor:
        return where_positive(sub(x, threshold) if threshold else x, gradient)

    return basic | {
        "add": lambda x, y, alpha=1: add(x, scaled(y, alpha)),
        "sub": lambda x, y, alpha=1: sub(x, scaled(y, alpha)),
        "rsub": lambda x, y, alpha=1: sub(y, scaled(x, alpha)),
        "div": divided,
        "neg": negated,
        "reciprocal": lambda x: div(1, x),
        "rsqrt": lambda x: div(1, sqrt(x)),
        "pow": power,
        "sign": lambda x: sub(less(0, x), less(x, 0)),
        "sigmoid": lambda x: div(1, add(exp(negated(x)), 1)),
        "clamp": clamped,
        "threshold_backward": threshold_backward,
        "eq": equal,
        "ne": lambda x, y: equal(equal(x, y), 0),
        "lt": less,
        "le": less_equal,
        "gt": lambda x, y: less(y, x),
        "ge": lambda x, y: less_equal(y, x),
        "isnan": lambda x: equal(equal(x, x), 0),
        "isinf": lambda x: equal(program.each(Op.ABS, x), math.inf),
        "logical_not": lambda x: equal(x, 0),
        "logical_and": lambda x, y: equal(add(equal(x, 0), equal(y, 0)), 0),
        "logical_or": lambda x, y: equal(mul(equal(x, 0), equal(y, 0)), 0),
        "_to_copy": converted,
        "clone": lambda x, memory_format=None: x,
        "copy": lambda x, source, non_blocking=False: source.expand(x.shape),
        "cat": joined,
        "select_scatter": partial(with_part, torch.ops.aten.select.int),
        "slice_scatter": partial(with_part, torch.ops.aten.slice.Tensor),
        "sum": partial(reduced, Op.SUM),
        "mean": mean,
        "var_mean": var_mean,
        "var": lambda *args, **kwargs: var_mean(*args, **kwargs)[0],
        "amax": partial(reduced, Op.MAX),
        "amin": lambda x, *where: negated(reduced(Op.MAX, negated(x), *where)),
        "argmax": argmax,
        "argmin": lambda x, *where: argmax(negated(x), *where),
        "max": largest,
        "min": least,
        "gather": partial(indexed, Op.GATHER),
        "scatter": partial(indexed, Op.SCATTER),
        "scatter_add": partial(indexed, Op.SCATTER_ADD),
        "mm": program.matmul,
        "addmm": addmm,
    }
