"""Note each operation that torch carries out, as a call that does it again in the same memory."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

Operation = Callable[[], object]

_COPIES = ("clone", "_to_copy")
_CONSTANTS = ("zeros", "ones", "full", "zeros_like", "ones_like", "new_zeros", "scalar_tensor", "arange")


class Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.operations: list[Operation] = []
        self.depends_on_values = False
        """Whether Python has looked at a number, and so might do something else next time."""

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operator(*args, **(kwargs or {}))
        tags = operator.tags
        if torch.Tag.data_dependent_output in tags or torch.Tag.dynamic_output_shape in tags:
            self.depends_on_values = True
        elif operator.namespace == "aten" and torch.Tag.inplace_view not in tags:
            args, kwargs = _detached(args), {name: _detached(value) for name, value in (kwargs or {}).items()}
            name = operator.overloadpacket.__name__
            if operator._schema.is_mutable:
                # One that also makes a new tensor, as RReLU does, would need both kinds of repeat.
                self.depends_on_values |= any(each.alias_info is None for each in operator._schema.returns)
                # torch's own functions parse their arguments in a fraction of an operator's time.
                is_function = name == "cat" or name.startswith(("_fused_", "_foreach_"))
                self.operations.append(
                    partial(getattr(torch, name) if is_function else operator, *args, **kwargs)
                )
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


def _writing_into(out: Any, operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Operation:
    name = operator.overloadpacket.__name__
    if name in _COPIES + _CONSTANTS:
        return partial(out.copy_, args[0] if name in _COPIES else out.clone())
    if isinstance(out, Tensor) and torch.Tag.nondeterministic_seeded not in operator.tags:
        for call in _forms_with_out(out, operator, args, kwargs):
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


def _forms_with_out(
    out: Tensor, operator: Any, args: Sequence[Any], kwargs: dict[str, Any]
) -> Iterator[Operation]:
    """Quickest first."""
    name = operator.overloadpacket.__name__
    if name == "relu":
        yield partial(torch.clamp_min, args[0], 0, out=out)
    if hasattr(torch, name):
        yield partial(getattr(torch, name), *args, **kwargs, out=out)
    if "grad_input" in operator.overloadpacket.overloads():
        yield partial(operator.overloadpacket.grad_input.op, *args, **kwargs, grad_input=out)
