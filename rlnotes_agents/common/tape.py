"""Run a small network's computation again without the Python, the autograd and the allocations around it.

On a small network those take several times as long as the arithmetic. So a function is run once as it is
written, while the operations that torch carries out for it, gradients included, go on a tape. Later calls
copy their inputs into the same memory and play the tape.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

Arrays = Sequence[NDArray[Any]]

LARGEST_SMALL_NETWORK = 1_000_000
CALLS_BEFORE_TAPING = 3
MOST_TAPES = 8
# A user's code may keep state or branch in Python, which a tape would miss.
_PLAIN_PACKAGES = ("torch.nn.", "stable_baselines3.", "rlnotes_agents.")


class Tape(NamedTuple):
    inputs: list[tuple[int, NDArray[Any]]]
    operations: list[Callable[[], object]]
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
        if (addresses := [tensor.data_ptr() for tensor in self._tensors]) != self._addresses:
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
        with _Recorder() as recorder:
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


def _is_customised(module: nn.Module) -> bool:
    own = vars(module)
    averages_by_count = own.get("momentum", 0) is None
    return "forward" in own or averages_by_count or any(own[name] for name in own if name.endswith("_hooks"))


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.operations: list[Callable[[], object]] = []
        self.depends_on_values = False

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operator(*args, **(kwargs or {}))
        tags = operator.tags
        if torch.Tag.data_dependent_output in tags or torch.Tag.dynamic_output_shape in tags:
            self.depends_on_values = True
        elif torch.Tag.inplace_view not in tags:
            args, kwargs = _detached(args), {name: _detached(value) for name, value in (kwargs or {}).items()}
            if operator._schema.is_mutable:
                self.operations.append(partial(operator, *args, **kwargs))
            elif not _is_view(operator, args, result):
                self.operations.append(_writing_into(_detached(result), operator, args, kwargs))
        return result


def _detached(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_detached, value))
    return value.detach() if isinstance(value, Tensor) else value


def _is_view(operator: Any, args: Sequence[Any], result: Any) -> bool:
    """A view shows the new contents of its memory by itself."""
    if operator.is_view:
        return True
    tensors = [each for each in (result, *args[:1]) if isinstance(each, Tensor)]
    return len(tensors) == 2 and tensors[0].data_ptr() == tensors[1].data_ptr()


def _writing_into(
    out: Any, operator: Any, args: Sequence[Any], kwargs: dict[str, Any]
) -> Callable[[], object]:
    """The quickest call that does what `operator` did, with its result in the same memory."""
    name = operator.overloadpacket.__name__
    if name in ("clone", "_to_copy"):
        return partial(out.copy_, args[0])
    if isinstance(out, Tensor) and torch.Tag.nondeterministic_seeded not in operator.tags:
        forms = [(torch.clamp_min, (args[0], 0), "out")] if name == "relu" else []
        forms += [(getattr(torch, name, None), args, "out"), (operator.overloadpacket, args, "grad_input")]
        for function, arguments, keyword in forms:
            call = partial(function or operator, *arguments, **kwargs, **{keyword: out})
            try:
                call()
            except (TypeError, RuntimeError):
                continue
            return call

    def compute_and_copy() -> None:
        result = operator(*args, **kwargs)
        for target, source in [(out, result)] if isinstance(out, Tensor) else zip(out, result, strict=True):
            if target is not None:
                target.copy_(source)

    return compute_and_copy
