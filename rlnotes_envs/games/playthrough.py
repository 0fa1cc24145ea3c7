"""One game as it is played: its history, the dice, and the rule against repeating a position."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from rlnotes_envs.games.rules import CHANCE, DRAW, ONGOING, Mask, Rules, State

RESIGN = -1
"""What a player gives in place of an action, to give up."""


class Playthrough:
    """It throws any dice by itself, so a player is always to move."""

    def __init__(self, rules: Rules, generator: np.random.Generator, moves: Iterable[Any] = ()) -> None:
        self.rules, self._generator = rules, generator
        self.moves: list[int] = []
        """With what the dice showed."""
        self.state: State = rules.start()
        self.states, self.mover = [self.state], rules.mover(self.state)
        self.n_moves = 0
        """Those of the players alone."""
        self._seen = {rules.repetition_key(self.state)} - {None}
        self._mask: Mask | None = None
        if moves := list(moves):
            for move, state in zip(moves, rules.replay(moves)[1:], strict=True):
                if self._seen and self.repeats(int(move)):
                    raise ValueError(f"Move {len(self.moves) + 1}, action {move}, repeats a position.")
                self._record(int(move), state)
        self._throw_dice()

    @property
    def previous(self) -> State | None:
        return self.states[-2] if self.moves else None

    @property
    def mask(self) -> Mask:
        """The legal actions, less those that repeat a position. Do not write to it."""
        if self._mask is None:
            self._mask = self.rules.mask(self.state)
            if self._seen:
                self._mask[
                    [action for action in self._mask.nonzero()[0].tolist() if self.repeats(action)]
                ] = False
        return self._mask

    @property
    def is_cut_short(self) -> bool:
        return self.n_moves >= self.rules.longest_game and self.rules.result(self.state) == ONGOING

    def result_for(self, player: int) -> int:
        """A game is drawn at its longest, or where every move would repeat a position."""
        if (result := int(self.rules.result(self.state))) != ONGOING:
            return result if player == self.mover else -result
        is_stuck = self._seen and not self.mask.any()
        return DRAW if is_stuck or self.n_moves >= self.rules.longest_game else ONGOING

    def repeats(self, action: int) -> bool:
        rules = self.rules
        return (
            action != rules.pass_action
            and rules.repetition_key(rules.after(self.state, action)) in self._seen
        )

    def counts_as(self, action: int) -> int | None:
        """The action, if it is legal; a pass, if only the history forbids it; and otherwise None."""
        if action == RESIGN:
            return None
        if self.mask[action]:
            return action
        passing = self.rules.pass_action
        return (
            passing
            if passing is not None and self.mask[passing] and self.rules.mask(self.state)[action]
            else None
        )

    def play(self, action: int) -> None:
        self._record(action, self.rules.after(self.state, action))
        self._throw_dice()

    def _record(self, action: int, state: State) -> None:
        self.n_moves += self.mover != CHANCE
        self.moves.append(action)
        self.states.append(state)
        self.state, self.mover, self._mask = state, self.rules.mover(state), None
        if self._seen:
            self._seen.add(self.rules.repetition_key(state))

    def _throw_dice(self) -> None:
        while self.mover == CHANCE:
            outcomes, probabilities = zip(*self.rules.chance_outcomes(self.state), strict=True)
            outcome = int(self._generator.choice(outcomes, p=np.divide(probabilities, sum(probabilities))))
            self._record(outcome, self.rules.after(self.state, outcome))
