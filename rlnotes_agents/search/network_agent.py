"""What AlphaGo and AlphaZero share: a search that networks guide, and learning from their own games."""

import inspect
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from threading import Event
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from rlnotes_agents.common.base_agent import Driver
from rlnotes_agents.common.budget import Budget
from rlnotes_agents.common.callbacks import CallbackScheduler
from rlnotes_agents.common.envs.games import game_of
from rlnotes_agents.common.envs.models import UnknownTaskError
from rlnotes_agents.common.policies.greedy import legal_values
from rlnotes_agents.common.schedules import SampledSchedule
from rlnotes_agents.common.threads import torch_threads
from rlnotes_agents.search.agent import Question, SearchAgent
from rlnotes_agents.search.forest import TREES_PER_FOREST, Forest
from rlnotes_agents.search.inputs import encoder_of
from rlnotes_agents.search.networks import Evaluator, Network
from rlnotes_agents.search.puct import Guidance
from rlnotes_agents.search.results import SearchResult
from rlnotes_agents.search.rollouts import Rollouts
from rlnotes_agents.search.self_play_driver import SelfPlayDriver
from rlnotes_agents.search.tree import GUIDED_EDGE, MOST_SIMULATIONS, nodes_within
from rlnotes_agents.search.workers import n_cores, side_by_side
from rlnotes_envs.checks import flag, number, refuse_unknown, whole_number

SIMULATIONS = 600
FEWEST_TREES_PER_CORE = 32
MOST_LEAVES, MOST_ROWS = 1024, 65_536
CALLS_WORTH_A_TAPE = 100
SMALL_BOARD = 16
FIRST_RATE, LAST_RATE = 2e-3, 2e-4
PlayRound = Callable[[int], NDArray[Any]]


class NetworkAgent(SearchAgent):
    """The environment gives only the rules. The agent plays both sides, and a timestep is one move.

    :param n_simulations: For each move, 600 unless `seconds` is given. At 0 the policy network plays alone.
    :param exploration: The c in U.
    :param solve: Back up proven wins, draws and losses as such.
    :param leaf_batch: How many leaves of one tree go to the network together.
    :param virtual_loss: How many lost games such a leaf counts as, while it waits.
    :param opening_moves: A training game starts with up to this many random moves.
    :param policy_kwargs: `net_arch`, `n_blocks`, `optimizer_class` and `optimizer_kwargs`.
    """

    has_networks = True
    usual_width: ClassVar[int]
    policy: Any

    def __init__(
        self,
        policy: Any,
        env: GymEnv | str | None,
        *,
        exploration: float,
        solve: bool,
        leaf_batch: int,
        n_simulations: int | None = None,
        virtual_loss: float = 1.0,
        max_megabytes: float = 256,
        opening_moves: int = 16,
        batch_size: int = 256,
        learning_rate: float | Schedule | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        self.n_simulations, self.exploration, self.solve = n_simulations, exploration, solve
        self.leaf_batch, self.virtual_loss, self.max_megabytes = leaf_batch, virtual_loss, max_megabytes
        self.opening_moves, self.batch_size = opening_moves, batch_size
        if learning_rate is None:
            learning_rate = SampledSchedule.sample(
                lambda remaining: LAST_RATE + remaining * (FIRST_RATE - LAST_RATE)
            )
        needs_setup = kwargs.pop("_init_setup_model", True)
        super().__init__(policy, env, learning_rate=learning_rate, _init_setup_model=False, **kwargs)
        self.policy_kwargs = dict(policy_kwargs or {})
        if needs_setup:
            self._read_rules(self._require_env())
            self._setup_model()

    def priors(self, observation: Any) -> NDArray[np.float64]:
        """The policy network's probabilities, with no search, for one board or a batch."""
        return self._probabilities(self._search_network(), observation)

    def network_value(self, observation: Any) -> NDArray[np.float64]:
        """The value network's estimate for the player to move, from −1 to 1."""
        return np.asarray(np.tanh(self._outputs(self._search_network(), observation)[0][..., -1]))

    @abstractmethod
    def _search_network(self) -> nn.Module:
        """It gives the logits, and then the value before tanh."""

    @abstractmethod
    def _build_networks(self) -> None: ...

    @abstractmethod
    def _training(self, budget: Budget) -> AbstractContextManager[PlayRound]:
        """For one call of `learn`: a function that plays up to n moves, learns, and returns the moves."""

    def _guidance(self) -> Guidance:
        usual = SIMULATIONS if self.seconds is None else MOST_SIMULATIONS
        return Guidance(
            n_simulations=int(usual if self.n_simulations is None else self.n_simulations),
            exploration=float(self.exploration),
            solve=bool(self.solve),
            leaf_batch=int(self.leaf_batch),
            virtual_loss=float(self.virtual_loss),
        )

    def _rollouts(self) -> Rollouts | None:
        return None

    def _search_each(self, questions: list[Question]) -> Iterator[SearchResult]:
        encoder, settings, stop = encoder_of(self._game), self._guidance(), Event()
        network, n_calls = self._search_network(), settings.n_simulations // settings.leaf_batch
        room = nodes_within(self.max_megabytes, self._game.n_actions, GUIDED_EDGE)
        # One more than can be used, so that only the memory limit makes a tree full.
        n_nodes = min(settings.n_simulations + 2, room)
        share = max(-(-len(questions) // n_cores()), FEWEST_TREES_PER_CORE)
        size = min(share, TREES_PER_FOREST, room // n_nodes) if self.seconds is None else 1

        def grow(group: Sequence[Question]) -> Iterator[SearchResult]:
            positions, legal, random_states = map(np.array, zip(*group, strict=True))
            evaluate = Evaluator(network, is_taped=len(group) == 1 and n_calls >= CALLS_WORTH_A_TAPE)
            forest = Forest(encoder, settings, len(group), n_nodes)
            forest.grow(evaluate, positions, legal, random_states, self._rollouts(), self.seconds, stop)
            return map(forest.result, range(len(group)))

        groups = (questions[start : start + size] for start in range(0, len(questions), size))
        while wave := list(islice(groups, n_cores())):
            with torch_threads(1):
                grown = [grow(wave[0])] if len(wave) == 1 else side_by_side(grow, wave, stop)
            while grown:
                yield from grown.pop(0)

    def _outputs(self, network: nn.Module, observation: Any) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        positions, is_batch = self._positions_of(observation)
        inputs, legal = encoder_of(self._game).inputs_of(np.array(positions, np.int64).reshape(-1, 2))
        with torch_threads(1):
            outputs = Evaluator(network)(inputs).astype(np.float64)
        return (outputs, legal) if is_batch else (outputs[0], legal[0])

    def _probabilities(self, network: nn.Module, observation: Any) -> NDArray[np.float64]:
        outputs, legal = self._outputs(network, observation)
        return softmax(legal_values(outputs[..., : self._game.n_actions], legal), axis=-1)

    def _new_network(self, n_outputs: int) -> Network:
        refuse_unknown("policy_kwargs", self.policy_kwargs, list(inspect.signature(Network).parameters)[3:])
        is_small = len(self._game.cell_bits) <= SMALL_BOARD
        self.policy_kwargs.setdefault("net_arch", [128 if is_small else self.usual_width])
        spaces, n_inputs = (self.observation_space, self.action_space), encoder_of(self._game).n_inputs
        return Network(spaces, n_inputs, n_outputs, **self.policy_kwargs)

    def _build_policy(self) -> None:
        super()._build_policy()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self._fixed_seed)
            self._build_networks()
        for network in self.policy.children():
            network.to(self.device)
        self.policy.set_training_mode(False)

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", *(f"policy.{name}.optimizer" for name, _ in self.policy.named_children())], []

    def _read_rules(self, venv: VecEnv) -> None:
        if (game := game_of(venv)) is None:
            raise UnknownTaskError(
                f"{type(self).__name__} plays games for two, such as rlnotes/ConnectFour-v0 or your own "
                "Game. On a task, use MCTS."
            )
        if self._game_name not in (None, game.key):
            raise ValueError(f"These networks were made for {self._game_name}, not {game.key}.")
        super()._read_rules(venv)

    @contextmanager
    def _driving(self, budget: Budget, scheduler: CallbackScheduler, afresh: bool) -> Iterator[Driver]:
        with self._training(budget) as play_round:
            yield SelfPlayDriver(self, self._game, budget, scheduler, play_round)

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.n_simulations is not None:
            whole_number("n_simulations", self.n_simulations, 0, MOST_SIMULATIONS)
        number("exploration", self.exploration, 0)
        flag("solve", self.solve)
        whole_number("leaf_batch", self.leaf_batch, 1, MOST_LEAVES)
        number("virtual_loss", self.virtual_loss, 0)
        number("max_megabytes", self.max_megabytes, 0.001, 100_000)
        self.opening_moves = whole_number("opening_moves", self.opening_moves)
        self.batch_size = whole_number("batch_size", self.batch_size, 1, MOST_ROWS)
        if not callable(self.learning_rate):
            number("learning_rate", self.learning_rate, 0)
