"""A key for all that a run depends on, so that a kept run never answers for changed code or settings."""

import dis
import hashlib
import inspect
import json
import secrets
import sys
import warnings
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rlnotes_agents.common.compiled.kernels import IMPORTED_SOURCE
from rlnotes_agents.common.compiled.user_code import outside_values
from rlnotes_envs import FiniteMDP
from rlnotes_zoo.run_folder import versions

_LIBRARIES = {
    "rlnotes_agents",
    "rlnotes_envs",
    "rlnotes_zoo",
    "gymnasium",
    "stable_baselines3",
    *sys.stdlib_module_names,
}
# What Python, abc and pickle note on a class, and the generators that each run seeds anew.
_WITHOUT_EFFECT = (
    "_abc_impl",
    "__dict__",
    "__weakref__",
    "__slotnames__",
    "__firstlineno__",
    "_np_random",
    "_np_random_seed",
)


def key_of(*values: Any) -> str:
    try:
        described = _describe([versions(), IMPORTED_SOURCE, *values], {})
    except Exception as error:
        warnings.warn(
            f"A change to this code would go unseen, so its runs will not be used again: {error}",
            stacklevel=2,
        )
        return secrets.token_hex(8)
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()[:16]


def _describe(value: Any, seen: dict[int, Any]) -> Any:
    """As JSON. A library's code goes by its name and version, and a user's by what it says and reads."""
    describe = partial(_describe, seen=seen)
    match value:
        case None | int() | float() | str() | bytes() | np.generic() | np.dtype() | Path():
            return repr(value)
        case np.ndarray() if not value.dtype.hasobject:
            return [value.shape, str(value.dtype), hashlib.sha256(value.tobytes()).hexdigest()]
        case torch.Tensor():
            return describe(value.double().numpy(force=True))
        case FiniteMDP():
            return value.digest
        case list() | tuple():
            return list(map(describe, value))
        case set() | frozenset():
            return sorted(json.dumps(describe(item)) for item in value)
        case dict() | MappingProxyType():
            return [
                describe([key, value[key]]) for key in sorted(value, key=repr) if key not in _WITHOUT_EFFECT
            ]
        case CodeType():
            return [value.co_code.hex(), value.co_names, describe(value.co_consts), _imported_by(value)]
        case property():
            return describe([value.fget, value.fset])
        case cached_property():
            return describe(value.func)
        case MethodType():
            return describe([value.__func__, value.__self__])
        case ModuleType() | type() | FunctionType() if version := _library_version(value):
            return [version, getattr(value, "__qualname__", value.__name__)]
    if id(value) in seen:
        return "as before"
    seen[id(value)] = value
    return describe(_parts_of(value))


def _parts_of(value: Any) -> Any:
    match value:
        case ModuleType():
            return {name: each for name, each in vars(value).items() if not name.startswith("__")}
        case type():
            return value.__name__, value.__bases__, vars(value)
        case FunctionType():
            return value.__code__, value.__defaults__, value.__kwdefaults__, outside_values(value)
        case EnvSpec(entry_point=str(name)):
            return vars(value), load_env_creator(name)
    if callable(wrapped := getattr(value, "__wrapped__", None)):  # By staticmethod, functools.cache or numba.
        return wrapped
    pickled = value.__reduce__() if isinstance(value, np.ufunc) else value.__reduce_ex__(4)
    return (
        pickled
        if isinstance(pickled, str)
        else [list(part) if hasattr(part, "__next__") else part for part in pickled]
    )


def _imported_by(code: CodeType) -> list[str]:
    """The source of the user's modules that a function imports only when it runs."""
    names = [
        step.argval.partition(".")[0] for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME"
    ]
    specs = [find_spec(name) for name in names if name and name not in _LIBRARIES]
    files = [Path(spec.origin) for spec in specs if spec and spec.origin and not _is_installed(spec.origin)]
    sources = [
        each
        for file in files
        for each in (sorted(file.parent.rglob("*.py")) if file.stem == "__init__" else [file])
    ]
    return [hashlib.sha256(each.read_bytes()).hexdigest() for each in sources]


def _library_version(code: Any) -> str | None:
    """None for a user's own code."""
    name = code.__name__ if inspect.ismodule(code) else str(code.__module__)
    package = sys.modules.get(top := name.partition(".")[0])
    if package is None or top == "__main__":
        return None
    is_library = top in _LIBRARIES or _is_installed(getattr(package, "__file__", None) or "")
    return f"{name} {vars(package).get('__version__')}" if is_library else None


def _is_installed(file: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
