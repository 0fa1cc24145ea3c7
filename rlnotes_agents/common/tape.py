"""Run a small network's computation again without the Python, the autograd and the allocations around it.

On a small network those take several times as long as the arithmetic. So a function is run once as it is
written, while the operations that torch carries out for it, gradients included, go on a tape. Later calls
copy their inputs into the same memory and play the tape.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from rlnotes_agents.common.recorder import Operation, Recorder

Arrays = Sequence[NDArray[Any]]

LARGEST_SMALL_NETWORK = 1_000_000
CALLS_BEFORE_TAPING = 3
MOST_TAPES = 8
# A user's code may keep state or branch in Python, which a tape would miss.
_PLAIN_PACKAGES = ("torch.nn.", "stable_baselines3.", "rlnotes_agents.")
_HOOKS = (
    "_forward_hooks",
    "_forward_pre_hooks",
    "_backward_hooks",
    "_backward_pre_hooks",
    "_optimizer_step_pre_hooks",
    "_optimizer_step_post_hooks",
)


class Tape(NamedTuple):
    inputs: list[tuple[int, NDArray[Any]]]
    operations: list[Operation]
    outputs: Arrays


class Taped:
    """Calls a function of tensors with NumPy arrays. Its results are valid until the next call.

    Arguments that are no arrays are passed as they are, and each set of their values gets its own tape.

    :param methods: What `function` calls that a user's subclass may have replaced.
    """

    def __init__(
        self, function: Callable[..., Sequence[Tensor]], network: nn.Module, methods: Iterable[Any] = ()
    ) -> None:
        self._function = function
        self._tensors = [*network.parameters(), *network.buffers()]
        self._device = self._tensors[0].device
        self._may_tape = _is_small_and_plain(network) and all(map(_is_plain, methods))
        self._addresses: list[int] = []
        self._tapes: dict[tuple[Any, ...], Tape] = {}
        self._calls: Counter[tuple[Any, ...]] = Counter()

    def __call__(self, *arguments: Any) -> Arrays:
        if not self._may_tape or dict in map(type, arguments):
            return self._run(arguments)
        # torch's vector_to_parameters, for one, moves the weights to other memory.
        if (addresses := list(map(Tensor.data_ptr, self._tensors))) != self._addresses:
            self._addresses, self._tapes = addresses, {}
        key = tuple([(each.shape, each.dtype) if type(each) is np.ndarray else each for each in arguments])
        tape = self._tapes.get(key)
        if tape is None:
            if len(self._tapes) >= MOST_TAPES:
                return self._run(arguments)
            self._calls[key] += 1
            return (
                self._record(key, arguments)
                if self._calls[key] >= CALLS_BEFORE_TAPING
                else self._run(arguments)
            )
        for place, memory in tape.inputs:
            memory[...] = arguments[place]
        for operation in tape.operations:
            operation()
        return tape.outputs

    def _run(self, arguments: Sequence[Any]) -> Arrays:
        results = self._function(*(as_tensors(each, self._device) for each in arguments))
        return [result.detach().cpu().numpy() for result in results]

    def _record(self, key: tuple[Any, ...], arguments: Sequence[Any]) -> Arrays:
        own = [np.array(each, order="C") if type(each) is np.ndarray else each for each in arguments]
        tensors = [as_tensors(each, self._device) for each in own]
        with Recorder() as recorder:
            results = self._function(*tensors)
        outputs = [result.detach().numpy() for result in results]
        inputs = [(place, each) for place, each in enumerate(own) if type(each) is np.ndarray]
        self._tapes[key] = Tape(inputs, recorder.operations, outputs)
        self._may_tape = not recorder.depends_on_values
        return outputs


def as_tensors(value: Any, device: torch.device) -> Any:
    if isinstance(value, dict):
        return {key: as_tensors(part, device) for key, part in value.items()}
    return torch.from_numpy(value).to(device) if isinstance(value, np.ndarray) else value


def is_small(network: nn.Module) -> bool:
    has_convolutions = any(isinstance(module, nn.modules.conv._ConvNd) for module in network.modules())
    return (
        not has_convolutions and sum(each.numel() for each in network.parameters()) <= LARGEST_SMALL_NETWORK
    )


def _is_small_and_plain(network: nn.Module) -> bool:
    return (
        is_small(network)
        and all(each.is_cpu and not each._backward_hooks for each in network.parameters())
        and all(_is_plain(type(module)) and not _is_customised(module) for module in network.modules())
    )


def _is_plain(class_or_function: Any) -> bool:
    return bool(class_or_function.__module__.startswith(_PLAIN_PACKAGES))


def has_hooks(module_or_optimizer: object) -> bool:
    return any(map(vars(module_or_optimizer).get, _HOOKS))


def _is_customised(module: nn.Module) -> bool:
    averages_by_count = vars(module).get("momentum", 0) is None
    return "forward" in vars(module) or averages_by_count or has_hooks(module)
