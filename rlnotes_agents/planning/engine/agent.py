"""The base of the planners. A timestep is one sweep over the states, and the environment is never stepped."""

import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
import torch
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.vec_env import VecEnv

from rlnotes_agents.common.base_agent import BLOCK_SECONDS, Driver
from rlnotes_agents.common.budget import UNLIMITED, Budget
from rlnotes_agents.common.callbacks import CallbackScheduler
from rlnotes_agents.common.envs.models import TaskLike, UnknownTaskError, as_env, model_of
from rlnotes_agents.common.policies.greedy import legal_values
from rlnotes_agents.common.tables.agent import QTableBase
from rlnotes_envs import FiniteMDP
from rlnotes_envs.checks import number


class Planner(QTableBase):
    default_log_interval = 1
    step_name = "sweep"
    saved_attributes: ClassVar[tuple[str, ...]] = ("has_converged", "_generator", "_predict_generator")

    mdp: FiniteMDP
    """The model to plan on. An agent that was loaded without an environment has none."""
    has_converged: bool
    _generator: np.random.Generator

    def __init__(
        self,
        policy: Any,
        env: TaskLike | None,
        *,
        gamma: float = 0.99,
        compiled: bool = True,
        tensorboard_log: str | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: torch.device | str = "auto",
        _init_setup_model: bool = True,
        **unknown: Any,
    ) -> None:
        self._refuse_unknown(unknown)
        self.gamma, self.has_converged = gamma, False
        super().__init__(
            policy,
            env,  # type: ignore[arg-type]
            compiled=compiled,
            learning_rate=0.0,
            tensorboard_log=tensorboard_log,
            verbose=verbose,
            seed=seed,
            device="cpu",
            support_multi_env=True,
        )
        if _init_setup_model:
            self._require_env()
            self._setup_model()
            self.notice_new_task()

    def learn(self, total_timesteps: float | None = None, *args: Any, **kwargs: Any) -> Self:
        """Sweep until the table has converged, or at most `total_timesteps` times."""
        if kwargs.get("total_episodes") is not None:
            raise TypeError("A planner plays no episodes. Give learn() a number of sweeps, or nothing.")
        return super().learn(UNLIMITED if total_timesteps is None else total_timesteps, *args, **kwargs)

    @property
    def log_count(self) -> int:
        return self.num_timesteps

    @property
    def start_value(self) -> float:
        """The mean value of the first state. It needs an environment."""
        starts = self.mdp.start_states
        return float(
            self.mdp.start[starts] @ legal_values(self.q_table[starts], self.mdp.legal[starts]).max(axis=1)
        )

    def notice_new_task(self) -> None:
        mdp = _observed_model_of(self._require_env())
        if mdp.legal.shape != self.q_table.shape:
            raise ValueError(f"The environment has become a {mdp}, which the table does not fit.")
        self.mdp, self.policy.mask_table[:], self.has_converged = mdp, mdp.legal, False

    def dump_logs(self) -> None:
        self.logger.record("train/start_value", self.start_value)
        super().dump_logs()

    def set_random_seed(self, seed: int | None = None) -> None:
        self._generator, self._predict_generator = np.random.default_rng(seed).spawn(2)

    @abstractmethod
    def iterations(self, mdp: FiniteMDP) -> Iterator[bool]:
        """Renew the table again and again, and say each time whether it has converged."""

    @contextmanager
    def _driving(self, budget: Budget, scheduler: CallbackScheduler, afresh: bool) -> Iterator[Driver]:
        self.notice_new_task()
        yield _SweepDriver(self, budget, scheduler)

    def _adopt(self, venv: VecEnv) -> None:
        super()._adopt(venv)
        self.mdp = _observed_model_of(venv)

    def _setup_model(self) -> None:
        self._check_settings()
        self.set_random_seed(self.seed)
        self.policy = self.policy_class(self.observation_space, self.action_space)  # type: ignore[assignment]

    def _restore(self, parameters: dict[str, Any]) -> None:
        self.policy = self.policy_class(self.observation_space, self.action_space)  # type: ignore[assignment]
        self.set_parameters(parameters)

    def _check_settings(self) -> None:
        number("gamma", self.gamma, 0, 1)

    @classmethod
    def _wrap_env(cls, env: GymEnv, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        # No wrapper that a table would ask for can make up for a missing model.
        env = as_env(env)
        _observed_model_of(env)
        return super()._wrap_env(env, verbose, monitor_wrapper)


def _observed_model_of(env: GymEnv) -> FiniteMDP:
    mdp = model_of(env)
    if not mdp.is_fully_observed:
        raise UnknownTaskError(
            "Some states of this task look alike, so a plan for each state could not be followed. "
            "Use REINFORCE, or score a policy of your own with policy_values()."
        )
    return mdp


class _SweepDriver:
    def __init__(self, model: Planner, budget: Budget, scheduler: CallbackScheduler) -> None:
        self._model, self._budget, self._scheduler = model, budget, scheduler
        self._mdp: FiniteMDP | None = None

    def advance(self, end_timestep: int, end_episode: int) -> bool:
        """:param end_episode: The sweep at which the logs are due."""
        model, scheduler, deadline = self._model, self._scheduler, time.perf_counter() + BLOCK_SECONDS
        while True:
            scheduler.begin_rollout()
            if model.mdp is not self._mdp:
                self._mdp, self._iterations = model.mdp, model.iterations(model.mdp)
            model.has_converged = next(self._iterations)
            model.set_counters(self._budget, model.num_timesteps + 1, 0)
            if not scheduler.is_idle:
                scheduler.callback.update_locals({"dones": np.zeros(model.n_envs, np.bool_), "infos": []})
            if not (scheduler.is_idle or scheduler.callback.on_step()) or model.has_converged:
                return False
            if model.num_timesteps >= min(end_timestep, end_episode) or time.perf_counter() > deadline:
                return True
