"""`play`: a person plays a game against an agent, or walks a grid."""

from typing import Any

import gymnasium as gym

from rlnotes_agents.common.arguments import check_environment
from rlnotes_agents.common.envs.games import rules_of
from rlnotes_agents.common.envs.models import first_env
from rlnotes_agents.views.game_terminal import play_in_terminal
from rlnotes_agents.views.human_game import HumanGame
from rlnotes_agents.views.human_go import HumanGo
from rlnotes_agents.views.reading import grid_of
from rlnotes_envs.games import BoardGame, Go


def play(
    env: Any,
    opponent: Any = None,
    *,
    first: bool = True,
    handicap: int = 0,
    terminal: bool = False,
    seed: int | None = None,
) -> None:
    """Play in a window or, for an outside game or with no display, in the terminal.

    :param env: A game or a grid, or its id.
    :param opponent: An agent, "random", "perfect", a function or a `GTPEngine`. By default, MCTS.
    :param first: Whether the person begins. In Go, whether they have Black.
    :param handicap: Black's stones, in Go.
    """
    from rlnotes_envs.rendering.window import has_display

    env = gym.make(env) if isinstance(env, str) else env
    check_environment(env)
    env = first_env(env)
    if not isinstance(rules := rules_of(env), Go) and handicap:
        raise ValueError("Only Go has a handicap.")
    if rules:
        game = (
            HumanGo(rules, opponent, first, seed, handicap)
            if isinstance(rules, Go)
            else HumanGame(rules, opponent, first, seed)
        )
        if terminal or not isinstance(rules, BoardGame) or not has_display():
            return play_in_terminal(game)
        from rlnotes_agents.views.game_window import GameWindow
        from rlnotes_agents.views.go_window import GoWindow

        return (GoWindow if isinstance(game, HumanGo) else GameWindow)(game).run()
    if (grid := grid_of(env)) is None:
        raise ValueError(f"A person can play games and grids, and {type(env.unwrapped).__name__} is neither.")
    if opponent is not None or terminal or not has_display():
        raise ValueError("A grid is walked alone, in a window: it takes no opponent, and needs a display.")
    from rlnotes_agents.views.walking import Walk

    return Walk(env, grid, seed).run()
