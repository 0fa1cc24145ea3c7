"""Depth-first search of a game: minimax with alpha-beta pruning, or the expectation over an opponent's moves.

The stack is an array, so that the search can stop after any position and go on later.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.kernels import inlined, kernel, record_type
from rlnotes_agents.common.compiled.user_code import Compilable
from rlnotes_agents.search.compiled_games import CompiledGame
from rlnotes_envs.games import ONGOING

FRAME = record_type(
    *((name, "i8") for name in ("mine", "theirs", "moves", "tried", "action")),
    *((name, "f8") for name in ("alpha", "beta", "value", "weight", "total_weight")),
)
TOP, N_POSITIONS, WAS_CUT_OFF = range(3)
# Each move takes this much off a result, so that the quickest win and the slowest loss are preferred.
DELAY = 1e-12
# An estimate must never rank with a real win.
SUREST_ESTIMATE = 1 - 1e-6


def no_estimate(mine: int, theirs: int) -> float:
    return 0.0


def any_move(mine: int, theirs: int, action: int) -> float:
    return 1.0


@cache
def depth_first(game: CompiledGame, evaluator: Compilable, opponent: Compilable) -> Callable[..., int]:
    """:param opponent: Gives the weight of each of the opponent's moves, unless it is an adversary."""
    n_actions, legal_moves, play, result = game.n_actions, game.legal_moves, game.play, game.result
    evaluate, weigh = evaluator.function, opponent.function

    @inlined
    def take(stack: NDArray[Any], lines: NDArray[np.int64], prunes: bool, ply: int, value: float) -> None:
        """The frame's latest action has turned out to be worth this."""
        frame = stack[ply]
        if not prunes and ply % 2 == 1:
            frame.total_weight += frame.weight
            mean = 0.0 if frame.value == -np.inf else frame.value
            frame.value = mean + (value - mean) * frame.weight / frame.total_weight
            is_main_line = frame.weight > frame.alpha  # Where nothing is pruned, alpha keeps the top weight.
            frame.alpha = max(frame.alpha, frame.weight)
        else:
            is_main_line = value > frame.value
            frame.value, frame.alpha = max(frame.value, value), max(frame.alpha, value)
        if is_main_line:
            lines[ply, ply] = frame.action
            for later in range(ply + 1, lines.shape[1]):
                lines[ply, later] = lines[ply + 1, later]
                if lines[ply, later] < 0:
                    break

    def advance(
        stack: NDArray[Any], lines: NDArray[np.int64], counters: NDArray[np.int64], prunes: bool, count: int
    ) -> int:
        """Up to `count` more steps. The result is `stack[0].value`, and the best line `lines[0]`."""
        for done in range(count):
            ply = counters[TOP]
            frame = stack[ply]
            if frame.moves == 0 or (prunes and frame.alpha >= frame.beta):
                frame.value = 0.0 if frame.value == -np.inf else frame.value
                if ply == 0:
                    return done
                counters[TOP] = ply - 1
                take(stack, lines, prunes, ply - 1, -frame.value)
                continue
            frame.action = _next_from_middle(frame, n_actions)
            if not prunes and ply % 2 == 1:
                frame.weight = weigh(frame.mine, frame.theirs, frame.action)
                if not frame.weight > 0:
                    continue
            theirs, mine = play(frame.mine, frame.theirs, frame.action)
            counters[N_POSITIONS] += 1
            lines[ply + 1, ply + 1] = -1
            outcome = result(mine, theirs)
            if outcome != ONGOING:
                take(stack, lines, prunes, ply, -outcome * (1 - DELAY * ply))
            elif ply + 1 == len(stack):
                counters[WAS_CUT_OFF] = True
                estimate = float(evaluate(mine, theirs))
                if not -1 <= estimate <= 1:
                    raise ValueError(
                        "The evaluator must give values from −1 to 1, which are a loss and a win."
                    )
                take(stack, lines, prunes, ply, -min(max(estimate, -SUREST_ESTIMATE), SUREST_ESTIMATE))
            else:
                below, counters[TOP] = stack[ply + 1], ply + 1
                below.mine, below.theirs, below.tried = mine, theirs, 0
                below.moves = legal_moves(mine, theirs) & ((1 << n_actions) - 1)
                below.alpha, below.beta = (-frame.beta, -frame.alpha) if prunes else (-np.inf, np.inf)
                below.value, below.total_weight = -np.inf, 0.0
        return count

    is_shipped = game.is_shipped and evaluator.is_shipped and opponent.is_shipped
    return kernel(advance, variant=game.name, cache=is_shipped)


@inlined
def _next_from_middle(frame: Any, n_actions: int) -> int:
    """On most boards the middle is best, and trying the best move first prunes the most."""
    action = -1
    while action < 0 or not frame.moves >> action & 1:
        frame.tried += 1
        action = n_actions // 2 + (frame.tried // 2 if frame.tried % 2 else -(frame.tried // 2))
    frame.moves ^= 1 << action
    return action
