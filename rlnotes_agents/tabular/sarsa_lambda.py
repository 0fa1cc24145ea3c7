import math
from typing import Any, Literal, NamedTuple

from stable_baselines3.common.type_aliases import GymEnv

from rlnotes_agents.tabular.agent import TabularAgent, quick_epsilon
from rlnotes_agents.tabular.memory.traces import Traces, clear, mark, no_traces
from rlnotes_agents.tabular.rules import Agent, Step, next_action, step_size
from rlnotes_envs.checks import number, one_of


class TraceSettings(NamedTuple):
    decay: float
    cap: float


class SarsaLambda(TabularAgent):
    """Sarsa(λ): each TD error also corrects the pairs that led up to it.

    δ = r + γ·Q(s′,a′) − Q(s,a);  E(s,a) += 1;  Q += α·δ·E;  E *= γ·λ    (Sutton and Barto, section 12.7)

    :param trace_decay: λ. At 0 this is Sarsa.
    :param traces: A visit sets a "replacing" trace to 1. It adds 1 to an "accumulating" one,
        which can diverge unless the learning rate is small.
    :param trace_cap: The most that an accumulating trace can reach.
    """

    default_epsilon = quick_epsilon(start=0.5)

    @staticmethod
    def update(agent: Agent, step: Step) -> None:
        q, s, a = agent.q, step.state, step.action
        future = 0.0 if step.terminated else q[step.next_state, next_action(agent, step)]
        delta = step.reward + agent.gamma * future - q[s, a]
        n_live = mark(agent.memory, step, agent.settings.cap)
        for trace in agent.memory.entries[step.env, :n_live]:
            alpha = step_size(agent, step.learning_rate, trace.state, trace.action)
            q[trace.state, trace.action] += alpha * delta * trace.value
            trace.value *= agent.gamma * agent.settings.decay
        if step.terminated or step.truncated:
            clear(agent.memory, step.env)

    def __init__(
        self,
        policy: Any = "TabularPolicy",
        env: GymEnv | str | None = None,
        *args: Any,
        trace_decay: float = 0.7,
        traces: Literal["replacing", "accumulating"] = "replacing",
        trace_cap: float | None = None,
        **kwargs: Any,
    ) -> None:
        self.trace_decay, self.traces, self.trace_cap = trace_decay, traces, trace_cap
        super().__init__(policy, env, *args, **kwargs)

    def rule_settings(self) -> TraceSettings:
        replacing = one_of("traces", self.traces, ("replacing", "accumulating")) == "replacing"
        if replacing and self.trace_cap is not None:
            raise ValueError('A replacing trace never passes 1. Give traces="accumulating" with trace_cap.')
        cap = math.inf if self.trace_cap is None else number("trace_cap", self.trace_cap, 1)
        return TraceSettings(number("trace_decay", self.trace_decay, 0, 1), 1.0 if replacing else cap)

    def rule_memory(self) -> Traces:
        return no_traces(self.n_envs, self.q_table.size)

    def _first_auto_rate(self) -> float:
        # A visit goes on to receive about 1 / (1 − λ) TD errors.
        return max(1.0 - self.trace_decay, 0.05)
