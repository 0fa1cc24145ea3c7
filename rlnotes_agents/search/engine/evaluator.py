"""Call a network for a search, with NumPy arrays."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from numba.extending import intrinsic
from numpy.typing import NDArray
from torch import nn

from rlnotes_agents.common.compiled.graphs import runner
from rlnotes_agents.common.compiled.graphs.capture import CapturedForward, forward_program


class Evaluator:
    def __init__(self, network: nn.Module) -> None:
        self.network, self._example = network, next(network.parameters())

    def __call__(self, inputs: NDArray[np.float32]) -> NDArray[np.float32]:
        with torch.inference_mode():
            given = torch.from_numpy(inputs).to(self._example)
            outputs: NDArray[np.float32] = self.network(given).to("cpu", torch.float32).numpy()
        if not math.isfinite(outputs.sum()):
            cause = "weights are" if np.isfinite(inputs).all() else "inputs, from the game, are"
            raise FloatingPointError(f"The network's {cause} not all finite.")
        return outputs


class CapturedNetwork:
    """A network's captured graph, which a compiled search runs with no Python between its calls."""

    def __init__(self) -> None:
        self._idle: list[tuple[Any, CapturedForward | None]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy would work on the original's memory."""
        return CapturedNetwork, ()

    @contextmanager
    def borrowed(self, network: nn.Module, shape: tuple[int, int]) -> Iterator[CapturedForward | None]:
        """For inputs of this shape, and for one thread at a time. None if only torch can run the network."""
        purpose, program = self._idle.pop() if self._idle else (None, None)
        if purpose != (network, shape) or (program is not None and not program.is_current()):
            program = forward_program(network, np.zeros(shape, np.float32))
            if program is not None and (
                program.instructions is None or not program.outputs[0].flags.c_contiguous
            ):
                program = None
        try:
            yield program
        finally:
            self._idle = [((network, shape), program)]


@cache
def runner_address() -> int:
    """Calling the runner by its address spares each game's search a compilation of it."""
    dispatcher: Any = runner.run
    dispatcher.compile(signature := (numba.int64[:, ::1],))
    compiled = dispatcher.overloads[signature]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


@intrinsic  # type: ignore[untyped-decorator]
def run_at(typing_context: Any, address: Any, instructions: Any) -> Any:
    """In compiled code, `runner.run(instructions)`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = context.call_conv.get_function_type(numba.boolean, [instructions])
        function = builder.inttoptr(arguments[0], kind.as_pointer())
        return context.call_conv.call_function(
            builder, function, numba.boolean, [instructions], arguments[1:]
        )[1]

    return numba.boolean(address, instructions), emit
