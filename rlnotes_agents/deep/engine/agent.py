"""The base of the deep agents: a forward pass and a gradient step, and SB3's interface around them."""

import copy
import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from stable_baselines3.common.utils import FloatSchedule, LinearSchedule, get_device
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor, nn

from rlnotes_agents.common.arguments import check_environment, check_not_reset_pair
from rlnotes_agents.common.base_agent import BaseAgent, Driver
from rlnotes_agents.common.budget import Budget, units_spent
from rlnotes_agents.common.callbacks import CallbackScheduler
from rlnotes_agents.common.checkpoint.archive import File
from rlnotes_agents.common.compiled.graphs.capture import CapturedCalls, step_quickly
from rlnotes_agents.common.envs.games import known_masks, rules_named
from rlnotes_agents.common.envs.loop import EnvironmentLoop, EpisodesUnderWay, Masks, Transition
from rlnotes_agents.common.envs.vec_env import MASK, observes_masks
from rlnotes_agents.common.policies.greedy import as_masks
from rlnotes_agents.common.schedules import SampledSchedule
from rlnotes_agents.common.tensors import as_tensors
from rlnotes_agents.common.threads import torch_threads
from rlnotes_agents.deep.engine.spaces import check_actions, check_observations
from rlnotes_envs.checks import number, one_of

LARGEST_SMALL_NETWORK = 1_000_000
# SB3's methods that the shared loop never calls, and what to override in their place.
_UNUSED_METHODS = {
    "collect_rollouts": "act() and observe()",
    "_store_transition": "observe() or store()",
    "_sample_action": "act()",
    "_setup_learn": "begin_episodes(), or use a callback",
    "_update_info_buffer": "observe(), whose transition has the infos",
    "_update_current_progress_remaining": "nothing, and assign the schedules that you want",
}


class LinearDecay(NamedTuple):
    """The learning rate "auto", over a run. `timesteps` is the length of run that it was tuned for."""

    start: float
    end: float
    timesteps: int


class DeepAgent(BaseAgent):
    """A subclass writes `act` and `observe`, and calls `forward` and `gradient_step` in them."""

    auto_rate: ClassVar[LinearDecay]
    takes_continuous_actions: ClassVar[bool]
    thins_logs = False
    uses_global_generators = True
    saved_attributes: ClassVar[tuple[str, ...]] = (
        "_generator",
        "_predict_generator",
        "_game_name",
        "_mask_table",
    )

    learning_rate: Any
    gamma: float
    max_grad_norm: float
    episodes_under_way: EpisodesUnderWay | None = None
    _generator: np.random.Generator
    _predict_generator: np.random.Generator
    _game_name: str | None = None
    """The game whose rules give the masks."""
    _mask_table: np.ndarray | None = None
    """For Discrete observations with masks, each one's legal actions."""
    _scheduler: CallbackScheduler | None = None
    _schedule_of_rate: tuple[Any, Any] = (None, None)
    _is_small = False

    def __init__(self, policy: Any, env: GymEnv | str | None, **kwargs: Any) -> None:
        for name, instead in _UNUSED_METHODS.items():
            if not getattr(getattr(type(self), name, None), "__module__", "stable_baselines3").startswith(
                "stable_baselines3"
            ):
                raise TypeError(f"{type(self).__name__}.{name}() would never be called. Override {instead}.")
        self._device_is_auto, self._captured = kwargs.get("device", "auto") == "auto", CapturedCalls()
        super().__init__(policy, env, **kwargs | {"_init_setup_model": False})
        if kwargs.get("_init_setup_model", True):
            self._require_env()
            self._setup_model()
            self._built_layers = _layers_of(self.policy)

    def begin_episodes(self) -> None:
        """All episodes start anew, so the next steps do not follow from the last ones."""

    @abstractmethod
    def act(self, observations: Any, legal: Masks) -> NDArray[Any]:
        """An action for each environment."""

    @abstractmethod
    def observe(self, transition: Transition) -> None:
        """Take in a step of all the environments, and learn if that is due."""

    @property
    def generator(self) -> np.random.Generator:
        """For the chance in learning. It follows the seed, and nothing else draws from it."""
        return self._generator

    def forward(self, network: Callable[..., Tensor], *arguments: Any) -> NDArray[Any]:
        """What a network, or a method of tensors, gives for these arrays, with no gradient."""
        if self._compiled and self._is_small and (results := self._captured.run(network, arguments)):
            return results[0]
        if self.policy.training:  # SB3's own `train` leaves it so.
            self.policy.set_training_mode(False)
        with torch.no_grad():
            return network(*as_tensors(arguments, self.device)).numpy(force=True).copy()

    def gradient_step(self, compute_loss: Callable[..., Any], *arguments: Any) -> list[Any]:
        """A step of the policy's optimiser on `compute_loss(*arguments)`, which gets the arrays as tensors.

        That returns the loss, and then any other tensors, which come back as arrays. A loss alone comes back
        with None after it.
        """
        optimizer, results = self.policy.optimizer, None
        if self._compiled and self._is_small:
            results = self._captured.run(compute_loss, arguments, optimizer, self.max_grad_norm)
        if results is None:
            with evaluation_mode(self.policy, False), torch.enable_grad():
                returned = compute_loss(*as_tensors(arguments, self.device))
            loss, *_ = tensors = returned if isinstance(returned, tuple | list) else [returned]
            _check_loss(loss, compute_loss)
            optimizer.zero_grad()
            loss.backward()
            parameters = [each for group in optimizer.param_groups for each in group["params"]]
            norm = nn.utils.clip_grad_norm_(parameters, self.max_grad_norm)
            results = [
                each.numpy(force=True).copy() if isinstance(each, Tensor) else each for each in tensors
            ]
            self._check_finite(results[0].item(), norm.item())
            step_quickly(optimizer) if self._compiled else optimizer.step()
        self._n_updates += 1
        return results if len(results) > 1 else [results[0], None]

    def end_rollout(self) -> None:
        """Tell the callbacks that the steps for the next update are complete."""
        if self._scheduler is not None:
            self._scheduler.end_rollout()

    def outputs_for(self, observation: Any, network: Callable[[Any], Tensor]) -> NDArray[Any]:
        """What a part of the policy gives for a user's observation, or for a batch."""
        check_not_reset_pair(observation)
        if self.policy.training:
            self.policy.set_training_mode(False)
        tensor, is_batch = self.policy.obs_to_tensor(self.normalized(observation))
        with torch.no_grad():
            outputs = network(tensor).numpy(force=True)
        return outputs if is_batch else outputs[0]

    @property
    def lr_schedule(self) -> Schedule:
        """It follows `learning_rate`. To assign either is to assign both."""
        if self._schedule_of_rate[0] is not (rate := self.learning_rate):
            if isinstance(rate, str):
                one_of("learning_rate", rate, ("auto",), "a number, a schedule")
                self._schedule_of_rate = rate, LinearSchedule(*self.auto_rate[:2], end_fraction=1)
            else:
                SampledSchedule.of("learning_rate", rate)
                self._schedule_of_rate = rate, FloatSchedule(rate if callable(rate) else float(rate))
        return self._schedule_of_rate[1]  # type: ignore[no-any-return]

    @lr_schedule.setter
    def lr_schedule(self, schedule: Schedule) -> None:
        self.learning_rate = schedule

    @property
    def learning_rate_progress_remaining(self) -> float:
        remaining, budget = super().learning_rate_progress_remaining, self._budget
        if not (budget and budget.first_progress == 1 and self.learning_rate == "auto"):
            return remaining
        # In a loop of short calls, each would be at the end of its schedule. So each starts where a run of
        # the usual length would be, and still ends low, which lets the network settle.
        spent = units_spent(budget, self.num_timesteps, self.num_episodes) / max(budget.end - budget.first, 1)
        return max(remaining, max(1 - self.num_timesteps / self.auto_rate.timesteps, 0) * (1 - spent))

    def save(
        self, path: File, exclude: Iterable[str] | None = None, include: Iterable[str] | None = None
    ) -> None:
        self._check_settings()
        if not all(tensor.isfinite().all() for tensor in self.policy.state_dict().values()):
            raise FloatingPointError("The network holds NaN or infinity, so it was not saved.")
        layers = _layers_of(self.policy)
        if changed := sorted(set(layers) ^ set(getattr(self, "_built_layers", layers))):
            raise ValueError(
                f"The layer {changed[0][0]} was changed after the agent was built, so load() could not build "
                "it again. Set layers through policy_kwargs, or in your class's _setup_model(). "
                "get_parameters() gives the weights as they are."
            )
        super().save(path, exclude, include)

    def dump_logs(self) -> None:
        if self._n_updates:
            self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        super().dump_logs()

    def set_random_seed(self, seed: int | None = None) -> None:
        """Seed the global generators as SB3 does, and the agent's own for learning and for `predict`."""
        super().set_random_seed(seed)
        if seed is not None or not hasattr(self, "_generator"):
            entropy = torch.randint(2**62, ()).item() if seed is None else seed
            self._generator, self._predict_generator = np.random.default_rng(int(entropy)).spawn(2)

    @contextmanager
    def _driving(self, budget: Budget, scheduler: CallbackScheduler, afresh: bool) -> Iterator[Driver]:
        self.policy.set_training_mode(False)
        self._is_small = (is_small := _is_small(self.policy)) and self.device.type == "cpu"
        self._captured.verbose = bool(self.verbose and self.compiled)
        if not self._is_small:
            self._captured.say(
                "The network", "it has a convolution or over a million weights, or is not on the CPU"
            )
        self._captured.confirm()
        act = self._choose_act()
        if isinstance(self.observation_space, spaces.Discrete):
            act = self._remembering_masks(act)
        self._scheduler = scheduler
        # A small network gains nothing from more threads, and crawls if another process takes one of them.
        try:
            with (
                torch_threads(1 if is_small else torch.get_num_threads()),
                EnvironmentLoop(self, budget, scheduler, act).running(afresh) as loop,
            ):
                yield loop
        finally:
            self._scheduler = None

    def _choose_act(self) -> Callable[[Any, Masks], NDArray[Any]] | None:
        """What acts in the place of `act`, if anything."""
        return None

    def _check_finite(self, loss: float, norm: float) -> None:
        if not math.isfinite(loss + norm):
            raise FloatingPointError(
                f"The loss is {loss:g} and its gradient's norm {norm:g} at step {self.num_timesteps:,}, "
                "so training has stopped before this update. "
                "Check that the observations are finite, lower the learning rate, or scale the rewards."
            )

    def _check_settings(self) -> None:
        number("gamma", self.gamma, 0, 1)
        if self.max_grad_norm != np.inf:
            number("max_grad_norm", self.max_grad_norm, 0)
        self.lr_schedule  # noqa: B018 - it checks the rate
        if hasattr(self, "policy"):
            # torch.compile wraps only the policy's `forward`, which no agent calls, and renames its weights.
            self.policy = getattr(self.policy, "_orig_mod", self.policy)

    def _setup_lr_schedule(self) -> None:
        """`lr_schedule` needs no setting up."""

    def _setup_model(self) -> None:
        self.policy_kwargs = dict(self.policy_kwargs)
        self._setup_lr_schedule()
        self._check_settings()
        self.set_random_seed(self.seed)
        self.policy = self.policy_class(
            self.observation_space, self.action_space, self.lr_schedule, **self.policy_kwargs
        )
        self._adapt_policy()
        if self._device_is_auto:  # A small network is quicker on the CPU.
            self.device = get_device("cpu" if _is_small(self.policy) else "auto")
        self.policy.to(self.device).set_training_mode(False)
        self._is_small = _is_small(self.policy) and self.device.type == "cpu"
        self._copy_known_masks()

    def _adapt_policy(self) -> None:
        """Change a new policy's layers, before it is moved to its device."""

    def _adapted(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """The state of another kind of optimiser, such as that of SB3's A2C, is left out."""
        own, given = self.policy.optimizer, parameters.get("policy.optimizer", {})
        if not (groups := given.get("param_groups")):
            return parameters
        sizes, own_sizes = ([len(group["params"]) for group in each] for each in (groups, own.param_groups))
        if sizes != own_sizes or not own.defaults.keys() <= groups[0].keys():
            return parameters | {"policy.optimizer": own.state_dict()}
        # How a step is computed is this agent's choice. The fused one is wrong for some layouts.
        choices = {name: own.defaults[name] for name in ("fused", "foreach") if name in own.defaults}
        return parameters | {
            "policy.optimizer": copy.deepcopy(given) | {"param_groups": [each | choices for each in groups]}
        }

    def _restore(self, parameters: dict[str, Any]) -> None:
        seed, self.seed = self.seed, None
        with torch.random.fork_rng(devices=[]):
            self._setup_model()
        self.seed, self._built_layers = seed, _layers_of(self.policy)
        self.set_parameters(parameters)

    def _use_env(self, venv: VecEnv) -> None:
        super()._use_env(venv)
        self._copy_known_masks()

    @classmethod
    def _wrap_env(cls, env: GymEnv, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        check_environment(env)
        check_observations(env.observation_space)
        check_actions(cls.__name__, env.action_space, cls.takes_continuous_actions)
        return super()._wrap_env(env, verbose, monitor_wrapper)

    def _copy_known_masks(self) -> None:
        if self.env is not None:
            rules, masks = known_masks(self.env)
            self._game_name = rules.key if rules else None
            if masks is not None:
                self._mask_table = None if masks.all() else masks.copy()

    def _remembering_masks(
        self, act: Callable[[Any, Masks], NDArray[Any]] | None
    ) -> Callable[[Any, Masks], NDArray[Any]]:
        """`predict` is not given the masks, so it looks up those that came with each observation."""

        def remember_and_act(observations: Any, legal: Masks) -> NDArray[Any]:
            if legal is not None and self._mask_table is None:
                self._mask_table = np.ones((int(self.observation_space.n), legal.shape[1]), np.bool_)  # type: ignore[attr-defined]
            if self._mask_table is not None:
                self._mask_table[observations] = True if legal is None else legal
            return (act or self.act)(observations, legal)

        return remember_and_act

    def _legal_at(
        self, observation: Any, action_masks: ArrayLike | None, shape: tuple[int, ...]
    ) -> NDArray[np.bool_]:
        if action_masks is None and observes_masks(self.observation_space):
            action_masks = np.greater(observation[MASK], 0)  # A VecNormalize keeps the sign.
        if action_masks is not None:
            return as_masks(action_masks, shape)
        if self._game_name is not None:
            return rules_named(self._game_name).masks_of(observation).reshape(shape)
        if self._mask_table is None:
            return np.ones(shape, np.bool_)
        return self._mask_table[np.asarray(observation, np.intp)].reshape(shape)

    def _policy_prediction(
        self, observation: Any, deterministic: bool, action_masks: ArrayLike | None
    ) -> NDArray[Any]:
        """By the `_predict` of a user's policy, which knows no masks."""
        actions = self.policy.predict(self.normalized(observation), deterministic=deterministic)[0]
        if isinstance(self.action_space, spaces.Discrete):
            legal = self._legal_at(observation, action_masks, (*actions.shape, int(self.action_space.n)))
            if not np.take_along_axis(legal, actions[..., None], -1).all():
                raise TypeError(
                    "Your policy's _predict() chose a forbidden action. "
                    "Override the agent's act() and predict()."
                )
        return actions[()]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_scheduler": None}


@contextmanager
def evaluation_mode(network: nn.Module, evaluates: bool = True) -> Iterator[None]:
    """Dropout and batch norm act only in a loss. Everywhere else a network is in evaluation mode."""
    if torch.compiler.is_compiling():  # A network that depends on its mode is never captured.
        yield
        return
    was_training, set_mode = network.training, getattr(network, "set_training_mode", network.train)
    set_mode(not evaluates)
    try:
        yield
    finally:
        set_mode(was_training and evaluates)


def check_shape(name: str, tensor: Tensor, like: Tensor) -> Tensor:
    """torch would broadcast a row against a column without a word."""
    if not isinstance(tensor, Tensor) or tensor.shape != like.shape:
        given = tuple(tensor.shape) if isinstance(tensor, Tensor) else type(tensor).__name__
        raise ValueError(
            f"{name} must give one number for each transition, shaped {tuple(like.shape)}, not {given}."
        )
    return tensor


def overrides(instance: object, method: str, base: type) -> bool:
    return method in vars(instance) or getattr(type(instance), method) is not getattr(base, method)


def _check_loss(loss: Any, function: Any) -> None:
    name = getattr(function, "__qualname__", "The loss function")
    if not isinstance(loss, Tensor) or loss.numel() != 1:
        given = f"one shaped {tuple(loss.shape)}" if isinstance(loss, Tensor) else f"a {type(loss).__name__}"
        raise ValueError(
            f"{name} must return a loss that is a tensor of one number, such as a mean, not {given}."
        )
    if not loss.requires_grad:
        raise ValueError(f"The loss from {name} depends on no weight. Look for a detach() or a no_grad().")


def _layers_of(network: nn.Module) -> list[tuple[str, str, tuple[torch.Size, ...]]]:
    return [
        (name, type(layer).__name__, tuple(each.shape for each in layer.parameters(recurse=False)))
        for name, layer in network.named_modules()
    ]


def _is_small(network: nn.Module) -> bool:
    has_convolutions = any(isinstance(each, nn.Conv1d | nn.Conv2d | nn.Conv3d) for each in network.modules())
    return (
        not has_convolutions and sum(each.numel() for each in network.parameters()) <= LARGEST_SMALL_NETWORK
    )
