"""Pictures of the environments: plain data in, RGB frames out. Only the submodules load pygame."""

import os

import numpy as np
from numpy.typing import NDArray

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

Frame = NDArray[np.uint8]
"""An RGB picture of shape (height, width, 3)."""
