"""The networks of AlphaGo and AlphaZero: plain layers, residual convolutions, or the user's own."""

import copy
import hashlib
import math
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import torch
from llvmlite.binding import get_host_cpu_features
from stable_baselines3.common.policies import BaseModel
from torch import Tensor, nn

from rlnotes_envs.checks import whole_number

MOST_UNITS, MOST_BLOCKS = 8192, 100
HEAD_UNITS, HEAD_CHANNELS = 64, 4
PlanesShape = tuple[int, int, int]


class DenseBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.first, self.second = nn.Linear(width, width), nn.Linear(width, width)
        nn.init.zeros_(self.second.weight)  # A block starts out as the identity.

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden + self.second(self.first(self.norm(hidden)).relu_())  # type: ignore[no-any-return]


def dense_network(n_inputs: int, n_outputs: int, net_arch: Sequence[int], n_blocks: int) -> nn.Module:
    """The layers of `net_arch`, then residual blocks, then the outputs."""
    if not (isinstance(net_arch, list | tuple) and net_arch):
        raise TypeError(f"net_arch must be a list of widths, such as [256], not {net_arch!r}.")
    widths = [n_inputs, *(whole_number("A width in net_arch", each, 1, MOST_UNITS) for each in net_arch)]
    layers: list[nn.Module] = []
    for sizes in pairwise(widths):
        layers += [nn.Linear(*sizes), nn.ReLU(inplace=True)]
    if n_blocks:
        layers[-1:-1] = [*(DenseBlock(widths[-1]) for _ in range(n_blocks)), nn.LayerNorm(widths[-1])]
    return nn.Sequential(*layers, nn.Linear(widths[-1], n_outputs))


class ConvolutionalBlock(nn.Module):
    """:param pools: Whether the whole board's mean biases each channel, as in KataGo (Wu, 2019)."""

    def __init__(self, channels: int, pools: bool) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))
        self.pooling = nn.Linear(channels, channels) if pools else None
        nn.init.kaiming_normal_(self.first.weight)
        # A block that starts out as the identity trains without batch normalisation, which is slow on a CPU.
        nn.init.zeros_(self.second.weight)

    def forward(self, hidden: Tensor) -> Tensor:
        inner = self.first(hidden).relu_()
        if self.pooling is not None:
            inner = inner + self.pooling(inner.mean(dim=(2, 3)))[:, :, None, None]
        return self.second(inner).add_(hidden).relu_()  # type: ignore[no-any-return]


class ResidualNetwork(nn.Module):
    """Convolutions over the board. A game's `features` bias the first of them.

    :param per_cell: Whether the outputs begin, and whether they end, with one for each cell.
    """

    def __init__(
        self,
        planes_shape: PlanesShape,
        n_features: int,
        n_outputs: int,
        channels: int,
        n_blocks: int,
        per_cell: tuple[bool, bool],
    ) -> None:
        super().__init__()
        n_cells, self.per_cell = math.prod(planes_shape[1:]), per_cell
        self.n_for_board = n_outputs - sum(per_cell) * n_cells
        self.stem = nn.Conv2d(planes_shape[0], channels, 3, padding=1)
        nn.init.kaiming_normal_(self.stem.weight)
        self.from_features = nn.Linear(n_features, channels) if n_features else None
        self.blocks = nn.Sequential(*(ConvolutionalBlock(channels, index == 1) for index in range(n_blocks)))
        self.cell_head = nn.Conv2d(channels, 2 + HEAD_CHANNELS, 1)
        self.board_head = nn.Sequential(
            nn.Linear(channels + HEAD_CHANNELS * n_cells, HEAD_UNITS),
            nn.ReLU(inplace=True),
            nn.Linear(HEAD_UNITS, max(self.n_for_board, 1)),
        )

    def forward(self, planes: Tensor, features: Tensor) -> Tensor:
        hidden = self.stem(planes.contiguous(memory_format=torch.channels_last))
        if self.from_features is not None:
            hidden = hidden + self.from_features(features)[:, :, None, None]
        hidden = self.blocks(hidden.relu_())
        cells = self.cell_head(hidden).flatten(2)
        summary = torch.cat([hidden.mean(dim=(2, 3)), cells[:, 2:].relu().flatten(1)], dim=1)
        (begins, ends), whole = self.per_cell, self.board_head(summary)[:, : self.n_for_board]
        return torch.cat([*[cells[:, 0]] * begins, whole, *[cells[:, 1]] * ends], dim=1)


class OnPlanes(nn.Module):
    """Splits each row of inputs into the planes and the features that `module` takes."""

    def __init__(self, module: nn.Module, planes_shape: PlanesShape, n_outputs: int) -> None:
        super().__init__()
        self.module, self.planes_shape, self.n_outputs = module, planes_shape, n_outputs

    def forward(self, inputs: Tensor) -> Tensor:
        size = math.prod(self.planes_shape)
        outputs = self.module(inputs[:, :size].reshape(-1, *self.planes_shape), inputs[:, size:])
        if not isinstance(outputs, Tensor) or outputs.shape != (len(inputs), self.n_outputs):
            given = tuple(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
            raise ValueError(
                f"{type(self.module).__name__} must give one tensor of shape "
                f"(batch, {self.n_outputs}), not {given}."
            )
        return outputs


class Network(BaseModel):
    """From rows of inputs to rows of outputs, with its optimiser."""

    def __init__(
        self,
        spaces: tuple[Any, Any],
        planes_shape: PlanesShape,
        n_features: int,
        n_outputs: int,
        per_cell: tuple[bool, bool],
        *,
        net_arch: Sequence[int] | None = None,
        channels: int | None = None,
        n_blocks: int = 2,
        network_class: type[nn.Module] | None = None,
        network_kwargs: dict[str, Any] | None = None,
        optimizer_class: type[torch.optim.Optimizer] = torch.optim.AdamW,
        optimizer_kwargs: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(*spaces)
        if [net_arch, channels, network_class].count(None) < 2:
            raise ValueError("policy_kwargs takes only one of net_arch, channels and network_class.")
        n_blocks, sizes = (
            whole_number("n_blocks", n_blocks, 0, MOST_BLOCKS),
            (planes_shape, n_features, n_outputs),
        )
        if net_arch is not None:
            self.layers = dense_network(math.prod(planes_shape) + n_features, n_outputs, net_arch, n_blocks)
        elif network_class is not None:
            self.layers = OnPlanes(network_class(*sizes, **network_kwargs or {}), planes_shape, n_outputs)
        else:
            module = ResidualNetwork(*sizes, whole_number("channels", channels, 1, 1024), n_blocks, per_cell)
            self.layers = OnPlanes(module, planes_shape, n_outputs)
        # The user's own layers may not work in bfloat16, and running statistics would lose their precision.
        self._takes_bfloat16 = network_class is None
        quick: dict[str, Any] = (
            {"fused": True}
            if optimizer_class is torch.optim.AdamW and "foreach" not in (optimizer_kwargs or {})
            else {}
        )
        self.optimizer = optimizer_class(self.parameters(), **quick | (optimizer_kwargs or {}))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.layers(inputs)  # type: ignore[no-any-return]

    def training_forward(self, inputs: Tensor) -> Tensor:
        """In training mode, and in bfloat16 where that is quicker."""
        is_quick = self._takes_bfloat16 and has_bfloat16(inputs.device)
        try:
            with torch.autocast(inputs.device.type, torch.bfloat16, is_quick):
                return self.train()(inputs).float()  # type: ignore[no-any-return]
        finally:
            self.eval()

    def quick_copy(self) -> nn.Module:
        """For self-play: in bfloat16, where that is quicker."""
        twin = copy.deepcopy(self.layers).requires_grad_(False)
        if not self._takes_bfloat16:
            return twin
        dtype = torch.bfloat16 if has_bfloat16(self.device) else torch.float32
        return twin.to(dtype=dtype, memory_format=torch.channels_last)  # type: ignore[call-overload, no-any-return]


class Joined(nn.Module):
    """The outputs of several networks, side by side."""

    def __init__(self, *networks: nn.Module) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.cat([network(inputs) for network in self.networks], dim=1)


def fingerprint_of(network: nn.Module) -> str:
    weights = torch.cat([each.flatten() for each in network.parameters()])
    return hashlib.sha256(weights.numpy(force=True).data).hexdigest()


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Without instructions of its own, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(get_host_cpu_features().get("avx512bf16"))
