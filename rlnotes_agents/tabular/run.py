"""What a driver works on during one call of `learn`."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter, is_
from typing import TYPE_CHECKING, Any

import numba
import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.arguments import argument_names
from rlnotes_agents.common.budget import Budget
from rlnotes_agents.common.callbacks import CallbackScheduler
from rlnotes_agents.common.compiled.kernels import inlined, read_only
from rlnotes_agents.common.compiled.user_code import Compilable, CompileError, compilable
from rlnotes_agents.tabular.rules import NOT_CHOSEN, Agent, Step
from rlnotes_agents.tabular.starts import NO_STARTS, exploring_starts_of
from rlnotes_agents.tabular.stepping import Rates

if TYPE_CHECKING:
    from rlnotes_agents.tabular.agent import TabularAgent

_EXAMPLE_STEP = Step._make([0, 0, 0, 0.0, 0, False, False, 0.0, 0.0, 0.0])


@dataclass
class Episodes:
    """The episodes under way, one in each environment. They outlast a call of `learn`."""

    driver: type
    lanes: Any
    """Where each environment stands, in the driver's own form."""
    memory: Any
    next_actions: NDArray[np.uint32]
    fingerprint: list[Any] = field(default_factory=list)


class Run:
    def __init__(self, model: TabularAgent, budget: Budget, scheduler: CallbackScheduler) -> None:
        assert model.env is not None
        self.model, self.venv, self.budget, self.scheduler = model, model.env, budget, scheduler
        self.is_plain_python = numba.config.DISABLE_JIT or not model.compiled
        self.starts = exploring_starts_of(self.venv) if model.exploring_starts else NO_STARTS
        self._read_settings = attrgetter(
            *(name for name in argument_names(type(model)) if name in vars(model))
        )

    def begin_episodes(self, driver: type, lanes: Any) -> None:
        next_actions = np.full(self.model.n_envs, NOT_CHOSEN, np.uint32)
        self.resume(Episodes(driver, lanes, self.model.rule_memory(), next_actions))

    def resume(self, episodes: Episodes) -> None:
        model, self.episodes = self.model, episodes
        episodes.memory = model._renew(episodes.memory)
        self._settings = self._read_settings(model)
        learning_rate, by_visits, epsilon = model._curves
        self.rates = Rates(self.budget, read_only(learning_rate.values), read_only(epsilon.values))
        self.agent = Agent(
            model.q_table,
            model.policy.mask_table,
            model.visits,
            float(model.gamma),
            model.rule_settings(),
            episodes.memory,
            by_visits,
            model._random_state,
            episodes.next_actions,
            has_masks=True,
        )
        rule = model._rule()
        self.rule = (
            Compilable(rule, "plain", False)
            if self.is_plain_python
            else compilable(rule, self._argument_types)
        )
        if not self.rule.is_shipped:
            self.rule = _with_signed_indices(self.rule)

    def _argument_types(self) -> tuple[Any, Any]:
        for method, given in (("rule_settings", self.agent.settings), ("rule_memory", self.agent.memory)):
            if not _is_plain_data(given):
                raise CompileError(
                    f"{method}() must return a tuple of numbers or arrays, not {given!r:.200}."
                )
        return numba.typeof(self.agent), numba.typeof(_EXAMPLE_STEP)

    def call_back(self, step_locals: dict[str, Any]) -> bool:
        """Show the callbacks a step, and take up any setting that they change. False if they say to stop."""
        callback = self.scheduler.callback
        self.model._last_obs = step_locals["new_obs"]
        step_locals["agent"] = self.agent
        callback.update_locals(step_locals)
        going_on = callback.on_step()
        if not all(map(is_, self._read_settings(self.model), self._settings)):
            self.model._check_settings()
            self.resume(self.episodes)
        return bool(going_on)


@cache
def _with_signed_indices(rule: Compilable) -> Compilable:
    """Our own are unsigned, for speed. In a user's arithmetic, their differences would wrap around."""
    update = rule.function

    def signed(agent: Agent, step: Any) -> None:
        env, state, action, reward, next_state, terminated, truncated, alpha, epsilon, learning_rate = step
        s, a, after = np.int64(state), np.int64(action), np.int64(next_state)
        update(agent, Step(env, s, a, reward, after, terminated, truncated, alpha, epsilon, learning_rate))  # type: ignore[arg-type]

    return rule._replace(function=inlined(signed))


def _is_plain_data(given: Any) -> bool:
    if isinstance(given, tuple):
        return all(map(_is_plain_data, given))
    return not isinstance(given, list | dict | set)
