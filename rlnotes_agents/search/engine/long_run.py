"""A run of AlphaZero that saves itself, so that the same call goes on with it after an interruption."""

import os
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.arguments import argument_names
from rlnotes_agents.common.budget import requested_amount
from rlnotes_agents.common.checkpoint import archive
from rlnotes_agents.common.checkpoint.archive import Checkpoint, CheckpointError, File, path_for_writing
from rlnotes_agents.common.interrupts import ctrl_c_deferred
from rlnotes_agents.common.schedules import SampledSchedule
from rlnotes_agents.search.engine.networks import fingerprint_of
from rlnotes_agents.search.engine.replay_buffer import example_type
from rlnotes_envs.checks import number

# Only the file has this attribute: where the run began, and its examples.
RUN = "_run"
_MAY_CHANGE = {
    *("policy", "env", "device", "verbose", "tensorboard_log", "stats_window_size", "compiled"),
    *("n_simulations", "seconds", "max_megabytes", "leaf_batch", "virtual_loss", "gamma"),
}
_PROGRESS = (
    *("num_timesteps", "_episode_num", "_n_updates", "_n_runs", "_current_progress_remaining"),
    *("history", "ep_info_buffer", "ep_success_buffer", "_generator", "_fixed_seed"),
)


def never() -> None:
    """Outside a long run, no save is ever due."""


def write_examples(path: File, examples: NDArray[Any]) -> None:
    archive.write(path, Checkpoint("replay buffer of AlphaZero", {RUN: {"examples": examples}}, {}))


def read_examples(path: File, model: Any) -> NDArray[Any]:
    saved = archive.read(path, archive.agent_in(path), _own_classes(model)).attributes
    found, kind = saved.get(RUN, {}).get("examples"), example_type(model.problem)
    if not isinstance(found, np.ndarray):
        raise CheckpointError(f"{archive.name_of(path)} holds no examples of self-play.")
    examples = np.zeros(len(found), kind)
    try:
        for name in found.dtype.names or ("state",):
            # Format 1 held a Game's two sets of stones, which are how its state begins.
            target = examples["state"][:, :2] if name == "position" else examples[name]
            if target.shape != found[name].shape:
                raise ValueError(name)
            target[...] = found[name]
    except ValueError, IndexError:
        raise CheckpointError(
            f"The examples in {archive.name_of(path)} are not of {model.rules.name}."
        ) from None
    return examples


def _own_classes(model: Any) -> dict[str, type]:
    classes = [model.policy_class, *model.policy_kwargs.values()]
    return {each.__name__: each for each in classes if isinstance(each, type)}


class LongRun:
    """:param new_weights: The fingerprint of the agent's weights when it was made."""

    def __init__(self, model: Any, path: str | os.PathLike[str], seconds: float, new_weights: str) -> None:
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"checkpoint must be the name of a file, not {path!r}.")
        self._model, self._path = model, path_for_writing(Path(path))
        self._seconds, self._saved_at = number("checkpoint_seconds", seconds, 0), -np.inf
        self._start: list[int] | None = None
        self._new_weights, self._first_weights = new_weights, fingerprint_of(model.policy)

    @contextmanager
    def going_on(self, arguments: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Around a call of `learn`. Gives its arguments for what is left of the run."""
        left = self._take_up(arguments) if self._path.exists() else arguments
        try:
            yield left
        finally:
            if self._start:
                self._save()

    def _take_up(self, arguments: dict[str, Any]) -> dict[str, Any]:
        model, episodes_given = self._model, arguments.get("total_episodes")
        total = requested_amount(arguments.get("total_timesteps"), episodes_given)
        saved = type(model).load(self._path, device=model.device, custom_objects=_own_classes(model))
        self._check(saved)
        run = vars(saved)[RUN]
        model.set_parameters(saved.get_parameters())
        vars(model).update({name: getattr(saved, name) for name in _PROGRESS})
        model.load_replay_buffer(self._path)
        timesteps, episodes = self._start = run["start"]
        self._first_weights = run["first_weights"]
        unit, spent = (
            ("total_timesteps", model.num_timesteps - timesteps)
            if episodes_given is None
            else ("total_episodes", model.num_episodes - episodes)
        )
        if spent >= total:
            warnings.warn(f"The run in {self._path} is finished. To go on, raise {unit}.", stacklevel=5)
        else:
            print(f"Going on with the run in {self._path}, at timestep {model.num_timesteps:,}.")
        return arguments | {unit: max(total - spent, 0), "reset_num_timesteps": False}

    def save_if_due(self) -> None:
        """The first is due at once, so that a file that cannot be written costs no training."""
        if time.monotonic() >= self._saved_at + self._seconds:
            self._save()

    def _save(self) -> None:
        model = self._model
        self._start = self._start or [model.num_timesteps, model.num_episodes]
        vars(model)[RUN] = {
            "start": self._start,
            "first_weights": self._first_weights,
            "examples": model.examples_in_use(),
        }
        try:
            with ctrl_c_deferred():
                model.save(self._path, include=["history", RUN])
        finally:
            del vars(model)[RUN]
        self._saved_at = time.monotonic()

    def _check(self, saved: Any) -> None:
        model, remedy = self._model, "To begin a new run, name another checkpoint."
        if RUN not in vars(saved):
            raise CheckpointError(f"{self._path} was written by save(), and holds no run. {remedy}")
        for name in ("_game_name", *argument_names(model.__class__)):
            theirs, ours = getattr(saved, name, None), getattr(model, name, None)
            if name not in _MAY_CHANGE and _comparable(theirs) != _comparable(ours):
                raise CheckpointError(
                    f"The run in {self._path} has {name.strip('_')}={theirs!r}, and this agent {ours!r}. "
                    + f"To go on, use the run's value. {remedy}"
                )
        known = (self._new_weights, vars(saved)[RUN]["first_weights"], fingerprint_of(saved.policy))
        if self._first_weights not in known:
            raise CheckpointError(
                f"This agent has learned what the run in {self._path} would replace. {remedy}"
            )


def _comparable(setting: Any) -> Any:
    if not callable(setting):
        return setting
    return (
        setting if isinstance(setting, SampledSchedule) else SampledSchedule.sample(setting)
    ).values.tolist()
