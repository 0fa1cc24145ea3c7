"""How often a search errs at tic-tac-toe, over all 4,520 positions, as it is given more work."""

from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents import MCTS, Expectimax
from rlnotes_agents.views.axes import draw_curves
from rlnotes_envs.games import ONGOING, TicTacToe, as_rules
from rlnotes_envs.games.players import perfect_actions
from rlnotes_zoo.lessons.kit import Outcome, draw_means, mean_of, over_seeds, panels

TIC_TAC_TOE, DEPTHS, SIMULATIONS = "rlnotes/TicTacToe-v0", range(1, 10), (1, 3, 10, 30, 100, 300, 1000, 3000)
RULES = as_rules(TicTacToe)


@cache
def unfinished_positions() -> list[NDArray[np.int64]]:
    found, layer = [], [RULES.start()]
    while layer:
        found += layer
        following = [RULES.after(each, action) for each in layer for action in RULES.legal_actions(each)]
        layer = [each for each in np.unique(following, axis=0) if RULES.result(each) == ONGOING]
    return found


def mistakes(model: Any) -> float:
    """In per cent of the positions, a move that gives away a win or a draw."""
    states = unfinished_positions()
    actions, _ = model.predict(
        [RULES.observe(each, RULES.mover(each)) for each in states], deterministic=True
    )
    is_best = [action in perfect_actions(RULES, each) for action, each in zip(actions, states, strict=True)]
    return 100 * (1 - float(np.mean(is_best)))


def mcts_mistakes(solve: bool, simulations: tuple[int, ...], seed: int) -> list[float]:
    return [
        mistakes(MCTS(env=TIC_TAC_TOE, n_simulations=count, solve=solve, seed=seed)) for count in simulations
    ]


def experiment(runs: int = 5) -> Outcome:
    searchers = [Expectimax(env=TIC_TAC_TOE, depth=depth) for depth in DEPTHS]
    by_depth = list(map(mistakes, searchers))
    work = [int(each.search_state(RULES.start()).visits.sum()) for each in searchers]
    jobs = {
        "MCTS": partial(mcts_mistakes, False, SIMULATIONS),
        "with proofs": partial(mcts_mistakes, True, SIMULATIONS),
    }
    sampled = over_seeds(jobs, runs)
    figure, (errs, costs, mcts) = panels(
        "Minimax: its mistakes", "Its cost, from the empty board", f"MCTS, {runs} runs", columns=3
    )
    draw_curves(errs, [("minimax", (DEPTHS, by_depth))], crops=False)
    errs.set(xlabel="depth", ylabel="% of positions with a mistake")
    draw_curves(costs, [("with alpha-beta pruning", (DEPTHS, work))], crops=False)
    costs.set(xlabel="depth", ylabel="positions looked at", yscale="log")
    draw_means(
        mcts, SIMULATIONS, sampled, xlabel="simulations", ylabel="% of positions with a mistake", xscale="log"
    )
    return Outcome(
        figure,
        [
            f"Minimax makes no mistake from depth {DEPTHS[by_depth.index(0)]} on.",
            f"At depth 9 it looks at {work[-1]:,} positions.",
            "The per cent of positions with a mistake:",
            *(
                f"  {SIMULATIONS[at]:,} simulations: "
                + "; ".join(f"{name} {mean_of(rows[:, at]):.2f}" for name, rows in sampled.items())
                for at in (2, 4, 6)
            ),
        ],
    )
