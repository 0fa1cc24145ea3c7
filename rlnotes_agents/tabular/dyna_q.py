from typing import Any

from stable_baselines3.common.type_aliases import GymEnv

from rlnotes_agents.tabular.agent import TabularAgent
from rlnotes_agents.tabular.learned_model import LearnedModel, Memory, recall, remember
from rlnotes_agents.tabular.rules import Agent, Step, best_value, step_size
from rlnotes_envs.checks import whole_number

MOST_PLANNING_STEPS = 100_000


class DynaQ(TabularAgent):
    """Dyna-Q: Q-learning on each real step, and then on steps drawn from what it remembers.

    Q(s,a) += α·(r + γ·max Q(s′,·) − Q(s,a))    (Sutton and Barto, section 8.2)

    :param planning_steps: How many remembered steps follow each real one. At 0 this is Q-learning.
    """

    _model: LearnedModel | None = None

    @staticmethod
    def update(agent: Agent, step: Step) -> None:
        remember(agent.memory, step)
        q, s, a = agent.q, step.state, step.action
        future = 0.0 if step.terminated else best_value(agent, step.next_state)
        q[s, a] += step.alpha * (step.reward + agent.gamma * future - q[s, a])
        for _ in range(agent.settings[0]):
            s, a, reward, next_state, terminated = recall(agent.memory, agent.random_state)
            future = 0.0 if terminated else best_value(agent, next_state)
            q[s, a] += step_size(agent, step.learning_rate, s, a) * (reward + agent.gamma * future - q[s, a])

    def __init__(
        self,
        policy: Any = "TabularPolicy",
        env: GymEnv | str | None = None,
        *args: Any,
        planning_steps: int = 10,
        **kwargs: Any,
    ) -> None:
        self.planning_steps = planning_steps
        super().__init__(policy, env, *args, **kwargs)

    def rule_settings(self) -> tuple[int]:
        return (whole_number("planning_steps", self.planning_steps, 0, MOST_PLANNING_STEPS),)

    def rule_memory(self) -> Memory:
        self._model = self._model or LearnedModel(self.q_table.shape)
        return self._model.memory

    def notice_new_task(self) -> None:
        super().notice_new_task()
        if self._model:
            self._model.forget()

    def _attributes_to_save(self) -> dict[str, Any]:
        return vars(self) | {"_model": self._model and self._model.outcomes}

    def _restore(self, parameters: dict[str, Any]) -> None:
        super()._restore(parameters)
        saved: Any = self._model
        self._model = None if saved is None else LearnedModel.of(saved, self.q_table.shape)
