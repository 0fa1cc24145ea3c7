"""Notice, in a microsecond or two, that something which a captured function read has been replaced.

torch's guards name all of it, and they decide whether the graph still holds. But they take longer than a
small network does, let one weight stand in for another, and miss an edited method. So they are asked at each
`learn`, and when this has noticed a change.
"""

import ast
import gc
from collections import deque
from operator import is_
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from rlnotes_agents.common.compiled.graphs.dynamo import Call, methods_of
from rlnotes_agents.common.compiled.graphs.lowering import NotCapturedError

# Of a larger dict, only the entries that were read are watched.
_SMALL_DICT = 32
# The arguments are not the function's to keep, and nobody edits these libraries in the midst of a run.
_UNWATCHED = ("L['arguments']", "G['__builtins", "G['__import_torch_dot", "G['__import_stable_baselines3_dot")
_LIBRARIES = ("torch", "stable_baselines3", "gymnasium", "builtins", "abc", "typing")
# What is in these is watched. Any new hook, a tensor's or an optimiser's too, shows in torch's count of them.
_OF_EVERY_MODULE = frozenset(vars(nn.Module()))


class Watcher:
    """The Python objects behind a call's guards, and any others that are added before `start`."""

    def __init__(self, call: Call) -> None:
        self.containers: list[Any] = []
        self.entries: list[tuple[dict[Any, Any], Any]] = [(_namespace(RemovableHandle), "next_id")]
        self.tensors: list[Tensor] = []
        self._owners: dict[int, Any] = {}
        self._classes: dict[type, None] = {}
        """Those that the function names, and so may make objects of."""
        self._names = sorted(name for name in call.graph.names if not name.startswith("__"))
        if "paths" not in call.graph.derived:
            call.graph.derived["paths"] = _paths(call.graph.guards)
        for expression, step, name in call.graph.derived["paths"]:
            try:
                value = eval(expression, call.scope)  # Written by torch, about this process's own objects.
            except Exception as error:
                raise NotCapturedError(f"what it reads cannot be watched ({error})") from error
            if step is ast.Attribute:
                self._add_attribute(value, name)
            elif isinstance(value, dict) and len(value) > _SMALL_DICT and name is not None:
                self.entries.append((value, name))
            elif isinstance(value, dict | list | set | deque):
                self.containers.append(value)
            elif isinstance(value, type):
                self._classes |= dict.fromkeys(each for each in value.__mro__ if not _is_a_librarys(each))
        # torch has no guard for a method, nor against an instance's attribute that hides one of its class.
        self._of_classes = [
            (each, name)
            for each in self._owners.values()
            for name in self._names
            if hasattr(type(each), name)
        ]
        for owner, name in self._of_classes:
            if not _is_a_librarys(next((each for each in type(owner).__mro__ if name in vars(each)), object)):
                self._add_entries(owner, name)
        self.entries += [
            (_namespace(kind), name) for kind in self._classes for name in self._names if name in vars(kind)
        ]

    def start(self) -> None:
        # A new attribute may hide a method, or be one that the function has looked for in vain.
        self._namespaces = [*map(vars, self._owners.values())]
        self._sizes = [*map(len, self._namespaces)]
        self.containers = list({id(each): each for each in self.containers}.values())
        entries = {(id(holder), key): (holder, key) for holder, key in self.entries}.values()
        self._holders, self._keys = zip(*entries, strict=True)
        self._contents, self._addresses = self._read_contents(), [*map(Tensor.data_ptr, self.tensors)]

    def is_unchanged(self) -> bool:
        contents = self._read_contents()
        return (
            len(contents) == len(self._contents)
            and all(map(is_, contents, self._contents))
            and [*map(Tensor.data_ptr, self.tensors)] == self._addresses
            and [*map(len, self._namespaces)] == self._sizes
        )

    def _read_contents(self) -> list[Any]:
        contents = gc.get_referents(*self.containers)
        contents += map(dict.get, self._holders, self._keys)
        return contents

    def code(self) -> list[Any]:
        """The methods of the objects' classes, and which attributes of those the objects hide."""
        kinds = dict.fromkeys(kind for each in self._owners.values() for kind in type(each).__mro__)
        hidden = [name in vars(owner) for owner, name in self._of_classes]
        return [*(each.__code__ for each in methods_of(kinds | self._classes)), *hidden]

    def _add_attribute(self, owner: Any, name: str) -> None:
        if isinstance(owner, nn.Module):
            if name == "training":
                raise NotCapturedError(
                    f"{type(owner).__name__} acts differently in training and in evaluation"
                )
            name = "forward" if name in _OF_EVERY_MODULE else name
        if isinstance(owner, FunctionType) or not hasattr(owner, "__dict__"):
            self.containers.append(owner)
        elif not isinstance(owner, Tensor | MethodType) and not name.startswith("__"):
            self._add_entries(owner, name)
            if not isinstance(owner, type | ModuleType):
                self._owners[id(owner)] = owner

    def _add_entries(self, owner: Any, name: str) -> None:
        """In each place where Python looks for the attribute, until it has found it."""
        for holder in owner.__mro__ if isinstance(owner, type) else (owner, *type(owner).__mro__):
            if not (isinstance(holder, type) and _is_a_librarys(holder)):
                self.entries.append((_namespace(holder), name))
            if name in vars(holder):
                break


def _is_a_librarys(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in _LIBRARIES


def _namespace(owner: Any) -> dict[str, Any]:
    """A class shows only a proxy of its dict."""
    return gc.get_referents(vars(owner))[0] if isinstance(owner, type) else vars(owner)  # type: ignore[no-any-return]


def _paths(guards: list[str]) -> list[tuple[CodeType, type | None, Any]]:
    """Each object on the way to a guarded value, with the attribute or the key that is then taken from it."""
    found: dict[tuple[str, type | None, Any], None] = {}
    for guard in guards:
        if guard.startswith(_UNWATCHED):
            continue
        if guard.rpartition(".")[2] not in _OF_EVERY_MODULE or guard.endswith("_modules"):
            found[guard, None, None] = None
        for node in ast.walk(ast.parse(guard, mode="eval")):
            if isinstance(node, ast.Attribute):
                found[ast.unparse(node.value), ast.Attribute, node.attr] = None
            elif isinstance(node, ast.Subscript) and not isinstance(node.value, ast.Name | ast.Call):
                found[ast.unparse(node.value), ast.Subscript, getattr(node.slice, "value", None)] = None
    lasting = [path for path in found if not (path[0].startswith("dict(") and path[0].endswith(")"))]
    return [(compile(text, "<guard>", "eval"), step, name) for text, step, name in lasting]
