"""Go between a person and an agent: with a handicap, a record, and dead stones taken off at the end."""

from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.search import SearchResult
from rlnotes_agents.views.human_game import HumanGame
from rlnotes_envs.checks import whole_number
from rlnotes_envs.games import ONGOING, Go, GoRecord
from rlnotes_envs.games.go_count import Count, judge, owners_without, regions
from rlnotes_envs.games.go_player import choose_move
from rlnotes_envs.games.go_record import handicap_stones, result_of
from rlnotes_envs.games.go_sgf import as_sgf

MOST_HANDICAP = 9


class HumanGo(HumanGame):
    """Whoever "begins" has Black, and so any handicap."""

    rules: Go
    _count: Count | None

    def __init__(
        self, go: Go, opponent: Any, person_begins: bool, seed: int | None, handicap: int = 0
    ) -> None:
        self.handicaps = [0, *range(2, min(MOST_HANDICAP, go.n_cells // 3) + 1)]
        self.handicap = whole_number("handicap", handicap, 0, self.handicaps[-1])
        if self.handicap == 1:
            raise ValueError("A handicap is 2 stones or more. For less, lower the komi.")
        own = getattr(opponent, "rules", None)
        # An agent that has learned at another komi can play all the same.
        super().__init__(
            own if isinstance(own, Go) and own.size == go.size else go, opponent, person_begins, seed
        )
        self.rules = go
        self.restart(person_begins)

    def restart(self, person_begins: bool) -> None:
        """White passes between the handicap stones."""
        super().restart(person_begins)
        stones = handicap_stones(self.rules.size, self.handicap)
        self.opening = [move for stone in stones for move in (stone, self.rules.n_cells)][:-1]
        self._go_back_to(self.opening)

    def change_handicap(self, change: int) -> None:
        """To the next larger or smaller one, in a new game."""
        if 0 <= (index := self.handicaps.index(self.handicap) + change) < len(self.handicaps):
            self.handicap = self.handicaps[index]
            self.restart(self.person_begins)

    @property
    def terms(self) -> str:
        return f"Komi {self.rules.komi:g}" + f", handicap {self.handicap}" * bool(self.handicap)

    @property
    def count(self) -> Count | None:
        """Once the game has been played to its end."""
        if self._count is None and self.playthrough.result_for(0) != ONGOING:
            self._count = judge(self.rules, self.board)
        return self._count

    @property
    def board(self) -> NDArray[Any]:
        return self.rules.board(self.playthrough.state)

    @property
    def result(self) -> int:
        if (counted := self.count) is None:
            return super().result
        return int(np.sign(counted.lead - self.rules.komi)) * (1 - 2 * self.side)

    @property
    def status(self) -> str:
        margin = abs(self.count.lead - self.rules.komi) if self.count else 0
        return super().status + f" by {margin:g}" * bool(margin)

    def action_named(self, typed: str) -> int | None:
        return self.rules.action_named(typed) if self.count else super().action_named(typed)

    def play(self, action: int | None) -> bool:
        """After the count, a move on a stone changes whether its group is dead."""
        if (counted := self.count) is None:
            return super().play(action)
        for group in (*regions(self.board == 1), *regions(self.board == 2)):
            if action in np.flatnonzero(group).tolist():
                is_dead = counted.is_dead ^ group
                self._count = counted._replace(
                    is_dead=is_dead, owners=owners_without(self.rules, self.board, is_dead)
                )
                return True
        return False

    def count_in_words(self, counted: Count) -> list[str]:
        lines = []
        for name, cell, sign, extra in (("Black", 1, 1, 0), ("White", 2, -1, self.rules.komi)):
            area, stones = (counted.owners == sign).sum(), ((self.board == cell) & ~counted.is_dead).sum()
            added = f" {'+' if extra > 0 else '−'} komi {abs(extra):g}" * bool(extra)
            lines.append(f"{name}: stones {stones} + territory {area - stones}{added} = {area + extra:g}")
        dead = ", ".join(map(self.rules.action_name, np.flatnonzero(counted.is_dead).tolist()))
        return [*lines, f"Dead, and taken off: {dead}" if dead else "No stone is dead"]

    @property
    def chance(self) -> float | None:
        """Black's, of winning, by the latest search."""
        opinion = self.opinion
        if self.is_over or opinion is None or opinion.tree is None:
            return None
        value = opinion.tree.values[opinion.tree.action] * (1 - 2 * opinion.player)
        return None if np.isnan(value) else float(1 + value) / 2

    def owners(self) -> NDArray[np.float64] | None:
        """From 1 for Black's to −1 for White's: by the count, or else as the agent's network expects."""
        game = self.playthrough
        if self.count:
            return self.count.owners
        if not hasattr(self.adviser, "auxiliary_prediction"):
            return None
        expected = self.adviser.auxiliary_prediction(self.rules.observe(game.state, game.mover))
        return np.asarray(expected * (1 - 2 * game.mover))

    def save(self) -> str:
        """As SGF, in a new file in the current folder. Returns what to tell the person."""
        record = GoRecord(self.rules, self.rules.komi)
        record.names = ["A person", self.name][:: -1 if self.side else 1]
        if self.opening:
            record.give_handicap(self.opening[::2])
        for action in self.moves[len(self.opening) :]:
            record.play(record.mover, action)
        if self.count:
            record.result = result_of(self.count.lead - self.rules.komi)
        elif self.is_over:
            winner = self.side if self.result > 0 else 1 - self.side
            record.result = f"{'BW'[winner]}+{'F' if self.resigner is None else 'R'}"
        for number in count(1):
            try:
                with suppress(FileExistsError), (path := Path(f"go-{number}.sgf")).open("xb") as file:
                    file.write(as_sgf(record))
                    break
            except OSError as error:
                return f"{path} cannot be written: {error.strerror}"
        return f"Saved as {path}"

    def _go_back_to(self, moves: list[int]) -> None:
        super()._go_back_to(moves)
        self._count = None

    def _search(self, subtree: SearchResult | None) -> tuple[int, SearchResult | None]:
        game = self.playthrough
        return choose_move(self.rules, self.adviser, game.state, game.mask, dead_stones_may_count=False)
