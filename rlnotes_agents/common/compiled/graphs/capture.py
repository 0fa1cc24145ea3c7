"""A forward pass or a whole gradient step as one captured call, while that is sure to be the same."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.optim import Optimizer

from rlnotes_agents.common.compiled.graphs import dynamo
from rlnotes_agents.common.compiled.graphs.guards import Watcher
from rlnotes_agents.common.compiled.graphs.lowering import NotCapturedError, lower
from rlnotes_agents.common.compiled.graphs.program import Program, order_of
from rlnotes_agents.common.compiled.graphs.runner import Op
from rlnotes_agents.common.tensors import as_tensors

Arrays = list[NDArray[Any]]

# Capturing takes a few tenths of a second, so it waits until a call has proved frequent.
CALLS_BEFORE_CAPTURE = 100
# About how many ordinary calls take as long as a new graph does, and as new instructions for an old one do.
_COST_OF_GRAPH, _COST_OF_PROGRAM = 1000, 20
MOST_CAPTURED, MOST_COUNTED = 32, 2000
_CONTAINERS = (tuple, dict)
_requires_grad = attrgetter("requires_grad")
_ADAM_SWITCHES = ("amsgrad", "maximize", "capturable", "differentiable")


class CapturedForward:
    """`function(*arguments)` without gradients, for arrays of these shapes."""

    needs_gradients = False

    def __init__(self, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        _check_arguments(arguments)
        self._function, self._tensors = function, as_tensors(tuple(arguments), "cpu")
        self._key = (
            getattr(function, "__qualname__", type(function)),
            self.needs_gradients,
            signature(arguments)[1],
        )
        call = self._call()
        watch = Watcher(call)
        if call.graph.derived.setdefault("code", watch.code()) != watch.code():
            watch = Watcher(call := self._call(anew=True))
            call.graph.derived["code"] = watch.code()
        if not all(
            type(each) in (Tensor, torch.nn.Parameter) and each.is_cpu and each.is_leaf
            for each in call.inputs
        ):
            raise NotCapturedError("it reads a tensor that is not a plain one on the CPU")
        self.graph, self._watch, self._program = call.graph, watch, Program()
        arguments = signature(self._tensors, Tensor)[0]
        self.inputs: Arrays = [each.numpy() for each in arguments]
        watch.tensors += [each for each in call.inputs if not any(each is own for own in arguments)]
        results, dtypes = self._lower(call)
        self._program.finish()
        self.outputs: Arrays = [each.numpy() for each in results]
        self._dtypes = [torch.empty(0, dtype=each).numpy().dtype for each in dtypes]
        watch.start()

    @property
    def instructions(self) -> NDArray[np.int64] | None:
        """For `runner.run` in compiled code, from `inputs` to `outputs`. None if torch does a part."""
        steps: Any = self._program.steps
        return steps[0].args[0] if len(steps) == 1 and hasattr(steps[0], "args") else None

    def is_current(self) -> bool:
        return self._watch.is_unchanged()

    def is_confirmed(self) -> bool:
        """By torch's own guards, which also know its global settings, and by the code itself."""
        try:
            return (
                self.is_current()
                and self._watch.code() == self.graph.derived["code"]
                and self._call().graph is self.graph
            )
        except NotCapturedError:
            return False

    def __call__(self, *arrays: NDArray[Any]) -> Arrays | None:
        """The results. None where the runner has stopped: torch will say why, or get it right."""
        for memory, array in zip(self.inputs, arrays):  # noqa: B905 - strict would double its time
            memory[...] = array
        for step in self._program.steps:
            if not step():
                return None
        return [*map(np.ndarray.astype, self.outputs, self._dtypes)]

    def _call(self, anew: bool = False) -> dynamo.Call:
        with torch.set_grad_enabled(self.needs_gradients):
            return dynamo.capture(self._function, self._tensors, self._key, anew)

    def _lower(
        self, call: dynamo.Call, places: tuple[int, ...] = ()
    ) -> tuple[list[Tensor], list[torch.dtype]]:
        """The results, and after them the first one's gradients by the inputs at `places`."""

        def results_and_gradients(*inputs: Tensor) -> list[Tensor | None]:
            outputs = call.graph.module(*inputs)
            results, leaves = [outputs[each] for each in call.results], [inputs[each] for each in places]
            return [*results, *(torch.autograd.grad(results[0], leaves, allow_unused=True) if leaves else ())]

        if places not in call.graph.derived:
            with torch.set_grad_enabled(self.needs_gradients):
                call.graph.derived[places] = dynamo.operators_of(results_and_gradients, call.inputs)
        graph = call.graph.derived[places]
        nodes = graph.graph.output_node().args[0][: len(call.results)]
        return lower(graph, call.inputs, self._program), [each.meta["val"].dtype for each in nodes]


class CapturedStep(CapturedForward):
    """The same, and then a gradient step on the first result, with the gradient's norm clipped."""

    needs_gradients = True

    def __init__(self, function: Callable[..., Any], arguments: Sequence[Any], optimizer: Optimizer) -> None:
        self._optimizer, self.max_norm = optimizer, np.full(1, math.inf, np.float32)
        self._parameters = [each for group in optimizer.param_groups for each in group["params"]]
        self._adam_settings: list[tuple[dict[str, Any], NDArray[np.float64]]] = []
        super().__init__(function, arguments)

    def is_current(self) -> bool:
        return self._watch.is_unchanged() and self._were_trained == [*map(_requires_grad, self._read)]

    def __call__(self, *arrays: NDArray[Any]) -> Arrays | None:
        for parameter, gradient in self._gradients:
            if parameter.grad is not gradient:
                parameter.grad = gradient
        for group, settings in self._adam_settings:
            settings[:] = group["lr"], *group["betas"], group["eps"], group["weight_decay"]
        return super().__call__(*arrays)

    def _lower(
        self, call: dynamo.Call, places: tuple[int, ...] = ()
    ) -> tuple[list[Tensor], list[torch.dtype]]:
        program, places = (
            self._program,
            tuple(place for place, each in enumerate(call.inputs) if each.requires_grad),
        )
        found, dtypes = super()._lower(call, places)
        results = [
            program.copy(program.empty(each.shape), each) if each.dtype == torch.float32 else each
            for each in found[: len(dtypes)]
        ]
        gradients = {
            call.inputs[place]: each
            for place, each in zip(places, found[len(dtypes) :], strict=True)
            if each is not None
        }
        if not gradients.keys() <= set(self._parameters):
            raise NotCapturedError("it has a gradient by a tensor that the optimiser does not hold")
        if any(
            dynamo.has_hooks(each) or each.dtype != torch.float32 or not _is_dense(each) for each in gradients
        ):
            raise NotCapturedError("a parameter has a hook, or is not a dense float32 tensor")
        self._read, self._were_trained = call.inputs, [*map(_requires_grad, call.inputs)]
        gradients = {
            each: program.copy(program.empty(each.shape, order_of(each)), source)
            for each, source in gradients.items()
        }
        self._gradients = [(each, gradients.get(each)) for each in self._parameters]

        squared_norm, max_norm = program.copy(program.empty([1]), 0.0), torch.from_numpy(self.max_norm)
        for gradient in gradients.values():
            program.emit(Op.ADD_SQUARES, [gradient.numel()], squared_norm, gradient)
        for gradient in gradients.values():
            program.emit(
                Op.CLIP, [gradient.numel()], gradient, squared_norm, max_norm, program.floats(results[0])
            )
        self._add_optimizer_step(gradients)
        return results, dtypes

    def _add_optimizer_step(self, gradients: dict[Tensor, Tensor]) -> None:
        optimizer, program = self._optimizer, self._program
        groups, states = optimizer.param_groups, [optimizer.state.get(each, {}) for each in gradients]
        self._watch.containers += [groups, *(group["params"] for group in groups), optimizer.state, *states]
        self._watch.entries += [(vars(optimizer), name) for name in ("param_groups", "state", "step")]
        if not _is_plain_adam(optimizer, gradients):
            program.call(lambda: optimizer.step())
            return
        for group in groups:
            watched = (*_ADAM_SWITCHES, "params", "weight_decay", "decoupled_weight_decay")
            self._watch.entries += [(group, name) for name in watched]
            self._adam_settings.append((group, settings := np.zeros(5)))
            for parameter in (each for each in group["params"] if each in gradients):
                state = [optimizer.state[parameter][name] for name in ("exp_avg", "exp_avg_sq", "step")]
                self._watch.tensors += state
                sizes = parameter.numel(), settings.ctypes.data
                program.emit(Op.ADAM, sizes, parameter, gradients[parameter], *map(program.keep, state))


def _check_arguments(arguments: Any) -> None:
    """Nothing watches them, so what is not copied at each call must be unable to change."""
    for each in arguments.values() if isinstance(arguments, dict) else arguments:
        if isinstance(each, _CONTAINERS):
            _check_arguments(each)
        elif not (each is None or isinstance(each, np.ndarray | np.generic | int | float | str)):
            raise NotCapturedError(f"it is passed a {type(each).__name__}, and not an array or a number")


def _is_dense(tensor: Tensor) -> bool:
    return tensor.permute(order_of(tensor)).is_contiguous()


def _is_plain_adam(optimizer: Optimizer, parameters: Any) -> bool:
    """Whether the runner's step is this optimiser's. It is not until torch has made the state."""
    if type(optimizer) not in (torch.optim.Adam, torch.optim.AdamW) or "step" in vars(optimizer):
        return False
    for group in optimizer.param_groups:
        if any(map(group.get, _ADAM_SWITCHES)) or (
            group["weight_decay"] and not group["decoupled_weight_decay"]
        ):
            return False
    for parameter in parameters:
        state = optimizer.state.get(parameter, {})
        if not {"exp_avg", "exp_avg_sq", "step"} <= state.keys() or not all(
            each.dtype == torch.float32 and each.is_cpu for each in state.values()
        ):
            return False
        if any(
            (state[name].shape, state[name].stride()) != (parameter.shape, parameter.stride())
            for name in ("exp_avg", "exp_avg_sq")
        ):
            return False
    return not dynamo.has_hooks(optimizer)


def step_quickly(optimizer: Optimizer) -> None:
    """`optimizer.step()`, by torch's fused Adam where that is the same. It ignores how memory is laid out."""
    groups = [each for each in optimizer.param_groups if each.get("fused", 0) is each.get("foreach") is None]
    tensors = [each for group in groups for each in group["params"] if each.grad is not None]
    fits = all(each.is_cpu and each.is_contiguous() and each.grad.is_contiguous() for each in tensors)
    groups = groups if fits and _is_plain_adam(optimizer, tensors) else []
    try:
        for group in groups:
            group["fused"] = True
        optimizer.step()
    finally:
        for group in groups:
            group["fused"] = None


def forward_program(function: Callable[..., Any], *examples: NDArray[Any]) -> CapturedForward | None:
    try:
        return CapturedForward(function, examples)
    except NotCapturedError:
        return None


def signature(arguments: Any, kind: type = np.ndarray) -> tuple[list[Any], tuple[Any, ...]]:
    """The arrays among some arguments, and all else about those: their shapes, and the other values."""
    arrays: list[Any] = []
    rest: list[Any] = []
    for each in arguments:
        if isinstance(each, kind):
            arrays.append(each)
            rest += each.shape, each.dtype  # type: ignore[attr-defined]
        elif isinstance(each, _CONTAINERS):
            inner_arrays, inner = signature(
                chain.from_iterable(each.items()) if isinstance(each, dict) else each, kind
            )
            arrays += inner_arrays
            rest += type(each), inner
        else:
            rest.append(each)
    return arrays, tuple(rest)


@dataclass
class _CallSite:
    calls_to_wait: int
    last_wait: int = 0
    calls_served: int = 0
    captured: CapturedForward | None = None

    def __getstate__(self) -> dict[str, Any]:
        # A copy of a captured call would work on the original's memory.
        return vars(self) | {"captured": None}


class CapturedCalls:
    """An agent's frequent calls. Where `run` returns None, the caller makes the call the ordinary way."""

    def __init__(self) -> None:
        self._entries: dict[tuple[Any, ...], _CallSite] = {}
        self._reasons: set[str] = set()
        self.verbose = False

    @property
    def captured(self) -> list[CapturedForward]:
        return [entry.captured for entry in self._entries.values() if entry.captured]

    def confirm(self) -> None:
        for entry in self._entries.values():
            if entry.captured and not entry.captured.is_confirmed():
                entry.captured = None

    def run(
        self,
        function: Callable[..., Any],
        arguments: Sequence[Any],
        optimizer: Optimizer | None = None,
        max_norm: float = math.inf,
    ) -> Arrays | None:
        arrays: Sequence[Any]
        if len(arguments) == 1 and type(only := arguments[0]) is np.ndarray:  # As in acting, at every step.
            arrays, rest = arguments, (only.shape, only.dtype)
        else:
            arrays, rest = signature(arguments)
        try:
            entry = self._entries[key := (function, optimizer, rest)]
        except KeyError:
            if len(self._entries) >= MOST_COUNTED:
                self._entries = {key: each for key, each in self._entries.items() if each.captured}
            # Where shapes vary, as episodes' lengths do, each must be frequent enough to pay for its graph.
            is_first = function not in (each[0] for each in self._entries)
            entry = self._entries[key] = _CallSite(CALLS_BEFORE_CAPTURE * (1 if is_first else 5))
        except TypeError:  # An argument that cannot be hashed might change unseen.
            return None
        if entry.captured is None or not entry.captured.is_current():
            self._renew(entry, function, arguments, optimizer)
        captured: Any = entry.captured
        if captured is None:
            return None
        entry.calls_served += 1
        if optimizer is not None:
            captured.max_norm[0] = max_norm
        return captured(*arrays)  # type: ignore[no-any-return]

    def _renew(
        self,
        entry: _CallSite,
        function: Callable[..., Any],
        arguments: Sequence[Any],
        optimizer: Optimizer | None,
    ) -> None:
        stale, served, entry.captured, entry.calls_served = entry.captured, entry.calls_served, None, 0
        if entry.calls_to_wait > 0:
            entry.calls_to_wait -= 1
            return None
        if len(holding := [each for each in self._entries.values() if each.captured]) >= MOST_CAPTURED:
            oldest = holding[0]
            oldest.captured, oldest.calls_to_wait = None, _COST_OF_GRAPH
        try:
            fresh = (
                CapturedStep(function, arguments, optimizer)
                if optimizer
                else CapturedForward(function, arguments)
            )
        except NotCapturedError as reason:
            return self._back_off(entry, function, str(reason), 10 * _COST_OF_GRAPH)
        cost = _COST_OF_PROGRAM if stale and stale.graph is fresh.graph else _COST_OF_GRAPH
        if stale and served < cost:
            return self._back_off(
                entry, function, "what it reads keeps changing" if entry.last_wait else "", cost // 10
            )
        entry.captured, entry.last_wait = fresh, 0 if stale else entry.last_wait
        return None

    def _back_off(self, entry: _CallSite, function: Any, reason: str, least_wait: int) -> None:
        entry.calls_to_wait = entry.last_wait = max(4 * entry.last_wait, least_wait)
        self.say(getattr(function, "__qualname__", type(function).__name__), reason)

    def say(self, name: str, reason: str) -> None:
        message = f"{name} runs as ordinary torch, because {reason}."
        if reason and self.verbose and message not in self._reasons:
            self._reasons.add(message)
            print(message)
