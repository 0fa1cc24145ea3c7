"""Masks for torch's distributions."""

from torch import Tensor

# Finite, so that a forbidden action adds 0 to the entropy and not NaN.
_FORBIDDEN = -1e30


def masked_logits(logits: Tensor, legal: Tensor | None) -> Tensor:
    """A softmax over these gives a forbidden action no probability."""
    return logits if legal is None else logits.where(legal, _FORBIDDEN)
