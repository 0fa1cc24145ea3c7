from rlnotes_agents.tabular.agent import TabularAgent
from rlnotes_agents.tabular.rules import Agent, Step, best_value


class QLearning(TabularAgent):
    """Q-learning: the values of the greedy policy, whatever the agent does while it explores.

    Q(s,a) += α·(r + γ·max Q(s′,·) − Q(s,a))    (Sutton and Barto, section 6.5)
    """

    @staticmethod
    def update(agent: Agent, step: Step) -> None:
        q, s, a = agent.q, step.state, step.action
        future = 0.0 if step.terminated else best_value(agent, step.next_state)
        q[s, a] += step.alpha * (step.reward + agent.gamma * future - q[s, a])

    @staticmethod
    def update_without_end(agent: Agent, step: Step) -> None:
        q, s, a, (mean_reward,), (beta,) = agent.q, step.state, step.action, agent.memory, agent.settings
        future = 0.0 if step.terminated else best_value(agent, step.next_state)
        delta = step.reward - mean_reward[0] + future - q[s, a]
        q[s, a] += step.alpha * delta
        mean_reward[0] += beta * delta
