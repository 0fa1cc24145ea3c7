"""The speed layer: numba's kernels, and captured torch graphs."""
