"""What an agent keeps in torch besides its policy: further networks, variables and optimisers."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import torch
from stable_baselines3.common.save_util import recursive_getattr, recursive_setattr
from torch.optim import Optimizer

from rlnotes_agents.common.checkpoint.encoding import class_named

# The first is SB3's name.
VARIABLES, LAYOUTS = "pytorch_variables", "optimizer_layouts"


def move_out_of(
    attributes: dict[str, Any], agent: object, states: dict[str, Any], variable_names: Iterable[str]
) -> dict[str, Any]:
    """`states`, with the agent's variables and with whatever in `attributes` belongs to torch."""
    states, variables = dict(states), {name: recursive_getattr(agent, name) for name in variable_names}
    for name in (*states, *variables):
        attributes.pop(name.partition(".")[0], None)
    for name, value in list(attributes.items()):
        if isinstance(value, torch.Tensor):
            variables[name] = attributes.pop(name)
        elif hasattr(value, "load_state_dict") and not isinstance(value, type):
            states[name] = attributes.pop(name).state_dict()
    layouts = _layouts(agent, [*states, *variables])
    return states | {name: part for name, part in ((VARIABLES, variables), (LAYOUTS, layouts)) if part}


def take_unlisted(agent: object, states: dict[str, Any], listed: Collection[str]) -> dict[str, Any]:
    """Removes the states of attributes that `_get_torch_save_params` does not list, as SB3 refuses those."""
    names = [name for name in states if hasattr(getattr(agent, name, None), "load_state_dict")]
    return {name: states.pop(name) for name in names if name not in listed}


def set_variables(agent: object, variables: Mapping[str, Any]) -> None:
    """In place where there is one, since an optimiser may hold it."""
    for name, value in variables.items():
        own = recursive_getattr(agent, name, None)
        if isinstance(own, torch.Tensor) and isinstance(value, torch.Tensor):
            own.data = value.data.to(own.device)
        elif own is None:
            recursive_setattr(agent, name, value)


def rebuild_optimizers(
    agent: object, layouts: Mapping[str, Any], states: Mapping[str, Any], supplied: Mapping[str, Any]
) -> None:
    """Users replace an optimiser, or give it more groups, after the agent is built."""
    for name, ((module, kind), groups) in layouts.items():
        own = recursive_getattr(agent, name, None)
        weights = [[recursive_getattr(agent, each) for each in group] for group in groups]
        own_weights = [group["params"] for group in getattr(own, "param_groups", ())]
        if type(own).__qualname__ != kind or _ids(own_weights) != _ids(weights):
            saved = zip(states[name]["param_groups"], weights, strict=True)
            optimizer_class = (
                type(own) if type(own).__qualname__ == kind else class_named(module, kind, supplied)
            )
            recursive_setattr(
                agent, name, optimizer_class([group | {"params": each} for group, each in saved])
            )


def _layouts(agent: object, names: list[str]) -> dict[str, Any]:
    """For each optimiser, its class, and the names of the weights in each of its groups."""
    parts = {name: recursive_getattr(agent, name, None) for name in names}
    weights = {id(part): name for name, part in parts.items()}
    for name, part in reversed(parts.items()):
        if isinstance(part, torch.nn.Module):
            weights |= {id(each): f"{name}.{own_name}" for own_name, each in part.named_parameters()}
    layouts = {}
    for name, part in parts.items():
        if isinstance(part, Optimizer):
            groups = [[weights.get(id(each)) for each in group["params"]] for group in part.param_groups]
            if any(None in group for group in groups):
                raise TypeError(
                    f"{name} trains weights that the agent does not hold, so load() could not give them "
                    "back. Make their module a part of the policy, or an attribute of your agent's class."
                )
            layouts[name] = [[type(part).__module__, type(part).__qualname__], groups]
    return layouts


def _ids(groups: list[list[Any]]) -> list[list[int]]:
    return [[id(each) for each in group] for group in groups]
