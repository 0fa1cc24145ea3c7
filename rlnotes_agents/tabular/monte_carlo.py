from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.type_aliases import GymEnv

from rlnotes_agents.tabular.agent import TabularAgent, auto_rate
from rlnotes_agents.tabular.memory.recent_steps import RecentSteps, add_step, no_steps
from rlnotes_agents.tabular.rules import Agent, Step, next_action, step_size
from rlnotes_envs.checks import flag

# A longer episode is cut here, as by a time limit, and then goes on.
LONGEST_EPISODE = 100_000


def learn_from_returns(agent: Agent, steps: NDArray[Any], future: float, learning_rate: float) -> None:
    q, (_, times_seen), (every_visit,) = agent.q, agent.memory, agent.settings
    for past in steps:
        times_seen[past.state, past.action] += 1
    total = future
    for past in steps[::-1]:
        total, s, a = past.reward + agent.gamma * total, past.state, past.action
        times_seen[s, a] -= 1
        if every_visit or times_seen[s, a] == 0:
            agent.visits[s, a] += 1
            q[s, a] += step_size(agent, learning_rate, s, a) * (total - q[s, a])


class MonteCarlo(TabularAgent):
    """Monte Carlo control: after each episode, every pair in it learns from the return that really followed.

    Q(s,a) += α·(G − Q(s,a))    (Sutton and Barto, sections 5.3 and 5.4)

    The book's α = 1/N(s,a) is `learning_rate="1/n"`. The default also forgets the first, poor episodes.

    :param every_visit: Learn from each visit of a pair in an episode, and not only from the first.
    :param exploring_starts: Start each episode in any state, with any action. The task must have a model.
    """

    default_epsilon = 0.1
    auto_schedule = auto_rate(20, 10, 5)  # Whole returns are noisy, so more of them are averaged.

    @staticmethod
    def update(agent: Agent, step: Step) -> None:
        recent, _ = agent.memory
        length = add_step(recent, step)
        agent.visits[step.state, step.action] -= 1  # N counts returns, and this one is not yet known.
        if step.terminated or step.truncated or length == LONGEST_EPISODE:
            future = 0.0 if step.terminated else agent.q[step.next_state, next_action(agent, step)]
            learn_from_returns(agent, recent.entries[step.env, :length], future, step.learning_rate)
            recent.counts[step.env] = 0

    catch_up = staticmethod(learn_from_returns)

    def __init__(
        self,
        policy: Any = "TabularPolicy",
        env: GymEnv | str | None = None,
        *args: Any,
        every_visit: bool = False,
        exploring_starts: bool = False,
        **kwargs: Any,
    ) -> None:
        self.every_visit, self.exploring_starts = every_visit, exploring_starts
        super().__init__(policy, env, *args, **kwargs)

    def rule_settings(self) -> tuple[bool]:
        flag("exploring_starts", self.exploring_starts)
        return (flag("every_visit", self.every_visit),)

    def rule_memory(self) -> tuple[RecentSteps, NDArray[np.int32]]:
        return no_steps(self.n_envs, LONGEST_EPISODE), np.zeros(self.q_table.shape, np.int32)
