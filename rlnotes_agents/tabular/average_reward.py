"""The switch to a rule's form for tasks without end (Sutton and Barto, section 10.3)."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from stable_baselines3.common.type_aliases import GymEnv

from rlnotes_agents.tabular.agent import TabularAgent
from rlnotes_agents.tabular.rules import Agent, Step
from rlnotes_envs.checks import flag, number


class AverageRewardForm(TabularAgent):
    """:param average_reward: No discount, and each reward less the mean reward R̄.
    :param average_reward_step: β, in R̄ += β·δ.
    """

    def __init__(
        self,
        policy: Any = "TabularPolicy",
        env: GymEnv | str | None = None,
        *args: Any,
        average_reward: bool = False,
        average_reward_step: float = 0.01,
        **kwargs: Any,
    ) -> None:
        self.average_reward, self.average_reward_step = average_reward, average_reward_step
        self._mean_reward = np.zeros(1)
        super().__init__(policy, env, *args, **kwargs)

    @staticmethod
    @abstractmethod
    def update_without_end(agent: Agent, step: Step) -> None:
        """It finds β in `agent.settings`, and R̄ in `agent.memory`, as an array of one number."""

    @property
    def mean_reward(self) -> float:
        """R̄."""
        return float(self._mean_reward[0])

    def rule_settings(self) -> tuple[Any, ...]:
        step = number("average_reward_step", self.average_reward_step, 0, 1)
        return (step,) if flag("average_reward", self.average_reward) else ()

    def rule_memory(self) -> tuple[Any, ...]:
        return (self._mean_reward,) if self.average_reward else ()

    def dump_logs(self) -> None:
        if self.average_reward:
            self.logger.record("train/mean_reward", self.mean_reward)
        super().dump_logs()

    def _rule(self) -> Callable[[Agent, Step], None]:
        if not self.average_reward:
            return self.update
        rules = next(
            vars(kind) for kind in type(self).__mro__ if {"update", "update_without_end"} & set(vars(kind))
        )
        if "update_without_end" not in rules:
            raise TypeError(
                f"For average_reward=True, {type(self).__name__} needs its own update_without_end()."
            )
        return self.update_without_end

    def _renew(self, memory: Any) -> Any:
        return self.rule_memory() if self.average_reward else memory

    def _restore(self, parameters: dict[str, Any]) -> None:
        super()._restore(parameters)
        self._mean_reward = np.array(self._mean_reward, np.float64).reshape(1)
