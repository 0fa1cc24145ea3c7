"""Games for two: a file of rules for each, and one environment that plays against an opponent."""

from rlnotes_envs.games.board_game import BoardGame
from rlnotes_envs.games.connect_four import ConnectFour
from rlnotes_envs.games.game import Game
from rlnotes_envs.games.go import Go
from rlnotes_envs.games.go_record import GoRecord
from rlnotes_envs.games.gtp_engine import GTPEngine, GTPError
from rlnotes_envs.games.kalah import Kalah
from rlnotes_envs.games.lookup import as_rules
from rlnotes_envs.games.othello import Othello
from rlnotes_envs.games.rules import CHANCE, DRAW, LOSS, ONGOING, WIN, Rules, Symmetry, square_symmetries
from rlnotes_envs.games.tic_tac_toe import TicTacToe

__all__ = [
    "CHANCE",
    "DRAW",
    "LOSS",
    "ONGOING",
    "WIN",
    "BoardGame",
    "ConnectFour",
    "GTPEngine",
    "GTPError",
    "Game",
    "Go",
    "GoRecord",
    "Kalah",
    "Othello",
    "Rules",
    "Symmetry",
    "TicTacToe",
    "as_rules",
    "square_symmetries",
]
