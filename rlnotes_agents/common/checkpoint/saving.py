"""The steps between an agent's attributes and a checkpoint's."""

import inspect
import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.utils import check_for_correct_spaces
from stable_baselines3.common.vec_env import VecEnv

from rlnotes_agents.common.checkpoint import archive
from rlnotes_agents.common.checkpoint.archive import CheckpointError, File
from rlnotes_agents.common.checkpoint.declarations import holds, is_ours
from rlnotes_agents.common.checkpoint.encoding import ForeignObjectError
from rlnotes_agents.common.checkpoint.validation import check_state
from rlnotes_agents.common.envs.models import UnknownTaskError
from rlnotes_agents.common.schedules import SampledSchedule
from rlnotes_envs.checks import signature_of

USERS_OWN = "_is_users_own_class"
REPLAY_BUFFER = "_replay_buffer_file"
NEVER_SAVED = ("env", "device", "rollout_buffer", "_logger", "_custom_logger")
SAVED_APART = ("policy", "replay_buffer", "_vec_normalize_env")


def included_attributes(agent: Any, names: Iterable[str]) -> dict[str, Any]:
    """Those that `include` names."""
    attributes = {}
    for name in names:
        if name in NEVER_SAVED and getattr(agent, name, None) is not None:
            raise TypeError(f"A checkpoint holds data alone, so it cannot include {name!r}.")
        if name == "replay_buffer" and getattr(agent, name, None) is not None:
            agent.save_replay_buffer(file := io.BytesIO())
            attributes[REPLAY_BUFFER] = np.frombuffer(file.getbuffer(), np.uint8)
        elif holds(agent, name) and name not in SAVED_APART:
            attributes[name] = getattr(agent, name)
    return attributes


def sample_schedules(attributes: dict[str, Any], names: Iterable[str]) -> None:
    for name in names:
        if callable(schedule := attributes.get(name)) and not isinstance(schedule, SampledSchedule):
            attributes[name] = SampledSchedule.sample(schedule)


def write_agent(
    file: File, agent_class: type, attributes: dict[str, Any], parameters: dict[str, Any]
) -> None:
    mark = {} if is_ours(agent_class) else {USERS_OWN: True}
    archive.write(file, archive.Checkpoint(agent_class.__name__, attributes | mark, parameters))


def read_agent(
    file: File, agent_class: type, custom_objects: Mapping[str, Any], print_system_info: bool
) -> archive.Checkpoint:
    saved = archive.read(file, agent_class.__name__, custom_objects, print_system_info)
    try:
        check_state(agent_class, saved.attributes)
    except (TypeError, ValueError) as error:
        raise archive.damaged(file, error) from None
    if saved.attributes.pop(USERS_OWN, False) and is_ours(agent_class):
        raise CheckpointError(
            f"{archive.name_of(file)} was saved by a class of your own that is also named "
            f"{agent_class.__name__}. Use that class's load(), or copy its parameters with set_parameters()."
        )
    return saved


def blank_agent(agent_class: Any, device: Any) -> Any:
    """An agent with the default settings, and no environment or policy yet."""
    policy = next(iter(agent_class.policy_aliases))
    arguments = {"policy": policy, "env": None, "device": device, "_init_setup_model": False}
    try:
        signature_of(agent_class).bind(**arguments)
    except TypeError:
        raise TypeError(
            f"To be loaded, {agent_class.__name__}.__init__ must take policy, env and **kwargs, "
            "hand them on, and have defaults for the rest."
        ) from None
    return agent_class(**arguments)


def set_attributes(agent: object, attributes: Mapping[str, Any]) -> None:
    """Nothing in a file may stand in for a method. Properties come last, since they may read the rest."""
    members = {
        name: getattr(type(agent), name, None) for name in attributes if name not in NEVER_SAVED + SAVED_APART
    }
    for name, member in members.items():
        if not (inspect.isroutine(member) or inspect.isdatadescriptor(member)):
            vars(agent)[name] = attributes[name]
    for name, member in members.items():
        if isinstance(member, property) and member.fset:
            setattr(agent, name, attributes[name])


@contextmanager
def explained(file: File, has_changes: bool) -> Iterator[None]:
    """Where an agent cannot be built from a file alone, the file is at fault."""
    try:
        yield
    except ForeignObjectError as error:
        raise archive.needs_own("optimizer", error) from None
    except MemoryError, CheckpointError, UnknownTaskError:
        raise
    except Exception as error:
        if has_changes:
            raise
        raise archive.damaged(file, error) from error


def check_saved_spaces(file: File, agent: BaseAlgorithm, venv: VecEnv) -> None:
    try:
        check_for_correct_spaces(venv, agent.observation_space, agent.action_space)
    except ValueError as error:
        raise CheckpointError(
            f"{archive.name_of(file)} was trained on other spaces than this environment's. {error}"
        ) from None


def seed_for_going_on(seed: int, n_runs: int, timesteps: int) -> int:
    """A seed for each point of each run, so that a loaded agent does not meet the same luck again."""
    if n_runs == timesteps == 0:
        return seed
    return int(np.random.SeedSequence(seed, spawn_key=(n_runs, timesteps)).generate_state(1)[0] >> 1)
