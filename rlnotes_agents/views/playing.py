"""`play`: a person plays a game against an agent, or walks a grid."""

from typing import Any

import gymnasium as gym

from rlnotes_agents.common.arguments import check_environment
from rlnotes_agents.common.envs.games import game_of
from rlnotes_agents.common.envs.models import first_env
from rlnotes_agents.search.mcts import MCTS
from rlnotes_agents.views.duel import Duel
from rlnotes_agents.views.game_terminal import play_in_terminal
from rlnotes_agents.views.reading import grid_of
from rlnotes_envs.games.game_env import GameEnv


def play(
    env: Any, opponent: Any = None, *, first: bool = True, terminal: bool = False, seed: int | None = None
) -> None:
    """Play in a window or, for a game with no display, in the terminal.

    :param env: A game or a grid, or its id.
    :param opponent: An agent, "random", "perfect" or a function of the board. By default, MCTS.
    :param first: Whether the person begins.
    """
    from rlnotes_envs.rendering.window import has_display

    env = gym.make(env) if isinstance(env, str) else env
    check_environment(env)
    env = first_env(env)
    if game := game_of(env):
        duel = Duel(game, MCTS(env=GameEnv(game), seed=seed) if opponent is None else opponent, first, seed)
        if terminal or not has_display():
            return play_in_terminal(duel)
        from rlnotes_agents.views.game_window import GameWindow

        return GameWindow(duel).run()
    if (grid := grid_of(env)) is None:
        raise ValueError(f"A person can play games and grids, and {type(env.unwrapped).__name__} is neither.")
    if opponent is not None or terminal or not has_display():
        raise ValueError("A grid is walked alone, in a window: it takes no opponent, and needs a display.")
    from rlnotes_agents.views.walking import Walk

    return Walk(env, grid, seed).run()
