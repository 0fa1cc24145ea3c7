import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numba import int64
from numpy.typing import ArrayLike, NDArray
from stable_baselines3.common.type_aliases import GymEnv

from rlnotes_agents.common.budget import UNLIMITED
from rlnotes_agents.common.compiled.randomness import RandomState
from rlnotes_agents.common.compiled.user_code import compilable
from rlnotes_agents.common.exact.bellman import action_values
from rlnotes_agents.common.policies.greedy import legal_values
from rlnotes_agents.search import alpha_beta
from rlnotes_agents.search.agent import Question, SearchAgent
from rlnotes_agents.search.compiled_games import POSITION, compiled_game
from rlnotes_agents.search.results import SearchResult, likeliest_next_state
from rlnotes_agents.search.slices import deadline_after, in_slices
from rlnotes_envs import FiniteMDP
from rlnotes_envs.checks import one_of, whole_number
from rlnotes_envs.games.positions import Position

GAME_DEPTH, TASK_DEPTH, DEEPEST = 9, 200, 1_000_000


class Expectimax(SearchAgent):
    """Forward search: the best of our actions, the mean over chance, and an evaluator at the leaves.

    It has nothing to fit, so `learn` only plays and logs episodes.

    :param depth: In moves of either player. By default 9 in a game and 200 on a task, or as deep as
        `seconds` allow.
    :param opponent: In a game: an "adversary", which gives minimax; "random"; or a plain function
        `(mine, theirs, action)` that gives the weight of each of the opponent's moves.
    :param evaluator: A leaf's value; 0 by default. On a task, an array with one for each state. In a game,
        a plain function `(mine, theirs)` that gives one between −1 and 1 for the player to move.
    """

    def __init__(
        self,
        policy: Any = "SearchPolicy",
        env: GymEnv | str | None = None,
        *,
        depth: int | None = None,
        opponent: str | Callable[[int, int, int], float] = "adversary",
        evaluator: ArrayLike | Callable[[int, int], float] | None = None,
        **kwargs: Any,
    ) -> None:
        self.depth, self.opponent, self.evaluator = depth, opponent, evaluator
        super().__init__(policy, env, **kwargs)

    def _search_each(self, questions: list[Question]) -> Iterator[SearchResult]:
        return (self._search(*question) for question in questions)

    def _search(
        self, position: Position, legal: NDArray[np.bool_], random_state: RandomState
    ) -> SearchResult:
        usual = DEEPEST if self.seconds is not None else TASK_DEPTH if self.mdp else GAME_DEPTH
        depth = int(self.depth or usual)
        if self.mdp is not None:
            return _task_result(self.mdp, self._task_values(self.mdp, depth), position[0], legal, depth)
        depth = min(depth, self._game.longest_game)
        best = self._search_game(position, legal, depth if self.seconds is None else 1, math.inf)
        assert best is not None
        deadline = deadline_after(self.seconds)
        for deeper in range(2, depth + 1) if self.seconds is not None else ():
            if best.is_proven[legal].all() or not (
                found := self._search_game(position, legal, deeper, deadline)
            ):
                break
            best = found
        return best

    def _task_values(self, mdp: FiniteMDP, depth: int) -> NDArray[np.float64]:
        """All paths into a state share its value, so depth d costs d backups. They serve every root."""
        leaves = np.zeros(mdp.n_states) if self.evaluator is None else np.array(self.evaluator, np.float64)
        key = (mdp, depth, self.gamma, self.seconds, leaves.tobytes())
        if vars(self).get("_prepared", (None,))[0] != key:
            values, deadline = leaves, deadline_after(self.seconds)
            for _ in range(depth):
                q = legal_values(action_values(mdp, values, self._discount), mdp.legal)
                values, before = q.max(axis=1), values
                if np.array_equal(values, before) or time.perf_counter() > deadline:
                    break
            self._prepared = key, q
        return self._prepared[1]

    def _search_game(
        self, position: Position, legal: NDArray[np.bool_], depth: int, deadline: float
    ) -> SearchResult | None:
        """Each action gets a search of its own, so that every value is exact and not just a bound."""
        is_adversary = self.opponent == "adversary"
        weigh = self.opponent if callable(self.opponent) else alpha_beta.any_move
        advance = alpha_beta.depth_first(
            compiled_game(self._game),
            compilable(self.evaluator or alpha_beta.no_estimate, lambda: POSITION),
            compilable(weigh, lambda: (*POSITION, int64)),
        )
        visits, values = np.zeros(len(legal), np.int64), np.full(len(legal), np.nan)
        is_proven, lines = np.zeros_like(legal), {}
        for action in np.flatnonzero(legal).tolist():
            stack, line = np.zeros(depth, alpha_beta.FRAME), np.full((depth + 1, depth + 1), -1)
            stack[0] = (*position, 1 << action, 0, 0, -np.inf, np.inf, -np.inf, 0, 0)
            counters = np.zeros(3, np.int64)
            if not in_slices(
                partial(advance, stack, line, counters, is_adversary), UNLIMITED, deadline, first_slice=10_000
            ):
                return None
            visits[action], values[action] = counters[alpha_beta.N_POSITIONS], stack[0].value
            is_sure = not counters[alpha_beta.WAS_CUT_OFF] or abs(values[action]) > alpha_beta.SUREST_ESTIMATE
            is_proven[action], lines[action] = is_sure and is_adversary, line[0].tolist()
        # Among equals, the action nearest the middle.
        best = max(lines, key=lambda action: (values[action], -abs(2 * action + 1 - len(legal))))
        line_played = lines[best][: lines[best].index(-1)]
        return SearchResult(
            best, visits, values.round(9) + 0.0, legal / legal.sum(), is_proven, _line=line_played
        )

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.depth is not None:
            whole_number("depth", self.depth, 1, DEEPEST)
        if not callable(self.opponent):
            one_of("opponent", self.opponent, ("adversary", "random"), "a function (mine, theirs, action)")
        if self.mdp is not None and self.opponent != "adversary":
            raise ValueError("A task has no opponent. Leave that argument out.")
        if self.evaluator is None:
            return
        given: Any = self.evaluator
        if self.mdp is None:
            if not callable(given):
                raise TypeError("In a game, evaluator must be a plain function of (mine, theirs).")
        elif np.shape(given) != (self.mdp.n_states,) or not np.isfinite(given).all():
            raise ValueError(f"Here, evaluator must be an array of {self.mdp.n_states} finite values.")

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_prepared"]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_prepared"}


def _task_result(
    mdp: FiniteMDP, q: NDArray[np.float64], state: int, legal: NDArray[np.bool_], depth: int
) -> SearchResult:
    def follow(action: int) -> SearchResult | None:
        following = likeliest_next_state(mdp, state, action) if depth > 1 and legal[action] else None
        return None if following is None else _task_result(mdp, q, following, mdp.legal[following], depth - 1)

    best = int(legal_values(q[state], legal).argmax())
    values = np.where(legal, q[state], np.nan)
    return SearchResult(
        best, legal.astype(np.int64), values, legal / legal.sum(), np.zeros_like(legal), follow
    )
