"""Anything that can take a side: "random", "perfect", a function, an agent or a Go program."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from rlnotes_envs.checks import as_action, signature_of
from rlnotes_envs.games.board_game import Array, BoardGame
from rlnotes_envs.games.go import Go
from rlnotes_envs.games.gtp_engine import GTPEngine
from rlnotes_envs.games.playthrough import Playthrough
from rlnotes_envs.games.rules import ONGOING, Rules

MOST_CELLS_TO_SOLVE = 12
MOST_POSITIONS_TO_SOLVE = 2 * 3**MOST_CELLS_TO_SOLVE


class Player:
    def __init__(self, rules: Rules, who: Any) -> None:
        self._rules, self._who = rules, who
        self._is_agent = hasattr(who, "predict") and not isinstance(who, type)
        if isinstance(who, str) and who in ("random", "perfect"):
            if who == "perfect":
                _check_solvable(rules)
        elif isinstance(who, GTPEngine):
            if not isinstance(rules, Go):
                raise ValueError(f"{who} plays Go, not {rules.name}.")
        elif self._is_agent:
            if (own := getattr(who, "rules", None)) and own.key != rules.key:
                raise ValueError(f"This agent plans with the rules of {own.key}, not {rules.key}.")
            self._takes_mask = "action_masks" in signature_of(who.predict).parameters
            n_actions = getattr(getattr(who, "action_space", None), "n", rules.n_actions)
            if n_actions != rules.n_actions:
                raise ValueError(f"This agent has {n_actions} actions, and {rules.name} {rules.n_actions}.")
        elif callable(who) and not isinstance(who, type):
            self._takes_mask = _takes_two(who)
        else:
            raise TypeError(
                f'A player is "random", "perfect", a function of the board or an agent, not {who!r}.'
            )

    def move(self, game: Playthrough, generator: np.random.Generator) -> int:
        """An action, which may be illegal, or RESIGN. The player sees the game from its own side."""
        rules, who, state = self._rules, self._who, game.state
        if isinstance(who, str):
            # Where the mask is empty, `legal_actions` says what is wrong with the rules.
            legal = game.mask.nonzero()[0].tolist() or rules.legal_actions(state)
            actions = legal if who == "random" else perfect_actions(rules, state)
            return actions[int(generator.random() * len(actions))]
        if isinstance(who, GTPEngine) and isinstance(rules, Go):
            return who.move(rules, game.moves)
        if not rules.observation_fixes_state and hasattr(who, "predict_state"):
            return as_action(who.predict_state(state, game.mask.copy()), rules.n_actions)
        observation, masks = rules.observe(state, game.mover), [game.mask.copy()] if self._takes_mask else []
        if not self._is_agent:
            return as_action(who(observation, *masks), rules.n_actions)
        keywords = {"action_masks": masks[0]} if masks else {}
        return as_action(who.predict(observation, deterministic=True, **keywords)[0], rules.n_actions)

    def close(self) -> None:
        if isinstance(self._who, GTPEngine):
            self._who.close()


def perfect_actions(rules: Rules, state: Array) -> list[int]:
    """All actions that keep the best result, in a small `BoardGame`."""
    return _solve(rules, state)[1]


def perfect_value(rules: Rules, state: Array) -> int:
    """The result of perfect play, for the player to move."""
    return _solve(rules, state)[0]


def _solve(rules: Rules, state: Array) -> tuple[int, list[int]]:
    solved, key = _solved_positions(rules), state.tobytes()
    if key not in solved:
        if len(solved) > MOST_POSITIONS_TO_SOLVE:
            raise _too_large(rules)
        values = {}
        if (result := rules.result(state)) == ONGOING:
            for action in rules.legal_actions(state):
                following = rules.after(state, action)
                value, _ = _solve(rules, following)
                values[action] = value if following[-1] == state[-1] else -value
            result = max(values.values())
        solved[key] = result, [action for action, value in values.items() if value == result]
    return solved[key]


@cache
def _solved_positions(rules: Rules) -> dict[bytes, tuple[int, list[int]]]:
    return {}


def _too_large(rules: Rules) -> ValueError:
    return ValueError(f'{rules.name} is too large for a "perfect" player. Use MCTS(env=...).')


def _check_solvable(rules: Rules) -> None:
    if not isinstance(rules, BoardGame):
        raise ValueError('Another library\'s game has no "perfect" player. Use MCTS(env=...).')
    if rules.n_cells > MOST_CELLS_TO_SOLVE:
        raise _too_large(rules)
    repeats = ValueError(f'Positions of {rules.name} repeat, so it has no "perfect" player.')
    if rules.repetition_key(rules.start()) is not None:
        raise repeats
    try:
        _solve(rules, rules.start())
    except RecursionError:
        raise repeats from None


def _takes_two(function: Callable[..., Any]) -> bool:
    parameters = signature_of(function).parameters.values()
    return sum(each.default is each.empty and each.kind < each.VAR_POSITIONAL for each in parameters) == 2
