"""One simulation after another, in their four steps.

A deterministic search with one more simulation differs from the last by just that simulation.
"""

import copy
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rlnotes_agents.search import MCTS, AlphaGo, SearchResult
from rlnotes_envs.games import ONGOING

SELECT, EXPAND, SIMULATE, BACK_UP = "Select", "Expand", "Simulate", "Back up"


class Moment(NamedTuple):
    number: int
    step: str
    words: str
    line: tuple[int, ...]
    """The moves from the root to the leaf."""
    before: SearchResult | None
    after: SearchResult


def simulation_steps(agent: Any, state: Any, action_masks: ArrayLike | None = None) -> Iterator[Moment]:
    """It ends when the search does, with its move proven. A game with dice has no steps to show."""
    twin, rules, before = copy.copy(agent), agent.rules, None
    if rules.has_chance:
        return
    twin.seconds, twin.leaf_batch = None, 1
    for number in count(1):
        twin.n_simulations = number
        found = twin.search_state(state, action_masks)
        if found.visits.sum() < number:
            return
        line, value, has_new_node = _difference(before, found)
        leaf = state
        for action in line:
            leaf = rules.after(leaf, action)
        is_end, moves = rules.result(leaf) != ONGOING, ", ".join(names := [*map(rules.action_name, line)])
        rule = "Q + U, with U from the prior" if not isinstance(agent, MCTS) else "UCT, untried moves first"
        if is_end:
            expansion, judge = "The game ends there, so it gets no node", "The result is"
        else:
            expansion, judge = (
                f"That position gets {'a' if has_new_node else 'no new'} node",
                _judge_of(agent),
            )
        for step, words in (
            (SELECT, f"By {rule}: move{'s' * (len(line) > 1)} {moves}"),
            (EXPAND, expansion),
            (SIMULATE, f"{judge} {round(value, 2) + 0.0:+.2f}, for the player who made move {names[-1]}"),
            (BACK_UP, "Each move on the way counts the visit and averages that in, from its mover's side"),
        ):
            yield Moment(number, step, words, line, before, found)
        before = found


def _judge_of(agent: Any) -> str:
    if isinstance(agent, MCTS):
        return "A rollout to the end gives"
    return "The network and a rollout give" if isinstance(agent, AlphaGo) else "The network gives"


def _difference(before: SearchResult | None, later: SearchResult) -> tuple[tuple[int, ...], float, bool]:
    """The way that the new simulation took, its result for the last move, and whether it made a node."""
    line: list[int] = []
    while True:
        earlier_visits = np.zeros_like(later.visits) if before is None else before.visits
        line.append(action := int((later.visits - earlier_visits).argmax()))
        old_child, new_child = before and before.child(action), later.child(action)
        if old_child is None or new_child is None or new_child.visits.sum() == old_child.visits.sum():
            total = later.values[action] * later.visits[action]
            earlier = earlier_visits[action] and before and before.values[action] * earlier_visits[action]
            value = later.values[action] if later.is_proven[action] else total - (earlier or 0)
            return tuple(line), float(value), old_child is None and new_child is not None
        before, later = old_child, new_child
