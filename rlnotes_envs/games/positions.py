"""A `Game`'s position as the pair of ints that its rules take, which can be a key or go in a set."""

from rlnotes_envs.games.game import Game

Position = tuple[int, int]
START = (0, 0)


def actions_of(game: type[Game], position: Position) -> list[int]:
    moves = game.legal_moves(*position)
    return [action for action in range(game.n_actions) if moves >> action & 1]


def after(game: type[Game], position: Position, action: int) -> Position:
    """The position for the other player."""
    mine, theirs = game.play(*position, action)
    return theirs, mine
