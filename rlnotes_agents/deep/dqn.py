import inspect
from typing import Any, Literal

import stable_baselines3 as sb3
import torch
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from torch import Tensor
from torch.nn import functional

from rlnotes_agents.common.descent import Descent, training
from rlnotes_agents.deep.off_policy import ReplayAgent
from rlnotes_agents.deep.prioritized_replay import PrioritizedReplayBuffer
from rlnotes_agents.deep.replay import Batch
from rlnotes_envs.checks import flag, one_of

# Where we differ from SB3, whose defaults are for millions of Atari frames.
DEFAULTS: dict[str, Any] = {
    "learning_rate": "auto",
    "buffer_size": 100_000,
    "learning_starts": 1000,
    "batch_size": 256,
    "gamma": 0.995,
    "target_update_interval": 128,
    "exploration_final_eps": 0.1,
}


class DQN(ReplayAgent):
    """Deep Q-learning (Mnih et al., 2015). It also takes all the arguments of SB3's DQN.

    :param double: The online network chooses the next action, and the target network values it.
    :param dueling: The network learns V and the advantages apart.
    :param prioritized: Replay large errors more often. `replay_buffer_kwargs` sets `alpha` and `beta`.
    :param loss: SB3 uses "huber", which learns something between the mean and the median of the returns.
    :param epsilon: A number or a schedule, in place of SB3's three `exploration_` arguments.
    """

    auto_rate = (0.006, 0.0001, 50_000)

    def targets(self, batch: Batch) -> Tensor:
        """y = r + γ·max Q_target(s′,·), or with `double`, y = r + γ·Q_target(s′, argmax Q(s′,·))."""
        values: Tensor = self.q_net_target(batch.next_observations)
        if self.double:
            with training(self.policy, False):
                choices = _only_legal(self.q_net(batch.next_observations), batch).argmax(dim=1, keepdim=True)
            future = values.gather(1, choices)
        else:
            future = _only_legal(values, batch).amax(dim=1, keepdim=True)
        return torch.addcmul(batch.rewards, batch.discounts, future)

    def compute_loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The loss, and each transition's error."""
        with torch.no_grad():
            targets = self.targets(batch)
        values = self.q_net(batch.observations).gather(1, batch.actions)
        measure = functional.huber_loss if self.loss == "huber" else functional.mse_loss
        if batch.weights is None:
            return measure(values, targets), targets - values
        return (batch.weights * measure(values, targets, reduction="none")).mean(), targets - values

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        if not self._is_learning:
            self._prepare_tapes()
        self._set_learning_rate()
        buffer, total_loss = self.replay_buffer, 0.0
        if isinstance(buffer, PrioritizedReplayBuffer):
            buffer.progress = 1 - self._current_progress_remaining
        for _ in range(gradient_steps):
            slots, batch = self._draw_batch(batch_size)
            loss, errors = self._descent.step(self.double, self.loss, *batch, max_norm=self.max_grad_norm)
            if isinstance(buffer, PrioritizedReplayBuffer) and slots is not None:
                buffer.update_priorities(slots, errors)
            total_loss += float(loss)
        self._n_updates += gradient_steps
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/loss", total_loss / max(gradient_steps, 1))

    def __init__(
        self,
        policy: Any = "MlpPolicy",
        env: GymEnv | str | None = None,
        *args: Any,
        double: bool = False,
        dueling: bool = False,
        prioritized: bool = False,
        loss: Literal["squared", "huber"] = "squared",
        epsilon: float | Schedule | None = None,
        **kwargs: Any,
    ) -> None:
        self._refuse_unknown(kwargs)
        self.double, self.dueling, self.prioritized = double, dueling, prioritized
        self.loss, self.epsilon = loss, epsilon
        given = inspect.signature(sb3.DQN).bind(policy, env, *args, **kwargs).arguments
        super().__init__(**DEFAULTS | given)

    def _check_settings(self) -> None:
        for name in ("double", "dueling", "prioritized"):
            flag(name, getattr(self, name))
        one_of("loss", self.loss, ("squared", "huber"))
        super()._check_settings()

    def _prepare_tapes(self) -> None:
        super()._prepare_tapes()
        # The two settings are arguments only so that a change of either makes a new tape.
        self._descent = Descent(
            self.policy,
            lambda double, loss, *batch: self.compute_loss(Batch(*batch)),
            [self.compute_loss, self.targets],
        )


class DoubleDQN(DQN):
    """DQN with `double=True` (van Hasselt et al., 2016), which overestimates less."""

    def __init__(self, *args: Any, double: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, double=double, **kwargs)


class DuelingDQN(DQN):
    """DQN with `dueling=True`, which helps where many actions are worth about the same."""

    def __init__(self, *args: Any, dueling: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, dueling=dueling, **kwargs)


class PrioritizedDQN(DQN):
    """DQN with `prioritized=True`, which helps where few transitions have anything to teach."""

    def __init__(self, *args: Any, prioritized: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, prioritized=prioritized, **kwargs)


def _only_legal(values: Tensor, batch: Batch) -> Tensor:
    return values if batch.next_legal is None else values.where(batch.next_legal, -torch.inf)
