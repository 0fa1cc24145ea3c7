"""The three stages of AlphaGo's training. Each plays whole games, and then learns from them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from rlnotes_agents.common.policies.distributions import Softmax
from rlnotes_agents.search.examples import Batch, Examples
from rlnotes_agents.search.games_in_play import GamesInPlay, example_type, joined
from rlnotes_agents.search.inputs import Positions, encoder_of
from rlnotes_agents.search.learner import Learner
from rlnotes_agents.search.mcts import MCTS
from rlnotes_agents.search.networks import Evaluator
from rlnotes_agents.search.rollouts import fit_rollouts
from rlnotes_envs.games.game_env import GameEnv

if TYPE_CHECKING:
    from rlnotes_agents.search.alphago import AlphaGo

EXAMPLES_KEPT = 1_000_000
ROLLOUT_RATE = 0.02
# The policy gradient is noisy, and at the full rate it would undo what imitation has taught.
REINFORCE_RATE_SHARE = 0.1


class Stage(ABC):
    network_name: str
    games_per_round: int
    reuse: float
    """How often an example is learned from, on average."""

    def __init__(self, model: AlphaGo, pool: Executor | None = None) -> None:
        network = getattr(model.policy, self.network_name)
        self.model, self.pool, self.encoder = model, pool, encoder_of(model._game)
        self.learner, self._updates_due = Learner(model, network, self.losses), 0.0
        self._examples = Examples(example_type(model._game.n_actions), EXAMPLES_KEPT)

    @staticmethod
    @abstractmethod
    def losses(outputs: Tensor, batch: Batch) -> dict[str, Tensor]: ...

    def choose(self, positions: Positions) -> NDArray[np.int64]:
        """Moves drawn from the improved policy."""
        inputs, legal = self.encoder.inputs_of(positions)
        return Softmax().sample(Evaluator(self.model.policy.improved)(inputs), legal, self.model._generator)

    def learn_from(self, examples: NDArray[Any], progress_remaining: float) -> None:
        """The moves of one game are much alike, so a batch is drawn from all games so far."""
        self._examples.add(examples)
        self._updates_due += self.reuse * len(examples) / self.model.batch_size
        while self._updates_due > 0:
            drawn = self._examples.sample(self.model.batch_size, EXAMPLES_KEPT, self.model._generator)
            self.learner.step(drawn, progress_remaining)
            self._updates_due -= 1

    def play_round(self, n_games: int, n_moves: int, progress_remaining: float) -> NDArray[Any]:
        games, rounds = GamesInPlay(self.model._game, n_games, self.model._generator), []
        games.begin(self.model.opening_moves)
        while n_moves > 0 and games.are_on.any():
            rounds.append(games.play(self.choose(games.positions[:n_moves])))
            n_moves -= len(rounds[-1].played)
        played, examples = joined(rounds)
        if len(examples):
            self.learn_from(examples, progress_remaining)
        return played


class Imitation(Stage):
    """The policy network and the rollout policy learn to predict an expert's moves."""

    network_name, games_per_round, reuse = "imitation", 32, 8

    def __init__(self, model: AlphaGo, pool: Executor | None = None) -> None:
        super().__init__(model, pool)
        self._expert = MCTS(env=GameEnv(model._game), n_simulations=model.expert_simulations)
        model._has_copied_policy = False

    @staticmethod
    def losses(outputs: Tensor, batch: Batch) -> dict[str, Tensor]:
        return {"imitation_loss": -Softmax().log_probability(outputs, batch.legal, batch.actions).mean()}

    def choose(self, positions: Positions) -> NDArray[np.int64]:
        """The moves of MCTS, with the rollout policy as it stands."""
        assert self.pool is not None
        self._expert.rollout_weights[:] = self.model.rollout_weights
        _, legal = self.encoder.inputs_of(positions)
        random_states = self.model._generator.integers(2**64, size=positions.shape, dtype=np.uint64)
        results = self.pool.map(self._expert._search, positions.tolist(), legal, random_states)
        return np.array([result.action for result in results])

    def learn_from(self, examples: NDArray[Any], progress_remaining: float) -> None:
        super().learn_from(examples, progress_remaining)
        self.teach_rollouts(examples)

    def teach_rollouts(self, examples: NDArray[Any]) -> None:
        moves = zip(examples["position"].tolist(), examples["action"].tolist(), strict=True)
        likelihoods = fit_rollouts(self.encoder.space, (), self.model.rollout_weights, moves, ROLLOUT_RATE)
        self.model.logger.record_mean("train/rollout_likelihood", float(np.mean(likelihoods)))


class Reinforcement(Stage):
    """A copy of the policy network plays itself, and ascends Σ z·∇log π(a|s), with z the mover's result."""

    network_name, games_per_round = "improved", 32

    def __init__(self, model: AlphaGo, pool: Executor | None = None) -> None:
        copy_policy_if_new(model)
        super().__init__(model, pool)

    @staticmethod
    def losses(outputs: Tensor, batch: Batch) -> dict[str, Tensor]:
        log_probabilities = Softmax().log_probability(outputs, batch.legal, batch.actions)
        return {"policy_loss": -(batch.values * log_probabilities).mean()}

    def learn_from(self, examples: NDArray[Any], progress_remaining: float) -> None:
        """One step, since after it these are another policy's games."""
        self.learner.step(examples, progress_remaining, REINFORCE_RATE_SHARE)


class ValueRegression(Stage):
    """The value network learns how the improved policy's games against itself end."""

    network_name, games_per_round, reuse = "value", 256, 2

    def __init__(self, model: AlphaGo, pool: Executor | None = None) -> None:
        copy_policy_if_new(model)
        super().__init__(model, pool)

    @staticmethod
    def losses(outputs: Tensor, batch: Batch) -> dict[str, Tensor]:
        return {"value_loss": (outputs[:, 0].tanh() - batch.values).square().mean()}


def copy_policy_if_new(model: AlphaGo) -> None:
    """After more imitation, the improved policy starts again from the imitating one."""
    if not model._has_copied_policy:
        model.policy.improved.load_state_dict(model.policy.imitation.state_dict())
        model.policy.improved.optimizer.state.clear()
        model._has_copied_policy = True
