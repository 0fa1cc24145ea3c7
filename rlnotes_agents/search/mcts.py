"""Monte Carlo tree search (Sutton and Barto, 8.11), with the UCT rule (Kocsis and Szepesvári, 2006).

Every value is from the view of the player who moves there. A step's discount turns the next state's value
into the mover's: it is γ on a task, −1 when the other player is to move, and 0 at an end.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.type_aliases import GymEnv, Schedule

from rlnotes_agents.common.compiled.randomness import RandomState, as_uniform, random_bits
from rlnotes_agents.search.agent import SearchAgent
from rlnotes_agents.search.engine.results import Query, SearchResult, result_at
from rlnotes_agents.search.engine.rollout_policy import N_TACTICS, RolloutPolicy, fit_rollout_policy
from rlnotes_agents.search.engine.sequential_search import grow_tree
from rlnotes_agents.search.engine.simulator import ROOT_STATE, Simulator
from rlnotes_agents.search.engine.tree import (
    MOST_SIMULATIONS,
    NO_NODE,
    ROOT,
    Tree,
    edge_type,
    is_worth_a_visit,
)
from rlnotes_envs.checks import flag, number, one_of, whole_number
from rlnotes_envs.games.rules import Games

# An edge keeps its `visits` n, its `uncertainty` 1/√n, and its mean return Q as its `value`. Name any further
# fields here, as in edge_type(("sum_of_squares", "f8")).
EDGE = edge_type()


class UCTSettings(NamedTuple):
    exploration: float
    is_game: bool
    solve: bool
    horizon: int


def simulate(
    tree: Tree,
    simulator: Simulator,
    policy: RolloutPolicy,
    settings: UCTSettings,
    rng: RandomState,
    count: int,
) -> int:
    """Returns how many simulations it ran, which is fewer than `count` once the best move is certain."""
    for done in range(count):
        if settings.solve and tree.is_solved(wants_quickest_win=True):
            return done
        simulator.load(ROOT_STATE)
        node = select(tree, simulator, settings)
        expand(tree, simulator, node, rng)
        value = 0.0 if tree.is_at_an_end() else rollout(simulator, policy, settings.horizon, rng)
        backup(tree, value, settings)
    return count


def select(tree: Tree, simulator: Simulator, settings: UCTSettings) -> int:
    """Walk down by the tree policy, to a node with an untried action. NO_NODE if the walk leaves the tree."""
    node = tree.begin_path()
    while node != NO_NODE and tree.is_fully_expanded(node):
        node = tree.follow(simulator, node, uct(tree, node, settings))
    return node


def uct(tree: Tree, node: int, settings: UCTSettings) -> int:
    """Which of the node's edges has the largest Q + c·√(ln N / n). Proven wins and losses are left out."""
    visits = tree.nodes[node].visits
    if settings.is_game:
        bonus = settings.exploration * np.sqrt(math.log(visits))
    else:
        # Returns may be of any size. They also rise as the search goes on, and with ln N in place of √N an
        # action that once looked bad would hardly be tried again.
        bonus = settings.exploration * tree.value_scale() * np.sqrt(math.sqrt(visits))
    best, best_score = 0, -math.inf
    for index, edge in enumerate(tree.edges_of(node)):
        # `uncertainty` is 1/√n. This loop is most of a search's work, so it has no roots and no branches.
        score = edge.value + bonus * edge.uncertainty if is_worth_a_visit(edge) else -math.inf
        best, best_score = index if score > best_score else best, max(score, best_score)
    return best


def expand(tree: Tree, simulator: Simulator, node: int, rng: RandomState) -> None:
    """Try an untried action, and give the state that it leads to a node."""
    if node != NO_NODE:
        tree.follow(simulator, node, tree.untried_edge(node, rng))
    tree.add_leaf(simulator)


def rollout(simulator: Simulator, policy: RolloutPolicy, horizon: int, rng: RandomState) -> float:
    """Play on to the end by the rollout policy. Returns the return."""
    total, weight = 0.0, 1.0
    for _ in range(horizon):
        reward, discount, _ = simulator.step(rollout_action(simulator, policy, rng))
        total += weight * reward
        weight *= discount
        if discount == 0:
            break
    return total


def rollout_action(simulator: Simulator, policy: RolloutPolicy, rng: RandomState) -> int:
    """Uniform among the legal actions, until a policy has been learned."""
    uniform = as_uniform(random_bits(rng))
    return policy.draw_action(simulator, uniform) if policy.is_learned else simulator.random_action(uniform)


def backup(tree: Tree, leaf_value: float, settings: UCTSettings) -> None:
    """Each edge of the path averages in the return that followed it. `follow` has counted its visit."""
    if settings.solve:
        tree.back_up_proof()
    value = leaf_value
    for step in tree.path()[::-1]:
        value = step.reward + step.discount * value
        edge = tree.edges[step.edge]
        edge.value += (value - edge.value) / edge.visits
    # This keeps `value_scale`. With a task's model, it also puts Bellman backups in place of the means.
    tree.note_returns(leaf_value, value)


class MCTS(SearchAgent):
    """Monte Carlo tree search: select by UCT, expand, simulate with a rollout, back up.

    It works untrained, with uniform rollouts. `learn` fits the rollouts to the search's own moves.

    :param n_simulations: For each move. By default 10,000 in a game, 1,000 in another library's game, 3,000
        on a task and 100 on copies of an environment, unless `seconds` is given.
    :param exploration: UCT's c, for values from −1 to 1. Outside games it is scaled to the values found.
        By default 1.4, or 7 on copies of an environment, where few simulations meet noisy returns.
    :param solve: In a game of no chance, back up proven wins, draws and losses as such.
    :param choose_by: Play the move with the most "visits", or the best "value". By default the first in
        a game, and the second elsewhere, where near ties leave the visits to chance.
    :param max_megabytes: At this size the tree stops growing, and the simulations go on.
    """

    plans_on_copies = True

    def __init__(
        self,
        policy: Any = "SearchPolicy",
        env: GymEnv | str | None = None,
        *,
        n_simulations: int | None = None,
        exploration: float | None = None,
        solve: bool = True,
        choose_by: str | None = None,
        max_megabytes: float = 256,
        learning_rate: float | Schedule = 0.1,
        **kwargs: Any,
    ) -> None:
        self.n_simulations, self.exploration, self.solve = n_simulations, exploration, solve
        self.choose_by, self.max_megabytes = choose_by, max_megabytes
        super().__init__(policy, env, learning_rate=learning_rate, **kwargs)

    def search_each(self, queries: list[Query]) -> Iterator[SearchResult]:
        problem, is_game = self.problem, self.rules is not None
        solve = bool(self.solve) and self.rules is not None and not self.rules.has_chance
        exploration = problem.usual_exploration if self.exploration is None else self.exploration
        settings = UCTSettings(float(exploration), is_game, solve, problem.horizon)
        count = int(
            self.n_simulations or (problem.usual_simulations if self.seconds is None else MOST_SIMULATIONS)
        )
        # At the end, play the root's most visited action, or the one with the largest Q.
        by_value = self.choose_by == "value" if self.choose_by else not is_game
        for query in queries:
            # It calls `simulate` on a new tree, or on the subtree that the last move has left.
            tree = grow_tree(
                self, query, simulate, EDGE, settings, self.rollout_weights, count, self.max_megabytes
            )
            yield result_at(tree, ROOT, problem.n_actions, by_value)

    @property
    def rollout_weights(self) -> NDArray[np.float64]:
        """For a winning move, for a block, and then for each action (on a task, in each state)."""
        return self.policy.get_buffer("rollout_weights").numpy()

    def learn_from(self, states: Sequence[Any], actions: Sequence[int]) -> None:
        """Fit the rollout policy to these moves. An environment's states have no features to fit."""
        if self.rules is None and self.mdp is None:
            return
        slots, rate = self.problem.new_slots(states), self.current_learning_rate()
        simulator = self.problem.simulator(slots, self.compiled, np.zeros(2, np.uint64))
        likelihood = fit_rollout_policy(
            self.rollout_weights, simulator, self.problem.n_actions, actions, rate
        )
        self.logger.record_mean("train/rollout_likelihood", likelihood)
        self.n_updates += len(actions)

    def imitate(self, games: Games, epochs: int = 1) -> Self:
        """Fit the rollout policy to whole games, as lists of both players' actions or as records' paths."""
        return self.imitate_moves(self.moves_in(games), epochs)

    def imitate_moves(self, moves: Sequence[tuple[Any, int]], epochs: int = 1) -> Self:
        """The same, for pairs of a state and the action taken there."""
        for _ in range(whole_number("epochs", epochs, 1)):
            states, actions = zip(
                *(moves[index] for index in self.generator.permutation(len(moves))), strict=True
            )
            self.learn_from(states, actions)
        return self

    def _build_policy(self) -> None:
        super()._build_policy()
        weights = torch.zeros(N_TACTICS + self.problem.n_rollout_weights, dtype=torch.float64)
        self.policy.register_buffer("rollout_weights", weights)

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.n_simulations is not None:
            whole_number("n_simulations", self.n_simulations, 1, MOST_SIMULATIONS)
        if self.exploration is not None:
            number("exploration", self.exploration, 0)
        number("max_megabytes", self.max_megabytes, 0.001, 100_000)
        flag("solve", self.solve)
        if self.choose_by is not None:
            one_of("choose_by", self.choose_by, ("visits", "value"))
