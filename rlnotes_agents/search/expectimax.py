"""Expectimax: forward search to a depth. In a game against an adversary, that is minimax."""

import math
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from stable_baselines3.common.type_aliases import GymEnv

from rlnotes_agents.common.budget import UNLIMITED
from rlnotes_agents.common.compiled.kernels import inlined
from rlnotes_agents.common.exact.bellman import action_values
from rlnotes_agents.common.policies.greedy import legal_values
from rlnotes_agents.search.agent import SearchAgent
from rlnotes_agents.search.engine import alpha_beta
from rlnotes_agents.search.engine.compiling import compilable_steps, kernel_for
from rlnotes_agents.search.engine.games import OutsideGameSimulator
from rlnotes_agents.search.engine.results import Query, SearchResult
from rlnotes_agents.search.engine.sequential_search import deadline_after, in_slices
from rlnotes_agents.search.engine.tasks import Dynamics, likeliest_next_state
from rlnotes_envs import FiniteMDP
from rlnotes_envs.checks import one_of, whole_number
from rlnotes_envs.games import Rules
from rlnotes_envs.games.bitsets import BitsetRules

GAME_DEPTH, TASK_DEPTH, DEEPEST = 9, 200, 1_000_000
# By default a wide game is searched only so deep that about this many positions are looked at.
COMPILED_POSITIONS, PYTHON_POSITIONS = 2_000_000, 5000
DEEPEST_IN_A_GAME, THROWS_PER_MOVE, MOST_OUTCOMES = 500, 3, 10_000


class Expectimax(SearchAgent):
    """Forward search: the best of our actions, the mean over chance, and an evaluator at the leaves.

    It has nothing to fit, so `learn` only plays and logs episodes.

    :param depth: In moves of either player. By default 200 on a task and 9 in a game, but fewer in a wide
        one; or as deep as `seconds` allow.
    :param opponent: In a game: an "adversary", which gives minimax; "random"; or a plain function
        `(mine, theirs, action)` that gives the weight of each of the opponent's moves.
    :param evaluator: A leaf's value; 0 by default. On a task, an array with one for each state. In a game,
        a plain function `(mine, theirs)` that gives one between −1 and 1 for the player to move. For any game
        but a `Game`, both functions take its state in place of `mine` and `theirs`.
    """

    saved_attributes = ()

    def __init__(
        self,
        policy: Any = "SearchPolicy",
        env: GymEnv | str | None = None,
        *,
        depth: int | None = None,
        opponent: str | Callable[..., float] = "adversary",
        evaluator: ArrayLike | Callable[..., float] | None = None,
        **kwargs: Any,
    ) -> None:
        self.depth, self.opponent, self.evaluator = depth, opponent, evaluator
        super().__init__(policy, env, **kwargs)

    def search_each(self, queries: list[Query]) -> Iterator[SearchResult]:
        for state, legal, *_ in queries:
            if self.rules is not None:
                yield self._deepen(self.rules, state, legal)
            elif self.mdp is not None:
                depth = int(self.depth or (TASK_DEPTH if self.seconds is None else DEEPEST))
                yield _task_result(
                    self.problem.dynamics, self._task_values(self.mdp, depth), state, legal, depth
                )

    def _deepen(self, rules: Rules, state: Any, legal: NDArray[np.bool_]) -> SearchResult:
        """Search to the given depth, or else one move deeper each time, while the budget lasts."""
        usual = DEEPEST if self.seconds is not None else GAME_DEPTH
        depth = min(int(self.depth or usual), rules.longest_game, DEEPEST_IN_A_GAME)
        if self.seconds is None and (self.depth or isinstance(rules, BitsetRules)):
            return self._search_game(rules, state, legal, depth, math.inf)  # type: ignore[return-value]
        best = self._search_game(rules, state, legal, 1, math.inf)
        assert best is not None
        deadline, growth = deadline_after(self.seconds), float(best.visits.sum())
        most = (
            math.inf
            if self.seconds is not None
            else COMPILED_POSITIONS
            if self.problem.has_arrays
            else PYTHON_POSITIONS
        )
        for deeper in range(2, depth + 1):
            if (
                time.perf_counter() > deadline
                or best.is_proven[legal].all()
                or best.visits.sum() * growth > most
            ):
                break
            if (found := self._search_game(rules, state, legal, deeper, deadline)) is None:
                break
            best, growth = found, max(found.visits.sum() / best.visits.sum(), math.sqrt(growth))
        return best

    def _task_values(self, mdp: FiniteMDP, depth: int) -> NDArray[np.float64]:
        """All paths into a state share its value, so depth d costs d backups. They serve every root."""
        leaves = np.zeros(mdp.n_states) if self.evaluator is None else np.array(self.evaluator, np.float64)
        key = (mdp, depth, self.gamma, self.seconds, leaves.tobytes())
        if vars(self).get("_prepared", (None,))[0] != key:
            values, deadline = leaves, deadline_after(self.seconds)
            for _ in range(depth):
                q = legal_values(action_values(mdp, values, self.problem.dynamics.discount), mdp.legal)
                values, before = q.max(axis=1), values
                if np.array_equal(values, before) or time.perf_counter() > deadline:
                    break
            self._prepared = key, q
        return self._prepared[1]

    def _search_game(
        self, rules: Rules, state: Any, legal: NDArray[np.bool_], depth: int, deadline: float
    ) -> SearchResult | None:
        """Each action gets a search of its own, so that every value is exact and not just a bound."""
        is_adversary, n_frames = (
            self.opponent == "adversary",
            depth * (1 + THROWS_PER_MOVE * rules.has_chance),
        )
        simulator, advance = self._depth_first_search(rules, self.problem.new_slots([state], n_frames))
        visits, values = np.zeros(len(legal), np.int64), np.full(len(legal), np.nan)
        is_proven, lines = np.zeros_like(legal), {}
        for action in np.flatnonzero(legal).tolist():
            stack = alpha_beta.new_stack(
                action, depth, n_frames, max(len(legal), MOST_OUTCOMES * rules.has_chance)
            )
            first_slice = 10_000 if simulator.is_compiled else 10
            if not in_slices(
                partial(advance, stack, simulator, is_adversary), UNLIMITED, deadline, first_slice
            ):
                return None
            visits[action], values[action] = stack.counters[alpha_beta.N_POSITIONS], stack.frames[0].value
            is_sure = (
                not stack.counters[alpha_beta.WAS_CUT_OFF] or abs(values[action]) > alpha_beta.SUREST_ESTIMATE
            )
            is_proven[action], lines[action] = is_sure and is_adversary, stack.lines[0].tolist()
        # Among equals, the action nearest the middle.
        best = max(lines, key=lambda action: (values[action], -abs(2 * action + 1 - len(legal))))
        line_played = lines[best][: lines[best].index(-1)]
        return SearchResult(
            best, visits, values.round(9) + 0.0, legal / legal.sum(), is_proven, _line=line_played
        )

    def _depth_first_search(self, rules: Rules, slots: NDArray[Any]) -> tuple[Any, Callable[..., int]]:
        """A simulator, and the search for it with this evaluator and this opponent."""
        evaluator: Any = self.evaluator or no_estimate
        opponent = self.opponent if callable(self.opponent) else any_move
        if not self.problem.has_arrays:
            simulator = OutsideGameSimulator(rules, slots, 0, throws_dice=False)
            return simulator, alpha_beta.depth_first(*_on_outside_states(evaluator, opponent))
        simulator, has_bitsets = self.problem.simulator(slots, self.compiled), isinstance(rules, BitsetRules)
        if not hasattr(simulator, "state"):  # The rules run as Python, so the evaluator does too.
            simulator = self.problem.simulator(slots, False)
        position = (0, 0) if has_bitsets else (simulator.state,)
        if steps := compilable_steps(
            simulator, self.verbose, (evaluator, position), (opponent, (*position, 0))
        ):
            advance = alpha_beta.depth_first(*_on_arrays(steps[0].function, steps[1].function, has_bitsets))
            return simulator, kernel_for(simulator, advance, steps)
        return simulator, alpha_beta.depth_first(*_on_arrays(evaluator, opponent, has_bitsets))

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
                raise TypeError(
                    "In a game, evaluator must be a plain function of (mine, theirs), or of its state."
                )
        elif np.shape(given) != (self.mdp.n_states,) or not np.isfinite(given).all():
            raise ValueError(f"Here, evaluator must be an array of {self.mdp.n_states} finite values.")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_prepared"}


def no_estimate(*position: Any) -> float:
    return 0.0


def any_move(*position_and_action: Any) -> float:
    return 1.0


@inlined
def _no_chance(simulator: Any) -> bool:
    return False


@cache
def _on_arrays(evaluator: Any, opponent: Any, has_bitsets: bool) -> tuple[Callable[..., Any], ...]:
    """The user's two functions, as functions of a simulator."""

    def evaluate_bitsets(simulator: Any) -> Any:
        return evaluator(int(simulator.state[0]), int(simulator.state[1]))

    def weigh_bitsets(simulator: Any, action: int) -> Any:
        return opponent(int(simulator.state[0]), int(simulator.state[1]), int(action))

    def evaluate(simulator: Any) -> Any:
        return evaluator(simulator.state)

    def weigh(simulator: Any, action: int) -> Any:
        return opponent(simulator.state, int(action))

    if has_bitsets:
        return inlined(evaluate_bitsets), inlined(weigh_bitsets), _no_chance
    return inlined(evaluate), inlined(weigh), _no_chance


@cache
def _on_outside_states(evaluator: Any, opponent: Any) -> tuple[Callable[..., Any], ...]:
    def weigh(simulator: OutsideGameSimulator, action: int) -> Any:
        return (
            simulator.chance_of(action)
            if simulator.is_at_chance()
            else opponent(simulator.state, int(action))
        )

    return lambda simulator: evaluator(simulator.state), weigh, OutsideGameSimulator.is_at_chance


def _task_result(
    mdp: Dynamics, q: NDArray[np.float64], state: int, legal: NDArray[np.bool_], depth: int
) -> SearchResult:
    def follow(action: int) -> SearchResult | None:
        following = likeliest_next_state(mdp, state, action) if depth > 1 and legal[action] else None
        return None if following is None else _task_result(mdp, q, following, mdp.legal[following], depth - 1)

    best = int(legal_values(q[state], legal).argmax())
    values = np.where(legal, q[state], np.nan)
    return SearchResult(
        best, legal.astype(np.int64), values, legal / legal.sum(), np.zeros_like(legal), follow
    )
