"""Depth-first search of a game: minimax with alpha-beta pruning, and the expectation over chance.

The stack is an array, so that the search can stop after any position and go on later. A frame's state is in
the simulator's slot of the same number.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.kernels import inlined, record_type

FRAME = record_type(
    *((name, "i8") for name in ("n_actions", "n_tried", "action", "depth", "kind")),
    *((name, "f8") for name in ("side", "discount", "alpha", "beta", "value", "weight", "total_weight")),
)
BEST, OPPONENTS_MEAN, CHANCE_MEAN = range(3)
TOP, N_POSITIONS, WAS_CUT_OFF = range(3)
# Each move takes this much off a result, so that the quickest win and the slowest loss are preferred.
DELAY = 1e-12
# An estimate must never rank with a real win.
SUREST_ESTIMATE = 1 - 1e-6


class Stack(NamedTuple):
    """A frame's `side` is 1 where the root's player moves, and its `depth` how far it may look ahead."""

    frames: NDArray[Any]
    actions: NDArray[np.int64]
    lines: NDArray[np.int64]
    counters: NDArray[np.int64]


def new_stack(action: int, depth: int, n_frames: int, most_actions: int) -> Stack:
    """For the search below one of the root's actions."""
    stack = Stack(
        np.zeros(n_frames, FRAME),
        np.empty((n_frames, most_actions), np.int64),
        np.full((n_frames + 1, n_frames + 1), -1),
        np.zeros(3, np.int64),
    )
    stack.frames[0], stack.actions[0, 0] = (
        (1, 0, 0, depth, BEST, 1, 0, -np.inf, np.inf, -np.inf, 0, 0),
        action,
    )
    return stack


@cache
def depth_first(
    evaluate: Callable[..., float], weigh: Callable[..., float], is_at_chance: Callable[..., bool]
) -> Callable[..., int]:
    """Each function takes the simulator. `weigh` also takes the opponent's move, or an outcome of chance."""

    @inlined
    def advance(stack: Stack, simulator: Any, is_adversary: bool, count: int) -> int:
        """Up to `count` more steps. The result is the first frame's value, and the best line `lines[0]`."""
        for done in range(count):
            ply = stack.counters[TOP]
            frame = stack.frames[ply]
            if frame.n_tried == frame.n_actions or (frame.kind == BEST and frame.alpha >= frame.beta):
                frame.value = 0.0 if frame.value == -np.inf else frame.value
                if ply == 0:
                    return done
                stack.counters[TOP] = ply - 1
                _take(stack, ply - 1, stack.frames[ply - 1].discount * frame.value)
                continue
            # On most boards the middle is best, and trying the best move first prunes the most.
            frame.n_tried += 1
            away = frame.n_tried // 2
            frame.action = stack.actions[ply, frame.n_actions // 2 + (away if frame.n_tried % 2 else -away)]
            simulator.load(ply)
            if frame.kind != BEST:
                frame.weight = weigh(simulator, frame.action)
                if not frame.weight > 0:
                    continue
            reward, frame.discount, _ = simulator.step(frame.action)
            stack.counters[N_POSITIONS] += 1
            stack.lines[ply + 1, ply + 1], depth = -1, frame.depth - (frame.kind != CHANCE_MEAN)
            if frame.discount == 0:
                _take(stack, ply, reward * (1 - DELAY * ply))
            elif ply + 1 == len(stack.frames) or (depth == 0 and not is_at_chance(simulator)):
                stack.counters[WAS_CUT_OFF] = True
                estimate = 0.0 if is_at_chance(simulator) else float(evaluate(simulator))
                if not -1 <= estimate <= 1:
                    raise ValueError(
                        "The evaluator must give values from −1 to 1, which are a loss and a win."
                    )
                _take(stack, ply, frame.discount * min(max(estimate, -SUREST_ESTIMATE), SUREST_ESTIMATE))
            else:
                simulator.save(ply + 1)
                actions, below, stack.counters[TOP] = (
                    simulator.legal_actions(),
                    stack.frames[ply + 1],
                    ply + 1,
                )
                for index in range(len(actions)):
                    stack.actions[ply + 1, index] = actions[index]
                below.n_actions, below.n_tried, below.depth, below.side = (
                    len(actions),
                    0,
                    depth,
                    frame.side * frame.discount,
                )
                below.kind = BEST if is_adversary or below.side > 0 else OPPONENTS_MEAN
                below.kind = CHANCE_MEAN if is_at_chance(simulator) else below.kind
                below.alpha, below.beta, below.value, below.total_weight = -np.inf, np.inf, -np.inf, 0.0
                if frame.kind == below.kind == BEST:
                    below.alpha = frame.alpha if frame.discount > 0 else -frame.beta
                    below.beta = frame.beta if frame.discount > 0 else -frame.alpha
        return count

    return advance


@inlined
def _take(stack: Stack, ply: int, value: float) -> None:
    """The frame's latest action has turned out to be worth this."""
    frame, lines = stack.frames[ply], stack.lines
    if frame.kind == BEST:
        is_main_line = value > frame.value
        frame.value, frame.alpha = max(frame.value, value), max(frame.alpha, value)
    else:
        frame.total_weight += frame.weight
        mean = 0.0 if frame.value == -np.inf else frame.value
        frame.value = mean + (value - mean) * frame.weight / frame.total_weight
        # Where nothing is pruned, alpha keeps the top weight. The line ends where dice are thrown.
        is_main_line = frame.weight > frame.alpha and frame.kind != CHANCE_MEAN
        frame.alpha = max(frame.alpha, frame.weight)
    if is_main_line:
        lines[ply, ply] = frame.action
        for later in range(ply + 1, lines.shape[1]):
            lines[ply, later] = lines[ply + 1, later]
            if lines[ply, later] < 0:
                break
