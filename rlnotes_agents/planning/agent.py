"""The base of the planners. A timestep is one sweep over the states, and the environment is never stepped."""

import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.vec_env import VecEnv

from rlnotes_agents.common.base_agent import BLOCK_SECONDS, Driver
from rlnotes_agents.common.budget import UNLIMITED, Budget
from rlnotes_agents.common.callbacks import CallbackScheduler
from rlnotes_agents.common.envs.models import UnknownTaskError, as_env, model_of
from rlnotes_agents.common.exact.bellman import action_values, as_probabilities, policy_values
from rlnotes_agents.common.policies.greedy import legal_values
from rlnotes_agents.common.tables.agent import QTableBase
from rlnotes_envs import FiniteMDP
from rlnotes_envs.checks import number


class UnboundedError(ValueError):
    """Without a discount, some values are not finite."""


class Planner(QTableBase):
    default_log_interval = 1
    step_name = "sweep"

    def __init__(
        self,
        policy: Any,
        env: GymEnv | str | None,
        *,
        gamma: float = 0.99,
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
            env,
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
        starts = self._mdp.start_states
        return float(
            self._mdp.start[starts] @ legal_values(self.q_table[starts], self._mdp.legal[starts]).max(axis=1)
        )

    def notice_new_task(self) -> None:
        mdp = _observed_model_of(self._require_env())
        if mdp.legal.shape != self.q_table.shape:
            raise ValueError(f"The environment has become a {mdp}, which the table does not fit.")
        self._mdp, self.policy.mask_table[:], self.has_converged = mdp, mdp.legal, False

    def dump_logs(self) -> None:
        self.logger.record("train/start_value", self.start_value)
        super().dump_logs()

    def set_random_seed(self, seed: int | None = None) -> None:
        self._generator, self._predict_generator = np.random.default_rng(seed).spawn(2)

    @abstractmethod
    def _sweeps(self, mdp: FiniteMDP) -> Iterator[bool]:
        """Renew the table again and again, and say each time whether it has converged."""

    def _insist_on(self, actions: NDArray[np.intp]) -> None:
        """Make these the greedy actions. At γ = 1, a loop can tie with the way out, and it must lose."""
        outranked = np.flatnonzero(self.greedy_policy() != actions)
        self.q_table[outranked, actions[outranked]] = np.nextafter(self.state_values()[outranked], np.inf)

    @contextmanager
    def _driving(self, budget: Budget, scheduler: CallbackScheduler, afresh: bool) -> Iterator[Driver]:
        self.notice_new_task()
        yield _SweepDriver(self, budget, scheduler)

    def _adopt(self, venv: VecEnv) -> None:
        super()._adopt(venv)
        self._mdp = _observed_model_of(venv)

    def _setup_model(self) -> None:
        self._check_settings()
        self.set_random_seed(self.seed)
        self.policy = self.policy_class(self.observation_space, self.action_space)  # type: ignore[assignment]

    def _check_settings(self) -> None:
        number("gamma", self.gamma, 0, 1)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_mdp"]

    @staticmethod
    def _wrap_env(env: GymEnv, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        # No wrapper that a table would ask for can make up for a missing model.
        env = as_env(env)
        _observed_model_of(env)
        return QTableBase._wrap_env(env, verbose, monitor_wrapper)


def undiscounted_action_values(mdp: FiniteMDP, best_actions: NDArray[np.intp]) -> NDArray[np.float64]:
    """Q at γ = 1, or an error where it is not finite."""
    values = policy_values(mdp, as_probabilities(best_actions, mdp.n_actions), 1)
    if not np.isfinite(values).all():
        state = int(np.isfinite(values).argmin())
        fate = {np.inf: "grow without bound", -np.inf: "fall without bound"}.get(
            values[state], "have no limit"
        )
        raise UnboundedError(
            f"At gamma=1 the values {fate}: from state {state}, the best policy may never end. "
            "Use a gamma below 1, or see best_average_reward()."
        )
    return action_values(mdp, values, 1)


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
            if model._mdp is not self._mdp:
                self._mdp, self._sweeps = model._mdp, model._sweeps(model._mdp)
            model.has_converged = next(self._sweeps)
            model.count(self._budget, model.num_timesteps + 1, 0)
            if not scheduler.is_idle:
                scheduler.callback.update_locals({"dones": np.zeros(model.n_envs, np.bool_), "infos": []})
            if not (scheduler.is_idle or scheduler.callback.on_step()) or model.has_converged:
                return False
            if model.num_timesteps >= min(end_timestep, end_episode) or time.perf_counter() > deadline:
                return True
