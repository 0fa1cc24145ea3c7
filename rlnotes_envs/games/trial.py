"""Play a few random games, so that a slip in a user's rules gets an error that names the rule."""

import random
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from rlnotes_envs.games.positions import START, actions_of, after, board_of, remembered
from rlnotes_envs.games.rules import DRAW, LOSS, ONGOING, WIN, Game, Symmetry

N_GAMES = 30


@remembered
def try_out(game: type[Game]) -> None:
    game._check_members()
    board, chooser = sum(1 << bit for bit in game.cell_bits), random.Random(0)

    def expect(rule: str, arguments: tuple[int, ...], wanted: str, is_right: Callable[[Any], bool]) -> Any:
        call = f"{game.__name__}.{rule}{arguments}"
        try:
            found = getattr(game, rule)(*arguments)
        except TypeError as error:
            raise TypeError(f"{call} failed: {error}. A rule is a @staticmethod, with no self.") from error
        if not is_right(found):
            raise TypeError(f"{call} must return {wanted}, not {found!r}.")
        return found

    def is_result(found: Any) -> bool:
        return (
            isinstance(found, Integral)
            and not isinstance(found, bool)
            and int(found) in (WIN, DRAW, LOSS, ONGOING)
        )

    def are_moves(found: Any) -> bool:
        return isinstance(found, Integral) and int(found) & (1 << game.n_actions) - 1 != 0

    def are_stones(found: Any) -> bool:
        is_pair = (
            isinstance(found, tuple) and len(found) == 2 and all(isinstance(each, Integral) for each in found)
        )
        return is_pair and not found[0] & found[1] and not (found[0] | found[1]) & ~board

    for _ in range(N_GAMES):
        position = START
        for _ in range(game.longest_game):
            if expect("result", position, "WIN, DRAW, LOSS or ONGOING", is_result) != ONGOING:
                break
            expect(
                "legal_moves",
                position,
                "an int with a bit for each legal action while result is ONGOING",
                are_moves,
            )
            action = chooser.choice(actions_of(game, position))
            expect(
                "play",
                (*position, action),
                "(mine, theirs), two ints for different cells of the board",
                are_stones,
            )
            position = after(game, position, action)
        else:
            expect("result", position, "WIN, DRAW, LOSS or ONGOING", is_result)


@remembered
def try_symmetries(game: type[Game]) -> None:
    """Refuse a symmetry that changes the game, since a network would learn wrong things from it."""
    chooser = random.Random(0)
    for number, symmetry in enumerate(game.symmetries):
        name, sizes = f"{game.__name__}.symmetries[{number}]", (len(game.cell_bits), game.n_actions)
        if not isinstance(symmetry, Symmetry) or any(
            sorted(order) != list(range(size)) for order, size in zip(symmetry, sizes, strict=True)
        ):
            raise ValueError(
                f"{name} must be a Symmetry(cells, actions), which lists each of the {sizes[0]} cells once, "
                f"and each of the {sizes[1]} actions."
            )
        for _ in range(N_GAMES):
            position, image, moves = START, START, list[int]()
            while game.result(*position) == ONGOING and len(moves) < game.longest_game:
                actions = actions_of(game, position)
                is_same = sorted(symmetry.actions[action] for action in actions) == actions_of(game, image)
                moves.append(chooser.choice(actions))
                position = after(game, position, moves[-1])
                image = after(game, image, int(symmetry.actions[moves[-1]])) if is_same else image
                is_same &= bool(
                    (board_of(game, image)[list(symmetry.cells)] == board_of(game, position)).all()
                )
                if not is_same or game.result(*image) != game.result(*position):
                    raise ValueError(f"{name} is no symmetry: the game {moves} and its image go differently.")


def try_features(game: type[Game]) -> None:
    chooser, position = random.Random(0), START
    for _ in range(game.longest_game):
        call, out = f"{game.__name__}.features{position}", np.zeros(game.n_features, np.float32)
        try:
            game.features(*position, out)
        except IndexError as error:
            raise IndexError(
                f"{call} failed: {error}. It has room for n_features={game.n_features}."
            ) from None
        if not np.isfinite(out).all():
            raise ValueError(f"{call} must give finite numbers, not {out}.")
        position = after(game, position, chooser.choice(actions_of(game, position)))
        if game.result(*position) != ONGOING:
            return
