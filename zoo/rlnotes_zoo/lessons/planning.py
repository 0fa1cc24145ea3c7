"""Sutton and Barto's figures 3.2, 3.5 and 4.3."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from rlnotes_agents import ValueIteration, policy_values
from rlnotes_agents.views.axes import RAMP, draw_curves
from rlnotes_envs.grid_model import COMPASS
from rlnotes_envs.tasks.jump_grid import SIDE
from rlnotes_zoo.lessons.kit import Numbers, Outcome, panels

JUMP_GRID, GAMBLER = "rlnotes/JumpGrid-v0", "rlnotes/Gambler-v0"
SWEEPS = (1, 2, 3, 32)
TIE = 1e-9


def jump_grid() -> tuple[Numbers, ValueIteration]:
    return policy_values(JUMP_GRID, "uniform", 0.9), ValueIteration(env=JUMP_GRID, gamma=0.9).learn()


def gambler(sweeps: int | None = None) -> ValueIteration:
    return ValueIteration(env=GAMBLER, gamma=1).learn(sweeps)


def experiment(runs: int = 1) -> Outcome:
    """Nothing here is random, so `runs` makes no difference."""
    (uniform, planner), solved, capitals = jump_grid(), gambler(), np.arange(1, 100)
    figure, (first, second, sweeps, stakes) = panels(
        "JumpGrid: V of the uniform policy",
        "V*, and every best action",
        "Gambler: V after each sweep",
        "The best stakes",
    )
    _draw_numbers(first, uniform)
    _draw_numbers(second, planner.state_values(), _best_actions(planner))
    curves = [(f"sweep {count}", (capitals, gambler(count).state_values()[capitals])) for count in SWEEPS]
    draw_curves(sweeps, curves, crops=False)
    sweeps.set(xlabel="capital", ylabel="chance of reaching 100")
    is_best = _best_actions(solved)[capitals]
    states, actions = is_best.nonzero()
    stakes.plot(capitals[states], actions + 1, ".", color="silver", label="as good")
    stakes.plot(capitals, is_best.argmax(axis=1) + 1, ".-", label="the smallest")
    stakes.set(xlabel="capital", ylabel="stake")
    stakes.legend()
    return Outcome(
        figure,
        [
            f"JumpGrid's top row, under the uniform policy: {_listed(uniform[:SIDE])}",
            f"At best: {_listed(planner.state_values()[:SIDE])}",
            f"Gambler's V* at 25, 50 and 75: {_listed(solved.state_values()[[25, 50, 75]])}",
        ],
    )


def _best_actions(model: ValueIteration) -> Any:
    return model.policy.mask_table & (model.q_table > model.state_values()[:, None] - TIE)


def _draw_numbers(ax: Axes, values: Numbers, best: Any = None) -> None:
    ax.imshow(values.reshape(SIDE, SIDE), cmap=RAMP, vmin=-25, vmax=25)
    for cell, value in enumerate(values):
        arrows = (
            [] if best is None else ["".join(COMPASS[action].arrow for action in best[cell].nonzero()[0])]
        )
        ax.text(cell % SIDE, cell // SIDE, "\n".join([f"{value:.1f}", *arrows]), ha="center", va="center")
    ax.set(xticks=[], yticks=[])


def _listed(values: Numbers) -> str:
    return ", ".join(f"{value:.3f}" for value in values)
