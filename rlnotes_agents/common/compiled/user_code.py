"""Make a plain function callable from compiled code, be it ours or a user's."""

import inspect
import linecache
import random
import re
from collections.abc import Callable, Hashable
from functools import cache
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from rlnotes_agents.common.compiled.kernels import check_types, checked, inlined, is_shipped

Function = Callable[..., Any]

_LIBRARIES = (
    "rlnotes_agents.common.",
    "rlnotes_agents.tabular.traces",
    "rlnotes_agents.tabular.recent_steps",
    "rlnotes_agents.tabular.learned_model",
    "numpy",
    "numba",
)


class CompileError(TypeError):
    """A user's function cannot be compiled."""


class Compilable(NamedTuple):
    function: Function
    name: str
    is_shipped: bool


_compiled: dict[Hashable, Compilable] = {}


def compilable(function: Any, argument_types: Callable[[], tuple[Any, ...]]) -> Compilable:
    if not isinstance(function, FunctionType):
        name = getattr(function, "__qualname__", repr(function))
        raise CompileError(f"{name} must be a plain function. In a class, put @staticmethod above it.")
    if shipped := _shipped(function, function.__code__):
        return shipped
    if numba.config.DISABLE_JIT:
        return Compilable(function, "own", False)
    # numba freezes what a function reads from outside, so each change of that needs a new compilation.
    signature = argument_types()
    key = (_contents(function), signature)
    if key not in _compiled:
        _compiled[key] = Compilable(_compile(function, signature), "own", False)
    return _compiled[key]


@cache
def _shipped(function: FunctionType, code: object) -> Compilable | None:
    """:param code: A notebook's autoreload swaps a function's code in place."""
    if not is_shipped(function):
        return None
    _inline_with_helpers(function)
    return Compilable(function, function.__qualname__.replace(".", "_"), True)


@cache
def _inline_with_helpers(function: FunctionType) -> None:
    for helper in filter(_is_helper, outside_values(inlined(function)).values()):
        _inline_with_helpers(helper)


def _compile(function: FunctionType, signature: tuple[Any, ...]) -> Function:
    """Only a function that makes arrays gets numba's runtime, which is several times slower."""
    for makes_arrays in (False, True):
        twin = _twin(function, makes_arrays, {})
        try:
            check_types(twin, signature, makes_arrays)
        except (NumbaError, UnsupportedBytecodeError) as error:
            failure = str(error)
        else:
            return twin
    raise CompileError(_explain(function, failure))


def outside_values(function: FunctionType) -> dict[str, Any]:
    """The globals that it reads, and what it closes over."""
    read = {
        name: function.__globals__[name] for name in _names(function.__code__) if name in function.__globals__
    }
    return read | inspect.getclosurevars(function).nonlocals  # type: ignore[operator]


def _names(code: CodeType) -> list[str]:
    """With those of its lambdas and comprehensions."""
    inner = [name for each in code.co_consts if isinstance(each, CodeType) for name in _names(each)]
    return [*code.co_names, *inner]


def _is_helper(value: object) -> bool:
    return isinstance(value, FunctionType) and not value.__module__.startswith(_LIBRARIES)


def _twin(function: FunctionType, makes_arrays: bool, twins: dict[FunctionType, Function]) -> Function:
    """A compilable copy, which calls such copies of the user's other functions."""
    if function not in twins:
        code, outside = function.__code__, outside_values(function)
        if any(
            value is random or value is np.random or (value is np and "random" in code.co_names)
            for value in outside.values()
        ):
            raise CompileError(
                f"{function.__qualname__} draws numbers that no seed would reach. "
                "In a rule, use uniform(agent), from rlnotes_agents.tabular.rules."
            )
        names, cells = dict(function.__globals__), {name: CellType() for name in code.co_freevars}
        copy = FunctionType(code, names, None, function.__defaults__, tuple(cells.values()))
        twins[function] = checked(copy, makes_arrays)
        for name, value in outside.items():
            usable = _twin(value, makes_arrays, twins) if _is_helper(value) else value
            if name in cells:
                cells[name].cell_contents = usable
            else:
                names[name] = usable
    return twins[function]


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
    causes = re.findall(r"Failed in nopython mode pipeline.*\n\s*(.+)", message)
    places = re.findall(r'File "(.+)", line (\d+):', message)
    own = [place for place in places if not re.search(r"numba[/\\]|rlnotes_agents[/\\]", place[0])]
    code = function.__code__
    file, line = own[0] if own else (code.co_filename, code.co_firstlineno)
    cause = re.sub(r" of type (Agent|Step)\(.*", r" of \1", causes[-1] if causes else message.splitlines()[0])
    source = linecache.getline(file, int(line)).strip()
    return (
        f'{function.__qualname__} cannot be compiled.\n  File "{file}", line {line}\n    {source}\n{cause}\n'
        "Compiled code can use numbers, tuples, NumPy arrays and functions of these. "
        "With NUMBA_DISABLE_JIT=1, or a tabular agent's compiled=False, it runs as plain Python."
    )
