from rlnotes_agents.tabular.agent import TabularAgent, quick_epsilon
from rlnotes_agents.tabular.rules import Agent, Step, expected_value


class ExpectedSarsa(TabularAgent):
    """Expected Sarsa: Sarsa's values, without the noise of drawing the next action.

    Q(s,a) += α·(r + γ·Σ π(a′|s′)·Q(s′,a′) − Q(s,a))    (Sutton and Barto, section 6.6)
    """

    default_epsilon = quick_epsilon()

    @staticmethod
    def update(agent: Agent, step: Step) -> None:
        q, s, a = agent.q, step.state, step.action
        future = 0.0 if step.terminated else expected_value(agent, step.next_state, step.epsilon)
        q[s, a] += step.alpha * (step.reward + agent.gamma * future - q[s, a])
