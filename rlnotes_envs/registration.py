"""Gymnasium ids for our tasks and for the user's own."""

from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import WrapperSpec
from numpy.typing import ArrayLike

from rlnotes_envs.checks import whole_number
from rlnotes_envs.games import BoardGame, ConnectFour, Game, Go, Kalah, Othello, TicTacToe, as_rules
from rlnotes_envs.games.rules import MOST_MOVES
from rlnotes_envs.mdp import FiniteMDP
from rlnotes_envs.tasks.grid_world import DEFAULT_TIME_LIMIT
from rlnotes_envs.transition_table import Table, from_table


def register_our_tasks() -> None:
    for name, module, time_limit in (
        ("TreasureLine", "treasure_line", 200),
        ("CliffWalk", "cliff_walk", 1000),
        ("Maze", "maze", 100),
        ("WindyGrid", "windy_grid", 2000),
        ("DynaMaze", "dyna_maze", 2000),
        ("JumpGrid", "jump_grid", 100),
        ("RandomWalk", "random_walk", 1000),
        ("Gambler", "gambler", 1000),
        ("MaximizationBias", "maximization_bias", 10),
        ("ShortCorridor", "short_corridor", 1000),
        ("AccessControl", "access_control", 1000),
        ("BlindCliffwalk", "blind_cliffwalk", 100),
        ("Blackjack", "blackjack", 100),
    ):
        gym.register(
            f"rlnotes/{name}-v0", f"rlnotes_envs.tasks.{module}:{name}", max_episode_steps=time_limit
        )
    limit = WrapperSpec("TimeLimit", "rlnotes_envs.tasks.grid_world:limit_by_map_size", kwargs={})
    gym.register(
        "rlnotes/GridWorld-v0",
        "rlnotes_envs.tasks.grid_world:GridWorld",
        max_episode_steps=DEFAULT_TIME_LIMIT,
        additional_wrappers=(limit,),
    )
    for game in (TicTacToe, ConnectFour, Othello, Kalah, Go):
        register_game(f"rlnotes/{game.__name__}-v0", game)


def register_task(
    env_id: str, table: Table | FiniteMDP, start: ArrayLike | None = None, max_episode_steps: int = 1000
) -> None:
    """Let `gym.make(env_id)` make a task of your own.

    :param table: `table[state][action]` lists (probability, next state, reward, terminated); or a model.
    :param start: The first state, or the probability of each state being the first. State 0 by default.
    """
    if isinstance(table, FiniteMDP) and start is not None:
        raise ValueError("A FiniteMDP has its own start. Give start= where you build it.")
    mdp = table if isinstance(table, FiniteMDP) else from_table(table, 0 if start is None else start)
    gym.register(
        env_id,
        "rlnotes_envs.tabular_env:TabularEnv",
        max_episode_steps=whole_number("max_episode_steps", max_episode_steps, 1),
        kwargs={"mdp": mdp},
    )


def register_game(env_id: str, game: Any) -> None:
    """Let `gym.make(env_id)` make a game of your own, with `opponent=`, `plays=` and the game's settings.

    :param game: A `Game`, a `BoardGame`, an OpenSpiel game, or a function that makes a PettingZoo one.
    """
    if isinstance(game, type) and issubclass(game, BoardGame):
        has_settings = game.__init__ is not BoardGame.__init__
    else:
        game = game if isinstance(game, type) and issubclass(game, Game) else as_rules(game)
        has_settings = isinstance(game, BoardGame)
    gym.register(
        env_id,
        "rlnotes_envs.games.game_env:GameEnv",
        # Settings may change a game's length, and the environment keeps to that by itself.
        max_episode_steps=MOST_MOVES if has_settings else game.longest_game,
        kwargs={"game": game},
    )
