"""The method by which an environment or a wrapper says which actions are legal."""

from typing import Protocol, runtime_checkable

from numpy.typing import ArrayLike


@runtime_checkable
class OffersMasks(Protocol):
    """MaskablePPO's convention. It stands in this light package because worker processes import it."""

    def action_masks(self) -> ArrayLike: ...
