"""AlphaZero's network and search lift each other; and AlphaGo's parts, alone and together."""

from functools import partial
from typing import Any

import numpy as np

from rlnotes_agents import MCTS, AlphaZero, Match, arena
from rlnotes_agents.views.axes import RAMP
from rlnotes_zoo.comparing.statistics import Estimate
from rlnotes_zoo.lessons.kit import Outcome, draw_means, mean_of, over_seeds, panels
from rlnotes_zoo.shipped import load_trained

CONNECT_FOUR, SIMULATIONS = "rlnotes/ConnectFour-v0", 100
MOVES, CURVE_GAMES, MATCH_GAMES = (0, 10_000, 25_000, 50_000, 100_000), 60, 200
SHIPPED: dict[str, tuple[str, dict[str, Any]]] = {
    "AlphaGo's policy alone": ("AlphaGo", {"n_simulations": 0}),
    "AlphaGo, value network (λ = 0)": ("AlphaGo", {"mixing": 0}),
    "AlphaGo, both (λ = 0.5)": ("AlphaGo", {}),
    "AlphaGo, rollouts (λ = 1)": ("AlphaGo", {"mixing": 1}),
    "AlphaZero's policy alone": ("AlphaZero", {"n_simulations": 0}),
    "AlphaZero": ("AlphaZero", {}),
}


def against_mcts(model: Any, n_games: int, seed: int) -> Match:
    return arena(
        CONNECT_FOUR, model, MCTS(env=CONNECT_FOUR, n_simulations=SIMULATIONS, seed=seed), n_games, seed=seed
    )


def scores_while_learning(moves: tuple[int, ...], n_games: int, seed: int) -> list[list[float]]:
    """After each of these numbers of moves: with the search, and by the network alone."""
    model = AlphaZero(env=CONNECT_FOUR, learning_rate=0.001, n_games=256, seed=seed)
    scores: list[list[float]] = []
    for count in np.diff(moves, prepend=0).tolist():
        model.learn(count, reset_num_timesteps=False)
        scores.append([])
        for model.n_simulations in (SIMULATIONS, 0):
            scores[-1].append(100 * against_mcts(model, n_games, seed).score)
    return scores


def shipped_score(name: str, n_games: int, seed: int) -> list[float]:
    agent, settings = SHIPPED[name]
    model = load_trained(agent, CONNECT_FOUR, seed=seed, **{"n_simulations": SIMULATIONS} | settings)
    return [100 * each for each in against_mcts(model, n_games, seed)[3:]]


def experiment(runs: int = 4) -> Outcome:
    [learning] = over_seeds({"AlphaZero": partial(scores_while_learning, MOVES, CURVE_GAMES)}, runs).values()
    matches = over_seeds({name: partial(shipped_score, name, MATCH_GAMES) for name in SHIPPED}, 1)
    figure, (curve, bars) = panels(
        f"AlphaZero as it learns, {runs} runs", f"The shipped players, {MATCH_GAMES} games each"
    )
    measure = f"% of the points against MCTS with {SIMULATIONS} simulations"
    curves = {f"with {SIMULATIONS} simulations": learning[..., 0], "the network alone": learning[..., 1]}
    draw_means(
        curve,
        MOVES,
        curves,
        xlabel="moves of self-play",
        ylabel="% of the points against MCTS",
        ylim=(0, 100),
    )
    scores, lows, highs = np.concatenate(list(matches.values())).T
    bars.barh(list(SHIPPED), scores, xerr=[scores - lows, highs - scores], color=RAMP(0.95))
    bars.set(xlabel=measure, xlim=(0, 100))
    bars.invert_yaxis()
    return Outcome(
        figure,
        [
            f"The {measure}:",
            *(
                f"  AlphaZero after {MOVES[at]:,} moves, {name}: {mean_of(rows[:, at]):.0f}"
                for at in (0, -1)
                for name, rows in curves.items()
            ),
            *(f"  {name}, as shipped: {Estimate(*row):.0f}" for name, [row] in matches.items()),
        ],
    )
