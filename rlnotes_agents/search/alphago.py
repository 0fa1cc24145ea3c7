"""AlphaGo (Silver et al., 2016): a search that two networks and a rollout guide, and its training.

Every value is from the view of the player who moves there. A simulation is `select`, then the networks, and
then `finish_simulation`. Many simulations wait for the networks together, so the loop over them is in
engine/batched_search.py. After the last, the move played is the root's most visited one.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.type_aliases import GymEnv
from torch import Tensor, nn

from rlnotes_agents.common.compiled.randomness import RandomState
from rlnotes_agents.common.policies.distributions import masked_logits
from rlnotes_agents.common.policies.greedy import legal_values
from rlnotes_agents.common.threads import torch_threads
from rlnotes_agents.search.engine.batched_search import SearchSteps
from rlnotes_agents.search.engine.evaluator import Evaluator
from rlnotes_agents.search.engine.network_agent import NetworkAgent
from rlnotes_agents.search.engine.networks import Joined, Network
from rlnotes_agents.search.engine.replay_buffer import (
    ExampleBatch,
    ExampleBuffer,
    example_type,
    stored_states,
)
from rlnotes_agents.search.engine.rollout_policy import N_TACTICS, RolloutPolicy, rollout_policy_with
from rlnotes_agents.search.engine.self_play import SelfPlayGames, joined
from rlnotes_agents.search.engine.self_play_driver import Rounds, SelfPlayRun
from rlnotes_agents.search.engine.simulator import Simulator
from rlnotes_agents.search.engine.tree import MOST_SIMULATIONS, NO_NODE, Tree, edge_type, is_worth_a_visit
from rlnotes_agents.search.mcts import MCTS, rollout
from rlnotes_envs.checks import flag, number, whole_number
from rlnotes_envs.games.game_env import GameEnv
from rlnotes_envs.games.rules import Games

# Besides its `visits` N and its `value` Q, an edge keeps P, then W_v and N_v, and then W_z and N_z.
EDGE = edge_type(
    ("prior", "f8"),
    ("network_sum", "f8"),
    ("rollout_sum", "f8"),
    ("network_count", "i4"),
    ("rollout_count", "i4"),
)
# So that an action whose prior rounds to 0 can still be tried.
LEAST_PRIOR = 1e-12


class PUCTSettings(NamedTuple):
    exploration: float
    solve: bool
    virtual_loss: float
    horizon: int
    mixing: float = 0.0
    """λ, the rollouts' share in Q."""
    expand_after: int = 0
    """An edge gets a node once it has more visits than this."""
    simple_bonus: bool = False
    untried_penalty: float = math.nan
    """An untried edge's Q is this far below its node's value. If NaN, it is 0."""


def select(tree: Tree, simulator: Simulator, settings: PUCTSettings) -> None:
    """Walk down to an edge that has no node."""
    node = tree.begin_path()
    while node != NO_NODE:
        node = tree.follow(simulator, node, puct(tree, node, settings))


def puct(tree: Tree, node: int, settings: PUCTSettings) -> int:
    """Which of the node's edges has the largest Q + U, where U = c·P·√ΣN / (1 + N)."""
    # In a new node, √0 would hide the priors.
    scale = settings.exploration * (
        1.0 if settings.simple_bonus else math.sqrt(max(tree.nodes[node].visits, 1))
    )
    best, best_score = 0, -math.inf
    for index, edge in enumerate(tree.edges_of(node)):
        score = with_virtual_loss(edge, settings.virtual_loss) + scale * edge.prior / (1 + edge.visits)
        score = score if is_worth_a_visit(edge) else -math.inf
        if tree.is_won(node) and edge.visits == 0:
            return index  # Beside a proven win, a move that the network overlooks might win at once.
        best, best_score = index if score > best_score else best, max(score, best_score)
    return best


def with_virtual_loss(edge: Any, virtual_loss: float) -> float:
    """Q, as if each visit that still waits for the network had lost. That spreads a batch over the tree."""
    losses = virtual_loss * (edge.visits - edge.network_count)
    if losses == 0 or edge.proof:
        return edge.value  # type: ignore[no-any-return]
    return (edge.value * edge.network_count - losses) / (edge.network_count + losses)  # type: ignore[no-any-return]


def finish_simulation(
    tree: Tree,
    simulator: Simulator,
    policy: RolloutPolicy,
    settings: PUCTSettings,
    rng: RandomState,
    outputs: Any,
) -> None:
    """Evaluate the leaf twice, by the value network and by a rollout, and back both results up."""
    by_network = by_rollout = 0.0
    if not tree.is_at_an_end():
        # The policy network's logit for each action, and then the value network's output.
        logits, by_network = outputs[:-1], math.tanh(np.float64(outputs[-1]))
        if tree.leaf_visits() > settings.expand_after:
            expand(tree, simulator, logits, by_network, settings)
        if settings.mixing > 0:
            by_rollout = rollout(simulator, policy, settings.horizon, rng)
    backup(tree, by_network, by_rollout, settings)


def expand(tree: Tree, simulator: Simulator, logits: Any, value: float, settings: PUCTSettings) -> None:
    """Give the leaf a node. Its priors are the policy network's softmax over the legal actions."""
    node = tree.add_leaf(simulator)
    if node == NO_NODE:
        return
    edges, largest, total = tree.edges_of(node), -math.inf, 0.0
    for edge in edges:
        largest = max(largest, np.float64(logits[edge.action]))
    for edge in edges:
        edge.prior = math.exp(np.float64(logits[edge.action]) - largest) + LEAST_PRIOR
        total += edge.prior
    for edge in edges:
        edge.prior /= total
        edge.value = 0.0 if math.isnan(settings.untried_penalty) else value - settings.untried_penalty
    tree.nodes[node].value = value


def backup(tree: Tree, by_network: float, by_rollout: float, settings: PUCTSettings) -> None:
    """Each result goes into its own sum and count. The discount is −1 where the other player moves next."""
    if settings.solve:
        tree.back_up_proof()
    for step in tree.path()[::-1]:
        by_network, by_rollout = (
            step.reward + step.discount * by_network,
            step.reward + step.discount * by_rollout,
        )
        edge = tree.edges[step.edge]
        edge.network_sum += by_network
        edge.network_count += 1
        if settings.mixing > 0:
            edge.rollout_sum += by_rollout
            edge.rollout_count += 1
        if not edge.proof:
            edge.value = mixed_value(edge, settings.mixing)


def mixed_value(edge: Any, mixing: float) -> float:
    """Q = (1 − λ)·W_v/N_v + λ·W_z/N_z. A term with no count yet is 0."""
    by_network = edge.network_sum / max(edge.network_count, 1)
    by_rollouts = edge.rollout_sum / max(edge.rollout_count, 1)
    return (1 - mixing) * by_network + mixing * by_rollouts  # type: ignore[no-any-return]


EXAMPLES_KEPT = 1_000_000
ROLLOUT_RATE = 0.02
# The policy gradient is noisy, and at the full rate it would undo what imitation has taught.
REINFORCE_RATE_SHARE = 0.1
# How often an example is learned from, on average.
IMITATION_REUSE, VALUE_REUSE = 8, 2
Stage = Callable[[SelfPlayRun, float, float], Rounds]


class AlphaGo(NetworkAgent):
    """A policy network gives priors, and a value network and a rollout judge each leaf (Silver et al., 2016).

    Select by Q + U, where Q = (1 − λ)·W_v/N_v + λ·W_z/N_z and U = c·P·√ΣN / (1 + N). `learn` runs
    `imitate_search`, `improve_policy` and `fit_value` in turn.

    :param mixing: λ. At 0 only the value network counts, and at 1 only the rollouts.
    :param expand_after: An edge gets a node once it has more visits than this.
    :param simple_bonus: U = c·P / (1 + N).
    :param expert_simulations: For each move of the MCTS that is imitated.
    """

    usual_width = 144
    transient_attributes = ("_only_stage", "_joined")
    _has_copied_policy: bool
    _only_stage: Stage | None = None

    def __init__(
        self,
        policy: Any = "SearchPolicy",
        env: GymEnv | str | None = None,
        *,
        mixing: float = 0.5,
        exploration: float = 5.0,
        expand_after: int = 1,
        simple_bonus: bool = False,
        solve: bool = False,
        leaf_batch: int | None = 8,
        expert_simulations: int = 400,
        **kwargs: Any,
    ) -> None:
        self.mixing, self.expand_after, self.simple_bonus = mixing, expand_after, simple_bonus
        self.expert_simulations, self._has_copied_policy = expert_simulations, False
        super().__init__(policy, env, exploration=exploration, solve=solve, leaf_batch=leaf_batch, **kwargs)

    def search_steps(self) -> SearchSteps:
        settings = PUCTSettings(
            exploration=float(self.exploration),
            solve=bool(self.solve),
            virtual_loss=float(self.virtual_loss),
            horizon=self.problem.horizon,
            mixing=float(self.mixing),
            expand_after=int(self.expand_after),
            simple_bonus=bool(self.simple_bonus),
        )
        policy = rollout_policy_with(self.rollout_weights, self.rules.n_actions)
        return SearchSteps(EDGE, select, finish_simulation, settings, policy)

    def search_network(self) -> nn.Module:
        """The priors come from the imitating network, whose moves vary more than the improved one's."""
        return self._joined

    def training_rounds(self, run: SelfPlayRun) -> Rounds:
        if self._only_stage:
            yield from self._only_stage(run, 0.0, 1.0)
            return
        yield from self.imitation_stage(run, 0.0, 0.3)
        yield from self.reinforcement_stage(run, 0.3, 0.5)
        yield from self.value_stage(run, 0.5, 1.0)

    def imitation_stage(self, run: SelfPlayRun, start: float, end: float) -> Rounds:
        """The policy network and the rollout policy learn to predict the moves of an expert: MCTS."""
        expert, examples = self._new_expert(), ExampleBuffer(example_type(self.problem), EXAMPLES_KEPT)

        def expert_moves(games: SelfPlayGames, n_moves: int) -> NDArray[np.int64]:
            states = list(games.states[:n_moves])
            queries = expert.queries_for(states, games.inputs_and_masks()[1][:n_moves], self.generator)
            actions = list(run.workers.map(lambda query: next(expert.search_each([query])).action, queries))
            expert.learn_from(states, actions)
            return np.array(actions)

        for n_games, progress_remaining in run.stage(start, end, most_games=32):
            self._has_copied_policy = False
            played, new = self.play_games(run, n_games, expert_moves)
            self.rollout_weights[:] = expert.rollout_weights
            self.fit(
                self.policy.imitation, self.imitation_loss, examples, new, IMITATION_REUSE, progress_remaining
            )
            yield played

    def imitation_loss(self, batch: ExampleBatch) -> dict[str, Tensor]:
        """−log p(a|s)"""
        return {"imitation_loss": -log_probabilities(self.policy.imitation, batch).mean()}

    def reinforcement_stage(self, run: SelfPlayRun, start: float, end: float) -> Rounds:
        """A copy of the policy network plays itself (in the paper, its earlier selves), for REINFORCE."""
        batcher = self.batcher()
        for n_games, progress_remaining in run.stage(start, end, most_games=32):
            played, new = self.play_games(run, n_games, self.improved_moves)
            if len(new):  # One step, since after it these are another policy's games.
                rate = REINFORCE_RATE_SHARE * self.current_learning_rate(progress_remaining)
                self.gradient_step(self.policy.improved, self.policy_gradient_loss(batcher(new)), rate)
            yield played

    def policy_gradient_loss(self, batch: ExampleBatch) -> dict[str, Tensor]:
        """−z·log p(a|s), where z is the mover's result."""
        return {"policy_loss": -(batch.values * log_probabilities(self.policy.improved, batch)).mean()}

    def value_stage(self, run: SelfPlayRun, start: float, end: float) -> Rounds:
        """The value network learns how the improved policy's games against itself end."""
        examples = ExampleBuffer(example_type(self.problem), EXAMPLES_KEPT)
        for n_games, progress_remaining in run.stage(start, end, most_games=256):
            played, new = self.play_games(run, n_games, self.improved_moves)
            self.fit(self.policy.value, self.value_loss, examples, new, VALUE_REUSE, progress_remaining)
            yield played

    def value_loss(self, batch: ExampleBatch) -> dict[str, Tensor]:
        """(z − v(s))²"""
        values = self.policy.value.training_forward(batch.inputs)[:, 0].tanh()
        return {"value_loss": (batch.values - values).square().mean()}

    def improved_moves(self, games: SelfPlayGames, n_moves: int) -> NDArray[np.int64]:
        """Drawn from the improved policy. After more imitation, that starts again as a copy."""
        if not self._has_copied_policy:
            self.policy.improved.load_state_dict(self.policy.imitation.state_dict())
            self.policy.improved.optimizer.state.clear()
            self._has_copied_policy = True
        inputs, legal = games.inputs_and_masks()
        logits = legal_values(Evaluator(self.policy.improved)(inputs), legal)[:n_moves]
        return np.asarray((logits + self.generator.gumbel(size=logits.shape)).argmax(axis=1))

    def play_games(
        self, run: SelfPlayRun, n_games: int, choose: Callable[[SelfPlayGames, int], NDArray[np.int64]]
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """The moves played, and an example for each move of the games that ended, whose value is z."""
        games, rounds, n_moves = (
            SelfPlayGames(self.problem, n_games, self.generator, self.compiled),
            [],
            run.moves_wanted,
        )
        games.begin(self.opening_moves)
        while n_moves > 0 and games.are_on.any():
            rounds.append(games.play(choose(games, n_moves)))
            n_moves -= len(rounds[-1].played)
        played, finished = joined(rounds)
        for game in finished:
            # z is the last move's reward, with its sign turned wherever the turn has changed since.
            game["value"] = np.cumprod(np.append(game["discount"][:-1], game["reward"][-1])[::-1])[::-1]
        return played, np.concatenate(finished) if finished else np.zeros(0, example_type(self.problem))

    def fit(
        self,
        network: Network,
        loss: Callable[[ExampleBatch], dict[str, Tensor]],
        examples: ExampleBuffer,
        new: NDArray[Any],
        reuse: float,
        progress_remaining: float,
    ) -> None:
        """The moves of one game are much alike, so each batch is drawn from all games so far."""
        examples.add(new)
        batcher, rate = self.batcher(), self.current_learning_rate(progress_remaining)
        for _ in range(math.ceil(reuse * len(new) / self.batch_size)):
            self.gradient_step(
                network, loss(batcher(examples.sample(self.batch_size, EXAMPLES_KEPT, self.generator))), rate
            )

    def imitate(self, games: Games, epochs: int = 1) -> Self:
        """Stage 1, from given games, as lists of both players' actions or as records' paths."""
        moves, epochs = self.moves_in(games), whole_number("epochs", epochs, 1)
        states, actions = zip(*moves, strict=True)
        examples, batcher = np.zeros(len(actions), example_type(self.problem)), self.batcher()
        examples["state"] = stored_states(self.problem, self.problem.new_slots(states), self.compiled)
        examples["action"], self._has_copied_policy = actions, False
        self.rollout_weights[:] = self._new_expert().imitate_moves(moves, epochs).rollout_weights
        with torch_threads(1):
            for epoch in range(epochs):
                shuffled = self.generator.permutation(examples)
                for first in range(0, len(shuffled), self.batch_size):
                    rate = self.current_learning_rate(1 - (epoch + first / len(shuffled)) / epochs)
                    batch = batcher(shuffled[first : first + self.batch_size])
                    self.gradient_step(self.policy.imitation, self.imitation_loss(batch), rate)
        return self

    def imitate_search(self, total_timesteps: float | None = None, **kwargs: Any) -> Self:
        """Stage 1, from the games of MCTS. Each stage takes the arguments of `learn`."""
        return self._learn_only(self.imitation_stage, total_timesteps, kwargs)

    def improve_policy(self, total_timesteps: float | None = None, **kwargs: Any) -> Self:
        """Stage 2: REINFORCE on a copy of the policy network, which plays itself."""
        return self._learn_only(self.reinforcement_stage, total_timesteps, kwargs)

    def fit_value(self, total_timesteps: float | None = None, **kwargs: Any) -> Self:
        """Stage 3: fit the value network to the results of that copy's games."""
        return self._learn_only(self.value_stage, total_timesteps, kwargs)

    def improved_priors(self, observation: Any) -> NDArray[np.float64]:
        """The improved policy's probabilities. Until it has played, those are the imitating network's."""
        return self._probabilities(
            self.policy.improved if self._has_copied_policy else self.policy.imitation, observation
        )

    @property
    def rollout_weights(self) -> NDArray[np.float64]:
        """For a winning move, for a block, and then for each action."""
        return np.asarray(self.policy.rollout_weights.numpy())

    def _learn_only(self, stage: Stage, total_timesteps: float | None, kwargs: dict[str, Any]) -> Self:
        self._only_stage = stage
        kwargs.setdefault("reset_num_timesteps", False)
        try:
            return self.learn(total_timesteps, **kwargs)
        finally:
            self._only_stage = None

    def _new_expert(self) -> MCTS:
        """With the rollout policy as it stands."""
        settings: Any = {
            "learning_rate": ROLLOUT_RATE,
            "compiled": self.compiled,
            "seed": self.generator.integers(2**31),
        }
        expert = MCTS(env=GameEnv(self.rules), n_simulations=self.expert_simulations, **settings)
        expert.rollout_weights[:] = self.rollout_weights
        expert.set_logger(self.logger)
        return expert

    def _build_networks(self) -> None:
        self.policy.imitation = self._new_network(has_policy=True, has_value=False)
        self.policy.improved = self._new_network(has_policy=True, has_value=False)
        self.policy.value = self._new_network(has_policy=False, has_value=True)
        self._joined = Joined(self.policy.imitation, self.policy.value)
        weights = torch.zeros(N_TACTICS + self.rules.n_actions, dtype=torch.float64)
        self.policy.register_buffer("rollout_weights", weights)

    def _check_settings(self) -> None:
        super()._check_settings()
        number("mixing", self.mixing, 0, 1)
        whole_number("expand_after", self.expand_after, 0, MOST_SIMULATIONS)
        flag("simple_bonus", self.simple_bonus)
        whole_number("expert_simulations", self.expert_simulations, 1, MOST_SIMULATIONS)


def log_probabilities(network: Network, batch: ExampleBatch) -> Tensor:
    """Of the actions that were taken."""
    logits = masked_logits(network.training_forward(batch.inputs), batch.legal)
    return logits.log_softmax(dim=1).gather(1, batch.actions[:, None])[:, 0]
