"""An agent's attributes as JSON and plain arrays, and back, with no code stored or run."""

import copy
import os
import random
import sys
import warnings
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.buffers import BaseBuffer
from stable_baselines3.common.type_aliases import TrainFreq
from stable_baselines3.common.utils import ConstantSchedule, FloatSchedule, LinearSchedule
from stable_baselines3.her import GoalSelectionStrategy

from rlnotes_agents.common.history import History
from rlnotes_agents.common.schedules import SampledSchedule
from rlnotes_envs import FiniteMDP
from rlnotes_envs.checks import one_of

Arrays = dict[str, NDArray[Any]]

KIND = ":kind:"
_JSON_SCALARS = (float, int, str, type(None))
_TRUSTED_PACKAGES = ("torch.nn.", "torch.optim.", "stable_baselines3.", "rlnotes_agents.")
_TRUSTED_BASES = (torch.nn.Module, torch.optim.Optimizer, BaseBuffer)
# Each is made again by a call on the list that is saved for it.
_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (set, frozenset, bytes, bytearray)}
_MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (OrderedDict, Counter)}
_BUILTIN_TYPES = {kind.__name__: kind for kind in (int, float, bool, str, list, dict, set)}
_BIT_GENERATORS = ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")
_MDP_FIELDS = (
    "probabilities",
    "next_states",
    "rewards",
    "terminated",
    "start",
    "legal",
    "reward_noise",
    "observations",
)
_SPACE_FIELDS: dict[type, tuple[str, ...]] = {
    spaces.Discrete: ("n", "start", "dtype"),
    spaces.MultiDiscrete: ("nvec", "start", "dtype"),
    spaces.MultiBinary: ("n",),
    spaces.Box: ("low", "high", "shape", "dtype"),
    spaces.Tuple: ("spaces",),
    spaces.Dict: ("spaces",),
}


class ForeignObjectError(ValueError):
    """The file names something that only the user can supply."""


def encode(value: Any, arrays: Arrays) -> Any:
    """`value` for JSON. Its arrays are added to `arrays`. Of what is not data, only the name is kept."""
    if isinstance(value, _JSON_SCALARS):
        return value
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        return value.item()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list):
        return [encode(item, arrays) for item in value]
    if type(value) is dict and all(isinstance(key, str) and not key.startswith(":") for key in value):
        return {key: encode(item, arrays) for key, item in value.items()}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        name = str(len(arrays))
        arrays[name] = value
        return {KIND: "array", "value": name}
    kind, content = _as_plain(value)
    return {KIND: kind, "value": encode(content, arrays)}


def _as_plain(value: Any) -> tuple[str, Any]:
    for space, fields in _SPACE_FIELDS.items():
        if isinstance(value, space):
            return space.__name__, {field: getattr(value, field) for field in fields}
    if type(value) in _COLLECTIONS.values():
        return type(value).__name__, list(value)
    if type(value) in _MAPPINGS.values():
        return type(value).__name__, dict(value)
    match value:
        case defaultdict():
            return "defaultdict", [value.default_factory, dict(value)]
        case range():
            return "range", [value.start, value.stop, value.step]
        case complex():
            return "complex", [value.real, value.imag]
        case torch.Tensor():
            return "tensor", [value.detach().cpu().numpy(), value.requires_grad]
        case torch.dtype():
            return "torch_dtype", str(value).removeprefix("torch.")
        case torch.device():
            return "torch_device", str(value)
        case torch.Generator() if value.device.type == "cpu":
            return "torch_generator", value.get_state().numpy()
        case np.random.RandomState():
            return "random_state", value.get_state()
        case random.Random():
            return "python_generator", value.getstate()
        case LinearSchedule() | ConstantSchedule() | FloatSchedule():
            return "curve", SampledSchedule.sample(value).values
        case TrainFreq():
            return "tuple", [value.frequency, value.unit.value]
        case GoalSelectionStrategy():
            return "plain", value.name.lower()
        case np.ndarray():
            return "objects", [list(value.shape), value.ravel().tolist()]
        case tuple():
            return "tuple", list(value)
        case dict():
            return "dict", [list(pair) for pair in value.items()]
        case deque():
            return "deque", [list(value), value.maxlen]
        case np.dtype():
            return "dtype", value.name
        case np.random.Generator():
            return "generator", value.bit_generator.state
        case FiniteMDP():
            counts = np.diff(value.offsets).reshape(value.legal.shape)
            return "mdp", {"outcome_counts": counts, **{name: getattr(value, name) for name in _MDP_FIELDS}}
        case SampledSchedule():
            return "curve", value.values
        case History():
            return "history", [value.returns, value.lengths, value.timesteps]
        case type():
            return "class", [value.__module__, value.__qualname__]
    name = getattr(value, "__qualname__", type(value).__qualname__)
    if not callable(value) or isinstance(value, torch.nn.Module):
        warnings.warn(
            f"A checkpoint holds data alone, so it keeps only the name of your {name}. load() will ask for "
            "it in custom_objects. To save what it holds, keep that in numbers, arrays, lists and dicts.",
            stacklevel=1,
        )
    return "object", name


def decode(data: Any, arrays: Arrays, supplied: Mapping[str, Any]) -> Any:
    """The reverse of `encode`. A class or an object of the user's is looked up by its name in `supplied`."""
    if isinstance(data, list):
        return [decode(item, arrays, supplied) for item in data]
    if not isinstance(data, dict):
        return data
    if KIND not in data:
        return {key: decode(item, arrays, supplied) for key, item in data.items()}
    content = decode(data["value"], arrays, supplied)
    match data[KIND]:
        case "array":
            return arrays[content]
        case "tuple":
            return tuple(content)
        case "plain":
            return content
        case "objects":
            return np.fromiter(content[1], object).reshape(content[0])
        case "dict":
            return dict(content)
        case "deque":
            return deque(*content)
        case "dtype":
            return np.dtype(content)
        case "generator":
            bits = getattr(np.random, one_of("The generator", content["bit_generator"], _BIT_GENERATORS))(0)
            bits.state = content
            return np.random.Generator(bits)
        case "random_state":
            (legacy := np.random.RandomState(0)).set_state(content)
            return legacy
        case "python_generator":
            (pythons := random.Random(0)).setstate(content)
            return pythons
        case "torch_generator":
            return torch.Generator().set_state(torch.from_numpy(content))
        case "tensor":
            return torch.tensor(content[0], requires_grad=content[1])
        case "torch_dtype":
            return {name: each for name, each in vars(torch).items() if isinstance(each, torch.dtype)}[
                content
            ]
        case "torch_device":
            return torch.device(content)
        case "defaultdict":
            return defaultdict(*content)
        case "range":
            return range(*content)
        case "complex":
            return complex(*content)
        case kind if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](list(content))
        case kind if kind in _MAPPINGS:
            return _MAPPINGS[kind](dict(content))
        case "mdp":
            return FiniteMDP(**content)
        case "curve":
            return SampledSchedule(content)
        case "history":
            history = History()
            history.extend(*content)
            return history
        case "class":
            return class_named(content[0], content[1], supplied)
        case "object":
            return _supplied(content, supplied)
        case "Box" if np.shape(content["low"]) != tuple(content["shape"]):
            raise ValueError("A Box must have a bound for each of its numbers")
        case "Dict":
            return spaces.Dict(list(content["spaces"].items()))
    return {space.__name__: space for space in _SPACE_FIELDS}[data[KIND]](**content)


def class_named(module: str, name: str, supplied: Mapping[str, Any]) -> Any:
    return _trusted_class(module, name) or _supplied(name, supplied)


def encode_state(state: Any, arrays: Arrays) -> Any:
    """A state dict that `torch.load` takes with `weights_only`, as it does not a NumPy number."""
    if isinstance(state, np.generic):
        return state.item()
    if isinstance(state, (*_JSON_SCALARS, torch.Tensor)):
        return state
    if type(state) in (list, tuple):
        return type(state)(encode_state(item, arrays) for item in state)
    if type(state) not in (dict, OrderedDict):
        return encode(state, arrays)
    # A copy keeps the versions that torch hangs on a module's state dict.
    encoded = copy.copy(state)
    encoded.update((key, encode_state(item, arrays)) for key, item in state.items())
    return encoded


def decode_state(state: Any, arrays: Arrays, supplied: Mapping[str, Any]) -> Any:
    if type(state) in (list, tuple):
        return type(state)(decode_state(item, arrays, supplied) for item in state)
    if isinstance(state, dict):
        if KIND in state:
            return decode(state, arrays, supplied)
        state.update({key: decode_state(item, arrays, supplied) for key, item in state.items()})
    return state


def _trusted_class(module: str, name: str) -> type | None:
    """Looked up among the modules that are loaded already, because an import runs code."""
    if module == "builtins":
        return _BUILTIN_TYPES.get(name)
    if module.startswith("rlnotes_agents."):  # Each of our classes has a name of its own, wherever it moves.
        ours = (each for each in list(sys.modules) if each.startswith("rlnotes_agents."))
        module = next((each for each in ours if name in vars(sys.modules[each])), module)
    found = vars(sys.modules[module]).get(name) if module in sys.modules else None
    trusted = isinstance(found, type) and issubclass(found, _TRUSTED_BASES)
    return found if trusted and f"{found.__module__}.".startswith(_TRUSTED_PACKAGES) else None


def _supplied(qualified_name: str, supplied: Mapping[str, Any]) -> Any:
    name = qualified_name.rpartition(".")[2]
    if name not in supplied:
        raise ForeignObjectError(name)
    return supplied[name]
