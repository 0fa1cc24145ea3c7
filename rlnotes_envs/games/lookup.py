"""From a game in any of its forms, or from its name in a checkpoint, to its `Rules`."""

import json
import sys
from typing import Any

from rlnotes_envs.checks import refuse_unknown
from rlnotes_envs.games.bitsets import BitsetRules, bitset_rules
from rlnotes_envs.games.board_game import BoardGame
from rlnotes_envs.games.game import Game
from rlnotes_envs.games.open_spiel import OpenSpielRules
from rlnotes_envs.games.rules import GAMES, Rules


def as_rules(game: Any, **settings: Any) -> Rules:
    """:param game: A `Game`, a `BoardGame`, an OpenSpiel game, or a function that makes a PettingZoo one.
    :param settings: The arguments of a `BoardGame`'s constructor.
    """
    if isinstance(game, BoardGame) and settings and not isinstance(game, BitsetRules):
        game, settings = type(game), game.settings | settings
    if isinstance(game, type) and issubclass(game, BoardGame):
        return game(**settings)
    refuse_unknown("This game", settings, ["opponent", "plays", "render_mode"])
    if isinstance(game, Rules):
        return game
    if isinstance(game, type) and issubclass(game, Game):
        return bitset_rules(game)
    # Whoever holds an OpenSpiel game has imported OpenSpiel.
    if "pyspiel" in sys.modules and isinstance(game, sys.modules["pyspiel"].Game):
        return OpenSpielRules(game)
    if callable(game):
        from rlnotes_envs.games.petting_zoo import PettingZooRules

        return PettingZooRules(game)
    raise TypeError(
        "Expected a subclass of Game or of BoardGame, a game from pyspiel.load_game(name), or a "
        f"function that makes a PettingZoo game. This is none of them: {game!r}"
    )


def rules_with_key(key: str) -> Rules | None:
    """None if this process has not met the game. A checkpoint never causes an import."""
    if key in GAMES:
        return as_rules(GAMES[key])
    name, brace, settings = key.partition("{")
    return as_rules(GAMES[name], **json.loads(brace + settings)) if name in GAMES else None
