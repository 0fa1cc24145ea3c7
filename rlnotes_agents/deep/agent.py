"""The base of the deep agents: spaces, devices, masks, and checkpoints that hold no NaN."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.utils import LinearSchedule, get_device
from stable_baselines3.common.vec_env import VecEnv

from rlnotes_agents.common.arguments import check_environment, check_not_reset_pair
from rlnotes_agents.common.base_agent import Driver
from rlnotes_agents.common.budget import Budget
from rlnotes_agents.common.callbacks import CallbackScheduler
from rlnotes_agents.common.checkpoint.archive import File
from rlnotes_agents.common.descent import Descent, NotFiniteError, threads_for
from rlnotes_agents.common.envs.games import game_named, known_masks
from rlnotes_agents.common.policies.greedy import as_masks
from rlnotes_agents.common.schedules import SampledSchedule
from rlnotes_agents.common.stepping_agent import SteppingAgent
from rlnotes_agents.common.tape import Taped, has_hooks, is_small
from rlnotes_agents.common.vector_driver import Masks
from rlnotes_agents.deep.space_checks import check_actions, check_observations
from rlnotes_envs.checks import number, one_of
from rlnotes_envs.games.positions import masks_of


class DeepAgent(SteppingAgent):
    takes_continuous_actions: ClassVar[bool]
    unused_hooks: ClassVar[tuple[str, ...]] = ("collect_rollouts", "_setup_learn")
    """SB3's methods that our driver never calls."""

    auto_rate: ClassVar[tuple[float, float, int]]
    """The first and last learning rate of "auto", and the steps that they were tuned for."""

    learning_rate: Any
    gamma: float
    max_grad_norm: float
    _game_name: str | None = None
    """The game whose rules give the masks."""
    _anatomy: list[Any] | None = None
    _is_past_schedule = False
    _mask_table: Masks = None
    """For Discrete observations with masks, each one's legal actions."""

    def __init__(self, policy: Any, env: GymEnv | str | None, **kwargs: Any) -> None:
        for name in self.unused_hooks:
            if not getattr(type(self), name).__module__.startswith("stable_baselines3."):
                raise TypeError(
                    f"{type(self).__name__}.{name}() would never be called. Use a callback instead."
                )
        self._device_is_auto = kwargs.get("device", "auto") == "auto"
        super().__init__(policy, env, **kwargs | {"_init_setup_model": False})
        if kwargs.get("_init_setup_model", True):
            self._require_env()
            self._setup_model()

    def save(
        self, path: File, exclude: Iterable[str] | None = None, include: Iterable[str] | None = None
    ) -> None:
        self._check_settings()
        if not all(tensor.isfinite().all() for tensor in self.policy.state_dict().values()):
            raise FloatingPointError("The network holds NaN or infinity, so it was not saved.")
        super().save(path, exclude, include)

    def set_env(self, env: GymEnv, force_reset: bool = True) -> None:
        super().set_env(env, force_reset)
        self._copy_known_masks()

    def set_random_seed(self, seed: int | None = None) -> None:
        """Seed the global generators as SB3 does, and the agent's own for learning and for `predict`."""
        super().set_random_seed(seed)
        if seed is not None or not hasattr(self, "_generator"):
            entropy = torch.randint(2**62, ()).item() if seed is None else seed
            self._generator, self._predict_generator = np.random.default_rng(int(entropy)).spawn(2)

    @abstractmethod
    def _learn_from_rollout(self) -> None: ...

    @abstractmethod
    def _prepare_tapes(self) -> None:
        """Called at each `learn`, since users change networks and optimisers in between."""

    def _end_rollout(self) -> None:
        if self._anatomy is not None and self._anatomy != (anatomy := _anatomy_of(self.policy)):
            self._anatomy = anatomy
            self._prepare_tapes()
        try:
            self._learn_from_rollout()
        except NotFiniteError as error:
            raise FloatingPointError(
                f"{error} at step {self.num_timesteps:,}, so training has stopped before this update. "
                "Check that the observations are finite, lower the learning rate, or scale the rewards."
            ) from None
        if self.policy.training:  # SB3's own `train` leaves it so.
            self.policy.set_training_mode(False)

    def _set_learning_rate(self) -> None:
        self._follow_learning_rate()
        remaining = self._current_progress_remaining
        # In a loop of short calls, the first would use up the whole schedule.
        if self._is_past_schedule and self.learning_rate == "auto":
            remaining = max(1 - self.num_timesteps / self.auto_rate[2], 0)
        rate = self.lr_schedule(remaining)
        for group in self.policy.optimizer.param_groups:
            group["lr"] = rate
        self.logger.record("train/learning_rate", rate)

    def _check_settings(self) -> None:
        number("gamma", self.gamma, 0, 1)
        if self.max_grad_norm != np.inf:
            number("max_grad_norm", self.max_grad_norm, 0)
        self._follow_learning_rate()

    def _follow_learning_rate(self) -> None:
        """An assignment to either `learning_rate` or, as SB3's users write it, `lr_schedule` takes effect."""
        rate, schedule = vars(self).get("_scheduled_rate", (None, None))
        if rate is self.learning_rate:
            if schedule is self.lr_schedule:
                return
            self.learning_rate = self.lr_schedule
        if isinstance(self.learning_rate, str):
            one_of("learning_rate", self.learning_rate, ("auto",), "a number, a schedule")
            self.lr_schedule = LinearSchedule(*self.auto_rate[:2], end_fraction=1)
        else:
            SampledSchedule.of("learning_rate", self.learning_rate)
            self._setup_lr_schedule()
        self._scheduled_rate = self.learning_rate, self.lr_schedule

    def _place_policy(self) -> None:
        """Move a new policy to its device. A small network is quicker on the CPU."""
        if self._device_is_auto:
            self.device = get_device("cpu" if is_small(self.policy) else "auto")
        self.policy.to(self.device).set_training_mode(False)
        self._copy_known_masks()

    def _adapted(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """The state of another kind of optimiser, such as that of SB3's A2C, is left out."""
        own, groups = self.policy.optimizer, parameters.get("policy.optimizer", {}).get("param_groups", ())
        sizes, own_sizes = ([len(group["params"]) for group in each] for each in (groups, own.param_groups))
        if groups and (sizes != own_sizes or not own.defaults.keys() <= groups[0].keys()):
            return parameters | {"policy.optimizer": own.state_dict()}
        return parameters

    def _restore(self, parameters: dict[str, Any]) -> None:
        seed, self.seed = self.seed, None
        with torch.random.fork_rng(devices=[]):
            self._setup_model()
        self.seed = seed
        self.set_parameters(parameters)

    def _adopt(self, venv: VecEnv) -> None:
        super()._adopt(venv)
        self._copy_known_masks()

    @classmethod
    def _wrap_env(cls, env: GymEnv, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        check_environment(env)
        check_observations(env.observation_space)
        check_actions(cls.__name__, env.action_space, cls.takes_continuous_actions)
        return BaseAlgorithm._wrap_env(env, verbose, monitor_wrapper)

    @contextmanager
    def _driving(self, budget: Budget, scheduler: CallbackScheduler, afresh: bool) -> Iterator[Driver]:
        self.policy.set_training_mode(False)
        self._prepare_tapes()
        self._anatomy = None if scheduler.is_idle else _anatomy_of(self.policy)
        self._is_past_schedule = budget.first_progress == 1
        with threads_for(self.policy), super()._driving(budget, scheduler, afresh) as driver:
            yield driver

    def _copy_known_masks(self) -> None:
        if self.env is not None:
            game, masks = known_masks(self.env)
            self._game_name = game.key if game else None
            if masks is not None:
                self._mask_table = None if masks.all() else masks.copy()

    def _note_masks(self, observations: Any, legal: Masks) -> None:
        space = self.observation_space
        if legal is not None and self._mask_table is None and isinstance(space, spaces.Discrete):
            self._mask_table = np.ones((int(space.n), legal.shape[1]), np.bool_)
        if self._mask_table is not None:
            self._mask_table[observations] = True if legal is None else legal

    def _legal_at(
        self, observation: Any, action_masks: ArrayLike | None, shape: tuple[int, ...]
    ) -> NDArray[np.bool_]:
        if action_masks is not None:
            return as_masks(action_masks, shape)
        if self._game_name is not None:
            return masks_of(game_named(self._game_name), observation).reshape(shape)
        if self._mask_table is None:
            return np.ones(shape, np.bool_)
        return self._mask_table[np.asarray(observation, np.intp)].reshape(shape)

    def _outputs(self, network: Any, observation: Any) -> NDArray[Any]:
        """What a part of the policy gives for one observation, or for a batch."""
        check_not_reset_pair(observation)
        if self.policy.training:
            self.policy.set_training_mode(False)
        tensor, is_batch = self.policy.obs_to_tensor(observation)
        with torch.inference_mode():
            outputs: NDArray[Any] = network(tensor).cpu().numpy()
        return outputs if is_batch else outputs[0]

    def _excluded_save_params(self) -> list[str]:
        passing = ["_anatomy", "_device_is_auto", "_scheduled_rate", "_descent", "_forward"]
        return [*super()._excluded_save_params(), *passing]

    def __getstate__(self) -> dict[str, Any]:
        # A copy of a tape would still work on the original's memory.
        return {name: value for name, value in vars(self).items() if not isinstance(value, Taped | Descent)}


def _anatomy_of(policy: Any) -> list[Any]:
    """What a callback might change that a tape would miss."""
    modules = list(policy.modules())
    frozen = [each.requires_grad for module in modules for each in module.parameters(recurse=False)]
    return [id(policy.optimizer), *map(id, modules), *map(has_hooks, modules), *frozen]
