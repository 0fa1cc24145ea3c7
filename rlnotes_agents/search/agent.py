"""The base of the search agents: what they plan on, and SB3's interface over one `_search_each`."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.vec_env import VecEnv

from rlnotes_agents.common.arguments import check_environment, check_not_reset_pair
from rlnotes_agents.common.compiled.randomness import RandomState
from rlnotes_agents.common.envs.games import game_named, game_of
from rlnotes_agents.common.envs.models import UnknownTaskError, task_of
from rlnotes_agents.common.exact.bellman import NEARLY_UNDISCOUNTED
from rlnotes_agents.common.policies.greedy import as_masks
from rlnotes_agents.common.policies.predicting import check_spaces
from rlnotes_agents.common.stepping_agent import SteppingAgent
from rlnotes_agents.common.tables.rows import Rows
from rlnotes_agents.common.vector_driver import Masks, Transition
from rlnotes_agents.search.results import SearchResult
from rlnotes_envs import FiniteMDP, TabularEnv
from rlnotes_envs.checks import number
from rlnotes_envs.games import Game
from rlnotes_envs.games.game_env import GameEnv
from rlnotes_envs.games.positions import Position, as_mask, check_playable, positions_of


class Question(NamedTuple):
    """What to search."""

    position: Position
    legal: NDArray[np.bool_]
    random_state: RandomState


class SearchPolicy(BasePolicy):
    """Holds what a search agent has learned. The agent itself does the searching."""

    def _predict(self, observation: Any, deterministic: bool = False) -> torch.Tensor:
        raise TypeError("A search needs its agent's rules and budget. Call model.predict().")


class SearchAgent(SteppingAgent):
    """Plans on a game's rules or a task's model, and never touches the environment to do so.

    :param gamma: The discount on a task. Games have none.
    :param seconds: A limit on the time for each move.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"SearchPolicy": SearchPolicy}
    action_space: spaces.Discrete[np.int64]
    has_networks: ClassVar[bool] = False
    mdp: FiniteMDP | None = None
    _game_name: str | None = None
    _time_limit: int | None = None

    def __init__(
        self,
        policy: Any,
        env: GymEnv | str | None,
        *,
        learning_rate: Any = 0.0,
        gamma: float = 0.99,
        seconds: float | None = None,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: torch.device | str = "auto",
        _init_setup_model: bool = True,
        **unknown: Any,
    ) -> None:
        self._refuse_unknown(unknown)
        self.gamma, self.seconds = gamma, seconds
        super().__init__(
            policy,
            env,
            learning_rate=learning_rate,
            stats_window_size=stats_window_size,
            tensorboard_log=tensorboard_log,
            verbose=verbose,
            seed=seed,
            device=device if self.has_networks else "cpu",
            support_multi_env=True,
        )
        if _init_setup_model:
            self._read_rules(self._require_env())
            self._setup_model()

    @property
    def game(self) -> type[Game] | None:
        return None if self._game_name is None else self._game

    @property
    def _discount(self) -> float:
        """At γ = 1, walking into a wall would tie with walking to the goal."""
        return -1.0 if self.mdp is None else min(float(self.gamma), NEARLY_UNDISCOUNTED)

    def search(self, observation: Any, action_masks: ArrayLike | None = None) -> SearchResult:
        """Search from one observation, and return the tree as data."""
        questions, _ = self._questions(observation, action_masks, self._predict_generator)
        if len(questions) != 1:
            raise ValueError(f"search() takes one observation, not {len(questions)}.")
        if self.mdp is not None and self.mdp.is_final(state := questions[0].position[0]):
            raise ValueError(f"State {state} is finished: nobody acts from it.")
        [result] = self._search_each(questions)
        return result

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: ArrayLike | None = None,
    ) -> tuple[NDArray[np.int64], Any]:
        """The move that a search finds. If deterministic, it depends only on the seed and the position."""
        generator = None if deterministic else self._predict_generator
        questions, is_batch = self._questions(observation, action_masks, generator)
        actions = [result.action for result in self._search_each(questions)]
        return np.array(actions if is_batch else actions[0], np.int64), state

    def action_probabilities(
        self, observation: Any, action_masks: ArrayLike | None = None
    ) -> NDArray[np.float64]:
        """1 for the move of a deterministic `predict`."""
        actions, _ = self.predict(observation, deterministic=True, action_masks=action_masks)
        return np.asarray(actions[..., None] == np.arange(self.action_space.n), np.float64)

    def q_values(self, observation: Any) -> NDArray[np.float64]:
        """The values that a deterministic search finds."""
        questions, is_batch = self._questions(observation, None, None)
        values = [result.values for result in self._search_each(questions)]
        return np.array(values if is_batch else values[0])

    def set_env(self, env: GymEnv, force_reset: bool = True) -> None:
        super().set_env(env, force_reset)
        assert self.env is not None
        self._read_rules(self.env)

    def notice_new_task(self) -> None:
        self._read_rules(self._require_env())

    def set_random_seed(self, seed: int | None = None) -> None:
        """Seed the agent and its environments. The global generators are left alone."""
        if seed is not None or not hasattr(self, "_generator"):
            self._generator, self._predict_generator, fixed = np.random.default_rng(seed).spawn(3)
            self._fixed_seed = int(fixed.integers(2**62))
        if seed is not None and self.env is not None:
            self.env.seed(seed)

    @abstractmethod
    def _search_each(self, questions: list[Question]) -> Iterator[SearchResult]:
        """One at a time, since each result keeps its tree alive."""

    def _questions(
        self, observation: Any, action_masks: ArrayLike | None, generator: np.random.Generator | None
    ) -> tuple[list[Question], bool]:
        self._check_settings()
        positions, is_batch = self._positions_of(observation)
        legal = self._legal_in(positions)
        if action_masks is not None:
            legal = legal & as_masks(action_masks, legal.shape)
        if not legal.any(axis=1).all():
            raise ValueError("No action is legal here, by the rules and the action mask together.")
        seeds = [
            int(generator.random() * 2**53) if generator else hash((self._fixed_seed, *position)) % 2**64
            for position in positions
        ]
        states = np.array(seeds, np.uint64)[:, None] * np.array([1, 0x9E3779B97F4A7C15], np.uint64)
        return list(map(Question, positions, legal, states)), is_batch

    def _positions_of(self, observation: Any) -> tuple[list[Position], bool]:
        if self.game is None:
            states = Rows(self.observation_space).of(observation)
            return [(state, 0) for state in states.ravel().tolist()], states.ndim > 0
        check_not_reset_pair(observation)
        positions, is_batch = positions_of(self.game, observation)
        for position in positions:
            check_playable(self.game, position)
        return positions, is_batch

    def _legal_in(self, positions: list[Position]) -> NDArray[np.bool_]:
        if self.mdp is not None:
            return self.mdp.legal[[state for state, _ in positions]]
        return as_mask(self._game, [self._game.legal_moves(*position) for position in positions])

    def _read_rules(self, venv: VecEnv) -> None:
        if game := game_of(venv):
            self._game, self._game_name, self.mdp = game, game.key, None
        else:
            self._game_name, (self.mdp, self._time_limit) = None, task_of(venv)

    def _setup_model(self) -> None:
        self._check_settings()
        self.set_random_seed(self.seed)
        self._build_policy()

    def _build_policy(self) -> None:
        self.policy = self.policy_class(self.observation_space, self.action_space)

    def _restore(self, parameters: dict[str, Any]) -> None:
        if self._game_name is not None:
            self._game = game_named(self._game_name)
        task = TabularEnv(self.mdp) if self.game is None else GameEnv(self.game)  # type: ignore[arg-type]
        check_spaces(self, task)
        if self.mdp is not None and (self.game is not None or not self.mdp.is_fully_observed):
            raise ValueError("A search has either a game, or a model whose states all look different")
        self._build_policy()
        self.set_parameters(parameters)

    def _adopt(self, venv: VecEnv) -> None:
        super()._adopt(venv)
        self._read_rules(venv)

    def _check_settings(self) -> None:
        number("gamma", self.gamma, 0, 1)
        if self.seconds is not None:
            number("seconds", self.seconds, 0)

    @staticmethod
    def _wrap_env(env: GymEnv, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        check_environment(env)
        try:
            if game_of(env) is None and not task_of(env).mdp.is_fully_observed:
                raise UnknownTaskError("some of its states look alike")
        except UnknownTaskError as reason:
            raise UnknownTaskError(
                f"A search cannot plan on this environment, because {reason}. It needs one of our games or "
                "tasks, your own Game or table, or Gymnasium's FrozenLake, CliffWalking or Taxi."
            ) from None
        return BaseAlgorithm._wrap_env(env, verbose, monitor_wrapper)

    def _act(self, observations: Any, legal: Masks) -> NDArray[np.int64]:
        questions, _ = self._questions(observations, legal, self._generator)
        return np.array([result.action for result in self._search_each(questions)])

    def _remember(self, transition: Transition) -> bool:
        return bool(transition.stopped.any())

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_game"]
