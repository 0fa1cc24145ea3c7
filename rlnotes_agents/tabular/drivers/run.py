"""What a driver works on during one call of `learn`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from operator import attrgetter, is_
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.arguments import argument_names
from rlnotes_agents.common.budget import Budget
from rlnotes_agents.common.callbacks import CallbackScheduler
from rlnotes_agents.common.compiled.kernels import read_only
from rlnotes_agents.common.compiled.user_code import Compilable, CompileError, checked_copy
from rlnotes_agents.common.schedules import SampledSchedule
from rlnotes_agents.common.tables.agent import QTableBase
from rlnotes_agents.tabular.drivers.stepping import Rates
from rlnotes_agents.tabular.memory.recent_steps import recent_steps_in
from rlnotes_agents.tabular.rules import NOT_CHOSEN, Agent, Step

_EXAMPLE_STEP = Step._make([0, 0, 0, 0.0, 0, False, False, 0.0, 0.0, 0.0])

HeldBack = tuple[NDArray[Any], int, int]
"""An episode's steps that still wait for their update, and the state and action that come next."""


@dataclass
class Episodes:
    """The episodes under way, one in each environment. They outlast a call of `learn`."""

    memory: Any
    next_actions: NDArray[np.uint32]
    driver: type | None = None
    positions: Any = ()
    """Where each environment stands, in the driver's own form. Each has a `row`."""
    fingerprint: list[Any] = field(default_factory=list)

    def held_back(self) -> list[HeldBack]:
        if (recent := recent_steps_in(self.memory)) is None:
            return []
        return [
            (recent.entries[env, : recent.counts[env]].copy(), int(position.row), int(self.next_actions[env]))
            for env, position in enumerate(self.positions)
            if recent.counts[env]
        ]


class Setup(NamedTuple):
    """An agent's rule and settings, as they are now."""

    agent: Agent
    rule: Any
    learning_rate: SampledSchedule
    epsilon: SampledSchedule


class Run:
    """:param set_up: Describes the agent for these episodes, and checks its settings first if they are new.
    :param new_memory: Ends these episodes for the rule, and gives its memory for the next ones.
    """

    agent: Agent

    def __init__(
        self,
        model: QTableBase,
        budget: Budget,
        scheduler: CallbackScheduler,
        episodes: Episodes,
        starts: NDArray[np.intp],
        set_up: Callable[[Episodes, bool], Setup],
        new_memory: Callable[[Episodes], Any],
    ) -> None:
        assert model.env is not None
        self.model, self.venv, self.budget, self.scheduler = model, model.env, budget, scheduler
        self.episodes, self.starts, self._set_up, self._new_memory = episodes, starts, set_up, new_memory
        self._read_settings = attrgetter(
            *(name for name in argument_names(type(model)) if name in vars(model))
        )
        self._take_settings()

    @property
    def is_plain_python(self) -> bool:
        return self.why_plain is not None

    def begin_episodes(self, driver: type, positions: Any) -> None:
        episodes = self.episodes
        if episodes.driver:
            episodes.memory = self._new_memory(episodes)
            self.agent = self.agent._replace(memory=episodes.memory)
        episodes.driver, episodes.positions, episodes.next_actions[:] = driver, positions, NOT_CHOSEN

    def make_room(self) -> None:
        """For one more step's observations. A rule's memory is sized for its table, so it starts anew."""
        if self.model.policy.make_room(2 * self.model.n_envs):
            self.episodes.memory = self._new_memory(self.episodes)
            self._take_settings()

    def call_back(self, step_locals: dict[str, Any]) -> bool:
        """Show the callbacks a step, and take up any setting that they change. False if they say to stop."""
        callback = self.scheduler.callback
        self.model.last_observations = step_locals["new_obs"]
        step_locals["agent"] = self.agent
        callback.update_locals(step_locals)
        going_on = callback.on_step()
        if not all(map(is_, self._read_settings(self.model), self._settings)):
            self._take_settings(are_new=True)
        return bool(going_on)

    def _take_settings(self, are_new: bool = False) -> None:
        self.agent, rule, learning_rate, epsilon = self._set_up(self.episodes, are_new)
        self._settings = self._read_settings(self.model)
        self.rates = Rates(self.budget, read_only(learning_rate.values), read_only(epsilon.values))
        self.why_plain: str | None = None
        try:
            self.rule = self._compiled(rule)
        except CompileError as reason:
            self.rule, self.why_plain = Compilable(rule, "plain", False), str(reason)

    def _compiled(self, rule: Any) -> Compilable:
        if numba.config.DISABLE_JIT or not self.model.compiled:
            raise CompileError("NUMBA_DISABLE_JIT is set" if self.model.compiled else "compiled=False")
        for method, given in (("rule_settings", self.agent.settings), ("rule_memory", self.agent.memory)):
            if not _is_plain_data(given):
                raise CompileError(
                    f"{method}() returns more than numbers and arrays in tuples: {given!r:.200}"
                )
        return checked_copy(rule, (numba.typeof(self.agent), numba.typeof(_EXAMPLE_STEP)))


def _is_plain_data(given: Any) -> bool:
    if isinstance(given, tuple):
        return all(map(_is_plain_data, given))
    if isinstance(given, np.ndarray):
        return not given.dtype.hasobject
    return given is None or isinstance(given, int | float | str | np.generic)
