"""`save`, `load` and `set_parameters` for every agent."""

import inspect
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, Self

import torch
from stable_baselines3.common.base_class import BaseAlgorithm, maybe_make_env
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.utils import check_for_correct_spaces
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize

from rlnotes_agents.common.arguments import argument_names
from rlnotes_agents.common.checkpoint import archive
from rlnotes_agents.common.checkpoint.archive import Checkpoint, CheckpointError, File
from rlnotes_agents.common.checkpoint.validation import check_state, check_weights_fit, no_more_weights_than
from rlnotes_agents.common.envs.models import UnknownTaskError
from rlnotes_agents.common.history import History
from rlnotes_agents.common.schedules import SampledSchedule
from rlnotes_envs.checks import refuse_unknown

# Writing a million episodes would take longer than the million steps between two checkpoints.
EPISODES_SAVED_WHILE_LEARNING = 10_000
USERS_OWN = "_is_users_own_class"


class SavedAsData(BaseAlgorithm):
    """Checkpoints that hold no code, and never leave a file half written."""

    history: History
    _is_learning = False

    def save(
        self, path: File, exclude: Iterable[str] | None = None, include: Iterable[str] | None = None
    ) -> None:
        """Write the agent to a zip file.

        A callback's save, in the midst of `learn`, keeps the latest 10,000 episodes of `history`, unless
        `include` names it.
        """
        included = set(include or ())
        left_out = {*self._excluded_save_params(), *(exclude or ())} - included
        attributes = {
            name: value for name, value in self._attributes_to_save().items() if name not in left_out
        }
        for name in self._schedule_names():
            if callable(schedule := attributes.get(name)) and not isinstance(schedule, SampledSchedule):
                attributes[name] = SampledSchedule.sample(schedule)
        if self._is_learning and "history" in attributes.keys() - included:
            attributes["history"] = self.history.latest(EPISODES_SAVED_WHILE_LEARNING)
        if not _is_ours(type(self)):
            attributes[USERS_OWN] = True
        archive.write(path, Checkpoint(type(self).__name__, attributes, self.get_parameters()))

    @classmethod
    def load(
        cls,
        path: File,
        env: GymEnv | str | None = None,
        device: torch.device | str = "auto",
        custom_objects: dict[str, Any] | None = None,
        print_system_info: bool = False,
        force_reset: bool = True,
        **kwargs: Any,
    ) -> Self:
        """Read an agent from a file, without running anything that the file holds.

        :param env: Needed to go on learning, which starts a new episode. `predict` works without it.
        :param custom_objects: Replaces saved attributes, and supplies classes of your own, by name.
        :param kwargs: Settings to change, such as `epsilon=0.01`.
        """
        refuse_unknown(f"{cls.__name__}.load()", kwargs, argument_names(cls))
        saved = archive.read(path, cls.__name__, custom_objects or {}, print_system_info)
        try:
            check_state(saved.attributes)
        except (TypeError, ValueError) as error:
            raise archive.damaged(path, error) from None
        if saved.attributes.pop(USERS_OWN, False) and _is_ours(cls):
            raise CheckpointError(
                f"{archive.name_of(path)} was saved by a class of your own that is also named "
                f"{cls.__name__}. Use that class's load(), or copy its parameters with set_parameters()."
            )
        blank = {
            "policy": next(iter(cls.policy_aliases)),
            "env": None,
            "device": device,
            "_init_setup_model": False,
        }
        try:
            inspect.signature(cls).bind(**blank)
        except TypeError:
            raise TypeError(
                f"To be loaded, {cls.__name__}.__init__ must take policy, env and **kwargs, hand them on, "
                "and have defaults for the rest."
            ) from None
        model: Self = cls(**blank)  # type: ignore[arg-type]
        # Nothing in a file may stand in for a method, or for what is never saved.
        reserved = {name for name in dir(cls) if callable(getattr(cls, name))} | set(
            model._excluded_save_params()
        )
        vars(model).update({name: value for name, value in saved.attributes.items() if name not in reserved})
        vars(model).update(kwargs)
        try:
            model._check_settings()
        except (TypeError, ValueError, ArithmeticError, AssertionError) as error:
            raise CheckpointError(f"{error} To change a saved setting, give it to load().") from None
        try:
            with no_more_weights_than(saved.parameters):
                model._restore(saved.parameters)
        except (MemoryError, CheckpointError, UnknownTaskError):
            raise
        except Exception as error:
            if custom_objects or kwargs:
                raise
            raise archive.damaged(path, error) from error
        if env is not None:
            venv = cls._wrap_env(maybe_make_env(env, model.verbose), model.verbose)
            try:
                check_for_correct_spaces(venv, model.observation_space, model.action_space)
            except ValueError as error:
                raise CheckpointError(
                    f"{archive.name_of(path)} was trained on other spaces than this environment's. {error}"
                ) from None
            model._adopt(venv)
            if model.seed is not None:
                venv.seed(model.seed)
        if kwargs.get("seed") is not None:
            model.set_random_seed(model.seed)
        return model

    def set_parameters(
        self, load_path_or_dict: Any, exact_match: bool = True, device: torch.device | str = "auto"
    ) -> None:
        """Copy parameters from what `get_parameters` returns, or from a checkpoint, ours or SB3's."""
        given = load_path_or_dict
        parameters = self._adapted(dict(given) if isinstance(given, dict) else archive.read_parameters(given))
        if "policy" in parameters and next(self.policy.parameters(), None) is not None:
            check_weights_fit(parameters["policy"], self.policy.state_dict(), exact_match)
        super().set_parameters(parameters, exact_match)

    def _adapted(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Another agent's parameters, in this one's form."""
        return parameters

    @abstractmethod
    def _check_settings(self) -> None:
        """Refuse settings that are out of range. Users may change them at any time."""

    def _attributes_to_save(self) -> dict[str, Any]:
        return vars(self)

    def _schedule_names(self) -> tuple[str, ...]:
        """The attributes that may be functions of the progress remaining."""
        return ("learning_rate",)

    def _restore(self, parameters: dict[str, Any]) -> None:
        """Build the model around the loaded attributes."""
        self._setup_model()
        self.set_parameters(parameters)

    def _adopt(self, venv: VecEnv) -> None:
        """Take on an environment whose spaces have been checked."""
        self.env, self.n_envs, self._last_obs = venv, venv.num_envs, None
        self._vec_normalize_env = unwrap_vec_normalize(venv)

    def _excluded_save_params(self) -> list[str]:
        # Episodes under way are left out, since the environment that they are in cannot be saved.
        passing = ["_is_learning", "_last_obs", "_last_original_obs", "_last_episode_starts", "lr_schedule"]
        return [*super()._excluded_save_params(), *passing]


def _is_ours(agent_class: type) -> bool:
    return agent_class.__module__.startswith("rlnotes_agents.")
