"""NumPy's arrays as torch's tensors."""

from typing import Any

import numpy as np
import torch


def as_tensors(value: Any, device: torch.device | str) -> Any:
    """A copy of an array, or of each in a dict or a tuple, since a network may change its input in place."""
    if isinstance(value, np.ndarray):
        return torch.from_numpy(np.array(value, order="C")).to(device)
    if isinstance(value, dict):
        return {key: as_tensors(part, device) for key, part in value.items()}
    if isinstance(value, tuple):
        parts = [as_tensors(part, device) for part in value]
        return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)
    return value
