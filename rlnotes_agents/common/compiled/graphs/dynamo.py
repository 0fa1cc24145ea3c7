"""Ask torch for the graph of a function. This is where rlnotes uses the private names of torch.compile.

torch.compile refuses a function that does anything but compute tensors, and its guards say what else it read.
"""

import re
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, lru_cache
from types import FunctionType
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, fx

from rlnotes_agents.common.compiled.graphs.lowering import NotCapturedError, known_operators

MOST_VARIANTS = 32
_SETTINGS = {
    "side_effect_replay_policy": "error",
    "skip_nnmodule_hook_guards": False,
    "use_numpy_random_stream": True,  # Or np.random would draw from torch's generator.
    "specialize_float": True,
    "recompile_limit": MOST_VARIANTS + 1,
}
_MORE_DECOMPOSITIONS = (
    *("_softmax", "_log_softmax", "native_layer_norm", "elu", "gelu", "hardtanh", "leaky_relu"),
    *("linalg_vector_norm", "_prelu_kernel", "clamp_min", "clamp_max", "lerp", "stack", "dot", "mv"),
)
_lock = threading.RLock()


@dataclass(eq=False)
class Graph:
    """Agents that are built alike share one. Their weights are among its inputs."""

    module: fx.GraphModule
    scope: dict[str, Any]
    """What the guards' expressions are evaluated in, but for the locals `L`."""
    names: set[str]
    """Every attribute and global that the traced code mentions."""
    guards: list[str] = field(default_factory=list)
    derived: dict[Any, Any] = field(default_factory=dict)
    """For what callers work out from it."""


@dataclass
class Call:
    graph: Graph
    inputs: Sequence[Tensor]
    results: list[int]
    """Which of the graph's outputs the function returns."""
    scope: dict[str, Any]


def _results_of(function: Callable[..., Any], arguments: Sequence[Any]) -> list[Tensor]:
    results = function(*arguments)
    return [each.clone() for each in (results if isinstance(results, tuple | list) else [results])]


class _Compiler:
    """Its graphs compute nothing. They only tell which of them torch's guards chose, and with what inputs."""

    def __init__(self) -> None:
        # torch keeps its graphs with a code object, and writes to that function's globals.
        self._globals = {"__name__": __name__, "__builtins__": __builtins__}
        function = FunctionType(_results_of.__code__.replace(), self._globals)
        options: Any = {"guard_filter_fn": self._note_guards}
        self._compiled = torch.compile(
            function, backend=self._backend, fullgraph=True, dynamic=False, options=options
        )
        self.n_graphs = 0

    def __call__(self, function: Callable[..., Any], arguments: Sequence[Any]) -> Call:
        results = self._compiled(function, arguments)
        graph, inputs, outputs = vars(self).pop("_chosen")
        places = [list(map(id, outputs)).index(id(each)) for each in results]
        return Call(
            graph, inputs, places, graph.scope | {"L": {"function": function, "arguments": arguments}}
        )

    def _backend(self, module: fx.GraphModule, examples: Any, options: Any = None) -> Callable[..., Any]:
        from torch._dynamo.guards import _get_closure_vars

        self.n_graphs += 1
        for node in module.graph.nodes:
            if node.op == "placeholder" and not re.search(r"\b[LG]\[", node.meta["grapharg"].source.name):
                raise NotCapturedError("it draws random numbers in Python")
            if node.target is torch.nn.functional.one_hot:
                node.target = _one_hot
        module.recompile()
        names = {
            name for code in torch._guards.TracingContext.get_traced_code() or () for name in code.co_names
        }
        graph = self._newest = Graph(module, {**_get_closure_vars(), "G": self._globals}, names)
        n_outputs = len(module.graph.output_node().args[0])  # type: ignore[arg-type]

        def note_call(*inputs: Tensor) -> list[Tensor]:
            self._chosen = graph, inputs, [torch.empty(0) for _ in range(n_outputs)]
            return self._chosen[2]

        return note_call

    def _note_guards(self, entries: Sequence[Any]) -> list[bool]:
        self._newest.guards = sorted({each.orig_guard.name for each in entries} - {""})
        return [True] * len(entries)


@lru_cache(256)
def _compilers(key: Any) -> list[_Compiler]:
    return []


def capture(function: Callable[..., Any], arguments: Sequence[Any], key: Any, anew: bool = False) -> Call:
    """The graph that `function(*arguments)` would run now. Nothing is run.

    :param key: Tells apart calls that will never share a graph, which keeps the search among them short.
    :param anew: Forget the graphs under this key.
    """
    with _lock, _explained():
        compilers = _compilers(key)
        if anew or not compilers or compilers[0].n_graphs >= MOST_VARIANTS:
            compilers[:] = [_Compiler()]
        with torch._dynamo.config.patch(_SETTINGS), _made_traceable(function):
            return compilers[0](function, arguments)


def operators_of(function: Callable[..., Any], inputs: Sequence[Tensor]) -> fx.GraphModule:
    """What a function of tensors does, autograd included, in as few kinds of operator as can be."""
    from torch.fx.experimental.proxy_tensor import make_fx

    with _lock, _explained():
        return make_fx(function, _decompositions(), "fake", _allow_non_fake_inputs=True)(*inputs)


def has_hooks(owner: Tensor | torch.optim.Optimizer) -> bool:
    from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks

    if isinstance(owner, Tensor):
        return bool(owner._backward_hooks or owner._post_accumulate_grad_hooks)
    own = owner._optimizer_step_pre_hooks or owner._optimizer_step_post_hooks
    return bool(own or _global_optimizer_pre_hooks or _global_optimizer_post_hooks)


@cache
def _decompositions() -> dict[Any, Any]:
    from torch._decomp import core_aten_decompositions, get_decompositions

    more = get_decompositions([getattr(torch.ops.aten, name) for name in _MORE_DECOMPOSITIONS])
    return {
        operator: decomposition
        for operator, decomposition in {**core_aten_decompositions(), **more}.items()
        if isinstance(operator, torch._ops.OpOverload)
        and operator.overloadpacket.__name__ not in known_operators()
        and not (operator.is_view or torch.Tag.nondeterministic_seeded in operator.tags)
    }


def methods_of(kinds: Iterable[type]) -> list[FunctionType]:
    members = (each for kind in kinds for each in vars(kind).values())
    plain = (each.__func__ if type(each) in (staticmethod, classmethod) else each for each in members)
    return [each for each in plain if type(each) is FunctionType]


@contextmanager
def _made_traceable(function: Any) -> Iterator[None]:
    """For the length of a capture, take away two things that torch stumbles over."""
    owner = getattr(function, "__self__", function)
    network = getattr(owner, "policy", owner)
    owners = [owner, *(network.modules() if isinstance(network, torch.nn.Module) else ())]
    with ExitStack() as restore:
        # It takes NumPy's integers for tensors, so the size of a one-hot encoding would depend on a value.
        found = [vars(each).get(name) for each in owners for name in ("observation_space", "action_space")]
        for space in (
            part for each in found for part in (each.values() if isinstance(each, spaces.Dict) else [each])
        ):
            for name in ("n", "nvec"):
                if isinstance(sizes := getattr(space, name, None), np.integer | np.ndarray):
                    restore.callback(setattr, space, name, sizes)
                    setattr(space, name, tuple(map(int, np.ravel(sizes))) if sizes.ndim else int(sizes))
        # It looks for globals in the module of their name, which `exec` and cloudpickle do not make.
        for method in methods_of({kind for each in owners for kind in type(each).__mro__}):
            names = method.__globals__
            if (
                "__name__" in names
                and getattr(sys.modules.get(names["__name__"]), "__dict__", None) is not names
            ):
                restore.callback(names.__setitem__, "__name__", names.pop("__name__"))
        yield


def _one_hot(indices: Tensor, num_classes: int = -1) -> Tensor:
    """Traced, torch's own lets an index that is out of range pass."""
    return indices.new_zeros(*indices.shape, num_classes).scatter(-1, indices[..., None], 1)


@contextmanager
def _explained() -> Iterator[None]:
    distribution = torch.distributions.Distribution
    validates = distribution._validate_args
    try:
        with warnings.catch_warnings(action="ignore"):
            # torch would call a cached function anew each time.
            warnings.filterwarnings("error", ".*functools.lru_cache")
            # These checks branch on values. What they would catch makes a loss NaN, which stops the runner.
            distribution.set_default_validate_args(False)
            yield
    except Exception as error:
        raise NotCapturedError(_reason(getattr(error, "inner_exception", error))) from error
    finally:
        distribution.set_default_validate_args(validates)


def _reason(error: BaseException) -> str:
    text = str(error).strip()
    if changed := re.search(r"side effects.*?(\[.*\])", text):
        return f"it changes Python objects ({changed[1]})"
    explanation = re.search(r"Explanation: (.*?)(?:\. |\n)", text)
    place = re.findall(r'File "(.*)", line (\d+), in .*\n\s*(.*)', text)
    where = ' ("{2}", {0}, line {1})'.format(*place[-1]) if place else ""
    return (explanation[1] if explanation else text.partition("\n")[0]) + where
