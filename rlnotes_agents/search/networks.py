"""The networks of AlphaGo and AlphaZero. Per second on a CPU, plain layers learn more than convolutions."""

import copy
import hashlib
import math
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from llvmlite.binding import get_host_cpu_features
from numpy.typing import NDArray
from stable_baselines3.common.policies import BaseModel
from torch import Tensor, nn

from rlnotes_agents.common.tape import Taped
from rlnotes_envs.checks import whole_number

MOST_UNITS, MOST_BLOCKS = 8192, 100


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.first, self.second = (
            nn.LayerNorm(width),
            nn.Linear(width, width),
            nn.Linear(width, width),
        )
        nn.init.zeros_(self.second.weight)  # A block starts out as the identity.

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden + self.second(self.first(self.norm(hidden)).relu_())  # type: ignore[no-any-return]


class Network(BaseModel):
    """The layers of `net_arch`, then `n_blocks` residual blocks, then the outputs; with its optimiser."""

    def __init__(
        self,
        spaces: tuple[Any, Any],
        n_inputs: int,
        n_outputs: int,
        net_arch: Sequence[int],
        n_blocks: int = 2,
        optimizer_class: type[torch.optim.Optimizer] = torch.optim.AdamW,
        optimizer_kwargs: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(*spaces)
        if not (isinstance(net_arch, list | tuple) and net_arch):
            raise TypeError(f"net_arch must be a list of widths, such as [256], not {net_arch!r}.")
        widths = [n_inputs, *(whole_number("A width in net_arch", each, 1, MOST_UNITS) for each in net_arch)]
        layers: list[nn.Module] = []
        for sizes in pairwise(widths):
            layers += [nn.Linear(*sizes), nn.ReLU(inplace=True)]
        if n_blocks := whole_number("n_blocks", n_blocks, 0, MOST_BLOCKS):
            layers[-1:-1] = [*(Block(widths[-1]) for _ in range(n_blocks)), nn.LayerNorm(widths[-1])]
        self.layers = nn.Sequential(*layers, nn.Linear(widths[-1], n_outputs))
        self.optimizer = optimizer_class(self.parameters(), **optimizer_kwargs or {})

    def forward(self, inputs: Tensor) -> Tensor:
        return self.layers(inputs)  # type: ignore[no-any-return]

    def quick_forward(self, inputs: Tensor) -> Tensor:
        """For training: in bfloat16, where that is quicker."""
        with torch.autocast(inputs.device.type, torch.bfloat16, has_bfloat16(inputs.device)):
            return self(inputs).float()  # type: ignore[no-any-return]

    def quick_copy(self) -> nn.Module:
        """For self-play: in bfloat16, where that is quicker."""
        twin = copy.deepcopy(self.layers).requires_grad_(False)
        return twin.to(torch.bfloat16) if has_bfloat16(self.device) else twin


class Joined(nn.Module):
    """The outputs of several networks, side by side."""

    def __init__(self, *networks: nn.Module) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.cat([network(inputs) for network in self.networks], dim=1)


class Evaluator:
    """Calls a network with NumPy arrays.

    :param is_taped: For many small batches, in one thread.
    """

    def __init__(self, network: nn.Module, is_taped: bool = False) -> None:
        self._network, self._example = network, next(network.parameters())
        self._taped = Taped(torch.no_grad()(lambda inputs: [network(inputs)]), network) if is_taped else None

    def __call__(self, inputs: NDArray[np.float32]) -> NDArray[np.float32]:
        if self._taped is not None:
            [outputs] = self._taped(inputs)
        else:
            with torch.inference_mode():
                given = torch.from_numpy(inputs).to(self._example)
                outputs = self._network(given).to("cpu", torch.float32).numpy()
        if not math.isfinite(outputs.sum()):
            cause = "weights are" if np.isfinite(inputs).all() else "inputs, from the game's features(), are"
            raise FloatingPointError(f"The network's {cause} not all finite.")
        return outputs


def fingerprint_of(network: nn.Module) -> str:
    return hashlib.sha256(
        nn.utils.parameters_to_vector(network.parameters()).numpy(force=True).data
    ).hexdigest()


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Without instructions of its own, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(get_host_cpu_features().get("avx512bf16"))
