import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.type_aliases import GymEnv, Schedule

from rlnotes_agents.common.compiled.randomness import RandomState
from rlnotes_agents.common.memory import check_memory
from rlnotes_agents.common.vector_driver import Transition
from rlnotes_agents.search.agent import Question, SearchAgent
from rlnotes_agents.search.compiled_games import compiled_game
from rlnotes_agents.search.results import SearchResult, likeliest_next_state, result_at
from rlnotes_agents.search.rollouts import N_TACTICS, fit_rollouts, rollout_for, rollouts_with
from rlnotes_agents.search.simulation import Settings, simulations_for
from rlnotes_agents.search.slices import deadline_after, in_slices
from rlnotes_agents.search.spaces import Space, game_space, task_model, task_space
from rlnotes_agents.search.tree import MOST_SIMULATIONS, NO_NODE, ROOT, bytes_per_node, new_tree, nodes_within
from rlnotes_agents.search.uct import uct
from rlnotes_envs.checks import flag, number, one_of, whole_number
from rlnotes_envs.games.positions import Position, read_games

GAME_SIMULATIONS, TASK_SIMULATIONS = 10_000, 3000
LONGEST_WALK = 10_000
NEGLIGIBLE_DISCOUNT = 0.001


class MCTS(SearchAgent):
    """Monte Carlo tree search: select by UCT, expand, simulate with a rollout, back up.

    It works untrained, with uniform rollouts. `learn` fits the rollouts to the search's own moves.

    :param n_simulations: For each move. By default 10,000 in a game and 3,000 on a task, unless `seconds`
        is given.
    :param exploration: UCT's c, for values from −1 to 1. On a task it is scaled to the values found.
    :param solve: In a game, back up proven wins, draws and losses as such.
    :param choose_by: Play the move with the most "visits", or the best "value". By default the first in
        a game, and the second on a task, where near ties leave the visits to chance.
    :param max_megabytes: At this size the tree stops growing, and the simulations go on.
    """

    def __init__(
        self,
        policy: Any = "SearchPolicy",
        env: GymEnv | str | None = None,
        *,
        n_simulations: int | None = None,
        exploration: float = 1.4,
        solve: bool = True,
        choose_by: str | None = None,
        max_megabytes: float = 256,
        learning_rate: float | Schedule = 0.1,
        **kwargs: Any,
    ) -> None:
        self.n_simulations, self.exploration, self.solve = n_simulations, exploration, solve
        self.choose_by, self.max_megabytes = choose_by, max_megabytes
        super().__init__(policy, env, learning_rate=learning_rate, **kwargs)

    def _search_each(self, questions: list[Question]) -> Iterator[SearchResult]:
        return (self._search(*question) for question in questions)

    def _search(
        self, position: Position, legal: NDArray[np.bool_], random_state: RandomState
    ) -> SearchResult:
        space, mdp = self._space(), self.mdp
        usual = (
            MOST_SIMULATIONS if self.seconds is not None else TASK_SIMULATIONS if mdp else GAME_SIMULATIONS
        )
        count = int(self.n_simulations or usual)
        room = nodes_within(self.max_megabytes, space.n_actions)
        # One more than can be used, so that only the memory limit makes a tree full.
        n_nodes = min(count + 2, mdp.n_states + 1 if mdp else room, room)
        check_memory("The tree", n_nodes * bytes_per_node(space.n_actions), "Lower max_megabytes.")
        tree = new_tree(position, np.flatnonzero(legal), n_nodes, space.n_actions, self._horizon())
        model: Any = task_model(mdp, position[0]) if mdp else ()
        settings = Settings(float(self.exploration), self._discount, bool(self.solve) and not mdp)
        arguments = (
            tree,
            model,
            settings,
            rollouts_with(self.rollout_weights, space.n_actions),
            random_state,
        )

        run = simulations_for(space, uct, rollout_for(space))
        if self.seconds is not None:
            run(*arguments, 0)  # Compiling is no part of the time to think.
        in_slices(lambda size: run(*arguments, size), count, deadline_after(self.seconds))

        def node_after(node: Any, edge: Any) -> int:
            if mdp is None:
                return int(edge.child)
            state = likeliest_next_state(mdp, node.first, edge.action)
            return NO_NODE if state is None else int(model.node_of_state[state])

        by_value = self.choose_by == "value" if self.choose_by else mdp is not None
        result = result_at(tree, ROOT, space.n_actions, by_value, node_after)
        assert result is not None
        return result

    @property
    def rollout_weights(self) -> NDArray[np.float64]:
        """For a winning move, for a block, and then for each action (on a task, in each state)."""
        return self.policy.get_buffer("rollout_weights").numpy()

    def imitate(self, games: Iterable[Sequence[int]], epochs: int = 1) -> Self:
        """Fit the rollout policy to whole games, each a list of both players' actions."""
        if self.game is None:
            raise TypeError("imitate() takes the moves of a game. On a task, call learn().")
        self._check_settings()
        examples = [
            (position, action) for moves in read_games(self.game, games) for position, action in moves
        ]
        for _ in range(whole_number("epochs", epochs, 1)):
            self._imitate([examples[index] for index in self._generator.permutation(len(examples))])
        return self

    def _remember(self, transition: Transition) -> bool:
        positions, _ = self._positions_of(transition.observations)
        self._imitate(list(zip(positions, transition.actions.tolist(), strict=True)))
        return super()._remember(transition)

    def _imitate(self, examples: Sequence[tuple[Position, int]]) -> None:
        rate = self.learning_rate
        rate = number("learning_rate", rate(self._current_progress_remaining) if callable(rate) else rate, 0)
        model = task_model(self.mdp, 0) if self.mdp else ()
        for likelihood in fit_rollouts(self._space(), model, self.rollout_weights, examples, rate):
            self.logger.record_mean("train/rollout_likelihood", likelihood)
        self._n_updates += len(examples)

    def _space(self) -> Space:
        if self.mdp is not None:
            return task_space(self.mdp.n_actions)
        return game_space(compiled_game(self._game))

    def _horizon(self) -> int:
        if self.mdp is None:
            return self._game.longest_game
        fading = (
            math.log(NEGLIGIBLE_DISCOUNT) / math.log(max(self.gamma, 1e-9)) if self.gamma < 1 else math.inf
        )
        return math.ceil(min(fading, self._time_limit or 1000, LONGEST_WALK))

    def _build_policy(self) -> None:
        super()._build_policy()
        n_choices = self.mdp.legal.size if self.mdp else self._game.n_actions
        self.policy.register_buffer(
            "rollout_weights", torch.zeros(N_TACTICS + n_choices, dtype=torch.float64)
        )

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.n_simulations is not None:
            whole_number("n_simulations", self.n_simulations, 1, MOST_SIMULATIONS)
        number("exploration", self.exploration, 0)
        number("max_megabytes", self.max_megabytes, 0.001, 100_000)
        flag("solve", self.solve)
        if self.choose_by is not None:
            one_of("choose_by", self.choose_by, ("visits", "value"))
        if not callable(self.learning_rate):
            number("learning_rate", self.learning_rate, 0)
