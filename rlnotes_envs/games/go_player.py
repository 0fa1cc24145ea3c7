"""An agent's move against a person or a program: it knows when a game of Go is over."""

from typing import Any, NamedTuple

import numpy as np

from rlnotes_envs.games.board_game import Array
from rlnotes_envs.games.go import Go
from rlnotes_envs.games.go_board import DOUBLE_KOMI, LAST
from rlnotes_envs.games.go_count import judge
from rlnotes_envs.games.rules import Mask

HOPELESS = 0.2
"""A chance of winning, at which it is not worth playing on after the other player has passed."""


class GoMove(NamedTuple):
    action: int
    search: Any = None
    """The agent's `SearchResult`, if it searched."""

    @property
    def chance(self) -> float:
        """Of winning, with a draw as half. NaN with no search."""
        return (1 + self.search.values[self.action]) / 2 if self.search else np.nan


def choose_move(go: Go, agent: Any, state: Array, legal: Mask, dead_stones_may_count: bool) -> GoMove:
    """As in self-play, the agent fills no eye and does not pass early. A pass is answered by the count.

    :param state: Its komi may differ from the agent's.
    :param dead_stones_may_count: Whether the referee may take every stone for alive. The agent then captures
        enough dead ones to win either way.
    """
    mask = moves_worth_trying(go, state, legal)
    if state[LAST] != go.pass_action:
        return _ask(go, agent, state, mask)
    count, komi, sign = judge(go, go.board(state)), state[DOUBLE_KOMI] / 2, 1 - 2 * go.mover(state)
    lead = sign * (count.lead - komi)
    if lead > 0:
        if sign * go.score(state) > 0 or not dead_stones_may_count or not mask[:-1].any():
            return GoMove(go.n_cells)
        mask[go.pass_action] = False
        return _ask(go, agent, state, mask)
    choice = _ask(go, agent, state, mask)
    # A network's values hold only at the komi that it has learned.
    search_has_hope = choice.chance > HOPELESS and agent.rules.komi == komi
    playouts_have_hope = np.mean(sign * (count.playout_leads - komi) > 0) > HOPELESS
    return choice if search_has_hope or playouts_have_hope else choice._replace(action=go.n_cells)


def moves_worth_trying(go: Go, state: Array, legal: Mask) -> Mask:
    """A pass is among them only if every stone would fill an eye or be in atari."""
    without_pass, mask = state.copy(), np.zeros_like(legal)
    without_pass[LAST] = go.n_cells + 1
    go.sensible_moves(without_pass, mask)
    mask[go.pass_action] |= (mask & ~legal).any()  # Superko may forbid the only safe move.
    return mask & legal


def _ask(go: Go, agent: Any, state: Array, mask: Mask) -> GoMove:
    if hasattr(agent, "search_state"):
        found = agent.search_state(state, mask)
        return GoMove(found.action, found)
    observation = go.observe(state, go.mover(state))
    return GoMove(int(agent.predict(observation, deterministic=True, action_masks=mask)[0]))
