"""A key for all that a run depends on, so that a kept run never answers for changed code or settings."""

import hashlib
import inspect
import json
import secrets
import sys
import sysconfig
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rlnotes_agents.common.compiling import IMPORTED_SOURCE
from rlnotes_agents.common.user_code import outside_values
from rlnotes_envs import FiniteMDP
from rlnotes_zoo.run_folder import versions

_INSTALLED = tuple(sysconfig.get_paths()[name] for name in ("stdlib", "purelib", "platlib"))
# What Python, abc and pickle note on a class.
_BOOKKEEPING = ("_abc_impl", "__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "__annotations__")


def key_of(*values: Any) -> str:
    try:
        described = _describe([versions(), IMPORTED_SOURCE, *values], {})
    except (TypeError, RecursionError):  # Nobody can tell whether it has changed, so it counts as new.
        return secrets.token_hex(8)
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()[:16]


def _describe(value: Any, seen: dict[int, Any]) -> Any:
    """As JSON. A library's code goes by its name, and a user's by what it says and what it reads."""
    describe = partial(_describe, seen=seen)
    match value:
        case (
            None
            | bool()
            | int()
            | float()
            | str()
            | bytes()
            | np.generic()
            | np.dtype()
            | Path()
            | np.ufunc()
        ):
            return repr(value)
        case np.ndarray() if not value.dtype.hasobject:
            return [value.shape, str(value.dtype), hashlib.sha256(value.tobytes()).hexdigest()]
        case FiniteMDP():
            return value.digest
        case np.random.Generator():  # Each run seeds it anew.
            return "generator"
        case list() | tuple():
            return list(map(describe, value))
        case set() | frozenset():
            return sorted(json.dumps(describe(item)) for item in value)
        case dict():
            return [describe(pair) for pair in sorted(value.items(), key=lambda pair: repr(pair[0]))]
        case CodeType():
            return [value.co_code.hex(), value.co_names, describe(value.co_consts)]
        case staticmethod() | classmethod():
            return describe(value.__func__)
        case property():
            return describe([value.fget, value.fset])
        case MethodType():
            return describe([value.__func__, value.__self__])
        case ModuleType() | type() | FunctionType() if _is_installed(value):
            return f"{getattr(value, '__module__', '')}.{getattr(value, '__qualname__', value.__name__)}"
    if id(value) in seen:
        return "as before"
    seen[id(value)] = value
    match value:
        case ModuleType():
            return describe({name: each for name, each in vars(value).items() if not name.startswith("__")})
        case type():
            own = {name: each for name, each in vars(value).items() if name not in _BOOKKEEPING}
            return describe([value.__name__, value.__bases__, own])
        case FunctionType():
            return describe([value.__code__, value.__defaults__, value.__kwdefaults__, outside_values(value)])
        case EnvSpec(entry_point=str(name)):
            return describe([vars(value), load_env_creator(name)])
    reduced = value.__reduce_ex__(4)  # What pickle would keep of it.
    if isinstance(reduced, str):
        return reduced
    return describe([list(part) if hasattr(part, "__next__") else part for part in reduced])


def _is_installed(code: Any) -> bool:
    module = code if inspect.ismodule(code) else sys.modules.get(code.__module__)
    if module is None or module.__name__ == "__main__":
        return False
    is_ours = module.__name__.startswith(("rlnotes_agents", "rlnotes_envs", "rlnotes_zoo"))
    return is_ours or (getattr(module, "__file__", None) or _INSTALLED[0]).startswith(_INSTALLED)
