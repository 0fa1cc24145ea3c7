"""Sutton and Barto's figure 10.5, beside what a discount makes of the same task."""

from typing import Any

from rlnotes_agents import Sarsa, ValueIteration, best_average_reward, evaluate_exact, plot_policy
from rlnotes_agents.common.exact.bellman import as_probabilities
from rlnotes_agents.common.exact.chains import Chain, gains_of
from rlnotes_agents.views.axes import draw_curves
from rlnotes_envs.tasks.access_control import N_RANKS, N_SERVERS, PAYMENTS, access_control_model
from rlnotes_zoo.lessons.kit import Outcome, mean_of, over_seeds, panels

ACCESS_CONTROL, STEPS = "rlnotes/AccessControl-v0", 2_000_000
DISCOUNTS = (0, 0.5, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99)


def trained(seed: int) -> Sarsa:
    settings: dict[str, Any] = {"learning_rate": 0.01, "average_reward_step": 0.01, "epsilon": 0.1}
    return Sarsa(env=ACCESS_CONTROL, average_reward=True, seed=seed, **settings).learn(STEPS)


def rewards_a_step(seed: int) -> list[float]:
    """The agent's own R̄, and what its exploring and its greedy policy really earn."""
    model = trained(seed)
    return [model.mean_reward, *(evaluate_exact(model, deterministic=each).value for each in (False, True))]


def earned_at(gamma: float) -> float:
    """By the best policy for this discount."""
    actions, mdp = (
        ValueIteration(env=ACCESS_CONTROL, gamma=gamma).learn().greedy_policy(),
        access_control_model(),
    )
    return float(mdp.start @ gains_of(Chain.of(mdp, as_probabilities(actions, mdp.n_actions))))


def experiment(runs: int = 20) -> Outcome:
    [found] = over_seeds({"Sarsa": rewards_a_step}, runs, are_quick=True).values()
    model, best, earned = trained(0), best_average_reward(ACCESS_CONTROL), list(map(earned_at, DISCOUNTS))
    figure, (policy, values, discounts) = panels(
        "Sarsa's policy", "Its differential values", "The best policy for a discount", columns=3
    )
    plot_policy(model, ax=policy)
    by_rank, free = model.state_values().reshape(-1, N_RANKS).T, range(N_SERVERS + 1)
    draw_curves(
        values,
        [(f"pays {pay}", (free, row)) for pay, row in zip(PAYMENTS, by_rank, strict=True)],
        crops=False,
    )
    values.set(xlabel="free servers", ylabel="max Q")
    draw_curves(discounts, [("what it earns", (DISCOUNTS, earned))], best, crops=False)
    discounts.set(xlabel="γ", ylabel="reward a step")
    return Outcome(
        figure,
        [
            f"The best reward a step: {best:.4f}",
            f"Sarsa after {STEPS:,} steps, over {runs} runs:",
            f"  its greedy policy earns {mean_of(found[:, 2]):.3f}",
            f"  its exploring policy earns {mean_of(found[:, 1]):.3f}",
            f"  its own estimate R̄ is {mean_of(found[:, 0]):.3f}",
            "The best policy for a discount earns:",
            *(
                f"  γ = {gamma}: {each:.3f}"
                for gamma, each in zip(DISCOUNTS, earned, strict=True)
                if gamma in (0.5, 0.9, 0.99)
            ),
        ],
    )
