"""The base of the search agents: what they plan on, and SB3's interface over one `search_each`."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.vec_env import VecEnv, VecTransposeImage

from rlnotes_agents.common.base_agent import BaseAgent, Driver
from rlnotes_agents.common.budget import Budget
from rlnotes_agents.common.callbacks import CallbackScheduler
from rlnotes_agents.common.envs.games import rules_named, rules_of
from rlnotes_agents.common.envs.loop import EnvironmentLoop, EpisodesUnderWay, Masks, Transition
from rlnotes_agents.common.envs.models import UnknownTaskError, as_env, find_task, inner_envs
from rlnotes_agents.common.policies.greedy import as_masks
from rlnotes_agents.common.policies.predicting import check_spaces
from rlnotes_agents.search.engine.environments import EnvironmentProblem, check_copyable
from rlnotes_agents.search.engine.games import GameProblem
from rlnotes_agents.search.engine.results import Query, SearchResult
from rlnotes_agents.search.engine.simulator import Problem
from rlnotes_agents.search.engine.tasks import TaskProblem
from rlnotes_envs import FiniteMDP, TabularEnv
from rlnotes_envs.checks import number
from rlnotes_envs.games import Rules
from rlnotes_envs.games.game_env import GameEnv
from rlnotes_envs.games.rules import CHANCE, Games

_TWO_WORDS = np.array([1, 0x9E3779B97F4A7C15], np.uint64)


class SearchPolicy(BasePolicy):
    """Holds what a search agent has learned. The agent itself does the searching."""

    def _predict(self, observation: Any, deterministic: bool = False) -> torch.Tensor:
        raise TypeError("A search needs its agent's rules and budget. Call model.predict().")


class SearchAgent(BaseAgent):
    """Plans on a game's rules, a task's model or copies of an environment, and never steps the real one.

    :param gamma: The discount on a task or an environment. Games have none.
    :param seconds: A limit on the time for each move.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"SearchPolicy": SearchPolicy}
    has_networks: ClassVar[bool] = False
    plans_on_copies: ClassVar[bool] = False
    saved_attributes: ClassVar[tuple[str, ...]] = (
        *("mdp", "_game_name", "_time_limit"),
        *("_generator", "_predict_generator", "_fixed_seed"),
    )

    action_space: spaces.Discrete[np.int64]
    rules: Rules | None = None
    mdp: FiniteMDP | None = None
    episodes_under_way: EpisodesUnderWay | None = None
    _game_name: str | None = None
    _time_limit: int | None = None
    _generator: np.random.Generator
    _predict_generator: np.random.Generator
    _fixed_seed: int
    _problem_at_gamma: tuple[float, Problem] | None = None

    def __init__(
        self,
        policy: Any,
        env: GymEnv | str | None,
        *,
        learning_rate: Any = 0.0,
        gamma: float = 0.99,
        seconds: float | None = None,
        compiled: bool = True,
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
            compiled=compiled,
            stats_window_size=stats_window_size,
            tensorboard_log=tensorboard_log,
            verbose=verbose,
            seed=seed,
            device=device if self.has_networks and device != "auto" else "cpu",
            support_multi_env=True,
        )
        if _init_setup_model:
            self._read_rules(self._require_env())
            self._setup_model()

    @abstractmethod
    def search_each(self, queries: list[Query]) -> Iterator[SearchResult]:
        """The algorithm. Results come one at a time, since each keeps its tree alive."""

    def search(self, observation: Any, action_masks: ArrayLike | None = None) -> SearchResult:
        """Search from one observation, and return the tree as data."""
        states, _ = self._states_of(observation)
        if len(states) != 1:
            raise ValueError(f"search() takes one observation, not {len(states)}.")
        if self.mdp is not None and self.mdp.is_final(states[0]):
            raise ValueError(f"State {states[0]} is finished: nobody acts from it.")
        [result] = self.search_each(self.queries_for(states, action_masks, self._predict_generator))
        return result

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: ArrayLike | None = None,
    ) -> tuple[Any, Any]:
        """The move that a search finds. If deterministic, it depends only on the seed and the position."""
        states, is_batch = self._states_of(observation)
        actions = self._actions_in(states, action_masks, None if deterministic else self._predict_generator)
        return (actions if is_batch else actions[0]) + self.action_space.start, state

    def search_state(
        self, state: Any, action_masks: ArrayLike | None = None, subtree: SearchResult | None = None
    ) -> SearchResult:
        """A deterministic search from one of the game's own states.

        :param subtree: What an earlier search found below this state: `found.child(move).child(reply)`. The
            new search adds its simulations to those.
        """
        self._check_settings()
        if self.rules is None:
            raise TypeError("search_state() takes a state of a game. Elsewhere, call search().")
        self.rules.check_playable(state)
        [query] = self.queries_for([state], action_masks, None)
        kept = subtree.subtree if subtree and not self.rules.has_chance else None
        [result] = self.search_each([query._replace(subtree=kept)])
        return result

    def predict_state(self, state: Any, action_masks: ArrayLike | None = None) -> int:
        """The move of a deterministic `predict`, from one of the game's own states."""
        return self.search_state(state, action_masks).action

    def action_probabilities(
        self, observation: Any, action_masks: ArrayLike | None = None
    ) -> NDArray[np.float64]:
        """1 for the move of a deterministic `predict`."""
        actions, _ = self.predict(observation, deterministic=True, action_masks=action_masks)
        indices = np.asarray(actions - self.action_space.start)
        return np.asarray(indices[..., None] == np.arange(self.action_space.n), np.float64)

    def q_values(self, observation: Any) -> NDArray[np.float64]:
        """The values that a deterministic search finds."""
        states, is_batch = self._states_of(observation)
        values = [result.values for result in self.search_each(self.queries_for(states, None, None))]
        return np.array(values if is_batch else values[0])

    def begin_episodes(self) -> None:
        """A search carries nothing from one step to the next."""

    def act(self, observations: Any, legal: Masks) -> NDArray[np.int64]:
        states, _ = self._states_of(observations)
        actions = self._actions_in(states, legal, self._generator)
        self.learn_from(states, actions.tolist())
        return np.asarray(actions + self.action_space.start)

    def observe(self, transition: Transition) -> None:
        if transition.dones.any():
            self._end_rollout()

    def learn_from(self, states: Sequence[Any], actions: Sequence[int]) -> None:
        """In `learn`, the search has chosen these moves."""

    @property
    def problem(self) -> Any:
        """What it plans on."""
        if self._problem_at_gamma is None or self._problem_at_gamma[0] != self.gamma:
            self._problem_at_gamma = self.gamma, self._new_problem()
        return self._problem_at_gamma[1]

    @property
    def generator(self) -> np.random.Generator:
        """What `learn` draws from."""
        return self._generator

    def current_learning_rate(self, progress_remaining: float | None = None) -> float:
        rate = self.learning_rate
        if callable(rate):
            rate = rate(
                self.learning_rate_progress_remaining if progress_remaining is None else progress_remaining
            )
        return number("learning_rate", rate, 0)

    def moves_in(self, games: Games) -> list[tuple[Any, int]]:
        """For lists of both players' actions, or a game's records, each state with the action taken there."""
        if self.rules is None:
            raise TypeError("imitate() takes the moves of a game. On a task, call learn().")
        self._check_settings()
        moves = [
            move
            for game in self.rules.read_games(games)
            for move in game
            if self.rules.mover(move[0]) != CHANCE
        ]
        if not moves:
            raise ValueError("imitate() got no moves to learn from.")
        return moves

    def queries_for(
        self, states: Sequence[Any], action_masks: ArrayLike | None, generator: np.random.Generator | None
    ) -> list[Query]:
        """With no generator, each search's random numbers depend only on the seed and its state."""
        problem = self.problem
        legal = problem.masks_of(states)
        if action_masks is not None:
            legal = legal & as_masks(action_masks, legal.shape)
        if not legal.any(axis=1).all():
            raise ValueError("No action is legal here, by the rules and the action mask together.")
        seeds = [
            int(generator.random() * 2**53)
            if generator
            else hash((self._fixed_seed, problem.seed_of(state))) % 2**64
            for state in states
        ]
        return list(map(Query, states, legal, np.array(seeds, np.uint64)[:, None] * _TWO_WORDS))

    def set_env(self, env: GymEnv, force_reset: bool = True) -> None:
        super().set_env(env, force_reset)
        self.notice_new_task()

    def notice_new_task(self) -> None:
        self._read_rules(self._require_env())

    def set_random_seed(self, seed: int | None = None) -> None:
        """Seed the agent and its environments. The global generators are left alone."""
        if seed is not None or not hasattr(self, "_generator"):
            self._generator, self._predict_generator, fixed = np.random.default_rng(seed).spawn(3)
            self._fixed_seed = int(fixed.integers(2**62))
        if seed is not None and self.env is not None:
            self.env.seed(seed)

    def _states_of(self, observation: Any) -> tuple[list[Any], bool]:
        self._check_settings()
        return self.problem.states_of(observation)  # type: ignore[no-any-return]

    def _actions_in(
        self, states: Sequence[Any], action_masks: ArrayLike | None, generator: np.random.Generator | None
    ) -> NDArray[np.int64]:
        results = self.search_each(self.queries_for(states, action_masks, generator))
        return np.array([result.action for result in results], np.int64)

    @contextmanager
    def _driving(self, budget: Budget, scheduler: CallbackScheduler, afresh: bool) -> Iterator[Driver]:
        self._end_rollout = scheduler.end_rollout
        try:
            with EnvironmentLoop(self, budget, scheduler).running(afresh) as loop:
                yield loop
        finally:
            del self._end_rollout

    def _read_rules(self, venv: VecEnv) -> None:
        rules, mdp, time_limit = self._model_of(venv)
        self.rules, self.mdp, self._time_limit = rules, mdp, time_limit
        self._game_name, self._problem_at_gamma = rules and rules.key, None  # type: ignore[assignment]
        if hasattr(self, "policy") and rules is None and mdp is None:
            self._problem_at_gamma = self.gamma, self._new_problem()  # It must see the steps from now on.

    @classmethod
    def _model_of(cls, venv: VecEnv) -> tuple[Rules | None, FiniteMDP | None, int | None]:
        """A game's rules, or a task's model and time limit, or else neither, for planning on copies."""
        try:
            if rules := rules_of(venv):
                return rules, None, None
            mdp, time_limit = find_task(venv)
            if not mdp.is_fully_observed:
                raise UnknownTaskError("some of its states look alike")
        except UnknownTaskError as no_model:
            if not cls.plans_on_copies:
                raise _cannot_plan(
                    f"{no_model}. It needs a game or a task's model; MCTS can do without"
                ) from None
            try:
                check_copyable(venv)
            except UnknownTaskError as no_copies:
                raise _cannot_plan(f"it has no model, and {no_copies}") from None
            return None, None, None
        return None, mdp, time_limit

    def _new_problem(self) -> Problem:
        if self.rules is not None:
            needs_envs = self.env is not None and not self.rules.observation_fixes_state
            envs = [env.unwrapped for env in inner_envs(self._require_env())] if needs_envs else []
            return GameProblem(self.rules, envs, self.has_networks)
        if self.mdp is not None:
            return TaskProblem(self.mdp, self._time_limit, self.gamma)
        return EnvironmentProblem(self.env, int(self.action_space.n), self.gamma)

    def _setup_model(self) -> None:
        self._check_settings()
        self.set_random_seed(self.seed)
        self._build_policy()

    def _build_policy(self) -> None:
        self.policy = self.policy_class(self.observation_space, self.action_space)

    def _restore(self, parameters: dict[str, Any]) -> None:
        self.rules = None if self._game_name is None else rules_named(self._game_name)
        if self.mdp is not None and (self.rules is not None or not self.mdp.is_fully_observed):
            raise ValueError("A search has either a game, or a model whose states all look different")
        if self.rules is not None:
            check_spaces(self, GameEnv(self.rules))
        elif self.mdp is not None or not self.plans_on_copies:
            check_spaces(self, TabularEnv(self.mdp))  # type: ignore[arg-type]
        self._build_policy()
        self.set_parameters(parameters)

    def _adopt(self, venv: VecEnv) -> None:
        super()._adopt(venv)
        self._read_rules(venv)

    def _check_settings(self) -> None:
        number("gamma", self.gamma, 0, 1)
        if self.seconds is not None:
            number("seconds", self.seconds, 0)
        if not callable(self.learning_rate):
            number("learning_rate", self.learning_rate, 0)

    @classmethod
    def _wrap_env(cls, env: GymEnv, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        venv = super()._wrap_env(as_env(env), verbose, monitor_wrapper)
        venv = venv.venv if isinstance(venv, VecTransposeImage) else venv
        cls._model_of(venv)
        return venv


def _cannot_plan(reason: str) -> UnknownTaskError:
    return UnknownTaskError(f"This search cannot plan on this environment, because {reason}.")
