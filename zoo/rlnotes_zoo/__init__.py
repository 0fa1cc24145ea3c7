"""The `rlnotes` command, and what it runs: comparisons, lessons and trained agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rlnotes_zoo.comparing import Comparison, ExperimentError, compare, compare_file
    from rlnotes_zoo.shipped import load_trained

__all__ = ["Comparison", "ExperimentError", "compare", "compare_file", "load_trained"]


def __getattr__(name: str) -> Any:
    """The command line imports this package too, and must start without torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'shipped' if name == 'load_trained' else 'comparing'}"), name)
