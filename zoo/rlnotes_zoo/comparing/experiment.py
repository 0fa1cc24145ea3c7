"""What to compare, checked whole before anything runs: each agent, at each point of its grid of settings."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, get_args

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.type_aliases import Schedule

from rlnotes_agents.common.base_agent import BaseAgent
from rlnotes_envs.checks import flag, number, refuse_unknown, signature_of, whole_number
from rlnotes_zoo.comparing.run_hash import files_named, noting_reads
from rlnotes_zoo.comparing.runs import LARGEST_SEED, RunLength
from rlnotes_zoo.comparing.source_location import ExperimentError, Location, at, blame, table_at
from rlnotes_zoo.configuration import (
    USUAL_STEPS,
    RunConfig,
    env_arguments,
    make_env,
    setting_names,
    usual_steps,
)
from rlnotes_zoo.names import (
    OUR_AGENTS,
    SB3_AGENTS,
    agent_named,
    class_named,
    environment_named,
    name_of,
    spec_named,
)
from rlnotes_zoo.pairs import with_booleans
from rlnotes_zoo.settings_files import tuned_settings
from rlnotes_zoo.user_code import is_users

KEYS = (
    "env",
    "env_settings",
    "agents",
    "settings",
    "grid",
    "tuned",
    "seeds",
    "steps",
    "episodes",
    "eval_episodes",
)
ENTRY_KEYS = ("agent", "name", "settings", "grid")
USUAL_SEEDS, USUAL_EVAL_EPISODES = 10, 10
MOST_VARIANTS, MOST_RUNS, LARGEST_BUDGET = 1000, 100_000, 10**15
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
    config: RunConfig
    lacks_tuning: bool
    """Tuned settings were asked for, and there are none."""


class Choice(NamedTuple):
    value: Any
    location: Location


Choices = dict[str, list[Choice]]


class Entry(NamedTuple):
    agent: str
    agent_class: type
    name: str
    choices: Choices
    location: Location


class Experiment(NamedTuple):
    env: str
    variants: list[Variant]
    seeds: list[int]
    budget: RunLength
    eval_episodes: int
    files: dict[str, str]
    """The hash of each file of the user's that building it has read."""

    @classmethod
    def of(cls, given: Any) -> Experiment:
        given = table_at(given, (), KEYS)
        if missing := [key for key in ("env", "agents") if key not in given]:
            raise ExperimentError(f"An experiment needs {' and '.join(missing)}.")
        seeds = _seeds_of(given.get("seeds", USUAL_SEEDS))
        with at("eval_episodes"):
            eval_episodes = whole_number("eval_episodes", given.get("eval_episodes", USUAL_EVAL_EPISODES), 1)
        with noting_reads() as files:
            env, base = _environment_of(
                given["env"], table_at(given.get("env_settings", {}), ("env_settings",))
            )
            variants = _variants_of(given, env, base)
        files |= files_named(base.env_settings)
        if (n_runs := len(seeds) * len(variants)) > MOST_RUNS:
            raise ExperimentError(f"That makes {n_runs:,} runs, and the limit is {MOST_RUNS:,}.", ("seeds",))
        return cls(env, variants, seeds, _budget_of(given, variants), eval_episodes, files)


def _seeds_of(given: Any) -> list[int]:
    with at("seeds"):
        if not isinstance(given, list | tuple | range):
            return list(range(whole_number("seeds", given, 1, MOST_RUNS)))
        whole_number("The number of seeds", len(given), 1, MOST_RUNS)
        seeds = [whole_number("A seed", seed, 0, LARGEST_SEED) for seed in given]
        if len(set(seeds)) < len(seeds):
            raise ValueError("A seed is there twice, which would narrow the error bars for nothing.")
        return seeds


def _budget_of(given: dict[str, Any], variants: list[Variant]) -> RunLength:
    if "episodes" not in given:
        usual = min(USUAL_STEPS[None], *(usual_steps(variant.config.agent_class) for variant in variants))
        with at("steps"):
            return RunLength(whole_number("steps", given.get("steps", usual), 1, LARGEST_BUDGET), "timestep")
    with at("episodes"):
        if "steps" in given:
            raise ValueError("Give either steps or episodes, and not both.")
        for variant in variants:
            if not issubclass(variant.config.agent_class, BaseAgent):
                raise ValueError(
                    f"{variant.agent} counts its schedules in steps. Give steps, and not episodes."
                )
        return RunLength(whole_number("episodes", given["episodes"], 1, LARGEST_BUDGET), "episode")


def _environment_of(env: Any, given: dict[str, Any]) -> tuple[str, RunConfig]:
    """Its name, and a configuration with no agent yet, from which any worker can make it."""
    from_name: dict[str, Any] = {}
    source: Any
    with at("env"):
        if isinstance(env, str):
            env_id, from_name = environment_named(env)
            name, env, source = env if from_name else env_id, env_id, _portable(spec_named(env_id))
        elif isinstance(env, gym.Env) and not given:
            return env.spec.id if env.spec else type(env.unwrapped).__name__, RunConfig(None, env)
        elif callable(env):
            name, source = getattr(env, "__name__", "the environment"), env
        else:
            raise TypeError(
                "env must be a name, a function that makes an environment, or an environment with no "
                f"env_settings, not {env!r:.80}."
            )
    made = blame(
        lambda settings: make_env(source, env_arguments(env, settings)),
        from_name | given,
        lambda key: ("env_settings", key) if key in given else ("env",),
    )
    made.close()
    if callable(source) and made.spec and made.spec.id in gym.registry:
        source = partial(_with_registered, _portable(gym.spec(made.spec.id)), source)
    return name, RunConfig(None, source, env_arguments(env, from_name | given))


def _portable(spec: EnvSpec) -> EnvSpec:
    """With the user's class in place of its name. Our own tasks need no checking in every run."""
    if spec.namespace == "rlnotes" and str(spec.entry_point).startswith("rlnotes_envs."):
        return replace(spec, disable_env_checker=True)
    if isinstance(spec.entry_point, str) and is_users(creator := load_env_creator(spec.entry_point)):
        return replace(spec, entry_point=creator)  # type: ignore[arg-type]
    return spec


def _with_registered(spec: EnvSpec, make: Callable[..., Any], /, **settings: Any) -> Any:
    """A worker knows no id that the user has registered."""
    earlier, gym.registry[spec.id] = gym.registry.get(spec.id, spec), spec
    try:
        return make(**settings)
    finally:
        gym.registry[spec.id] = earlier


def _variants_of(experiment: dict[str, Any], env: str, base: RunConfig) -> list[Variant]:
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
        is_tuned = flag("tuned", with_booleans({"tuned": experiment.get("tuned", False)})["tuned"])
    n_alike = Counter(entry.name for entry in entries)
    variants: dict[str, Variant] = {}
    for entry in entries:
        with at("tuned"):
            tuned = tuned_settings(entry.agent, env, is_required=False) if is_tuned else None
        for variant in _grid_of(entry, base, tuned, n_alike[entry.name] > 1):
            if variants.setdefault(variant.label, variant) is not variant:
                raise ExperimentError(
                    f"{variant.label} is there twice. Drop one, or write it with the keys agent and name.",
                    entry.location,
                )
    return list(variants.values())


def _entry(given: Any, location: Location) -> Entry:
    entry = table_at(given, location, ENTRY_KEYS) if isinstance(given, dict) else {"agent": given}
    with at(*location, "agent"):
        if isinstance(kind := entry.get("agent"), str):
            kind = class_named(agent_named(kind, OUR_AGENTS + SB3_AGENTS))
        elif not (isinstance(kind, type) and issubclass(kind, BaseAlgorithm)):
            raise TypeError(f"An agent must be a name or a class, not {kind!r:.80}.")
    agent = name_of(kind)
    if not isinstance(name := entry.get("name", agent), str | int | float) or not str(name).strip():
        raise ExperimentError(f"name must be text, not {name!r:.80}.", (*location, "name"))
    return Entry(
        agent,
        kind,
        " ".join(str(name).split()),
        _choices(entry, location, agent, setting_names(kind)),
        location,
    )


def _choices(holder: dict[str, Any], location: Location, owner: str, known: list[str]) -> Choices:
    choices: Choices = {}
    for part in ("settings", "grid"):
        for name, value in table_at(holder.get(part, {}), (*location, part)).items():
            with at(*(own := (*location, part, name))):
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


def _grid_of(
    entry: Entry, base: RunConfig, tuned: dict[str, Any] | None, has_namesake: bool
) -> Iterator[Variant]:
    for point in itertools.product(*entry.choices.values()):
        chosen = dict(zip(entry.choices, point, strict=True))
        varied = {name: each.value for name, each in chosen.items() if isinstance(each.location[-1], int)}
        shown = {
            name: each.value
            for name, each in chosen.items()
            if name in varied or (has_namesake and each.location[0] == "agents")
        }
        label = " ".join([entry.name, *(f"{name}={as_text(value)}" for name, value in shown.items())])
        settings = (tuned or {}) | {name: each.value for name, each in chosen.items()}
        config = replace(base, agent=entry.agent_class, settings=settings)
        blame(
            lambda settings: _try_building(replace(config, settings=settings)),  # noqa: B023 - called at once
            settings,
            lambda name: chosen[name].location if name in chosen else entry.location,  # noqa: B023
        )
        yield Variant(label, entry.agent, varied, config, tuned == {})


def as_text(value: Any) -> str:
    return str(getattr(value, "__name__", value))


def _try_building(config: RunConfig) -> None:
    if not issubclass(config.agent_class, BaseAgent):
        _check_by_annotations(config.agent_class, config.arguments())
    config.make_agent().env.close()


def _check_by_annotations(agent_class: type, arguments: dict[str, Any]) -> None:
    """SB3 takes almost anything, and fails or goes wrong only when it learns."""
    for name, parameter in signature_of(agent_class).parameters.items():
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
