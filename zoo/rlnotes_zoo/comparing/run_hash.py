"""A hash of all that a run depends on: a kept run never answers for changed code, data or settings."""

import dis
import hashlib
import inspect
import json
import os
import re
import secrets
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, cached_property, partial
from importlib import import_module
from importlib.util import find_spec, resolve_name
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
from rlnotes_zoo.user_code import is_users, is_users_file, module_name_of

# What Python, abc and pickle note on a class, and the generators that each run seeds anew.
_WITHOUT_EFFECT = (
    "_abc_impl",
    "__dict__",
    "__weakref__",
    "__slotnames__",
    "__firstlineno__",
    "__classdictcell__",
    "__annotate_func__",
    "__annotations_cache__",
    "_np_random",
    "_np_random_seed",
)
# The system's files, caches, and code, which the run hash covers.
_NO_DATA = re.compile(r"^/(proc|sys|dev|etc|usr/share)/|[/\\](\.cache|__pycache__)[/\\]|\.(pyc?|nb[ic])$")
_files_read: ContextVar[dict[str, str]] = ContextVar("files_read")


def run_hash(*values: Any) -> str:
    try:
        described = _describe([versions(), IMPORTED_SOURCE, _zoos_source(), *values], {})
    except Exception as error:
        warnings.warn(
            f"A change to this code would go unseen, so its runs will not be used again: {error}",
            stacklevel=2,
        )
        return secrets.token_hex(8)
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()[:16]


@cache
def _zoos_source() -> list[str]:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return [file_hash(file) for file in files if file.parent.name != "lessons"]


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
        case list() | tuple() if not is_users(type(value)):
            return list(map(describe, value))
        case set() | frozenset():
            return sorted(json.dumps(describe(item)) for item in value)
        case dict() | MappingProxyType() if not is_users(type(value)):
            return [
                describe([key, value[key]]) for key in sorted(value, key=repr) if key not in _WITHOUT_EFFECT
            ]
        case CodeType():
            variables = [os.environ.get(each) for each in value.co_consts if isinstance(each, str)]
            return [
                value.co_code.hex(),
                value.co_names,
                value.co_varnames,
                describe(value.co_consts),
                variables,
            ]
        case property():
            return describe([value.fget, value.fset])
        case cached_property():
            return describe(value.func)
        case MethodType():
            return describe([value.__func__, value.__self__])
        case ModuleType() | type() | FunctionType() if not (is_users(value) or _is_closure(value)):
            return [getattr(value, "__qualname__", ""), *_release_of(module_name_of(value))]
    if id(value) in seen:
        return f"as number {seen[id(value)][0]}"
    seen[id(value)] = len(seen), value
    return describe(_parts_of(value))


def _release_of(module: str) -> list[str]:
    """With its source, since not every package has a version or raises it."""
    file = str(vars(sys.modules[module]).get("__file__"))
    version = vars(sys.modules[module.partition(".")[0]]).get("__version__")
    return [module, str(version), file_hash(file) if file.endswith(".py") else ""]


def _is_closure(value: Any) -> bool:
    """Such as a schedule that a library has made from the user's numbers."""
    return "<locals>" in getattr(value, "__qualname__", "")


def _parts_of(value: Any) -> Any:
    match value:
        case ModuleType():
            return {name: each for name, each in vars(value).items() if not name.startswith("__")}
        case type():
            return value.__name__, value.__bases__, vars(value)
        case FunctionType() if not is_users(value):
            return value.__qualname__, value.__defaults__, inspect.getclosurevars(value).nonlocals
        case FunctionType():
            imported = list(_imported_by(value.__code__, value.__globals__.get("__package__")))
            return value.__code__, value.__defaults__, value.__kwdefaults__, outside_values(value), imported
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


def _imported_by(code: CodeType, package: str | None) -> Iterator[Any]:
    """The user's modules that a function imports as it runs: as they are here, and on the disk."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, step in zip(steps, steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            name = resolve_name("." * level.argval + step.argval, package)
            if (spec := find_spec(name.partition(".")[0])) is None:
                continue
            paths = spec.submodule_search_locations or [str(spec.origin)] * spec.has_location
            for path in map(Path, filter(is_users_file, paths)):
                yield import_module(name), [file_hash(each) for each in sorted(path.rglob("*.py")) or [path]]
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _imported_by(inner, package)


def file_hash(path: str | Path) -> str:
    """Empty where there is no file."""
    if not os.path.isfile(path):  # noqa: PTH113 - Path raises on long names
        return ""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def files_named(settings: dict[str, Any]) -> dict[str, str]:
    """Hashes for those settings that are files, which compiled code may open with no word to Python."""
    names = [os.fspath(value) for value in settings.values() if isinstance(value, str | Path)]
    return {name: found for name in names if (found := file_hash(name))}


@contextmanager
def noting_reads() -> Iterator[dict[str, str]]:
    """Gives the hash of each data file of the user's that the code within opens for reading."""
    _listen()
    token = _files_read.set(files := dict[str, str]())
    try:
        yield files
    finally:
        _files_read.reset(token)


@cache
def _listen() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (files := _files_read.get(None)) is not None:
            path, _, flags = arguments
            is_read = isinstance(path, str | Path) and not flags & (os.O_WRONLY | os.O_RDWR)
            if (
                is_read
                and (name := str(path)) not in files
                and is_users_file(name)
                and not _NO_DATA.search(name)
            ):
                files[name] = ""  # Hashing opens it too.
                with suppress(OSError):
                    files[name] = file_hash(name)

    sys.addaudithook(note)
