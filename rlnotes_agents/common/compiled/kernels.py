"""Compile plain functions with numba, and keep the machine code on disk while the source is unchanged."""

import contextlib
import gc
import hashlib
import pickle
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.typing.templates import infer_global
from numba.extending import register_jitable
from numpy.typing import NDArray

import rlnotes_envs

# With its runtime on, numba counts references to every array of a tuple at every call, which makes a
# learning step six times slower. Without it, compiled code cannot allocate arrays.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # Python never calls it.
_dispatchers: list[Any] = []  # numba holds them only weakly.


def _source_fingerprint() -> str:
    digest = hashlib.sha256()
    for package in (Path(__file__).parents[2], Path(rlnotes_envs.__file__).parent):
        for path in sorted(package.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


IMPORTED_SOURCE = _source_fingerprint()


@cache
def _register(function: Callable[..., Any]) -> None:
    register_jitable(forceinline=True, **_OPTIONS)(function)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Let compiled code call `function`, at no cost for the call. Python can still call it as it is."""
    _register(function)
    return function


def checked[Function: Callable[..., Any]](function: Function, makes_arrays: bool = False) -> Function:
    """`inlined` for a rule and its helpers, where an index out of range must be an error and not a crash."""
    options = _OPTIONS | _NO_WRAPPERS | {"_nrt": makes_arrays, "boundscheck": True, "forceinline": True}
    # `register_jitable` would compile it again for each caller that has other options.
    if not numba.config.DISABLE_JIT:
        _dispatchers.append(numba.njit(**options)(function))
        infer_global(function, numba.typeof(_dispatchers[-1]))
    return function


class _DiskCache(FunctionCache):  # type: ignore[misc]
    """Whatever goes wrong with it costs a compilation, and no more."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """The file's name says which code it is. numba's own key, a pickle, can differ in each process."""
        return signature, codegen.magic_tuple()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            found = super().load_overload(signature, context)
        except OSError, EOFError, pickle.UnpicklingError:
            with contextlib.suppress(OSError):
                self.flush()
            return None
        # Two processes that add an entry at once can write to the same file.
        return found if found and found.signature.args == tuple(signature) else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(signature, compiled)


def kernel[Function: Callable[..., Any]](
    function: Function, *, variant: str = "", cache: bool = True
) -> Function:
    """Compile `function` at its first call.

    numba's cache overlooks edits to other files, so each version of our source has files of its own.

    :param variant: Tells apart the closures that one function makes.
    :param cache: False if `function` calls code from outside rlnotes, whose edits nobody would notice.
    """
    function.__qualname__ = f"{function.__name__}_{variant}_{IMPORTED_SOURCE}"
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    if cache and not numba.config.DISABLE_JIT:
        with contextlib.suppress(RuntimeError):  # No folder can be written to.
            dispatcher._cache = _DiskCache(function)  # noqa: SLF001, RUF100
    return cast(Function, dispatcher)


def check_types(function: Callable[..., Any], signature: tuple[Any, ...], cache: bool) -> None:
    """Raise numba's error if compiled code cannot call `function` with arguments of these types."""

    def call(*arguments: Any) -> None:
        function(*arguments)

    dispatcher: Any = kernel(call, variant=function.__qualname__.replace(".", "_"), cache=cache)
    dispatcher.targetoptions.update(_NO_WRAPPERS)
    with _no_collections():
        dispatcher.compile((numba.types.StarArgTuple(signature),))


def is_shipped(function: Callable[..., Any]) -> bool:
    """Whether `function` is rlnotes' own, and was not edited and reloaded since the import."""
    return (
        function.__module__.startswith(("rlnotes_agents.", "rlnotes_envs."))
        and _source_fingerprint() == IMPORTED_SOURCE
    )


def entry_point[Function: Callable[..., Any]](compiled: Function, *example: Any) -> Function:
    """Compile now, for arguments of just these types. The result does not check them, which is quicker."""
    if isinstance(compiled, FunctionType):
        return compiled
    dispatcher: Any = compiled
    with _no_collections():
        return cast(Function, dispatcher.compile(tuple(map(dispatcher.typeof_pyval, example))))


@contextlib.contextmanager
def _no_collections() -> Iterator[None]:
    """numba's start-up makes enough objects to set off a full one, which is slow once torch is loaded."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


def compile_ahead(compiled: Any, *example: Any) -> None:
    """Do the slow part of a first call now."""
    if not compiled.overloads:
        entry_point(compiled, *example)


def record_type(*fields: tuple[str, Any]) -> np.dtype[Any]:
    """For arrays whose fields read as attributes. Make it once: numba goes by identity."""
    return np.dtype((np.record, np.dtype(list(fields), align=True)))


def read_only[Array: NDArray[Any]](array: Array) -> Array:
    """A view that cannot be written. numba would compile once for arrays that can and once for the rest."""
    view = array.view()
    view.flags.writeable = False
    return view
