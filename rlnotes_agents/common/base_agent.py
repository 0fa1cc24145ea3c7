"""What all our agents share: the course of a `learn` call, its counters and logs, and checkpoints."""

import copy
import inspect
import io
import time
import warnings
from abc import abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, ClassVar, Literal, Protocol, Self

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.base_class import BaseAlgorithm, maybe_make_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.save_util import recursive_getattr
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback
from stable_baselines3.common.utils import (
    FloatSchedule,
    configure_logger,
    set_random_seed,
    update_learning_rate,
)
from stable_baselines3.common.vec_env import VecEnv, VecNormalize, unwrap_vec_normalize
from tqdm import tqdm

from rlnotes_agents.common.arguments import argument_names, check_callback, check_environment, check_policy
from rlnotes_agents.common.budget import (
    UNLIMITED,
    Budget,
    learning_rate_progress_at,
    plan,
    requested_amount,
    units_spent,
)
from rlnotes_agents.common.callbacks import CallbackScheduler
from rlnotes_agents.common.checkpoint import archive, normalizer, saving, torch_state
from rlnotes_agents.common.checkpoint.archive import LEARNED, CheckpointError, File
from rlnotes_agents.common.checkpoint.declarations import attached_names, declared, holds, saved_names
from rlnotes_agents.common.checkpoint.normalizer import NORMALIZER
from rlnotes_agents.common.checkpoint.torch_state import LAYOUTS, VARIABLES
from rlnotes_agents.common.checkpoint.validation import check_fit, no_more_weights_than
from rlnotes_agents.common.envs.evaluation_masks import masks_in_evaluations
from rlnotes_agents.common.envs.models import as_env
from rlnotes_agents.common.history import History, Monitored, what_is_monitored
from rlnotes_agents.common.logging import LogScheduler
from rlnotes_envs import FiniteMDP
from rlnotes_envs.checks import flag, refuse_unknown, whole_number

# How long a driver may run before the progress bar, the window and Ctrl-C get their turn.
BLOCK_SECONDS = 0.025
# Writing a million episodes would take longer than the million steps between two checkpoints.
EPISODES_SAVED_WHILE_LEARNING = 10_000


class Driver(Protocol):
    def advance(self, end_timestep: int, end_episode: int) -> bool:
        """Learn up to either end, or for about `BLOCK_SECONDS`. False if a callback says to stop."""


class BaseAgent(BaseAlgorithm):
    """An SB3 algorithm that can also count in episodes, keeps their `history`, and is saved as data.

    :param compiled: False runs everything as ordinary Python and torch, where a debugger can stop in it.
    """

    default_log_interval: ClassVar[int] = 100
    thins_logs: ClassVar[bool] = True
    """Whether a long run's files get fewer entries than `default_log_interval` gives, to keep its speed."""
    step_name: ClassVar[str] = "step"
    uses_global_generators: ClassVar[bool] = False
    """Whether learning draws from torch's, NumPy's or Python's own generator, as SB3's parts do."""

    saved_attributes: ClassVar[tuple[str, ...]] = (
        *("policy_class", "policy_kwargs", "observation_space", "action_space", "n_envs"),
        *("learning_rate", "seed", "verbose", "tensorboard_log", "_stats_window_size"),
        *("num_timesteps", "_episode_num", "_n_updates", "_n_runs", "_current_progress_remaining"),
        *("_total_timesteps", "history", "ep_info_buffer", "ep_success_buffer"),
    )
    """What this class adds to a checkpoint, besides its constructor's arguments. A subclass with no such
    list adds every attribute that it sets, except these:"""
    transient_attributes: ClassVar[tuple[str, ...]] = ()
    learned_attributes: ClassVar[tuple[str, ...]] = ()
    """What this class learns outside its policy. These are saved, and `set_parameters` copies them."""

    history: History
    observation_space: spaces.Space[Any]
    action_space: spaces.Space[Any]
    policy_kwargs: dict[str, Any]
    n_envs: int
    num_timesteps: int
    tensorboard_log: str | None
    ep_info_buffer: deque[dict[str, Any]]
    ep_success_buffer: deque[bool]
    _episode_num: int
    _n_updates: int
    _stats_window_size: int
    _n_runs: int = 0
    """The calls of `learn` in the agent's whole life."""
    _budget: Budget | None = None
    _is_learning = False
    _monitor: Monitored = None
    _own_normalizer: VecNormalize | None = None
    _seed_for_global_generators: int | None = None
    _seed_for_first_env: int | None = None

    def __init__(
        self, policy: Any, env: GymEnv | str | None, *, compiled: bool = True, **kwargs: Any
    ) -> None:
        check_policy(type(self), policy, has_env=env is not None)
        if kwargs.get("seed") is not None:
            kwargs["seed"] = whole_number("seed", kwargs["seed"])
        self.compiled, self.history = compiled, History()
        super().__init__(policy, _env_of(env), **kwargs)
        self._stats_window_size = whole_number("stats_window_size", self._stats_window_size, 1)
        self._logger = Logger(None, [])
        self._clear_statistics()

    @property
    def compiled(self) -> bool:
        return self._compiled

    @compiled.setter
    def compiled(self, value: bool) -> None:
        self._compiled = flag("compiled", value)

    @property
    def num_episodes(self) -> int:
        """The episodes that have finished in this run."""
        return self._episode_num

    @property
    def n_updates(self) -> int:
        """The gradient steps so far."""
        return self._n_updates

    @n_updates.setter
    def n_updates(self, value: int) -> None:
        self._n_updates = value

    @property
    def progress_remaining(self) -> float:
        """From 1 to 0, for ε and the like. It never rises in a continued run."""
        return self._current_progress_remaining

    @property
    def learning_rate_progress_remaining(self) -> float:
        """From 1 to 0, for the learning rate. A continued run stretches it over the new total, as in SB3."""
        if self._budget is None or self.has_spent(self._budget):
            return self._current_progress_remaining
        return 1 - learning_rate_progress_at(self._budget, self.num_timesteps, self._episode_num)

    @property
    def last_observations(self) -> Any:
        """What the agent acts on next, one for each environment. None if no episode is under way."""
        return self._last_obs

    @last_observations.setter
    def last_observations(self, observations: Any) -> None:
        self._last_obs = observations
        if self._own_normalizer is not None:
            normalizer.note_normalized(observations)

    @property
    def stats_window_size(self) -> int:
        return self._stats_window_size

    @property
    def is_learning(self) -> bool:
        """Whether a call of `learn` is under way."""
        return self._is_learning

    def learn(
        self,
        total_timesteps: float | None = None,
        callback: MaybeCallback = None,
        log_interval: int | Literal["auto"] | None = "auto",
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
        *,
        total_episodes: float | None = None,
        **unknown: Any,
    ) -> Self:
        """Train for a number of steps or of episodes, summed over the environments.

        :param log_interval: The episodes between two entries in the logs, or for a policy-gradient
            agent the updates. None for no entries.
        :param reset_num_timesteps: False goes on with the counters, the schedules, the history and the
            episode under way. What has been learned is kept either way.
        """
        refuse_unknown("learn()", unknown, _LEARN_ARGUMENTS)
        check_callback(callback)
        amount = requested_amount(total_timesteps, total_episodes)
        may_thin_files = log_interval == "auto" and self.thins_logs
        if log_interval == "auto":
            log_interval = self.default_log_interval
        elif log_interval is not None:
            log_interval = whole_number("log_interval", log_interval, 1)
        if self.env is None:
            raise ValueError("learn() needs an environment. Pass one to load(), or call set_env().")
        tb_log_name = tb_log_name or type(self).__name__
        self._check_settings()
        budget = self._begin_run(amount, total_episodes is not None, reset_num_timesteps)

        with ExitStack() as stack:
            stack.enter_context(self._learning(tb_log_name, reset_num_timesteps, callback is not None))
            windows = stack.enter_context(_hurried(self.env))
            callback = self._init_callback(callback)
            scheduler = CallbackScheduler(callback, self.n_envs)
            driver = stack.enter_context(self._driving(budget, scheduler, reset_num_timesteps))
            stack.enter_context(masks_in_evaluations(self, callback))
            logs = LogScheduler(self, budget, log_interval, may_thin_files)

            # Callbacks written for SB3 look these names up.
            total_timesteps, env = budget.end_timestep, self.env
            callback.on_training_start(dict(locals()), globals())
            going_on, spent, bar = True, 0, None
            while going_on and spent < amount:
                log_timestep, log_episode = logs.next_stop()
                going_on = driver.advance(
                    min(total_timesteps, log_timestep), min(budget.end_episode, log_episode)
                )
                going_on &= not (windows and any(env.get_attr("window_closed")))
                spent = units_spent(budget, self.num_timesteps, self._episode_num)
                logs.update()
                # The first block may include compiling, which would spoil the rate shown.
                if progress_bar and bar is None:
                    bar = stack.enter_context(_progress_bar(budget, spent, self.step_name))
                elif bar is not None:
                    bar.update(min(spent, amount) - bar.n)
            scheduler.end_rollout()
            if bar is not None:
                bar.close()
            logs.finish()
            callback.on_training_end()
        return self

    def save(
        self, path: File, exclude: Iterable[str] | None = None, include: Iterable[str] | None = None
    ) -> None:
        """Write the agent to a zip file that holds no code.

        A callback's save, in the midst of `learn`, keeps the latest 10,000 episodes of `history`, unless
        `include` names it.
        """
        included = set(include or ())
        left_out = {*self._excluded_save_params(), *(exclude or ())} - included
        left_out |= {*saving.NEVER_SAVED, *saving.SAVED_APART}
        attributes = {
            name: value for name, value in self._attributes_to_save().items() if name not in left_out
        }
        attributes |= saving.included_attributes(self, included - attributes.keys())
        saving.sample_schedules(attributes, self._schedule_names())
        if self._is_learning and "history" in attributes.keys() - included:
            attributes["history"] = self.history.latest(EPISODES_SAVED_WHILE_LEARNING)
        if in_use := self._vec_normalize_env or self._own_normalizer:
            attributes[NORMALIZER] = normalizer.as_data(in_use)
        states = {
            name: state for name, state in self.get_parameters().items() if name not in (LEARNED, VARIABLES)
        }
        states = torch_state.move_out_of(attributes, self, states, self._get_torch_save_params()[1])
        saving.write_agent(path, type(self), attributes, states)

    @classmethod
    def load(
        cls,
        path: File,
        env: GymEnv | str | None = None,
        device: torch.device | str = "auto",
        custom_objects: dict[str, Any] | None = None,
        print_system_info: bool = False,
        force_reset: bool = True,
        **kwargs: Any,
    ) -> Self:
        """Read an agent from a file, without running anything that the file holds.

        :param env: Needed to go on learning, which starts a new episode. `predict` works without it.
        :param custom_objects: Replaces saved attributes, and supplies classes of your own, by name.
        :param kwargs: Settings to change, such as `epsilon=0.01`.
        """
        refuse_unknown(f"{cls.__name__}.load()", kwargs, argument_names(cls))
        saved = saving.read_agent(path, cls, custom_objects or {}, print_system_info)
        model: Self = saving.blank_agent(cls, device)
        attributes, parameters = saved.attributes | kwargs, saved.parameters
        was_normalized, statistics = NORMALIZER in attributes, attributes.pop(NORMALIZER, None)
        replay_buffer = attributes.pop(saving.REPLAY_BUFFER, None)
        # A network that the agent does not build itself must be given.
        attributes |= {name: part for name, part in (custom_objects or {}).items() if name in parameters}
        if LAYOUTS in parameters:
            parameters[LAYOUTS] = parameters[LAYOUTS], custom_objects or {}
        try:
            saving.set_attributes(model, attributes)
            model._check_settings()
        except (TypeError, ValueError, ArithmeticError, AssertionError) as error:
            raise CheckpointError(f"{error} To change a saved setting, give it to load().") from None
        with (
            saving.explained(path, has_changes=bool(custom_objects or kwargs)),
            no_more_weights_than(parameters),
        ):
            model._restore(parameters)
            model._own_normalizer = statistics and normalizer.from_data(statistics)
        if env is not None:
            venv = cls._wrap_env(maybe_make_env(_env_of(env), model.verbose), model.verbose)
            saving.check_saved_spaces(path, model, venv)
            model._adopt(venv)
        if was_normalized and not (model._vec_normalize_env or model._normalizes_by_itself()):
            warnings.warn(
                f"{archive.name_of(path)} was trained behind a VecNormalize that load() cannot put back. "
                "The agent acts as it did only on an environment that has one in the same place.",
                stacklevel=2,
            )
        if replay_buffer is not None:
            model.load_replay_buffer(io.BytesIO(replay_buffer))  # type: ignore[attr-defined]
        model._seed_for_going_on(has_new_seed="seed" in kwargs)
        return model

    def get_parameters(self) -> dict[str, Any]:
        """The state dicts, as in SB3, with any torch variables and a copy of any `learned_attributes`."""
        variables = {name: recursive_getattr(self, name) for name in self._get_torch_save_params()[1]}
        learned = {name: getattr(self, name, None) for name in declared(type(self), "learned_attributes")}
        learned = {name: value for name, value in learned.items() if value is not None}
        more = {VARIABLES: variables, LEARNED: copy.deepcopy(learned)}
        return super().get_parameters() | {name: part for name, part in more.items() if part}

    def set_parameters(
        self, load_path_or_dict: Any, exact_match: bool = True, device: torch.device | str = "auto"
    ) -> None:
        """Copy what was learned from what `get_parameters` returns, or from a checkpoint, ours or SB3's."""
        given, names = load_path_or_dict, declared(type(self), "learned_attributes")
        given = dict(given) if isinstance(given, dict) else archive.read_parameters(given, names)
        variables = given.pop(VARIABLES, None) or {}
        if LAYOUTS in given:  # Only load() passes these.
            torch_state.set_variables(self, variables)
            layouts, custom_objects = given.pop(LAYOUTS)
            torch_state.rebuild_optimizers(self, layouts, given, custom_objects)
        parameters = self._adapted(given)
        learned = {name: value for name, value in parameters.pop(LEARNED, {}).items() if name in names}
        check_fit(self, parameters, learned, exact_match)
        unlisted = torch_state.take_unlisted(self, parameters, self._get_torch_save_params()[0])
        super().set_parameters(parameters, exact_match)
        for name, state in unlisted.items():
            getattr(self, name).load_state_dict(state)
        torch_state.set_variables(self, copy.deepcopy(variables))
        for name, value in copy.deepcopy(learned).items():
            setattr(self, name, value)

    def get_env(self) -> VecEnv | None:
        """The environment as it was given, without the normaliser that `load` may have put around it."""
        own = self._own_normalizer
        return own.venv if own is not None and self.env is own else self.env

    def set_env(self, env: GymEnv, force_reset: bool = True) -> None:
        super().set_env(_env_of(env), force_reset)
        self._use_env(self._require_env())

    def normalized(self, observation: Any) -> Any:
        """An observation or a batch as the policy must see it.

        It is unchanged, unless a normalised run was loaded without a `VecNormalize` of the user's.
        """
        if self._own_normalizer is None or not self._normalizes_by_itself():
            return observation
        return normalizer.normalize_once(self._own_normalizer, observation)

    def set_random_seed(self, seed: int | None = None) -> None:
        self._seed_for_global_generators = self._seed_for_first_env = None
        super().set_random_seed(seed)

    def notice_new_task(self) -> None:
        """The environment has been changed in place, as by a new wall."""

    def dump_logs(self) -> None:
        seconds = max((time.time_ns() - self.start_time) / 1e9, 1e-9)
        record = self.logger.record
        if self.ep_info_buffer:
            count = len(self.ep_info_buffer)
            record("rollout/ep_rew_mean", float(sum(info["r"] for info in self.ep_info_buffer) / count))
            record("rollout/ep_len_mean", float(sum(info["l"] for info in self.ep_info_buffer) / count))
        if self.ep_success_buffer:
            record("rollout/success_rate", float(np.mean(self.ep_success_buffer)))
        record("time/episodes", self._episode_num, exclude="tensorboard")
        record("time/fps", int((self.num_timesteps - self._num_timesteps_at_start) / seconds))
        record("time/time_elapsed", int(seconds), exclude="tensorboard")
        record("time/total_timesteps", self.num_timesteps, exclude="tensorboard")
        self.logger.dump(step=self.num_timesteps)

    @property
    def log_count(self) -> int:
        """What `log_interval` counts."""
        return self._episode_num

    def set_counters(self, budget: Budget, timesteps: int, episodes: int) -> None:
        """For drivers: the run has come to this step and this episode."""
        self.num_timesteps, self._episode_num = timesteps, episodes
        counts_episodes, first, end, first_progress, per_unit, tick = self._budget = budget
        done = episodes if counts_episodes else timesteps
        # This is `progress_at`, without its three calls at each step.
        progress = first_progress + (done - first) // tick * tick * per_unit
        self._current_progress_remaining = 0.0 if done >= end > first or progress > 1 else 1 - progress

    def has_spent(self, budget: Budget) -> bool:
        return (self._episode_num if budget.counts_episodes else self.num_timesteps) >= budget.end

    def note_episode(self, episode_return: float, length: int, timestep: int, info: dict[str, Any]) -> None:
        """For drivers: an episode has finished, with this sum of the task's own rewards.

        A Monitor's figures win, as they do in SB3, unless it counts normalised rewards.
        """
        figures = None if self._monitor == "normalized" else info.get("episode")
        if not (isinstance(figures, dict) and "r" in figures and "l" in figures):
            if self._monitor == "task" and not info.get("TimeLimit.truncated"):
                return  # A wrapper has ended one life, and the Monitor will tell of the whole episode.
            figures = {"r": episode_return, "l": length, "t": self._seconds_learning()}
        self.history.append(figures["r"], figures["l"], timestep)
        self.ep_info_buffer.append(figures)
        if info.get("is_success") is not None:
            self.ep_success_buffer.append(info["is_success"])

    def note_episodes(
        self, returns: NDArray[np.float64], lengths: NDArray[np.int64], timesteps: NDArray[np.int64]
    ) -> None:
        """For drivers: many episodes have finished."""
        self.history.extend(returns, lengths, timesteps)
        recent, seconds = slice(-self._stats_window_size, None), self._seconds_learning()
        self.ep_info_buffer.extend(
            {"r": episode_return, "l": length, "t": seconds}
            for episode_return, length in zip(returns[recent].tolist(), lengths[recent].tolist(), strict=True)
        )

    @abstractmethod
    @contextmanager
    def _driving(self, budget: Budget, scheduler: CallbackScheduler, afresh: bool) -> Iterator[Driver]:
        """The driver for one call of `learn`."""

    @abstractmethod
    def _check_settings(self) -> None:
        """Refuse settings that are out of range. Users may change them at any time."""

    def _attributes_to_save(self) -> dict[str, Any]:
        names = *saved_names(type(self)), *attached_names(self)
        return {name: getattr(self, name) for name in names if holds(self, name)}

    def _schedule_names(self) -> tuple[str, ...]:
        """The attributes that may be functions of the progress remaining."""
        return ("learning_rate",)

    def _restore(self, parameters: dict[str, Any]) -> None:
        """Build the model around the loaded attributes."""
        self._setup_model()
        self.set_parameters(parameters)

    def _adapted(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Another agent's parameters, in this one's form."""
        return parameters

    def _adopt(self, venv: VecEnv) -> None:
        """Take on an environment whose spaces have been checked."""
        self.n_envs, self._last_obs = venv.num_envs, None
        self._use_env(venv)

    def _use_env(self, venv: VecEnv) -> None:
        """A loaded normaliser goes around an environment that has none, and gives way to one that has."""
        if (own := self._own_normalizer) is not None and venv is not own:
            if unwrap_vec_normalize(venv) is not None:
                normalizer.fill_if_unused(venv, normalizer.as_data(own))
                self._own_normalizer = None
            elif self._normalizes_by_itself():
                venv = self._own_normalizer = normalizer.from_data(normalizer.as_data(own), venv)
        if self._seed_for_first_env is not None:
            venv.seed(self._seed_for_first_env)
            self._seed_for_first_env = None
        self.env, self._vec_normalize_env = venv, unwrap_vec_normalize(venv)

    def _normalizes_by_itself(self) -> bool:
        """It cannot where another wrapper, such as a frame stack, stood between it and its normaliser."""
        own = self._own_normalizer
        return own is not None and own.observation_space.shape == self.observation_space.shape

    def _seed_for_going_on(self, has_new_seed: bool) -> None:
        """The agent's own generators go on from where they were saved. The others need a fresh seed."""
        if self.seed is None:
            return
        seed = saving.seed_for_going_on(whole_number("seed", self.seed), self._n_runs, self.num_timesteps)
        if has_new_seed:
            self.set_random_seed(seed)
        self.action_space.seed(seed)
        if self.env is None:
            self._seed_for_first_env = seed
        else:
            self.env.seed(seed)
        # Only once it learns: loading an opponent or a model to score must not disturb another run.
        self._seed_for_global_generators = seed if self.uses_global_generators else None

    def _setup_lr_schedule(self) -> None:
        """SB3 refuses NumPy's float32."""
        rate = self.learning_rate
        self.lr_schedule = FloatSchedule(rate if callable(rate) else float(rate))

    def _update_learning_rate(self, optimizers: list[torch.optim.Optimizer] | torch.optim.Optimizer) -> None:
        rate = self.lr_schedule(self.learning_rate_progress_remaining)
        self.logger.record("train/learning_rate", rate)
        for optimizer in optimizers if isinstance(optimizers, list) else [optimizers]:
            update_learning_rate(optimizer, rate)

    def _require_env(self) -> VecEnv:
        """The environment that a new agent is built for."""
        if self.env is None:
            raise TypeError(f"{type(self).__name__} needs an environment: pass env=gym.make(...).")
        return self.env

    @classmethod
    def _refuse_unknown(cls, arguments: dict[str, Any]) -> None:
        refuse_unknown(cls.__name__, arguments, argument_names(cls))

    @classmethod
    def _wrap_env(cls, env: GymEnv, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        check_environment(env)
        return super()._wrap_env(env, verbose, monitor_wrapper)

    def _begin_run(self, amount: int, counts_episodes: bool, afresh: bool) -> Budget:
        if self._seed_for_global_generators is not None:
            set_random_seed(self._seed_for_global_generators % 2**32)
            self._seed_for_global_generators = None
        self._n_runs, self._monitor = self._n_runs + 1, what_is_monitored(self._require_env())
        if afresh:
            self._clear_statistics()
            self.num_timesteps, self._episode_num, self._current_progress_remaining = 0, 0, 1.0
            self.history = History()
        progress = 1 - self._current_progress_remaining
        budget = plan(amount, counts_episodes, self.num_timesteps, self._episode_num, progress)
        self._budget, self.start_time = budget, time.time_ns()
        self._num_timesteps_at_start, self._total_timesteps = self.num_timesteps, budget.end_timestep
        return budget

    def _clear_statistics(self) -> None:
        self.ep_info_buffer = deque(maxlen=self._stats_window_size)
        self.ep_success_buffer = deque(maxlen=self._stats_window_size)

    @contextmanager
    def _learning(self, tb_log_name: str, afresh: bool, has_callback: bool) -> Iterator[None]:
        # SB3's own logger makes a temporary folder at each call, also when it has nothing to write.
        if not self._custom_logger:
            wanted = self.verbose or self.tensorboard_log or has_callback
            folder = self.tensorboard_log and str(self.tensorboard_log)
            self._logger = (
                configure_logger(self.verbose, folder, tb_log_name, afresh) if wanted else Logger(None, [])
            )
        self._is_learning = True
        try:
            yield
        finally:
            self._is_learning = False

    def _seconds_learning(self) -> float:
        return (time.time_ns() - self.start_time) / 1e9


_LEARN_ARGUMENTS = list(inspect.signature(BaseAgent.learn).parameters)[1:-1]


def _env_of(env: Any) -> Any:
    return as_env(env) if isinstance(env, FiniteMDP) else env


def _progress_bar(budget: Budget, spent: int, step_name: str) -> tqdm[Any]:
    amount, unit = budget.end - budget.first, "episode" if budget.counts_episodes else step_name
    total = None if amount == UNLIMITED else amount
    return tqdm(total=total, initial=min(spent, amount), unit=unit, unit_scale=(total or 0) >= 10_000)


@contextmanager
def _hurried(venv: VecEnv) -> Iterator[bool]:
    """Keep our environments' windows from slowing a run. Gives whether there are any."""
    has_windows = venv.render_mode == "human" and venv.has_attr("hurry")
    if has_windows:
        venv.env_method("hurry", True)
    try:
        yield has_windows
    finally:
        if has_windows:
            venv.env_method("hurry", False)
