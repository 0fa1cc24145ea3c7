from typing import Any

from stable_baselines3.common.type_aliases import GymEnv

from rlnotes_agents.tabular.agent import TabularAgent
from rlnotes_agents.tabular.memory.learned_model import Memory, recall, remember, steps_per_pair
from rlnotes_agents.tabular.rules import Agent, Step, best_value, step_size
from rlnotes_envs.checks import whole_number

MOST_PLANNING_STEPS = 100_000


class DynaQ(TabularAgent):
    """Dyna-Q: Q-learning on each real step, and then on steps drawn from what it remembers.

    Q(s,a) += α·(r + γ·max Q(s′,·) − Q(s,a))    (Sutton and Barto, section 8.2)

    :param planning_steps: How many remembered steps follow each real one. At 0 this is Q-learning.
    """

    @staticmethod
    def update(agent: Agent, step: Step) -> None:
        remember(agent.memory, step)
        q, s, a = agent.q, step.state, step.action
        future = 0.0 if step.terminated else best_value(agent, step.next_state)
        q[s, a] += step.alpha * (step.reward + agent.gamma * future - q[s, a])
        (planning_steps,) = agent.settings
        times_recalled = planning_steps * steps_per_pair(agent.memory)  # A rate by visits counts these too.
        for _ in range(planning_steps):
            s, a, reward, next_state, terminated = recall(agent.memory, agent.random_state)
            future = 0.0 if terminated else best_value(agent, next_state)
            alpha = step_size(agent, step.learning_rate, s, a, times_recalled)
            q[s, a] += alpha * (reward + agent.gamma * future - q[s, a])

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
        return self.learned_model.memory
