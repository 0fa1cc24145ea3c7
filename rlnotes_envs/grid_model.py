"""The rules that grid tasks share, as a FiniteMDP."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from rlnotes_envs.mdp import FiniteMDP

MAX_OUTCOMES = 50_000_000
NO_NUMBERS: Mapping[int, float] = MappingProxyType({})


class Move(NamedTuple):
    rows: int
    columns: int
    arrow: str

    @property
    def name(self) -> str:
        words = (("up", "", "down")[self.rows + 1], ("left", "", "right")[self.columns + 1])
        return " ".join(filter(None, words)) or "stay"


UP, RIGHT, DOWN, LEFT = Move(-1, 0, "↑"), Move(0, 1, "→"), Move(1, 0, "↓"), Move(0, -1, "←")
STAY = Move(0, 0, "·")
COMPASS = (UP, RIGHT, DOWN, LEFT)
DIAGONALS = (Move(-1, 1, "↗"), Move(1, 1, "↘"), Move(1, -1, "↙"), Move(-1, -1, "↖"))


class Grid(NamedTuple):
    """What a picture of a policy needs to know of a map."""

    rows: tuple[str, ...]
    moves: tuple[Move, ...]
    notes: Mapping[int, str]
    numbers: Mapping[int, float] = NO_NUMBERS
    """The goals and pits that are drawn as what they pay."""


class Rewards(NamedTuple):
    """Entering a goal, a pit or a cliff pays its own reward in place of the step's."""

    step: float = 0.0
    goal: float = 1.0
    pit: float = -1.0
    cliff: float = -100.0
    numbered: tuple[tuple[int, float], ...] = ()
    """The goals and pits with a reward of their own, as (state, reward)."""
    on_exit: bool = False
    """Entering a goal or a pit is a step like any other. One more step pays its reward, and ends."""


def grid_model(
    rows: Sequence[str], moves: Sequence[Move], rewards: Rewards, slip: float = 0.0, wind: Sequence[int] = ()
) -> FiniteMDP:
    """The model of a map. With chance `slip` a move goes sideways, to either side equally often.

    :param wind: For each column, by how many cells a move out of it is lifted.
    """
    height, width = len(rows), len(rows[0])
    letters = np.frombuffer("".join(rows).encode(), dtype="S1")
    cells = np.arange(letters.size, dtype=np.int32)
    starts = cells[letters == b"S"]
    chances = {turn: chance for turn, chance in ((0, 1 - slip), (1, slip / 2), (-1, slip / 2)) if chance}
    shape = (letters.size, len(moves), len(chances))
    _check_size(int(np.prod(shape)))

    landings = np.empty(shape, dtype=np.int32)
    row, column = np.divmod(cells, width)
    row -= np.array(wind, np.int32)[column] if wind else 0
    for action, (down, right, _) in enumerate(moves):
        for slot, turn in enumerate(chances):
            to_row, to_column = (
                (row + turn * right, column - turn * down) if turn else (row + down, column + right)
            )
            target = to_row.clip(0, height - 1) * width + to_column.clip(0, width - 1)
            landings[:, action, slot] = np.where(letters[target] == b"#", cells, target)

    # As in toy_text, every action in a goal, a pit, a wall or a cliff stays there and ends.
    final = (letters != b"S") & (letters != b".")
    landings[final] = cells[final, None, None]
    is_goal, is_pit, is_cliff = letters == b"G", letters == b"X", letters == b"C"
    pay = np.select(
        [is_goal, is_pit, is_cliff], [rewards.goal, rewards.pit, rewards.cliff], float(rewards.step)
    )
    for state, reward in rewards.numbered:
        pay[state] = reward
    is_exit = (is_goal | is_pit) & rewards.on_exit
    paid = np.where(is_exit, rewards.step, pay)[landings]
    paid[final] = np.where(is_exit, pay, 0.0)[final, None, None]
    terminated = (final & ~is_exit & ~is_cliff)[landings]
    terminated[final] = True
    falls = is_cliff[landings] & ~terminated

    # A fall has an outcome for each start that it may return to.
    n_falls = int(falls.sum())
    _check_size(falls.size + n_falls * (len(starts) - 1))
    columns: list[Any] = [np.array(list(chances.values())), landings, paid, terminated]
    del landings, paid, terminated  # On a large map, each column is let go as its final form is made.
    copies = np.where(falls, np.int32(len(starts)), np.int32(1))
    columns[0] = columns[0] / copies
    repeats = copies.ravel() if n_falls and len(starts) > 1 else 1
    for index in range(len(columns)):
        columns[index] = np.repeat(columns[index], repeats)
    columns[1][np.repeat(falls, repeats)] = np.tile(starts, n_falls)
    for each in columns:
        each.flags.writeable = False
    counts = copies.sum(axis=2, dtype=np.int32)
    del copies, falls
    return FiniteMDP(
        counts, columns[0], columns[1], columns[2], columns[3], start=(letters == b"S") / len(starts)
    )


def _check_size(n_outcomes: int) -> None:
    if n_outcomes > MAX_OUTCOMES:
        raise ValueError(
            f"This task has {n_outcomes:,} outcomes, and the limit is {MAX_OUTCOMES:,}. "
            "Use a smaller map, fewer idle actions, or fewer starts for the cliffs to return to."
        )
