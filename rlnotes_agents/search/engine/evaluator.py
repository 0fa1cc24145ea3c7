"""Call a network for a search, with NumPy arrays."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn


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
