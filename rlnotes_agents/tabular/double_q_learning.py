import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.tabular.agent import TabularAgent
from rlnotes_agents.tabular.rules import Agent, Step, best_action, uniform


class DoubleQLearning(TabularAgent):
    """Double Q-learning: one table picks the next action and the other values it, so luck is not mistaken
    for worth. The agent acts on their mean, which is `q_table`.

    Q₁(s,a) += α·(r + γ·Q₂(s′, argmax Q₁(s′,·)) − Q₁(s,a)), or the reverse    (Sutton and Barto, section 6.7)
    """

    learned_attributes = ("_tables",)
    _tables: NDArray[np.float64] | None = None

    @staticmethod
    def update(agent: Agent, step: Step) -> None:
        (tables,), s, a = agent.memory, step.state, step.action
        coin = int(uniform(agent) < 0.5)
        q, other = tables[coin], tables[1 - coin]
        future = 0.0 if step.terminated else other[step.next_state, best_action(agent, q, step.next_state)]
        q[s, a] += step.alpha * (step.reward + agent.gamma * future - q[s, a])
        agent.q[s, a] = (q[s, a] + other[s, a]) / 2

    @property
    def tables(self) -> NDArray[np.float64]:
        """Q₁ and Q₂. Where `q_table` was given other values, both take them."""
        if self._tables is None or self._tables.shape != (2, *self.q_table.shape):
            earlier, self._tables = self._tables, np.stack([self.q_table, self.q_table])
            if earlier is not None and earlier.shape[1] < len(self.q_table):  # A sparse table has grown.
                self._tables[:, : earlier.shape[1]] = earlier
        np.copyto(self._tables, self.q_table, where=self._tables.mean(axis=0) != self.q_table)
        return self._tables

    def rule_memory(self) -> tuple[NDArray[np.float64]]:
        return (self.tables,)

    def _renew(self, memory: tuple[NDArray[np.float64]]) -> tuple[NDArray[np.float64]]:
        return self.rule_memory()
