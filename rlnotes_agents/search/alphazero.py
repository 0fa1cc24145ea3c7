"""AlphaZero (Silver et al., 2017): one network guides a search, and learns from that search's own games.

The search is AlphaGo's, with no rollouts, a node at the first visit, and noise at the root. So its
steps are in alphago.py, and engine/batched_search.py repeats them for many games at once.
"""

import inspect
import math
import os
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from stable_baselines3.common.type_aliases import GymEnv
from torch import Tensor

from rlnotes_agents.common.checkpoint.archive import File
from rlnotes_agents.common.policies.distributions import masked_logits
from rlnotes_agents.common.policies.greedy import sample
from rlnotes_agents.search.alphago import EDGE, PUCTSettings, finish_simulation, select
from rlnotes_agents.search.engine import long_run
from rlnotes_agents.search.engine.batched_search import BatchedSearch, SearchSteps, Stopping
from rlnotes_agents.search.engine.evaluator import Evaluator
from rlnotes_agents.search.engine.network_agent import MOST_ROWS, NetworkAgent, usual_length
from rlnotes_agents.search.engine.networks import Network, fingerprint_of
from rlnotes_agents.search.engine.replay_buffer import ExampleBatch, ExampleBuffer, example_type
from rlnotes_agents.search.engine.rollout_policy import rollout_policy_with
from rlnotes_agents.search.engine.self_play import Round, SelfPlayGames, joined
from rlnotes_agents.search.engine.self_play_driver import Rounds, SelfPlayRun
from rlnotes_agents.search.engine.tree import PROVEN_DRAW, room_for
from rlnotes_envs.checks import number, one_of, whole_number
from rlnotes_envs.games.bitsets import BitsetRules

Array = NDArray[Any]
# Dirichlet's α times the number of legal moves: about 10 in AlphaZero's chess, shogi and Go.
NOISE_CONCENTRATION = 10.0
# In the "values" target, a lead of 0.05 in value multiplies a move's odds by e.
SHARPNESS = 20.0
# In "rescaled_values", the best move's odds rise by this power of e over the worst one's.
RESCALED_SHARPNESS = 5.5
# Early games are poor, so only the latest examples are learned from.
SHARE_IN_USE, FEWEST_IN_USE = 0.25, 50_000
# A round may train this much more than its own moves call for, and so work off what is overdue.
CATCHING_UP = 1.25
NEW_GAME = -1
GAMES_PER_GROUP, MOST_TRAINING_SIMULATIONS = 256, 100_000


class AlphaZero(NetworkAgent):
    """One network gives the search its priors and values, and learns both from the search's own games
    (Silver et al., 2017).

    :param training_simulations: For each move of self-play.
    :param n_games: How many games are played side by side. A short run plays fewer.
    :param root_noise: The share of Dirichlet noise in the root's priors, in self-play.
    :param untried_penalty: An untried move's Q is this far below its position's value. With None it is 0.
    :param policy_target: The share of the "visits", as in the paper, or the prior tilted by the "values".
        "rescaled_values" first stretches a position's values from 0 to 1, which long games need.
    :param trace_decay: λ, for a TD(λ) target over the searches' values. At 1 the target is the result.
    :param reuse: How often an example is learned from, on average.
    :param buffer_size: The most examples that are kept.
    """

    usual_width = 192
    transient_attributes = ("_groups", "_updates_due", "_save_if_due", "_new_weights")

    def __init__(
        self,
        policy: Any = "SearchPolicy",
        env: GymEnv | str | None = None,
        *,
        exploration: float = 1.5,
        solve: bool = True,
        leaf_batch: int | None = None,
        training_simulations: int | None = None,
        n_games: int | None = None,
        root_noise: float = 0.25,
        untried_penalty: float | None = 0.1,
        policy_target: str = "values",
        trace_decay: float | None = None,
        reuse: float | None = None,
        buffer_size: int = 2_000_000,
        **kwargs: Any,
    ) -> None:
        self.training_simulations: Any = training_simulations
        self.n_games: Any = n_games
        self.trace_decay: Any = trace_decay
        self.reuse: Any = reuse
        self.root_noise, self.untried_penalty = root_noise, untried_penalty
        self.policy_target, self.buffer_size = policy_target, buffer_size
        self._groups: list[SelfPlayGames] = []
        self._updates_due, self._save_if_due = 0.0, long_run.never
        super().__init__(policy, env, exploration=exploration, solve=solve, leaf_batch=leaf_batch, **kwargs)

    def training_rounds(self, run: SelfPlayRun) -> Rounds:
        """In each round a copy of the network moves in every game, while the network itself learns."""
        groups, evaluator = self._groups_for(run), Evaluator(self.policy.network.quick_copy())
        while True:
            self._save_if_due()
            evaluator.network.load_state_dict(self.policy.network.layers.state_dict())
            training, moves, n_moves = run.workers.submit(self.train), [], run.moves_wanted
            for games, search in groups:
                if n_moves > 0:
                    moves.append(run.workers.submit(self.self_play, games, search, evaluator, n_moves))
                n_moves -= len(games)
            played, finished = joined([each.result() for each in moves])
            training.result()
            for game in finished:
                game["value"] = value_targets(game, self.trace_decay)
                self.replay_buffer.add(game)
                self._updates_due += self.reuse * len(game) / self.batch_size
            yield played

    def self_play(
        self, games: SelfPlayGames, search: BatchedSearch, network: Evaluator, n_moves: int
    ) -> Round:
        """Search each game's position, draw a move from the improved policy π, and record π and its value."""
        games.begin(self.opening_moves)
        _, legal = games.inputs_and_masks()
        search.begin(network, legal)
        priors = search.root_edges(legal)["prior"]
        priors /= priors.sum(axis=1, keepdims=True)
        search.set_root_priors(legal, with_noise(priors, legal, self.root_noise, games.generator))
        search.simulate(
            network, Stopping(int(self.training_simulations), bool(self.solve), wants_quickest_win=False)
        )

        edges = search.root_edges(legal)
        values = completed_values(edges, priors, search.root_values())
        policies = policy_targets(self.policy_target, edges, priors, values)
        actions = sample(policies, games.generator)[:n_moves]
        moved = games.play(actions, policies[:n_moves], (policies * values).sum(axis=1)[:n_moves])
        search.keep_subtrees(
            np.where(moved.played["ended"], NEW_GAME, actions), int(self.training_simulations)
        )
        return moved

    def train(self) -> None:
        """The gradient steps that are due. Games end in waves, so the work is spread over the rounds."""
        network, batcher = self.policy.network, self.batcher()
        share = math.ceil(CATCHING_UP * self.reuse * sum(map(len, self._groups)) / self.batch_size)
        for _ in range(min(int(self._updates_due), share)):
            batch = batcher(self.replay_buffer.sample(self.batch_size, self._n_in_use, self.generator))
            losses = self.losses(network.training_forward(batch.inputs), batch)
            self.gradient_step(network, losses, self.current_learning_rate())
            self._updates_due -= 1

    @staticmethod
    def losses(outputs: Tensor, batch: ExampleBatch) -> dict[str, Tensor]:
        """(z − v)² − πᵀ·log p, and the squared error on the game's own target. The optimiser adds c·‖θ‖²."""
        n_actions = batch.legal.shape[1]
        log_probabilities = masked_logits(outputs[:, :n_actions], batch.legal).log_softmax(dim=1)
        values, auxiliary = outputs[:, n_actions].tanh(), outputs[:, n_actions + 1 :].tanh()
        losses = {
            "value_loss": (batch.values - values).square().mean(),
            "policy_loss": -(batch.policies * log_probabilities).sum(dim=1).mean(),
        }
        if auxiliary.numel():
            losses["auxiliary_loss"] = (batch.auxiliary - auxiliary).square().mean()
        return losses

    def search_steps(self) -> SearchSteps:
        settings = PUCTSettings(
            exploration=float(self.exploration),
            solve=bool(self.solve),
            virtual_loss=float(self.virtual_loss),
            horizon=self.problem.horizon,
            untried_penalty=math.nan if self.untried_penalty is None else float(self.untried_penalty),
        )
        return SearchSteps(EDGE, select, finish_simulation, settings, rollout_policy_with(np.zeros(0), 0))

    def search_network(self) -> Network:
        return self.policy.network  # type: ignore[no-any-return]

    def auxiliary_prediction(self, observation: Any) -> NDArray[np.float64]:
        """The game's `auxiliary_target` as the network expects it, from the mover's side."""
        if self.rules.auxiliary_target is None:
            raise TypeError(f"{self.rules.name} has no auxiliary_target.")
        outputs = self._outputs(self.search_network(), observation)[0][..., self.rules.n_actions + 1 :]
        return np.tanh(outputs).reshape(*outputs.shape[:-1], *self.rules.shape)

    def learn(
        self,
        *args: Any,
        checkpoint: str | os.PathLike[str] | None = None,
        checkpoint_seconds: float = 60,
        **kwargs: Any,
    ) -> Self:
        """As every agent's `learn`.

        :param checkpoint: A file that the run saves itself to, at intervals and however it ends. If the
            file is there, the run in it goes on, until it has had the total given.
        """
        if checkpoint is None:
            return super().learn(*args, **kwargs)
        given = inspect.signature(super().learn).bind(*args, **kwargs).arguments
        run = long_run.LongRun(self, checkpoint, checkpoint_seconds, self._new_weights)
        with run.going_on(given.pop("unknown", {}) | given) as arguments:
            self._save_if_due = run.save_if_due
            try:
                return super().learn(**arguments)
            finally:
                self._save_if_due = long_run.never

    def save_replay_buffer(self, path: File) -> None:
        """Write the examples that it now learns from, which `save` leaves out."""
        long_run.write_examples(path, self.examples_in_use())

    def load_replay_buffer(self, path: File) -> None:
        """Take the examples from a file of `save_replay_buffer`, or from a long run's checkpoint."""
        examples = long_run.read_examples(path, self)
        self.replay_buffer = ExampleBuffer(examples.dtype, self.buffer_size)
        self.replay_buffer.add(examples)
        self._groups, self._updates_due = [], 0.0

    def examples_in_use(self) -> Array:
        return self.replay_buffer.latest(self._n_in_use)

    @property
    def _n_in_use(self) -> int:
        return max(int(SHARE_IN_USE * self.num_timesteps), FEWEST_IN_USE)

    def _groups_for(self, run: SelfPlayRun) -> list[tuple[SelfPlayGames, BatchedSearch]]:
        """Each group of games has its own trees and generator, so the number of cores changes nothing."""
        n_games, largest = (
            min(int(self.n_games), run.most_games),
            GAMES_PER_GROUP // (1 if self.has_plain_layers else 4),
        )
        sizes = [len(part) for part in np.array_split(range(n_games), math.ceil(n_games / largest))]
        if [(size, self.compiled) for size in sizes] != [
            (len(games), games.compiled) for games in self._groups
        ]:
            generators = map(np.random.default_rng, self.generator.integers(2**63, size=len(sizes)))
            self._groups = [
                SelfPlayGames(self.problem, *each, self.compiled)
                for each in zip(sizes, generators, strict=True)
            ]
        steps, count = self.search_steps(), int(self.training_simulations)
        room = room_for(2 * count + 1, self.rules.n_actions, steps.edge, self.max_megabytes / sizes[0])
        return [
            (
                games,
                BatchedSearch(
                    self.problem, steps, games.slots, 1, room, len(games) * count, self.compiled, self.verbose
                ),
            )
            for games in self._groups
        ]

    def _fit_defaults_to_the_game(self) -> None:
        super()._fit_defaults_to_the_game()
        # A position costs a convolutional network ten times as much, so it gets fewer of them.
        usual = (32, 768, 6) if self.has_plain_layers else (16, 256, 4)
        for name, value in zip(("training_simulations", "n_games", "reuse"), usual, strict=True):
            setattr(self, name, value if getattr(self, name) is None else getattr(self, name))
        if self.trace_decay is None:  # The result must reach back through the whole game.
            is_short = isinstance(self.rules, BitsetRules)
            self.trace_decay = (
                0.8 if is_short else round(min(max(1 - 4 / usual_length(self.rules), 0.8), 0.98), 2)
            )

    def _build_networks(self) -> None:
        self.policy.network = self._new_network(
            True, True, has_auxiliary=self.rules.auxiliary_target is not None
        )
        self._new_weights = fingerprint_of(self.policy)
        self.replay_buffer = ExampleBuffer(example_type(self.problem), self.buffer_size)

    def _check_settings(self) -> None:
        super()._check_settings()
        for name, check, low, high in (
            ("training_simulations", whole_number, 1, MOST_TRAINING_SIMULATIONS),
            ("n_games", whole_number, 1, MOST_ROWS),
            ("untried_penalty", number, 0, 2),
            ("trace_decay", number, 0, 1),
            ("reuse", number, 0, 1000),
        ):
            if getattr(self, name) is not None:
                check(name, getattr(self, name), low, high)
        number("root_noise", self.root_noise, 0, 1)
        one_of("policy_target", self.policy_target, ("values", "rescaled_values", "visits"))
        self.buffer_size = whole_number("buffer_size", self.buffer_size, 1)


def with_noise(priors: Array, legal: Array, share: float, generator: np.random.Generator) -> Array:
    """(1 − ε)·p + ε·η, with η ~ Dir(α) over the legal moves. These arrays have a row for each game."""
    noise = generator.gamma(legal * (NOISE_CONCENTRATION / legal.sum(axis=1, keepdims=True)))
    return np.asarray((1 - share) * priors + share * noise / noise.sum(axis=1, keepdims=True))


def policy_targets(kind: str, edges: Array, priors: Array, values: Array) -> Array:
    """π is the share of the "visits", or the prior tilted toward the "values" found (Danihelka et al., 2022).

    The second improves on the prior even after a few simulations, when the visits still say little.
    """
    tiny = np.finfo(float).tiny
    if kind == "visits":
        logits = np.log(edges["visits"] + tiny)
    elif kind == "values":
        logits = np.log(priors + tiny) + SHARPNESS * values
    else:
        spread = np.ptp(values, axis=1, keepdims=True).clip(1e-8)
        logits = np.log(priors + tiny) + RESCALED_SHARPNESS * values / spread
    # Only the proven wins are left if there are any, and no proven loss while there is another move.
    ranks = np.where(priors > 0, np.sign(edges["proof"]) * (edges["proof"] != PROVEN_DRAW), -2)
    return softmax(np.where(ranks == ranks.max(axis=1, keepdims=True), logits, -np.inf), axis=1)


def completed_values(edges: Array, priors: Array, network_values: Array) -> Array:
    """Q for each move. One that was not tried gets a blend of the network's value and those of the others."""
    is_tried, count = edges["visits"] > 0, edges["visits"].sum(axis=1)
    weights = priors * is_tried
    of_tried = (weights * edges["value"]).sum(axis=1) / weights.sum(axis=1)
    blend = (network_values + count * of_tried) / (1 + count)
    return np.where(is_tried, edges["value"], blend[:, None])


def value_targets(game: Array, trace_decay: float) -> list[float]:
    """For each move of a game, the λ-return over the searches' values. At λ = 1 it is the result z."""
    targets, later = [], 0.0
    for value, reward, discount in game[["value", "reward", "discount"]][::-1].tolist():
        later = (1 - trace_decay) * value + trace_decay * (reward + discount * later)
        targets.append(later)
    return targets[::-1]
