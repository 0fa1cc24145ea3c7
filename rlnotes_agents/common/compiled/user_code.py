"""Make a plain function callable from compiled code, be it ours or a user's."""

import hashlib
import inspect
import linecache
import random
import re
from collections.abc import Callable, Hashable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from rlnotes_agents.common.compiled.kernels import check_types, checked, inlined, is_shipped

Function = Callable[..., Any]

_OURS = ("rlnotes_agents.", "rlnotes_envs.")
_LIBRARIES = (
    "rlnotes_agents.common.",
    "rlnotes_agents.tabular.memory.",
    "rlnotes_agents.tabular.rules",
    "numpy",
    "numba",
)


class CompileError(TypeError):
    """A function cannot be compiled."""


class Compilable(NamedTuple):
    function: Function
    name: str
    is_shipped: bool
    """Whether all of it is rlnotes' own source, so that its machine code may be kept on disk."""


class Snapshot:
    """numba freezes all that a function reads from outside. This tells quickly whether any of it changed."""

    def __init__(self, function: FunctionType) -> None:
        functions = _reached_from(function)
        self._codes = [(each, each.__code__, each.__defaults__) for each in functions]
        self._cells = [(cell, cell.cell_contents) for each in functions for cell in each.__closure__ or ()]
        self._globals = [entry for each in functions for entry in _globals_read(each)]
        values = [entry[-1] for entry in (*self._cells, *self._globals)]
        self._arrays = [(array, array.tobytes()) for array in _arrays_in(values) if array.flags.writeable]

    def is_current(self) -> bool:
        return (
            all(each.__code__ is code and each.__defaults__ is given for each, code, given in self._codes)
            and all(cell.cell_contents is value for cell, value in self._cells)
            and all(names.get(name) is value for names, name, value in self._globals)
            and all(array.tobytes() == contents for array, contents in self._arrays)
        )


_latest: dict[Hashable, tuple[Snapshot, Compilable]] = {}
_first_seen: dict[FunctionType, Hashable] = {}
_copies: dict[Hashable, Compilable | str] = {}
_twins: dict[Hashable, Function] = {}


def compilable(
    function: Any, argument_types: Callable[[], tuple[Any, ...]], key: Hashable = None
) -> Compilable:
    """Our own function as it is, or else a `checked_copy`. While nothing has changed, it costs microseconds.

    :param key: Tells apart the uses of one function with different argument types.
    """
    check_is_plain(function)
    snapshot, result = _latest.get((function, key), (None, None))
    if result is None or snapshot is None or not snapshot.is_current():
        if draws_from_global_generators(function):
            raise CompileError(f"{function.__qualname__} draws random numbers that no seed would reach.")
        result = _as_shipped(function) or checked_copy(function, argument_types())
        _latest[function, key] = Snapshot(function), result
    return result


def checked_copy(function: FunctionType, signature: tuple[Any, ...]) -> Compilable:
    """A copy that checks its indices, with all that it reads from outside as that is now."""
    if numba.config.DISABLE_JIT:
        return Compilable(function, "own", False)
    key = (_contents(function), signature)
    if key not in _copies:
        _copies[key] = _compile(function, signature)
    if isinstance(result := _copies[key], str):
        raise CompileError(result)
    return result


def check_is_plain(function: Any) -> None:
    if not isinstance(function, FunctionType):
        name = getattr(function, "__qualname__", repr(function))
        raise CompileError(f"{name} must be a plain function. In a class, put @staticmethod above it.")


def draws_from_global_generators(function: FunctionType) -> bool:
    """Whether it or a helper uses `random` or `numpy.random`, under whatever name."""
    for each in _reached_from(function):
        for value in outside_values(each).values():
            owner = getattr(value, "__self__", None) if inspect.isroutine(value) else value
            is_generator = isinstance(owner, random.Random | np.random.RandomState)
            if is_generator or value is random or value is np.random:
                return True
        if "random" in _names(each.__code__) and not isinstance(each.__globals__.get("random"), FunctionType):
            return True
    return False


def _as_shipped(function: FunctionType) -> Compilable | None:
    """None if it is not ours, or if a helper or a constant is no longer the one that numba has frozen."""
    functions = _reached_from(function)
    if not _are_shipped(functions):
        return None
    if any(_first_seen.setdefault(each, _contents(each)) != _contents(each) for each in functions):
        return None
    for each in functions:
        inlined(each)
    return Compilable(function, _name_on_disk(functions), True)


def _are_shipped(functions: list[FunctionType]) -> bool:
    return all(each.__module__.startswith(_OURS) for each in functions) and is_shipped(functions[0])


def _name_on_disk(functions: list[FunctionType]) -> str:
    """A constant or a helper may have been replaced before the first use."""
    values = [value for each in functions for value in outside_values(each).values()]
    constants = [value for value in values if isinstance(value, int | float | str)]
    described = [each.__qualname__ for each in functions], constants, list(map(_contents, _arrays_in(values)))
    digest = hashlib.sha256(repr(described).encode()).hexdigest()[:8]
    return f"{functions[0].__qualname__.replace('.', '_')}_{digest}"


def _compile(function: FunctionType, signature: tuple[Any, ...]) -> Compilable | str:
    """The copy, or why there is none. Only one that makes arrays gets numba's runtime, which is slow."""
    functions = _reached_from(function)
    is_ours = _are_shipped(functions)
    for makes_arrays in (False, True):
        twin = _twin(function, makes_arrays)
        try:
            check_types(twin, signature, cache=is_ours)
        except (NumbaError, UnsupportedBytecodeError) as error:
            failure = str(error)
        else:
            return Compilable(twin, _name_on_disk(functions) if is_ours else "own", is_ours)
    return _explain(function, failure)


def _reached_from(function: FunctionType) -> list[FunctionType]:
    """It, its helpers, and theirs."""
    found = [function]
    for each in found:
        found += [
            helper for helper in outside_values(each).values() if _is_helper(helper) and helper not in found
        ]
    return found


def _globals_read(function: FunctionType) -> Iterator[tuple[dict[str, Any], str, Any]]:
    """Where each is kept, its name and its value. Those of the modules that it names count too."""
    names, places = _names(function.__code__), [function.__globals__]
    for place in places:
        for name in place.keys() & names:
            yield place, name, place[name]
            if isinstance(place[name], ModuleType) and not any(vars(place[name]) is each for each in places):
                places.append(vars(place[name]))


def _arrays_in(values: Any) -> Iterator[np.ndarray[Any, Any]]:
    for value in values:
        if isinstance(value, np.ndarray):
            yield value
        elif isinstance(value, tuple):
            yield from _arrays_in(value)


def outside_values(function: FunctionType) -> dict[str, Any]:
    """The globals that it reads, and what it closes over."""
    read = {
        name: function.__globals__[name] for name in _names(function.__code__) if name in function.__globals__
    }
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return read | {name: cell.cell_contents for name, cell in cells}


def _names(code: CodeType) -> list[str]:
    """With those of its lambdas and comprehensions."""
    inner = [name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each)]
    return [*code.co_names, *inner]


def _is_helper(value: object) -> bool:
    return isinstance(value, FunctionType) and not (value.__module__ or "").startswith(
        (*_LIBRARIES, "random")
    )


def _twin(function: FunctionType, makes_arrays: bool) -> Function:
    """A compilable copy, which calls such copies of its helpers."""
    key = (_contents(function), function.__code__.co_filename, makes_arrays)
    if key not in _twins:
        code = function.__code__
        names, cells = dict(function.__globals__), {name: CellType() for name in code.co_freevars}
        copy = FunctionType(code, names, None, function.__defaults__, tuple(cells.values()))
        _twins[key] = checked(copy, makes_arrays)
        for name, value in outside_values(function).items():
            usable = _twin(value, makes_arrays) if _is_helper(value) else value
            if name in cells:
                cells[name].cell_contents = usable
            else:
                names[name] = usable
    return _twins[key]


def _contents(value: Any, names: tuple[str, ...] = (), seen: tuple[object, ...] = ()) -> Hashable:
    """Equal for two values only if compiled code would find the same in them."""
    if any(value is earlier for earlier in seen):
        return id(value)
    if _is_helper(value):
        parts = (*outside_values(value).values(), value.__defaults__)
        return value.__code__, *(_contents(part, value.__code__.co_names, (*seen, value)) for part in parts)
    if isinstance(value, ModuleType):
        return id(value), *(_contents(vars(value).get(name), names, (*seen, value)) for name in names)
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, value.tobytes()
    if isinstance(value, tuple):
        return tuple(map(_contents, value))
    return (type(value), value) if isinstance(value, Hashable) else id(value)


def _explain(function: FunctionType, message: str) -> str:
    """numba's message nests a hundred lines. The innermost cause and place are the ones that help."""
    message = re.sub(r"\x1b\[[0-9;]*m", "", message)
    causes = re.findall(r"(?:Failed in nopython mode pipeline.*\n\s*)+(.+)", message)
    places = re.findall(r'File "(.+)", line (\d+):', message)
    own = [place for place in places if not re.search(r"numba[/\\]|rlnotes_agents[/\\]", place[0])]
    code = function.__code__
    file, line = own[0] if own else (code.co_filename, code.co_firstlineno)
    cause = re.sub(r" of type (Agent|Step)\(.*", r" of \1", causes[-1] if causes else message.splitlines()[0])
    source = linecache.getline(file, int(line)).strip()
    return (
        f'{function.__qualname__} cannot be compiled.\n  File "{file}", line {line}\n    {source}\n{cause}\n'
        "Compiled code can use numbers, tuples, NumPy arrays and functions of these."
    )
