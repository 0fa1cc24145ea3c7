"""Board games for two: a file of rules for each, and one environment that plays against an opponent."""

from rlnotes_envs.games.connect_four import ConnectFour
from rlnotes_envs.games.rules import DRAW, LOSS, ONGOING, WIN, Game, Symmetry
from rlnotes_envs.games.tic_tac_toe import TicTacToe

__all__ = ["DRAW", "LOSS", "ONGOING", "WIN", "ConnectFour", "Game", "Symmetry", "TicTacToe"]
