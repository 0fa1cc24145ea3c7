"""Let a driver skip the steps at which SB3's own callbacks would do nothing but count."""

import math
from abc import abstractmethod
from collections.abc import Iterator

from stable_baselines3.common.callbacks import (
    BaseCallback,
    CallbackList,
    CheckpointCallback,
    ConvertCallback,
    EvalCallback,
    EventCallback,
    EveryNTimesteps,
    LogEveryNTimesteps,
    ProgressBarCallback,
    StopTrainingOnMaxEpisodes,
)

from rlnotes_agents.common.budget import UNLIMITED
from rlnotes_agents.common.envs.stand_ins import acts_as

_KNOWN = (
    CallbackList,
    CheckpointCallback,
    EvalCallback,
    EveryNTimesteps,
    LogEveryNTimesteps,
    ProgressBarCallback,
    StopTrainingOnMaxEpisodes,
)


class ScheduledCallback(BaseCallback):
    """A callback that says when it must next be called. It may also be called sooner."""

    @abstractmethod
    def steps_until_due(self) -> int: ...


class CallbackScheduler:
    """A step here is one call of the VecEnv's `step`, as in a callback's `n_calls`."""

    def __init__(self, callback: BaseCallback, n_envs: int) -> None:
        self.callback = callback
        self._n_envs = n_envs
        self._is_in_rollout = False
        self._members = list(_members(callback))
        self._events = [member for member in self._members if isinstance(member, EventCallback)]

    @property
    def is_idle(self) -> bool:
        """Whether `learn` was given no callback."""
        return _is_placeholder(self.callback)

    @property
    def unknown(self) -> BaseCallback | None:
        """A callback that must see every step. A subclass of a known one is unknown."""
        return next((member for member in self._members if not _is_known(member)), None)

    @property
    def may_run_user_code(self) -> bool:
        """Whether an event has a child, which might change the environment."""
        return any(event.callback or getattr(event, "callback_on_new_best", None) for event in self._events)

    def begin_rollout(self) -> None:
        if not self._is_in_rollout:
            self._is_in_rollout = True
            self.callback.on_rollout_start()

    def end_rollout(self) -> None:
        if self._is_in_rollout:
            self._is_in_rollout = False
            self.callback.on_rollout_end()

    def steps_until_due(self, timesteps: int) -> int:
        return min(self._wait(member, timesteps) for member in self._members)

    def episodes_until_due(self) -> int:
        limits = [
            member.max_episodes * self._n_envs - member.n_episodes
            for member in self._members
            if isinstance(member, StopTrainingOnMaxEpisodes)
        ]
        return math.ceil(min([*limits, UNLIMITED]))

    def skip(self, steps: int, episodes: int) -> None:
        """Count steps and episodes that the callbacks were not called for."""
        for member in self._members:
            member.n_calls += steps
            if isinstance(member, StopTrainingOnMaxEpisodes):
                member.n_episodes += episodes
            elif isinstance(member, ProgressBarCallback):
                member.pbar.update(steps * self._n_envs)

    def _wait(self, member: BaseCallback, timesteps: int) -> int:
        if isinstance(member, ScheduledCallback):
            return member.steps_until_due()
        if isinstance(member, EveryNTimesteps):
            return max(math.ceil((member.last_time_trigger + member.n_steps - timesteps) / self._n_envs), 1)
        period = _period(member)
        return period - member.n_calls % period if period else UNLIMITED


def _members(callback: BaseCallback) -> Iterator[BaseCallback]:
    """The callbacks that are called at each step. An event's children are called only at the event."""
    yield callback
    if type(callback) is CallbackList:
        for member in callback.callbacks:
            yield from _members(member)


def _is_placeholder(callback: BaseCallback) -> bool:
    return type(callback) is ConvertCallback and callback.callback is None


def _is_known(callback: BaseCallback) -> bool:
    if any(name.startswith(("on_", "_on_")) for name in vars(callback)):
        return False
    return (
        _keeps_its_schedule(type(callback)) or _is_placeholder(callback) or acts_as(type(callback)) in _KNOWN
    )


def _keeps_its_schedule(kind: type) -> bool:
    """A subclass that changes what a step does must see every step, unless it also says when it is due."""
    if not issubclass(kind, ScheduledCallback):
        return False
    names = {"steps_until_due", "_on_step", "on_step", "update_locals"}
    return "steps_until_due" in next(vars(each) for each in kind.__mro__ if vars(each).keys() & names)


def _period(callback: BaseCallback) -> int:
    """At which multiples of `n_calls` the callback acts, or 0 for none."""
    if isinstance(callback, CheckpointCallback):
        period = callback.save_freq
    elif isinstance(callback, EvalCallback) and callback.eval_freq > 0:
        period = callback.eval_freq
    else:
        return 0
    return int(period) if period >= 1 and period == int(period) else 1
