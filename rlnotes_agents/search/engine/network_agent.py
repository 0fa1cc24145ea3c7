"""What AlphaGo and AlphaZero share: their networks, the batched search, and learning from their own games."""

import inspect
import random
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from threading import Event
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from stable_baselines3.common.utils import update_learning_rate
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor, nn

from rlnotes_agents.common.base_agent import Driver
from rlnotes_agents.common.budget import Budget
from rlnotes_agents.common.callbacks import CallbackScheduler
from rlnotes_agents.common.envs.games import rules_of
from rlnotes_agents.common.envs.models import UnknownTaskError
from rlnotes_agents.common.policies.greedy import legal_values
from rlnotes_agents.common.schedules import SampledSchedule
from rlnotes_agents.common.threads import torch_threads
from rlnotes_agents.search.agent import SearchAgent
from rlnotes_agents.search.engine.batched_search import BatchedSearch, SearchSteps, Stopping, tree_at
from rlnotes_agents.search.engine.evaluator import CapturedNetwork, Evaluator
from rlnotes_agents.search.engine.networks import Network
from rlnotes_agents.search.engine.replay_buffer import Batcher
from rlnotes_agents.search.engine.results import Query, SearchResult
from rlnotes_agents.search.engine.self_play_driver import Rounds, SelfPlayDriver, SelfPlayRun
from rlnotes_agents.search.engine.tree import MOST_SIMULATIONS, NODE, room_for
from rlnotes_agents.search.engine.workers import n_cores, side_by_side, workers
from rlnotes_envs import FiniteMDP
from rlnotes_envs.checks import flag, number, refuse_unknown, whole_number
from rlnotes_envs.games import ONGOING, Rules
from rlnotes_envs.games.bitsets import BitsetRules
from rlnotes_envs.games.trial import try_network_inputs, try_symmetries

SIMULATIONS = 600
FEWEST_TREES_PER_CORE, MOST_TREES_PER_BATCH = 32, 256
MOST_LEAVES, MOST_ROWS = 1024, 65_536
SMALL_BOARD, NARROWEST_FOR_CONVOLUTIONS = 16, 5
FIRST_RATE, LAST_RATE = 2e-3, 2e-4
MAX_GRAD_NORM = 5.0
CALLS_WORTH_CAPTURING = 64
_NETWORK_ARGUMENTS = [
    name for name, each in inspect.signature(Network).parameters.items() if each.kind == each.KEYWORD_ONLY
]


class NetworkAgent(SearchAgent):
    """The environment gives only the rules. The agent plays both sides, and a timestep is one move.

    :param n_simulations: For each move, 600 unless `seconds` is given. At 0 the policy network plays alone.
    :param exploration: The c in U.
    :param solve: Back up proven wins, draws and losses as such.
    :param leaf_batch: How many leaves of one tree go to the network together.
    :param virtual_loss: How many lost games such a leaf counts as, while it waits.
    :param opening_moves: A training game starts with up to this many random moves.
    :param policy_kwargs: `net_arch` for plain layers or `channels` for convolutions, with `n_blocks`; or your
        own `network_class`, with `network_kwargs`. Also `optimizer_class` and `optimizer_kwargs`.
    """

    has_networks = True
    saved_attributes: ClassVar[tuple[str, ...]] = ()
    usual_width: ClassVar[int]
    policy: Any
    rules: Rules

    def __init__(
        self,
        policy: Any,
        env: GymEnv | str | None,
        *,
        exploration: float,
        solve: bool,
        leaf_batch: int | None,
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
        self.opening_moves, self.batch_size, self._captured = opening_moves, batch_size, CapturedNetwork()
        if learning_rate is None:
            learning_rate = SampledSchedule.sample(lambda left: LAST_RATE + left * (FIRST_RATE - LAST_RATE))
        needs_setup, kwargs = kwargs.pop("_init_setup_model", True), {"gamma": 1.0} | kwargs
        super().__init__(policy, env, learning_rate=learning_rate, _init_setup_model=False, **kwargs)
        self.policy_kwargs = dict(policy_kwargs or {})
        if needs_setup:
            self._read_rules(self._require_env())
            self._setup_model()

    @abstractmethod
    def search_steps(self) -> SearchSteps: ...

    @abstractmethod
    def search_network(self) -> nn.Module:
        """It gives the logits, and then the value before tanh."""

    @abstractmethod
    def training_rounds(self, run: SelfPlayRun) -> Rounds:
        """One call of `learn`, which takes as many rounds as it needs."""

    @abstractmethod
    def _build_networks(self) -> None: ...

    def priors(self, observation: Any) -> NDArray[np.float64]:
        """The policy network's probabilities, with no search, for one board or a batch."""
        return self._probabilities(self.search_network(), observation)

    def network_value(self, observation: Any) -> NDArray[np.float64]:
        """The value network's estimate for the player to move, from −1 to 1."""
        return np.asarray(
            np.tanh(self._outputs(self.search_network(), observation)[0][..., self.rules.n_actions])
        )

    def search_each(self, queries: list[Query]) -> Iterator[SearchResult]:
        steps, stop, subtree = self.search_steps(), Event(), queries[0].subtree if queries else None
        n_kept = subtree.n_nodes if subtree and subtree.fits(steps.edge, queries[0].legal) else 0
        room = room_for(
            n_kept + self._budget_per_move + 1, self.rules.n_actions, steps.edge, self.max_megabytes
        )
        n_fitting = int(self.max_megabytes * 1e6) // (room[0] * NODE.itemsize + room[1] * steps.edge.itemsize)
        share = max(-(-len(queries) // n_cores()), FEWEST_TREES_PER_CORE)
        size = max(min(share, MOST_TREES_PER_BATCH, n_fitting), 1) if self.seconds is None else 1
        search = partial(
            self._search_together,
            steps=steps,
            room=room,
            n_kept=n_kept,
            is_alone=len(queries) == 1,
            stop=stop,
        )
        groups = (queries[start : start + size] for start in range(0, len(queries), size))
        while wave := list(islice(groups, n_cores())):
            searched = side_by_side(search, wave, stop, self.uses_threads)
            while searched:
                yield from searched.pop(0)

    def _search_together(
        self,
        queries: Sequence[Query],
        steps: SearchSteps,
        room: tuple[int, int],
        n_kept: int,
        is_alone: bool,
        stop: Event,
    ) -> Iterator[SearchResult]:
        problem, network, n_simulations = self.problem, self.search_network(), self._budget_per_move
        # One call of a convolutional network costs as much as several positions do.
        leaf_batch = int(
            self.leaf_batch or (1 if self.has_plain_layers else min(max(n_simulations // 32, 1), 8))
        )
        states, legal, random_states, (subtree, *_) = zip(*queries, strict=True)
        slots, n_leaves = (
            problem.new_slots(states, len(queries) * (1 + leaf_batch)),
            len(queries) * n_simulations,
        )
        search = BatchedSearch(problem, steps, slots, leaf_batch, room, n_leaves, self.compiled, self.verbose)
        search.trees.random_states[:] = random_states
        if n_kept:
            subtree.copy_to(tree_at(search.trees, 0, 0), legal[0], min(n_kept, room[0] - 1), self.compiled)
        with ExitStack() as stack:
            is_frequent = is_alone and n_simulations >= CALLS_WORTH_CAPTURING * leaf_batch
            can_capture = self.compiled and "channels" not in self.policy_kwargs and self.device.type == "cpu"
            if is_frequent and can_capture:
                search.use_captured(
                    stack.enter_context(self._captured.borrowed(network, (leaf_batch, problem.n_inputs)))
                )
            search.begin(evaluate := Evaluator(network), np.array(legal))
            search.simulate(evaluate, Stopping(n_simulations, bool(self.solve), True), self.seconds, stop)
        return map(search.result, range(len(queries)))

    @property
    def _budget_per_move(self) -> int:
        usual = SIMULATIONS if self.seconds is None else MOST_SIMULATIONS
        return int(usual if self.n_simulations is None else self.n_simulations)

    @property
    def has_plain_layers(self) -> bool:
        return "net_arch" in self.policy_kwargs

    @property
    def uses_threads(self) -> bool:
        """Another library's rules need Python's lock, and may share one environment among their states."""
        return bool(self.compiled and self.problem.has_arrays)

    def batcher(self) -> Batcher:
        return Batcher(self.problem, self.generator, self.compiled, self.device)

    def gradient_step(self, network: Network, losses: dict[str, Tensor], learning_rate: float) -> None:
        """Descend the sum of the losses, and log each."""
        update_learning_rate(network.optimizer, learning_rate)
        network.optimizer.zero_grad()
        torch.stack(list(losses.values())).sum().backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), MAX_GRAD_NORM, foreach=True)
        network.optimizer.step()
        self.n_updates += 1
        for name, loss in losses.items():
            self.logger.record_mean(f"train/{name}", loss.item())
        self.logger.record("train/learning_rate", learning_rate)
        self.logger.record("train/n_updates", self.n_updates, exclude="tensorboard")

    def _new_network(self, has_policy: bool, has_value: bool, has_auxiliary: bool = False) -> Network:
        """Its outputs are the logits, the value before tanh, and the game's auxiliary target before tanh."""
        rules, n_cells = self.rules, int(np.prod(self.rules.shape))
        n_outputs = has_policy * rules.n_actions + has_value + has_auxiliary * n_cells
        per_cell = (has_policy and _moves_are_cells(rules), has_auxiliary)
        sizes = (self.problem.planes_shape, rules.n_features, n_outputs, per_cell)
        return Network((self.observation_space, self.action_space), *sizes, **self.policy_kwargs)

    def _fit_defaults_to_the_game(self) -> None:
        """Per second on a CPU, convolutions win only where a move is a cell of a wide board."""
        given, rules = self.policy_kwargs, self.rules
        refuse_unknown("policy_kwargs", given, _NETWORK_ARGUMENTS)
        if not given.keys().isdisjoint(("net_arch", "channels", "network_class")):
            return
        is_wide = min(rules.shape) >= NARROWEST_FOR_CONVOLUTIONS and not isinstance(rules, BitsetRules)
        if is_wide and _moves_are_cells(rules):
            self.policy_kwargs = {"channels": 32, "n_blocks": 3} | given
        else:
            is_small = isinstance(rules, BitsetRules) and rules.n_cells <= SMALL_BOARD
            given["net_arch"] = [128 if is_small else self.usual_width]

    def _outputs(self, network: nn.Module, observation: Any) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        states, is_batch = self._states_of(observation)
        inputs, legal = self.problem.encode(self.problem.new_slots(states), self.compiled)
        with torch_threads(1):
            outputs = Evaluator(network)(inputs).astype(np.float64)
        return (outputs, legal) if is_batch else (outputs[0], legal[0])

    def _probabilities(self, network: nn.Module, observation: Any) -> NDArray[np.float64]:
        outputs, legal = self._outputs(network, observation)
        return softmax(legal_values(outputs[..., : self.rules.n_actions], legal), axis=-1)

    def _build_policy(self) -> None:
        try_symmetries(self.rules)
        try_network_inputs(self.rules)
        super()._build_policy()
        self._fit_defaults_to_the_game()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self._fixed_seed)
            self._build_networks()
        for network in self.policy.children():
            network.to(self.device)
        self.policy.set_training_mode(False)

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", *(f"policy.{name}.optimizer" for name, _ in self.policy.named_children())], []

    @classmethod
    def _model_of(cls, venv: VecEnv) -> tuple[Rules | None, FiniteMDP | None, int | None]:
        if (rules := rules_of(venv)) is None:
            raise UnknownTaskError(
                f"{cls.__name__} plays games for two, such as rlnotes/ConnectFour-v0 or your own. "
                "On a task, use MCTS."
            )
        if rules.has_chance:
            raise UnknownTaskError(
                f"{cls.__name__} plays no games of chance, such as {rules.name}. Use MCTS or Expectimax."
            )
        return rules, None, None

    def _read_rules(self, venv: VecEnv) -> None:
        if (rules := rules_of(venv)) and self._game_name not in (None, rules.key):
            raise ValueError(f"These networks were made for {self._game_name}, not {rules.key}.")
        super()._read_rules(venv)

    @contextmanager
    def _driving(self, budget: Budget, scheduler: CallbackScheduler, afresh: bool) -> Iterator[Driver]:
        with workers(self.uses_threads) as pool:
            yield SelfPlayDriver(self, self.rules, budget, scheduler, pool, self.training_rounds)

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.gamma != 1:
            raise ValueError(
                f"{type(self).__name__} has no discount, since a game is won, drawn or lost. Leave gamma out."
            )
        if self.n_simulations is not None:
            whole_number("n_simulations", self.n_simulations, 0, MOST_SIMULATIONS)
        number("exploration", self.exploration, 0)
        flag("solve", self.solve)
        if self.leaf_batch is not None:
            whole_number("leaf_batch", self.leaf_batch, 1, MOST_LEAVES)
        number("virtual_loss", self.virtual_loss, 0)
        number("max_megabytes", self.max_megabytes, 0.001, 100_000)
        self.opening_moves = whole_number("opening_moves", self.opening_moves)
        self.batch_size = whole_number("batch_size", self.batch_size, 1, MOST_ROWS)


def _moves_are_cells(rules: Rules) -> bool:
    """With perhaps one more, for a pass."""
    return rules.n_actions - rules.shape[0] * rules.shape[1] in (0, 1) and rules.pass_action != 0


def usual_length(rules: Rules) -> float:
    """The mean number of moves in a few random games."""
    chooser, n_moves, n_games = random.Random(0), 0, 4
    for _ in range(n_games):
        state = rules.start()
        for _ in range(rules.longest_game):
            if rules.result(state) != ONGOING:
                break
            rules.play(state, chooser.choice(rules.legal_actions(state)))
            n_moves += 1
    return n_moves / n_games
