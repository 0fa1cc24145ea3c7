"""A game between a person and an agent, whatever shows it. A move's number is its action."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.search import MCTS, SearchAgent, SearchResult
from rlnotes_agents.views import reading
from rlnotes_envs.games import DRAW, LOSS, ONGOING, WIN, GTPEngine
from rlnotes_envs.games.game_env import GameEnv
from rlnotes_envs.games.players import Player
from rlnotes_envs.games.playthrough import RESIGN, Playthrough


class Opinion(NamedTuple):
    """What an agent makes of a position."""

    heading: str
    player: int
    action: int
    columns: dict[str, NDArray[Any]]
    """A number for each action, under each name."""
    action_name: Callable[[int], str]
    tree: SearchResult | None = None


class HumanGame:
    opinion: Opinion | None
    _subtree: SearchResult | None
    _illegal_move: int | None
    resigner: int | None

    def __init__(self, game: Any, opponent: Any, person_begins: bool, seed: int | None) -> None:
        """:param opponent: None stands for MCTS."""
        self._env = GameEnv(game)
        self.rules = self._env.rules
        self.adviser = opponent if isinstance(opponent, SearchAgent) else MCTS(env=self._env, seed=seed)
        self._opponent = self.adviser if opponent is None else opponent
        self._player, self.name = Player(self.rules, self._opponent), _name_of(self._opponent)
        self._generator = np.random.default_rng(seed)
        self.opening: list[int] = []
        """Moves that cannot be taken back."""
        self.restart(person_begins)

    def restart(self, person_begins: bool) -> None:
        self._go_back_to([])
        self.person_begins = person_begins
        self.side = self.playthrough.mover if person_begins else 1 - self.playthrough.mover
        """The player that the person is, 0 or 1."""

    @property
    def moves(self) -> list[int]:
        return self.playthrough.moves

    @property
    def result(self) -> int:
        """The person's, or ONGOING."""
        if self.resigner is not None:
            return LOSS if self.resigner == self.side else WIN
        return self.playthrough.result_for(self.side) if self._illegal_move is None else WIN

    @property
    def is_over(self) -> bool:
        return self.result != ONGOING

    @property
    def is_persons_turn(self) -> bool:
        return not self.is_over and self.playthrough.mover == self.side

    @property
    def is_opponents_turn(self) -> bool:
        return not self.is_over and self.playthrough.mover != self.side

    @property
    def legal_actions(self) -> list[int]:
        """The person's."""
        return np.flatnonzero(self.playthrough.mask).tolist() if self.is_persons_turn else []

    @property
    def status(self) -> str:
        if self._illegal_move is not None:
            return f"You win: {self.name} tried the illegal move {self.rules.action_name(self._illegal_move)}"
        if self.resigner is not None:
            return (
                f"{self.name} wins: you resigned" if self.result == LOSS else f"You win: {self.name} resigned"
            )
        if self.is_over:
            return {WIN: "You win", DRAW: "A draw"}.get(self.result, f"{self.name} wins")
        if self.is_opponents_turn:
            return f"{self.name} is thinking"
        if self.legal_actions == [self.rules.pass_action]:
            return "You must pass"
        if self._latest_mover() == self.side:
            return "Your move again"
        return (
            f"{self.name} passed. Your move" if self.moves[-1:] == [self.rules.pass_action] else "Your move"
        )

    def action_named(self, typed: str) -> int | None:
        """The legal action that a person means by its name, or by p for a pass."""
        typed = {"p": "pass"}.get(typed := typed.lower(), typed)
        named = (
            each for each in self.legal_actions if typed in (self.rules.action_name(each).lower(), str(each))
        )
        return next(named, None)

    def play(self, action: int | None) -> bool:
        """The person's move. False if it is not theirs to make."""
        if action is None or action not in self.legal_actions:
            return False
        self._make(action)
        return True

    def reply(self) -> int | None:
        """One move of the opponent's, if it is its turn. It may then be its turn again."""
        game, heading = self.playthrough, f"How {self.name} chose its last move"
        if not self.is_opponents_turn:
            return None
        if self._opponent is self.adviser:
            action, self._subtree = self._search(self._subtree)
            self._show(self._subtree, action, heading)
        else:
            action, self.opinion = self._player.move(game, self._generator), None
            if hasattr(self._opponent, "policy"):
                observations = self.rules.observe(game.state, game.mover)[None]
                values = np.where(
                    game.mask, reading.values_at(self._opponent, observations, self._env)[0], np.nan
                )
                name = reading.kind_of(self._opponent).removeprefix("action ")
                self.opinion = Opinion(heading, game.mover, action, {name: values}, self.rules.action_name)
        if (move := game.counts_as(action)) is not None:
            self._make(move)
        elif action == RESIGN:
            self.resigner = game.mover
        else:
            self._illegal_move = action
        return move

    def resign(self) -> None:
        if not self.is_over:
            self.resigner = self.side

    def undo(self) -> None:
        """Take back the person's resignation; or else their last move, and any reply to it."""
        movers = [*enumerate(map(self.rules.mover, self.playthrough.states[:-1]))][len(self.opening) :]
        if self.resigner == self.side:
            self.resigner = None
        elif own := [number for number, mover in movers if mover == self.side]:
            self._go_back_to(self.moves[: own[-1]])

    def hint(self) -> int | None:
        if not self.is_persons_turn:
            return None
        action, found = self._search(None)
        self._show(found, action, f"A hint from {type(self.adviser).__name__}")
        return action

    def _show(self, found: SearchResult | None, action: int, heading: str) -> None:
        self.opinion = opinion_of(self.playthrough, found, heading)._replace(action=action) if found else None

    def _search(self, subtree: SearchResult | None) -> tuple[int, SearchResult | None]:
        found = self.adviser.search_state(self.playthrough.state, self.playthrough.mask.copy(), subtree)
        return found.action, found

    def _make(self, action: int) -> None:
        """What the opponent's search found below this move serves its next one, unless dice come between."""
        self.playthrough.play(action)
        self._subtree = self._subtree.child(action) if self._subtree and not self.rules.has_chance else None

    def _go_back_to(self, moves: list[int]) -> None:
        self.playthrough = Playthrough(self.rules, self._generator, moves)
        self.opinion = self._subtree = self._illegal_move = self.resigner = None

    def _latest_mover(self) -> int | None:
        previous = self.playthrough.previous
        return None if previous is None else self.rules.mover(previous)


def _name_of(opponent: Any) -> str:
    if hasattr(opponent, "predict"):
        return type(opponent).__name__
    if isinstance(opponent, GTPEngine):
        return opponent.ask("name")
    return f"The {opponent} player" if isinstance(opponent, str) else "The opponent"


def opinion_of(game: Playthrough, found: SearchResult, heading: str) -> Opinion:
    columns = {"visits": found.visits, "value": found.values, "prior": found.priors}
    legal_only = {name: np.where(game.mask, each, np.nan) for name, each in columns.items()}
    return Opinion(heading, game.mover, found.action, legal_only, game.rules.action_name, found)


def rows_of(opinion: Opinion, most: int) -> list[tuple[int, list[str]]]:
    """For the legal moves, or the best of them, each column's number as text."""
    first = next(iter(opinion.columns.values()))
    actions = sorted(
        np.flatnonzero(~np.isnan(first)).tolist(),
        key=lambda action: (action != opinion.action, -first[action]),
    )
    formats = {"visits": "{:,.0f}", "value": "{:+.2f}", "prior": "{:.0%}", "probability": "{:.0%}"}
    return [
        (
            action,
            [
                "" if np.isnan(each[action]) else formats[name].format(round(each[action], 2) + 0.0)
                for name, each in opinion.columns.items()
            ],
        )
        for action in sorted(actions[:most])
    ]
