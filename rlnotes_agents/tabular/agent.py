"""The base of every tabular learner: its settings, and the choice of a driver for its rule."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from stable_baselines3.common.utils import LinearSchedule

from rlnotes_agents.common.base_agent import Driver
from rlnotes_agents.common.budget import Budget
from rlnotes_agents.common.callbacks import CallbackScheduler
from rlnotes_agents.common.compiled.randomness import RandomState, random_state
from rlnotes_agents.common.envs.models import UnknownTaskError
from rlnotes_agents.common.envs.vec_env import fingerprint
from rlnotes_agents.common.schedules import SampledSchedule
from rlnotes_agents.common.tables.agent import QTableBase
from rlnotes_agents.tabular.compiled_driver import CompiledDriver, compilable_task
from rlnotes_agents.tabular.rules import Agent, Step
from rlnotes_agents.tabular.run import Episodes, Run
from rlnotes_agents.tabular.stepwise_driver import StepwiseDriver
from rlnotes_envs.checks import flag, number, one_of

DEFAULT_EPSILON = SampledSchedule.sample(LinearSchedule(start=1.0, end=0.1, end_fraction=0.5))
AUTO_HALVING_VISITS = 30.0
AUTO_LEAST_RATE = SampledSchedule(0.0001)
VISITS_KEPT = 270  # At which "auto" has fallen to a tenth.


class TabularAgent(QTableBase):
    """Learns a table by the rule in `update`, and acts ε-greedily in it.

    :param learning_rate: α, as a number or a schedule. "1/n" averages a pair's targets. "auto" is
        30 / (29 + n) at the pair's n-th visit, and at least 0.0001.
    :param gamma: The discount.
    :param epsilon: The chance of a random action, as a number or a schedule. By default it falls from 1 to
        0.1 over the first half of the run.
    :param initial_q: A number, an array shaped as the table, or "random" for uniform values in [0, 1).
    :param compiled: False runs the rule as plain Python, where a debugger can stop in it.
    :param verbose: 1 prints the logs, and which driver runs.
    :param device: Accepted as in SB3. A table is always on the CPU.
    """

    learning_rate: Any
    exploring_starts = False
    _random_state: RandomState
    _episodes: Episodes | None = None

    def __init__(
        self,
        policy: Any = "TabularPolicy",
        env: GymEnv | str | None = None,
        learning_rate: float | Schedule | Literal["auto", "1/n"] = "auto",
        *,
        gamma: float = 0.99,
        epsilon: float | Schedule = DEFAULT_EPSILON,
        initial_q: ArrayLike | Literal["random"] = 0.0,
        compiled: bool = True,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: torch.device | str = "auto",
        _init_setup_model: bool = True,
        **unknown: Any,
    ) -> None:
        self._refuse_unknown(unknown)
        super().__init__(
            policy,
            env,
            learning_rate=learning_rate,
            policy_kwargs=policy_kwargs,
            stats_window_size=stats_window_size,
            tensorboard_log=tensorboard_log,
            verbose=verbose,
            device="cpu",
            support_multi_env=True,
            seed=seed,
        )
        self.gamma, self.epsilon, self.initial_q = gamma, epsilon, initial_q
        self.compiled = compiled
        if _init_setup_model:
            self._require_env()
            self._setup_model()

    @staticmethod
    @abstractmethod
    def update(agent: Agent, step: Step) -> None:
        """The rule: learn from one step. It is compiled, so it can use numbers, arrays and tuples."""

    def rule_settings(self) -> tuple[Any, ...]:
        """Numbers that the rule finds in `agent.settings`."""
        return ()

    def rule_memory(self) -> tuple[Any, ...]:
        """Arrays that the rule finds in `agent.memory`. Called whenever all episodes start anew."""
        return ()

    @property
    def visits(self) -> NDArray[np.int64]:
        """How many updates of each pair a rate by visits has counted."""
        return self.policy.visits.numpy()

    @property
    def exploration_rate(self) -> float:
        """ε, at this point of the run."""
        epsilon = self.epsilon
        return (
            float(epsilon(self._current_progress_remaining))
            if callable(epsilon)
            else number("epsilon", epsilon, 0, 1)
        )

    def set_env(self, env: GymEnv, force_reset: bool = True) -> None:
        super().set_env(env, force_reset)
        self.notice_new_task()

    def notice_new_task(self) -> None:
        self._stay_adaptable()

    def set_random_seed(self, seed: int | None = None) -> None:
        """Seed the agent and its environments. The global generators are left alone."""
        if seed is not None:
            self._seed_own_generators(seed)
            self.action_space.seed(seed)
            if self.env is not None:
                self.env.seed(seed)

    def dump_logs(self) -> None:
        self.logger.record("rollout/exploration_rate", self.exploration_rate)
        if not isinstance(self.learning_rate, str):
            self.logger.record("train/learning_rate", self.lr_schedule(self._current_progress_remaining))
        super().dump_logs()

    def _setup_model(self) -> None:
        self._build_policy()
        self._random_state = np.zeros(2, np.uint64)
        if self.seed is None:
            self._seed_own_generators(None)
        self.set_random_seed(self.seed)
        self._fill_table()
        self._copy_known_masks()

    def _restore(self, parameters: dict[str, Any]) -> None:
        self._build_policy()
        self.set_parameters(parameters)
        # Compiled code trusts this shape.
        self._random_state = np.array(self._random_state, np.uint64).reshape(2)

    def _stay_adaptable(self) -> None:
        """A new run or environment may bring new targets, which a worn-down step size could not follow."""
        if self.learning_rate == "auto":
            np.minimum(self.visits, VISITS_KEPT, out=self.visits)

    def _build_policy(self) -> None:
        self._check_settings()
        self.policy = self.policy_class(self.observation_space, self.action_space, **self.policy_kwargs)  # type: ignore[assignment]

    def _seed_own_generators(self, seed: int | None) -> None:
        for_learning, for_predicting = np.random.SeedSequence(seed).spawn(2)
        self._random_state[:] = random_state(for_learning)
        self._predict_generator = np.random.default_rng(for_predicting)

    def _fill_table(self) -> None:
        initial, table = self.initial_q, self.q_table
        initial = initial if isinstance(initial, str) else np.asarray(initial)
        if isinstance(initial, str):
            one_of("initial_q", initial, ("random",), besides="a number, an array")
            self._predict_generator.random(out=table)
        elif np.ndim(initial) == 0:
            if value := number("initial_q", initial.item()):
                table.fill(value)
        elif np.shape(initial) == table.shape and np.isfinite(initial).all():
            table[:] = initial
            self.initial_q = table.copy()
        else:
            raise ValueError(
                f"initial_q must be finite and shaped {table.shape}; its shape is {np.shape(initial)}."
            )

    def _check_settings(self) -> None:
        number("gamma", self.gamma, 0, 1)
        flag("compiled", self.compiled)
        self.rule_settings()
        if not isinstance(self.learning_rate, str):
            rate, by_visits = SampledSchedule.of("learning_rate", self.learning_rate, high=1), (0.0, 0.0)
        elif one_of("learning_rate", self.learning_rate, ("auto", "1/n"), "a number, a schedule") == "auto":
            rate, by_visits = AUTO_LEAST_RATE, (self._first_auto_rate(), AUTO_HALVING_VISITS)
        else:
            rate, by_visits = SampledSchedule(0.0), (1.0, 1.0)
        self.lr_schedule = rate
        self._curves = rate, by_visits, SampledSchedule.of("epsilon", self.epsilon, high=1)

    def _rule(self) -> Callable[[Agent, Step], None]:
        return self.update

    def _renew(self, memory: Any) -> Any:
        """The memory of the episodes under way, after the user may have changed the table or a setting."""
        return memory

    def _first_auto_rate(self) -> float:
        return 1.0

    @contextmanager
    def _driving(self, budget: Budget, scheduler: CallbackScheduler, afresh: bool) -> Iterator[Driver]:
        if afresh:
            self._stay_adaptable()
        run = Run(self, budget, scheduler)
        driver = self._choose_driver(run)
        # A run that an error cuts short leaves no episodes to go on with.
        episodes, self._episodes = self._episodes, None
        if afresh or self._last_obs is None or episodes is None:
            driver.begin_episodes()
        elif episodes.driver is type(driver) and episodes.fingerprint == fingerprint(run.venv):
            run.resume(episodes)
        else:
            driver.begin_episodes()
        try:
            yield driver
        finally:
            self.count(budget, self.num_timesteps, self._episode_num)
        run.episodes.fingerprint = fingerprint(run.venv)
        self._episodes = run.episodes

    def _choose_driver(self, run: Run) -> CompiledDriver | StepwiseDriver:
        try:
            if run.is_plain_python:
                raise UnknownTaskError("NUMBA_DISABLE_JIT is set" if self.compiled else "compiled=False")
            if unknown := run.scheduler.unknown:
                raise UnknownTaskError(f"the callback {type(unknown).__name__} must see every step")
            driver = CompiledDriver(run, compilable_task(run.venv))
        except UnknownTaskError as reason:
            if self.verbose:
                print(f"Using the stepwise driver, because {reason}.")
            return StepwiseDriver(run)
        if self.verbose:
            print("Using the compiled driver.")
        return driver

    def _schedule_names(self) -> tuple[str, ...]:
        return ("learning_rate", "epsilon")

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_episodes", "_curves"]
