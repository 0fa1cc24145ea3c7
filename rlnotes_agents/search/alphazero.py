import inspect
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from numpy.typing import NDArray
from stable_baselines3.common.type_aliases import GymEnv
from torch import Tensor

from rlnotes_agents.common.budget import Budget
from rlnotes_agents.common.memory import check_memory
from rlnotes_agents.common.policies.distributions import log_softmax
from rlnotes_agents.search.examples import Batch, Examples
from rlnotes_agents.search.games_in_play import GamesInPlay, example_type
from rlnotes_agents.search.learner import Learner
from rlnotes_agents.search.long_run import RUN, LongRun
from rlnotes_agents.search.network_agent import MOST_ROWS, NetworkAgent, PlayRound
from rlnotes_agents.search.networks import Network, fingerprint_of
from rlnotes_agents.search.policy_targets import POLICY_TARGETS
from rlnotes_agents.search.puct import Guidance
from rlnotes_agents.search.self_play import SelfPlay
from rlnotes_agents.search.workers import workers
from rlnotes_envs.checks import number, one_of, whole_number

# Early games are poor, so only the latest examples are learned from.
SHARE_IN_USE, FEWEST_IN_USE = 0.25, 50_000
MOST_TRAINING_SIMULATIONS = 100_000


class AlphaZero(NetworkAgent):
    """One network gives the search its priors and values, and learns both from the search's own games
    (Silver et al., 2017).

    The search is AlphaGo's, with λ = 0, a node at the first visit, and noise at the root.

    :param training_simulations: For each move of self-play.
    :param n_games: How many games are played side by side. A short run plays fewer.
    :param root_noise: The share of Dirichlet noise in the root's priors, in self-play.
    :param untried_penalty: An untried move's Q is this far below its position's value. With None it is 0.
    :param policy_target: The share of the "visits", as in the paper, or the prior tilted by the "values".
    :param trace_decay: λ, for a TD(λ) target over the searches' values. At 1 the target is the result.
    :param reuse: How often an example is learned from, on average.
    :param buffer_size: The most examples that are kept.
    """

    usual_width = 192

    def __init__(
        self,
        policy: Any = "SearchPolicy",
        env: GymEnv | str | None = None,
        *,
        exploration: float = 1.5,
        solve: bool = True,
        leaf_batch: int = 1,
        training_simulations: int = 32,
        n_games: int = 768,
        root_noise: float = 0.25,
        untried_penalty: float | None = 0.1,
        policy_target: str = "values",
        trace_decay: float = 0.8,
        reuse: float = 6,
        buffer_size: int = 2_000_000,
        **kwargs: Any,
    ) -> None:
        self.training_simulations, self.n_games, self.root_noise = training_simulations, n_games, root_noise
        self.untried_penalty, self.policy_target, self.trace_decay = (
            untried_penalty,
            policy_target,
            trace_decay,
        )
        self.reuse, self.buffer_size = reuse, buffer_size
        self._examples: Examples | None = None
        self._games: list[GamesInPlay] = []
        self._updates_due = 0.0
        self._long_run: LongRun | None = None
        super().__init__(policy, env, exploration=exploration, solve=solve, leaf_batch=leaf_batch, **kwargs)

    @staticmethod
    def losses(outputs: Tensor, batch: Batch) -> dict[str, Tensor]:
        """The policy learns the search's choices, and the value the result."""
        log_probabilities, values = log_softmax(outputs[:, :-1], batch.legal), outputs[:, -1].tanh()
        return {
            "policy_loss": -(batch.policies * log_probabilities).sum(dim=1).mean(),
            "value_loss": (values - batch.values).square().mean(),
        }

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
        run = LongRun(self, checkpoint, checkpoint_seconds)
        with run.going_on(given.pop("unknown", {}) | given) as arguments:
            return super().learn(**arguments)

    @contextmanager
    def _training(self, budget: Budget) -> Iterator[PlayRound]:
        network, examples = self._search_network(), self._examples_in_use()
        learner, self_play = Learner(self, network, self.losses), SelfPlay(self, budget)

        def train() -> None:
            while self._updates_due >= 1:
                drawn = examples.sample(self.batch_size, self._n_in_use, self._generator)
                learner.step(drawn, self._current_progress_remaining)
                self._updates_due -= 1

        def play_round(n_moves: int) -> NDArray[Any]:
            """A copy of the network makes a move in each game, while the network itself learns."""
            if self._long_run:
                self._long_run.save_if_due()
            self_play.copy_weights(network)
            training = pool.submit(train)
            played, finished = self_play.play(pool, n_moves)
            training.result()
            examples.add(finished)
            self._updates_due += self.reuse * len(finished) / self.batch_size
            return played

        with workers() as pool:
            yield play_round

    @property
    def _n_in_use(self) -> int:
        return max(int(SHARE_IN_USE * self.num_timesteps), FEWEST_IN_USE)

    def _examples_in_use(self) -> Examples:
        kind = example_type(self._game.n_actions)
        if self._examples is None:
            check_memory("The examples", self.buffer_size * kind.itemsize, "Lower buffer_size.")
            self._examples, self._updates_due = Examples(kind, self.buffer_size), 0.0
        return self._examples

    def _guidance(self) -> Guidance:
        penalty = math.nan if self.untried_penalty is None else float(self.untried_penalty)
        return super()._guidance()._replace(untried_penalty=penalty)

    def _search_network(self) -> Network:
        return self.policy.network  # type: ignore[no-any-return]

    def _build_networks(self) -> None:
        self.policy.network = self._new_network(self._game.n_actions + 1)
        self._new_weights = fingerprint_of(self.policy)

    def _check_settings(self) -> None:
        super()._check_settings()
        whole_number("training_simulations", self.training_simulations, 1, MOST_TRAINING_SIMULATIONS)
        whole_number("n_games", self.n_games, 1, MOST_ROWS)
        number("root_noise", self.root_noise, 0, 1)
        if self.untried_penalty is not None:
            number("untried_penalty", self.untried_penalty, 0, 2)
        one_of("policy_target", self.policy_target, POLICY_TARGETS)
        number("trace_decay", self.trace_decay, 0, 1)
        number("reuse", self.reuse, 0, 1000)
        self.buffer_size = whole_number("buffer_size", self.buffer_size, 1)

    def _attributes_to_save(self) -> dict[str, Any]:
        """A run's examples stay in the run's own file."""
        return {name: value for name, value in vars(self).items() if name != RUN or self._long_run}

    def _excluded_save_params(self) -> list[str]:
        return [
            *super()._excluded_save_params(),
            "_examples",
            "_games",
            "_updates_due",
            "_long_run",
            "_new_weights",
        ]
