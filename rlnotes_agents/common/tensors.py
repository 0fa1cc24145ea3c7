"""NumPy's arrays as torch's tensors."""

from typing import Any

import numpy as np
import torch


def as_tensors(value: Any, device: torch.device | str, copies: bool = False) -> Any:
    """An array, or each array in a dict or a tuple. Anything else stays as it is."""
    if isinstance(value, np.ndarray):
        is_shareable = not copies and value.flags.writeable and value.flags.c_contiguous
        return torch.from_numpy(value if is_shareable else np.array(value, order="C")).to(device)
    if isinstance(value, dict):
        return {key: as_tensors(part, device, copies) for key, part in value.items()}
    if isinstance(value, tuple):
        parts = [as_tensors(part, device, copies) for part in value]
        return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)
    return value
