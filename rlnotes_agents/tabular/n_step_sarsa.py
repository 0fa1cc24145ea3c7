from typing import Any

from numpy.typing import NDArray
from stable_baselines3.common.type_aliases import GymEnv

from rlnotes_agents.tabular.agent import TabularAgent, auto_rate, quick_epsilon
from rlnotes_agents.tabular.memory.recent_steps import RecentSteps, add_step, drop_oldest, no_steps
from rlnotes_agents.tabular.rules import Agent, Step, next_action, step_size
from rlnotes_envs.checks import whole_number

MOST_STEPS = 10_000


class NStepSarsa(TabularAgent):
    """n-step Sarsa: a pair waits for n rewards, and only then leans on the table.

    G = r₁ + γ·r₂ + … + γⁿ·Q(sₙ,aₙ);  Q(s,a) += α·(G − Q(s,a))    (Sutton and Barto, section 7.2)

    :param n_steps: n. At 1 this is Sarsa.
    """

    default_epsilon = quick_epsilon()
    auto_schedule = auto_rate(150, 40, 8)  # Longer returns are noisier, so more of them are averaged.

    @staticmethod
    def update(agent: Agent, step: Step) -> None:
        q, waiting, n_waiting = agent.q, agent.memory.entries[step.env], add_step(agent.memory, step)
        future = 0.0 if step.terminated else q[step.next_state, next_action(agent, step)]
        most_left_waiting = 0 if step.terminated or step.truncated else agent.settings[0] - 1
        while n_waiting > most_left_waiting:
            target = future
            for later in waiting[n_waiting - 1 :: -1]:
                target = later.reward + agent.gamma * target
            s, a = waiting[0].state, waiting[0].action
            q[s, a] += step_size(agent, step.learning_rate, s, a) * (target - q[s, a])
            n_waiting = drop_oldest(agent.memory, step.env)

    @staticmethod
    def catch_up(agent: Agent, steps: NDArray[Any], future: float, learning_rate: float) -> None:
        q, target = agent.q, future
        for past in steps[::-1]:
            target, s, a = past.reward + agent.gamma * target, past.state, past.action
            q[s, a] += step_size(agent, learning_rate, s, a) * (target - q[s, a])

    def __init__(
        self,
        policy: Any = "TabularPolicy",
        env: GymEnv | str | None = None,
        *args: Any,
        n_steps: int = 3,
        **kwargs: Any,
    ) -> None:
        self.n_steps = n_steps
        super().__init__(policy, env, *args, **kwargs)

    def rule_settings(self) -> tuple[int]:
        return (whole_number("n_steps", self.n_steps, 1, MOST_STEPS),)

    def rule_memory(self) -> RecentSteps:
        return no_steps(self.n_envs, MOST_STEPS)

    def _first_auto_rate(self) -> float:
        # A return of n steps is that much noisier.
        return 1 / float(self.n_steps)
