"""The three policy-gradient agents, with discrete actions and with a continuous one."""

from rlnotes_agents import REINFORCE, AdvantageActorCritic, QActorCritic
from rlnotes_zoo.lessons.kit import Outcome, compared, panels

AGENTS = (REINFORCE, QActorCritic, AdvantageActorCritic)
CARTPOLE_STEPS, PENDULUM_STEPS = 200_000, 240_000
# Each agent takes those of these that it has.
PENDULUM_SETTINGS = {
    "n_envs": 8,
    "normalize": True,
    "gamma": 0.95,
    "n_steps": 8,
    "gae_lambda": 0.9,
    "ent_coef": 0.001,
    "learning_rate": "lin_0.001",
    "policy_kwargs": "dict(activation_fn=nn.ReLU)",
}


def experiment(runs: int = 6) -> Outcome:
    comparisons = (
        compared("CartPole-v1", AGENTS, runs, steps=CARTPOLE_STEPS),
        compared("Pendulum-v1", AGENTS, runs, steps=PENDULUM_STEPS, settings=PENDULUM_SETTINGS),
    )
    figure, axes = panels("", "", height=4.2)
    for ax, found in zip(axes, comparisons, strict=True):
        found.plot(ax=ax)
    return Outcome(figure, "\n\n".join(map(str, comparisons)).splitlines())
