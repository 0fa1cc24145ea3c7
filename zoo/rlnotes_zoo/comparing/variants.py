"""The contestants of a comparison: each agent, at each point of its grid of settings."""

import inspect
import itertools
import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple, get_args

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.type_aliases import Schedule

from rlnotes_agents.common.base_agent import BaseAgent
from rlnotes_envs.checks import flag, number, refuse_unknown, whole_number
from rlnotes_zoo.blueprints import Blueprint, class_named, setting_names
from rlnotes_zoo.comparing.environment import Environment
from rlnotes_zoo.comparing.places import ExperimentError, Place, at, blame, table_at
from rlnotes_zoo.names import OUR_AGENTS, SB3_AGENTS, agent_named
from rlnotes_zoo.settings_files import as_arguments, tuned_settings

ENTRY_KEYS = ("agent", "name", "settings", "grid")
MOST_VARIANTS = 1000
_SHARES = ("gamma", "gae_lambda", "tau", "exploration_initial_eps", "exploration_final_eps")
_COUNTS = (
    "batch_size",
    "buffer_size",
    "n_steps",
    "n_epochs",
    "target_update_interval",
    "policy_delay",
    "train_freq",
)


class Variant(NamedTuple):
    label: str
    agent: str
    varied: dict[str, Any]
    """Its point of the grid."""
    blueprint: Blueprint


class Choice(NamedTuple):
    value: Any
    place: Place


Choices = dict[str, list[Choice]]


class Entry(NamedTuple):
    agent: str
    agent_class: type
    name: str
    choices: Choices
    place: Place


def variants_of(experiment: dict[str, Any], environment: Environment) -> list[Variant]:
    """A shared setting goes to the agents that have it, and an agent's own wins."""
    agents = experiment["agents"]
    if isinstance(agents, dict) and "agent" not in agents:
        entries = [_entry({"agent": agent, "name": name}, ("agents", name)) for name, agent in agents.items()]
    elif isinstance(agents, list | tuple):
        entries = [_entry(agent, ("agents", index)) for index, agent in enumerate(agents)]
    else:
        entries = [_entry(agents, ("agents",))]
    if not entries:
        raise ExperimentError("agents must name at least one agent.", ("agents",))
    known = [setting_names(entry.agent_class) for entry in entries]
    owner = entries[0].agent if len(entries) == 1 else "Each of these agents"
    shared = _choices(experiment, (), owner, list(dict.fromkeys(itertools.chain(*known))))
    entries = [
        entry._replace(choices={name: shared[name] for name in shared if name in names} | entry.choices)
        for entry, names in zip(entries, known, strict=True)
    ]
    if (count := sum(math.prod(map(len, entry.choices.values())) for entry in entries)) > MOST_VARIANTS:
        raise ExperimentError(
            f"The grid has {count:,} points, and the limit is {MOST_VARIANTS:,}.", ("grid",)
        )
    with at("tuned"):
        is_tuned = flag("tuned", experiment.get("tuned", False))
    n_alike = Counter(entry.name for entry in entries)
    variants: dict[str, Variant] = {}
    for entry in entries:
        for variant in _grid_of(entry, environment, is_tuned, n_alike[entry.name] > 1):
            if variants.setdefault(variant.label, variant) is not variant:
                raise ExperimentError(
                    f"{variant.label} is there twice. Drop one, or write it with the keys agent and name.",
                    entry.place,
                )
    return list(variants.values())


def _entry(given: Any, place: Place) -> Entry:
    entry = table_at(given, place, ENTRY_KEYS) if isinstance(given, dict) else {"agent": given}
    with at(*place, "agent"):
        if isinstance(kind := entry.get("agent"), str):
            agent = agent_named(kind, OUR_AGENTS + SB3_AGENTS)
            kind = class_named(agent)
        elif isinstance(kind, type) and issubclass(kind, BaseAlgorithm):
            agent = "SB3-DQN" if kind is class_named("SB3-DQN") else kind.__name__
        else:
            raise TypeError(f"An agent must be a name or a class, not {kind!r:.80}.")
    if not isinstance(name := entry.get("name", agent), str | int | float) or not str(name).strip():
        raise ExperimentError(f"name must be text, not {name!r:.80}.", (*place, "name"))
    return Entry(
        agent, kind, " ".join(str(name).split()), _choices(entry, place, agent, setting_names(kind)), place
    )


def _choices(holder: dict[str, Any], place: Place, owner: str, known: list[str]) -> Choices:
    choices: Choices = {}
    for part in ("settings", "grid"):
        for name, value in table_at(holder.get(part, {}), (*place, part)).items():
            with at(*(own := (*place, part, name))):
                refuse_unknown(owner, [name], known)
                if part == "settings":
                    choices[name] = [Choice(value, own)]
                elif name in choices:
                    raise ValueError(f"{name} is both a setting and in the grid. Keep one.")
                elif isinstance(value, list | tuple | range | np.ndarray) and 0 < len(value) <= MOST_VARIANTS:
                    values = value.tolist() if isinstance(value, np.ndarray) else value
                    choices[name] = [Choice(each, (*own, index)) for index, each in enumerate(values)]
                else:
                    raise ValueError(f"In the grid, {name} must be a list of values, not {value!r:.80}.")
    return choices


def _grid_of(entry: Entry, environment: Environment, is_tuned: bool, has_namesake: bool) -> Iterator[Variant]:
    base = tuned_settings(entry.agent, environment.name, is_required=False) if is_tuned else {}
    for point in itertools.product(*entry.choices.values()):
        chosen = dict(zip(entry.choices, point, strict=True))
        varied = {name: each.value for name, each in chosen.items() if isinstance(each.place[-1], int)}
        shown = {
            name: each.value
            for name, each in chosen.items()
            if name in varied or (has_namesake and each.place[0] == "agents")
        }
        label = " ".join([entry.name, *(f"{name}={as_text(value)}" for name, value in shown.items())])
        settings = base | {name: each.value for name, each in chosen.items()}
        blueprint = Blueprint(entry.agent_class, environment.make, settings)
        blame(
            lambda settings: _try_building(blueprint._replace(settings=settings)),  # noqa: B023 - called at once
            settings,
            lambda name: chosen[name].place if name in chosen else entry.place,  # noqa: B023
        )
        yield Variant(label, entry.agent, varied, blueprint)


def as_text(value: Any) -> str:
    return str(getattr(value, "__name__", value))


def _try_building(blueprint: Blueprint) -> None:
    if not issubclass(blueprint.agent_class, BaseAgent):
        _check_by_annotations(blueprint.agent_class, as_arguments(blueprint.settings))
    blueprint.make_agent(seed=None).env.close()


def _check_by_annotations(agent_class: type, arguments: dict[str, Any]) -> None:
    """SB3 takes almost anything, and fails or goes wrong only when it learns."""
    for name, parameter in inspect.signature(agent_class).parameters.items():
        if name not in arguments:
            continue
        kind, value = parameter.annotation, arguments[name]
        if type(None) in get_args(kind) and value is None:
            continue
        kind = {float | None: float, int | None: int}.get(kind, kind)
        if kind is bool:
            flag(name, value)
        elif kind is int or (name == "train_freq" and not isinstance(value, list | tuple)):
            whole_number(name, value, 1 if name in _COUNTS else -1)
        elif kind is float or (kind == float | Schedule and not callable(value)):
            number(name, value, 0, 1 if name in _SHARES else math.inf)
