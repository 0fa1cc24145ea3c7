"""What all our agents share: the course of a `learn` call, with its history, logs and progress bar."""

import inspect
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, ClassVar, Literal, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback
from stable_baselines3.common.utils import configure_logger
from stable_baselines3.common.vec_env import VecEnv
from tqdm import tqdm

from rlnotes_agents.common.arguments import argument_names, check_callback, check_environment, check_policy
from rlnotes_agents.common.budget import UNLIMITED, Budget, plan, progress_at, requested_amount, units_spent
from rlnotes_agents.common.callbacks import CallbackScheduler
from rlnotes_agents.common.checkpoint.saving import SavedAsData
from rlnotes_agents.common.history import History
from rlnotes_agents.common.logging import LogScheduler
from rlnotes_envs.checks import refuse_unknown, whole_number

# How long a driver may run before the progress bar, the window and Ctrl-C get their turn.
BLOCK_SECONDS = 0.025


class Driver(Protocol):
    def advance(self, end_timestep: int, end_episode: int) -> bool:
        """Learn up to either end, or for about `BLOCK_SECONDS`. False if a callback says to stop."""


class BaseAgent(SavedAsData):
    """An SB3 algorithm that can also count in episodes, and keeps their `history`."""

    default_log_interval: ClassVar[int] = 100
    step_name: ClassVar[str] = "step"
    ep_info_buffer: deque[dict[str, Any]]
    ep_success_buffer: deque[bool]

    def __init__(self, policy: Any, env: GymEnv | str | None, **kwargs: Any) -> None:
        check_policy(type(self), policy)
        if kwargs.get("seed") is not None:
            kwargs["seed"] = whole_number("seed", kwargs["seed"])
        self.history = History()
        super().__init__(policy, env, **kwargs)
        self._stats_window_size = whole_number("stats_window_size", self._stats_window_size, 1)
        self._logger = Logger(None, [])

    def learn(
        self,
        total_timesteps: float | None = None,
        callback: MaybeCallback = None,
        log_interval: int | Literal["auto"] | None = "auto",
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
        *,
        total_episodes: float | None = None,
        **unknown: Any,
    ) -> Self:
        """Train for a number of steps or of episodes, summed over the environments.

        :param log_interval: The episodes between two entries in the logs, at least, or for a policy-gradient
            agent the updates. None for no entries.
        :param reset_num_timesteps: False goes on with the counters, the schedules, the history and the
            episode under way. What has been learned is kept either way.
        """
        refuse_unknown("learn()", unknown, _LEARN_ARGUMENTS)
        check_callback(callback)
        amount = requested_amount(total_timesteps, total_episodes)
        if log_interval == "auto":
            log_interval = self.default_log_interval
        elif log_interval is not None:
            log_interval = whole_number("log_interval", log_interval, 1)
        if self.env is None:
            raise ValueError("learn() needs an environment. Pass one to load(), or call set_env().")
        tb_log_name = tb_log_name or type(self).__name__
        self._check_settings()
        budget = self._begin_run(amount, total_episodes is not None, reset_num_timesteps)

        with ExitStack() as stack:
            stack.enter_context(self._learning(tb_log_name, reset_num_timesteps, callback is not None))
            windows = stack.enter_context(_hurried(self.env))
            callback = self._init_callback(callback)
            scheduler = CallbackScheduler(callback, self.n_envs)
            driver = stack.enter_context(self._driving(budget, scheduler, reset_num_timesteps))
            logs = LogScheduler(self, budget, log_interval)

            # Callbacks written for SB3 look these names up.
            total_timesteps, env = budget.end_timestep, self.env
            callback.on_training_start(dict(locals()), globals())
            going_on, spent, bar = True, 0, None
            while going_on and spent < amount:
                log_timestep, log_episode = logs.next_stop()
                going_on = driver.advance(
                    min(total_timesteps, log_timestep), min(budget.end_episode, log_episode)
                )
                going_on &= not (windows and any(env.get_attr("window_closed")))
                spent = units_spent(budget, self.num_timesteps, self._episode_num)
                logs.update()
                # The first block may include compiling, which would spoil the rate shown.
                if progress_bar and bar is None:
                    bar = stack.enter_context(_progress_bar(budget, spent, self.step_name))
                elif bar is not None:
                    bar.update(min(spent, amount) - bar.n)
            scheduler.end_rollout()
            if bar is not None:
                bar.close()
            logs.finish()
            callback.on_training_end()
        return self

    def notice_new_task(self) -> None:
        """The environment has been changed in place, as by a new wall."""

    def dump_logs(self) -> None:
        seconds = max((time.time_ns() - self.start_time) / 1e9, 1e-9)
        record = self.logger.record
        if self.ep_info_buffer:
            count = len(self.ep_info_buffer)
            record("rollout/ep_rew_mean", float(sum(info["r"] for info in self.ep_info_buffer) / count))
            record("rollout/ep_len_mean", float(sum(info["l"] for info in self.ep_info_buffer) / count))
        if self.ep_success_buffer:
            record("rollout/success_rate", float(np.mean(self.ep_success_buffer)))
        record("time/episodes", self._episode_num, exclude="tensorboard")
        record("time/fps", int((self.num_timesteps - self._num_timesteps_at_start) / seconds))
        record("time/time_elapsed", int(seconds), exclude="tensorboard")
        record("time/total_timesteps", self.num_timesteps, exclude="tensorboard")
        self.logger.dump(step=self.num_timesteps)

    @property
    def log_count(self) -> int:
        """What `log_interval` counts."""
        return self._episode_num

    def count(self, budget: Budget, timesteps: int, episodes: int) -> None:
        """For drivers: the run has come to this step and this episode."""
        self.num_timesteps, self._episode_num = timesteps, episodes
        finished = self.has_spent(budget) and budget.end > budget.first
        self._current_progress_remaining = 0.0 if finished else 1 - progress_at(budget, timesteps, episodes)

    def has_spent(self, budget: Budget) -> bool:
        return (self._episode_num if budget.counts_episodes else self.num_timesteps) >= budget.end

    def note_episode(self, episode_return: float, length: int, timestep: int, info: dict[str, Any]) -> None:
        """For drivers: an episode has finished. A Monitor's figures win, as they do in SB3."""
        figures = info.get("episode")
        if not (isinstance(figures, dict) and "r" in figures and "l" in figures):
            figures = {"r": episode_return, "l": length, "t": self._seconds_learning()}
        self.history.append(figures["r"], figures["l"], timestep)
        self.ep_info_buffer.append(figures)
        if info.get("is_success") is not None:
            self.ep_success_buffer.append(info["is_success"])

    def note_episodes(
        self, returns: NDArray[np.float64], lengths: NDArray[np.int64], timesteps: NDArray[np.int64]
    ) -> None:
        """For drivers: many episodes have finished."""
        self.history.extend(returns, lengths, timesteps)
        recent, seconds = slice(-self._stats_window_size, None), self._seconds_learning()
        self.ep_info_buffer.extend(
            {"r": episode_return, "l": length, "t": seconds}
            for episode_return, length in zip(returns[recent].tolist(), lengths[recent].tolist(), strict=True)
        )

    @abstractmethod
    @contextmanager
    def _driving(self, budget: Budget, scheduler: CallbackScheduler, afresh: bool) -> Iterator[Driver]:
        """The driver for one call of `learn`."""

    def _require_env(self) -> VecEnv:
        """The environment that a new agent is built for."""
        if self.env is None:
            raise TypeError(f"{type(self).__name__} needs an environment: pass env=gym.make(...).")
        return self.env

    @classmethod
    def _refuse_unknown(cls, arguments: dict[str, Any]) -> None:
        refuse_unknown(cls.__name__, arguments, argument_names(cls))

    @staticmethod
    def _wrap_env(env: GymEnv, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        check_environment(env)
        return SavedAsData._wrap_env(env, verbose, monitor_wrapper)

    def _begin_run(self, amount: int, counts_episodes: bool, afresh: bool) -> Budget:
        if afresh or self.ep_info_buffer is None:
            self.ep_info_buffer = deque(maxlen=self._stats_window_size)
            self.ep_success_buffer = deque(maxlen=self._stats_window_size)
        if afresh:
            self.num_timesteps, self._episode_num, self._current_progress_remaining = 0, 0, 1.0
            self.history = History()
        progress = 1 - self._current_progress_remaining
        budget = plan(amount, counts_episodes, self.num_timesteps, self._episode_num, progress)
        self.start_time = time.time_ns()
        self._num_timesteps_at_start, self._total_timesteps = self.num_timesteps, budget.end_timestep
        return budget

    @contextmanager
    def _learning(self, tb_log_name: str, afresh: bool, has_callback: bool) -> Iterator[None]:
        # SB3's own logger makes a temporary folder at each call, also when it has nothing to write.
        if not self._custom_logger:
            wanted = self.verbose or self.tensorboard_log or has_callback
            folder = self.tensorboard_log and str(self.tensorboard_log)
            self._logger = (
                configure_logger(self.verbose, folder, tb_log_name, afresh) if wanted else Logger(None, [])
            )
        self._is_learning = True
        try:
            yield
        finally:
            self._is_learning = False

    def _seconds_learning(self) -> float:
        return (time.time_ns() - self.start_time) / 1e9


_LEARN_ARGUMENTS = list(inspect.signature(BaseAgent.learn).parameters)[1:-1]


def _progress_bar(budget: Budget, spent: int, step_name: str) -> "tqdm[Any]":
    amount, unit = budget.end - budget.first, "episode" if budget.counts_episodes else step_name
    total = None if amount == UNLIMITED else amount
    return tqdm(total=total, initial=min(spent, amount), unit=unit, unit_scale=(total or 0) >= 10_000)


@contextmanager
def _hurried(venv: VecEnv) -> Iterator[bool]:
    """Keep our environments' windows from slowing a run. Gives whether there are any."""
    has_windows = venv.render_mode == "human" and venv.has_attr("hurry")
    if has_windows:
        venv.env_method("hurry", True)
    try:
        yield has_windows
    finally:
        if has_windows:
            venv.env_method("hurry", False)
