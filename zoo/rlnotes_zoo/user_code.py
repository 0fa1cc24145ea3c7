"""A user's own code: import it by `file.py:Name` or `module:Name`, and tell it from the libraries'."""

import os
import sys
import sysconfig
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

# These are libraries also where they are installed from a checkout.
_OURS_AND_PEERS = ("rlnotes_agents", "rlnotes_envs", "rlnotes_zoo", "gymnasium", "stable_baselines3")


def names_code(name: object) -> bool:
    """A colon may also belong to a Windows drive, or to a file's own name."""
    if not isinstance(name, str) or name.endswith((".zip", ".txt", ".map")):
        return False
    return name.endswith(".py") or ":" in os.path.splitdrive(name)[1]


def module_in(name: str) -> tuple[ModuleType, str]:
    """The module before the colon, found from the current folder, and the name after it."""
    source, colon, attribute = name.rpartition(":")
    if not (source and colon and attribute) or attribute.endswith(".py"):
        raise ValueError(f"Name the file and what to take from it, as in my_file.py:Name, not {name!r}.")
    if not source.endswith(".py"):
        _look_in(Path.cwd())
        if find_spec(package := source.partition(".")[0]) is None:
            raise ModuleNotFoundError(f"There is no module {package!r}, installed or in {Path.cwd()}.")
        return import_module(source), attribute
    if not (path := Path(source).expanduser().absolute()).is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    _look_in(path.parent)
    return _executed(path, path.read_bytes()), attribute


def attribute_of(module: ModuleType, name: str) -> Any:
    if not hasattr(module, name):
        own = [
            key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__
        ]
        raise AttributeError(f"{module.__file__} has no {name!r}. It defines {', '.join(own) or 'nothing'}.")
    return getattr(module, name)


def users_modules() -> list[ModuleType]:
    """Those that have been imported."""
    return [
        each for name, each in list(sys.modules.items()) if _has_users_file(each) and each.__name__ == name
    ]


def is_users(code: Any) -> bool:
    """Whether a module, a class, a function or an object's class is no library's."""
    name = module_name_of(code)
    return name == "__main__" or name not in sys.modules or _has_users_file(sys.modules[name])


def module_name_of(code: Any) -> str:
    return code.__name__ if isinstance(code, ModuleType) else getattr(code, "__module__", None) or "builtins"


@cache
def is_users_file(file: str) -> bool:
    path = Path(file).absolute()
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return not (is_installed or file.startswith("<") or any(map(path.is_relative_to, _library_folders())))


def _has_users_file(module: object) -> bool:
    # Some of torch's modules answer any getattr. A folder with no __init__.py has only a path.
    names = getattr(module, "__dict__", {})
    file = names.get("__file__") or next(iter(names.get("__path__", ())), None)
    return isinstance(module, ModuleType) and isinstance(file, str) and os.sep in file and is_users_file(file)


@cache
def _library_folders() -> list[str]:
    specs = filter(None, map(find_spec, _OURS_AND_PEERS))
    return [
        sysconfig.get_path("stdlib"),
        *(each for spec in specs for each in spec.submodule_search_locations or ()),
    ]


def _look_in(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


@cache
def _executed(path: Path, source: bytes) -> ModuleType:
    """Under a name of its own, so that a file called random.py or test.py hides no module."""
    module = ModuleType(f"users_{path.stem.replace('.', '_')}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    exec(compile(source, path, "exec"), vars(module))
    return module
