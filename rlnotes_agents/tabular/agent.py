"""The base of every tabular learner: its settings, and the choice of a driver for its rule."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from stable_baselines3.common.utils import LinearSchedule

from rlnotes_agents.common.base_agent import Driver
from rlnotes_agents.common.budget import Budget
from rlnotes_agents.common.callbacks import CallbackScheduler
from rlnotes_agents.common.compiled.randomness import RandomState, random_state, seeded_as_in_compiled_code
from rlnotes_agents.common.compiled.user_code import check_is_plain, draws_from_global_generators
from rlnotes_agents.common.envs.models import UnknownTaskError
from rlnotes_agents.common.envs.vec_env import fingerprint
from rlnotes_agents.common.policies.greedy import legal_values
from rlnotes_agents.common.schedules import SEGMENTS, SampledSchedule
from rlnotes_agents.common.tables.agent import QTableBase
from rlnotes_agents.tabular.drivers.compiled import CompiledDriver, compilable_task
from rlnotes_agents.tabular.drivers.run import Episodes, HeldBack, Run, Setup
from rlnotes_agents.tabular.drivers.starts import NO_STARTS, exploring_starts_of
from rlnotes_agents.tabular.drivers.stepwise import StepwiseDriver
from rlnotes_agents.tabular.memory.learned_model import LearnedModel, Memory
from rlnotes_agents.tabular.memory.ties import ways_out
from rlnotes_agents.tabular.rules import NOT_CHOSEN, Agent, Step
from rlnotes_envs.checks import flag, number, one_of

SLOW_EPSILON = SampledSchedule.sample(LinearSchedule(start=1.0, end=0.1, end_fraction=0.5))
VISITS_KEPT = 270
# "auto" stops falling at about this many visits.
MOST_AUTO_VISITS = 300_000.0


def quick_epsilon(start: float = 0.3) -> SampledSchedule:
    """On-policy values change with ε, so they need most of the run to settle once it stands still.

    Those of a wholly random walk can be so low, as on the cliff, that staying put looks better ever after.
    """
    return SampledSchedule.sample(LinearSchedule(start=start, end=0.1, end_fraction=0.2))


def auto_rate(start: float, middle: float, end: float) -> SampledSchedule:
    """For a rate of h / (h + n − 1) at a pair's n-th visit, where h takes these values in a run.

    It weighs about the last 1/h of the visits. So a large h forgets poor early targets, and a small one
    averages out the noise.
    """
    halves = np.geomspace(start, middle, SEGMENTS // 2 + 1)[:-1], np.geomspace(middle, end, SEGMENTS // 2 + 1)
    return SampledSchedule(np.concatenate(halves) / MOST_AUTO_VISITS)


class TabularAgent(QTableBase):
    """Learns a table by the rule in `update`, and acts ε-greedily in it.

    :param learning_rate: α, as a number or a schedule. "1/n" averages a pair's targets. "auto" is
        h / (h + n − 1) at the pair's n-th visit, where h falls from 300 to 15 over the run.
    :param gamma: The discount.
    :param epsilon: The chance of a random action, as a number or a schedule. By default it falls from 1 to
        0.1 over the first half of the run, or for the Sarsa rules from 0.3 or 0.5 over the first fifth.
    :param initial_q: A number, an array shaped as the table, or "random" for uniform values in [0, 1).
    :param average_reward: For a task without end: no discount, and each reward less the mean reward R̄. It
        needs the rule `update_without_end` (Sutton and Barto, section 10.3).
    :param average_reward_step: β, in R̄ += β·δ.
    :param compiled: False runs the rule as plain Python, where a debugger can stop in it.
    :param verbose: 1 prints the logs, and which driver runs.
    :param device: Accepted as in SB3. A table is always on the CPU.
    """

    saved_attributes: ClassVar[tuple[str, ...]] = ("_random_state", "_held_back")
    learned_attributes: ClassVar[tuple[str, ...]] = ("_mean_reward", "_model")

    default_epsilon: ClassVar[float | SampledSchedule] = SLOW_EPSILON
    auto_schedule: ClassVar[SampledSchedule] = auto_rate(300, 100, 15)

    learning_rate: Any
    lr_schedule: SampledSchedule
    exploring_starts = False
    _random_state: RandomState
    _mean_reward: NDArray[np.float64] | None = None
    _learned_model: LearnedModel | None = None
    _given_outcomes: NDArray[Any] | None = None
    _episodes: Episodes | None = None
    _ways_out: tuple[Any, NDArray[np.float64], NDArray[np.intp]] | None = None

    def __init__(
        self,
        policy: Any = "TabularPolicy",
        env: GymEnv | str | None = None,
        learning_rate: float | Schedule | Literal["auto", "1/n"] = "auto",
        *,
        gamma: float = 0.99,
        epsilon: float | Schedule | None = None,
        initial_q: ArrayLike | Literal["random"] = 0.0,
        average_reward: bool = False,
        average_reward_step: float = 0.01,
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
            compiled=compiled,
        )
        self.gamma, self.initial_q = gamma, initial_q
        self.epsilon: float | Schedule = self.default_epsilon if epsilon is None else epsilon
        self.average_reward, self.average_reward_step = average_reward, average_reward_step
        self._abandoned: list[HeldBack] = []
        if _init_setup_model:
            self._require_env()
            self._setup_model()

    @staticmethod
    @abstractmethod
    def update(agent: Agent, step: Step) -> None:
        """The rule: learn from one step. It is compiled, so it can use numbers, arrays and tuples."""

    @staticmethod
    def update_without_end(agent: Agent, step: Step) -> None:
        """The rule for `average_reward=True`. Its settings are (β,), and its memory is ([R̄],)."""

    @staticmethod
    def catch_up(agent: Agent, steps: NDArray[Any], future: float, learning_rate: float) -> None:
        """Learn from the `RecentSteps` of an episode that is abandoned, as at a time limit.

        :param future: Q of the state and action that would have come next.
        """

    def rule_settings(self) -> tuple[Any, ...]:
        """Numbers that the rule finds in `agent.settings`."""
        return (float(self.average_reward_step),) if self.average_reward else ()

    def rule_memory(self) -> tuple[Any, ...]:
        """Arrays that the rule finds in `agent.memory`. Called whenever all episodes start anew."""
        if self.average_reward and self._mean_reward is None:
            self._mean_reward = np.zeros(1)
        return (self._mean_reward,) if self.average_reward else ()

    @property
    def mean_reward(self) -> float:
        """R̄, in the average-reward form."""
        return 0.0 if self._mean_reward is None else self._mean_reward.item()

    @property
    def learned_model(self) -> LearnedModel:
        """What a rule has told it to `remember`. It outlasts episodes, and goes into checkpoints."""
        model = self._learned_model
        if model is None or model.memory.firsts.shape != self.q_table.shape:
            model = LearnedModel(self.q_table.shape, model.outcomes if model else self._given_outcomes)
            self._learned_model, self._given_outcomes = model, None
        return model

    @property
    def visits(self) -> NDArray[np.int64]:
        """How many updates of each pair a rate by visits has counted."""
        return self.policy.visits.numpy()

    @property
    def exploration_rate(self) -> float:
        """ε, at this point of the run."""
        epsilon = self.epsilon
        return (
            float(epsilon(self.progress_remaining)) if callable(epsilon) else number("epsilon", epsilon, 0, 1)
        )

    def set_env(self, env: GymEnv, force_reset: bool = True) -> None:
        super().set_env(env, force_reset)
        self.notice_new_task()

    def notice_new_task(self) -> None:
        self._stay_adaptable()
        if self._model:
            self.learned_model.forget()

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
            self.logger.record("train/learning_rate", self.lr_schedule(self.learning_rate_progress_remaining))
        if self.average_reward:
            self.logger.record("train/mean_reward", self.mean_reward)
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
        # Compiled code trusts these.
        self._random_state = np.array(self._random_state, np.uint64).reshape(2)
        if self._mean_reward is not None:
            self._mean_reward = np.array(self._mean_reward, np.float64).reshape(1)
        if self._given_outcomes is not None:
            self._learned_model = self.learned_model

    @property
    def _model(self) -> tuple[NDArray[Any]] | None:
        """The learned model as data, if there is one."""
        if self._learned_model is None and self._given_outcomes is None:
            return None
        return (self.learned_model.outcomes,)

    @_model.setter
    def _model(self, data: Any) -> None:
        self._learned_model, self._given_outcomes = None, None if data is None else np.ravel(data)

    @property
    def _held_back(self) -> list[HeldBack]:
        """The steps that wait for their update. A loaded agent learns from them before its first step."""
        return self._abandoned + (self._episodes.held_back() if self._episodes else [])

    @_held_back.setter
    def _held_back(self, steps: list[HeldBack]) -> None:
        self._abandoned = list(steps)

    def _greedy(self, rows: NDArray[np.intp] | slice, legal: NDArray[np.bool_]) -> NDArray[np.int64]:
        first_best = super()._greedy(rows, legal)
        if not self._breaks_ties or not (self._model and len(outcomes := self.learned_model.outcomes)):
            return first_best
        moment = self._n_runs, self.num_timesteps, self._learned_model
        known = self._ways_out
        if known is None or known[0] != moment or not np.array_equal(known[1][rows], self.q_table[rows]):
            actions = ways_out(legal_values(self.q_table, self.policy.mask_table), outcomes)
            known = self._ways_out = moment, self.q_table.copy(), actions
        is_as_learned = (legal == self.policy.mask_table[rows]).all(axis=-1)
        return np.where(is_as_learned, known[2][rows] + int(self.action_space.start), first_best)

    @property
    def _breaks_ties(self) -> bool:
        """Whether going round in circles can look as good as arriving."""
        return self.gamma == 1 and not self.average_reward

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
        number("average_reward_step", self.average_reward_step, 0, 1)
        if flag("average_reward", self.average_reward) and not self._goes_with_update("update_without_end"):
            raise TypeError(
                f"For average_reward=True, {type(self).__name__} needs its own update_without_end(), "
                "as QLearning and Sarsa have."
            )
        self.rule_settings()
        if not isinstance(self.learning_rate, str):
            rate, by_visits = SampledSchedule.of("learning_rate", self.learning_rate, high=1), (0.0, 0.0, 0.0)
        elif one_of("learning_rate", self.learning_rate, ("auto", "1/n"), "a number, a schedule") == "auto":
            # Among many actions, the best-looking one is more often just lucky, so more is averaged.
            share, first = min(max(12 / int(self.action_space.n), 0.2), 1), self._first_auto_rate()
            rate, by_visits = (
                SampledSchedule(share * self.auto_schedule.values),
                (first, 0.0, MOST_AUTO_VISITS / first),
            )
        else:
            rate, by_visits = SampledSchedule(0.0), (1.0, 1.0, 0.0)
        self.lr_schedule, self._by_visits = rate, by_visits
        self._epsilon_schedule = SampledSchedule.of("epsilon", self.epsilon, high=1)

    def _first_auto_rate(self) -> float:
        return 1.0

    def _goes_with_update(self, name: str) -> bool:
        """False where a subclass has changed `update`, and inherits this method from the old rule."""
        owner = next(kind for kind in type(self).__mro__ if {"update", name} & vars(kind).keys())
        return name in vars(owner)

    @property
    def _rule(self) -> Any:
        rule = self.update_without_end if self.average_reward else self.update
        check_is_plain(rule)
        return rule

    def _renew(self, memory: Any) -> Any:
        """The memory of the episodes under way, after the user may have changed the table or a setting."""
        is_lasting = self.average_reward or isinstance(memory, Memory)
        return self.rule_memory() if is_lasting else memory

    def _set_up(self, episodes: Episodes, has_new_settings: bool = False) -> Setup:
        if has_new_settings:
            self._check_settings()
        memory = episodes.memory = self._renew(episodes.memory)
        # A rule that keeps the model itself needs no second one.
        is_recorded = self._breaks_ties and not isinstance(memory, Memory)
        agent = Agent(
            *(self.q_table, self.policy.mask_table, self.visits, float(self.gamma), self.rule_settings()),
            *(memory, self._by_visits, self._random_state, episodes.next_actions),
            model=self.learned_model.memory if is_recorded else None,
            has_masks=True,
        )
        return Setup(agent, self._rule, self.lr_schedule, self._epsilon_schedule)

    def _new_memory(self, ended: Episodes | None) -> Any:
        """For episodes that start anew. Those that are abandoned end as at a time limit."""
        waiting, self._abandoned = self._abandoned + (ended.held_back() if ended else []), []
        memory = self.rule_memory()
        if waiting and self._goes_with_update("catch_up"):
            agent = self._set_up(Episodes(memory, np.zeros(0, np.uint32))).agent
            rate = self.lr_schedule(self.learning_rate_progress_remaining)
            for steps, state, action in waiting:
                self.catch_up(agent, steps.view(np.recarray), self.q_table[state, action], rate)
        return memory

    @contextmanager
    def _driving(self, budget: Budget, scheduler: CallbackScheduler, afresh: bool) -> Iterator[Driver]:
        venv, episodes = self._require_env(), self._episodes
        goes_on = not afresh and self._last_obs is not None and episodes is not None
        if episodes is None or not (goes_on and episodes.fingerprint == fingerprint(venv)):
            episodes = Episodes(self._new_memory(episodes), np.full(self.n_envs, NOT_CHOSEN, np.uint32))
        self._episodes = episodes
        if afresh:
            self._stay_adaptable()
        starts = exploring_starts_of(venv) if self.exploring_starts else NO_STARTS
        draws = draws_from_global_generators(self._rule)
        try:
            run = Run(self, budget, scheduler, episodes, starts, self._set_up, self._new_memory)
            driver = self._choose_driver(run)
            with seeded_as_in_compiled_code(int(self._random_state[1]) >> 32) if draws else nullcontext():
                if episodes.driver is not type(driver):
                    driver.begin_episodes()
                yield driver
        except BaseException:
            self._episodes = None  # A step may be half done.
            raise
        episodes.fingerprint = fingerprint(venv)

    def _choose_driver(self, run: Run) -> CompiledDriver | StepwiseDriver:
        try:
            if run.why_plain:
                raise UnknownTaskError(run.why_plain.removesuffix("."))
            if self.policy.is_sparse:
                raise UnknownTaskError("the table is sparse")
            if unknown := run.scheduler.unknown:
                raise UnknownTaskError(f"the callback {type(unknown).__name__} must see every step")
            driver = CompiledDriver(run, compilable_task(run.venv))
        except UnknownTaskError as reason:
            if self.verbose:
                manner = " in plain Python" * run.is_plain_python
                print(f"Using the stepwise driver{manner}, because {reason}.")
            return StepwiseDriver(run)
        if self.verbose:
            print("Using the compiled driver.")
        return driver

    def _schedule_names(self) -> tuple[str, ...]:
        return ("learning_rate", "epsilon")
