from rlnotes_agents.tabular.agent import TabularAgent, quick_epsilon
from rlnotes_agents.tabular.rules import Agent, Step, next_action


class Sarsa(TabularAgent):
    """Sarsa: the values of the policy that the agent follows, its exploration included.

    Q(s,a) += α·(r + γ·Q(s′,a′) − Q(s,a))    (Sutton and Barto, section 6.4)
    """

    default_epsilon = quick_epsilon()

    @staticmethod
    def update(agent: Agent, step: Step) -> None:
        q, s, a = agent.q, step.state, step.action
        future = 0.0 if step.terminated else q[step.next_state, next_action(agent, step)]
        q[s, a] += step.alpha * (step.reward + agent.gamma * future - q[s, a])

    @staticmethod
    def update_without_end(agent: Agent, step: Step) -> None:
        q, s, a, (mean_reward,), (beta,) = agent.q, step.state, step.action, agent.memory, agent.settings
        future = 0.0 if step.terminated else q[step.next_state, next_action(agent, step)]
        delta = step.reward - mean_reward[0] + future - q[s, a]
        q[s, a] += step.alpha * delta
        mean_reward[0] += beta * delta
