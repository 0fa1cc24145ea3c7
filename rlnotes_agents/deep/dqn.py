"""Deep Q-learning with experience replay: algorithm 1 of Mnih et al. (2015).

`learn()` repeats three things: a = act(s); the environment gives r and s′; observe(s, a, r, s′).
That loop is common/envs/loop.py. `legal` holds the actions that a task allows, or None for all.
"""

from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.utils import polyak_update
from torch import Tensor
from torch.nn.functional import huber_loss, mse_loss

from rlnotes_agents.common.envs.loop import Masks, Transition
from rlnotes_agents.common.policies.greedy import epsilon_greedy_actions, random_actions
from rlnotes_agents.deep.engine.agent import LinearDecay, check_shape, evaluation_mode
from rlnotes_agents.deep.engine.off_policy import OffPolicyAgent, only_legal
from rlnotes_agents.deep.replay import Batch
from rlnotes_envs.checks import flag, one_of


class DQN(OffPolicyAgent):
    """A Q-network learns from replayed transitions, towards targets from an older copy of itself.

    It also takes all the arguments of SB3's DQN.

    :param double: The online network chooses the next action, and the target network values it.
    :param dueling: The network learns V and the advantages apart. See dueling.py.
    :param prioritized: Replay large TD errors more often. See prioritized_replay.py.
    :param loss: "huber" clips the error, as the paper and SB3 do. It learns something between the mean and
        the median of the returns.
    :param epsilon: A number or a schedule, in place of SB3's three `exploration_` arguments.
    """

    auto_rate = LinearDecay(start=0.008, end=0.00001, timesteps=50_000)
    # Where we differ from SB3, whose defaults are for millions of Atari frames.
    defaults = {  # noqa: RUF012
        "learning_rate": "auto",
        "buffer_size": 100_000,
        "learning_starts": 1000,
        "batch_size": 128,
        "gamma": 0.995,
        "target_update_interval": 8,
        "tau": 0.03,
        "max_grad_norm": np.inf,
        "exploration_final_eps": 0.15,
    }

    def __init__(
        self,
        policy: Any = "MlpPolicy",
        env: GymEnv | str | None = None,
        *args: Any,
        double: bool = False,
        loss: Literal["squared", "huber"] = "squared",
        **kwargs: Any,
    ) -> None:
        self.double, self.loss = double, loss
        # This builds the replay buffer, `q_net` with random weights, and its copy `q_net_target`.
        super().__init__(policy, env, *args, **kwargs)

    def act(self, observations: Any, legal: Masks) -> NDArray[np.int64]:
        """With probability ε a random action, and otherwise argmax Q(s,·). ε falls as the run goes on."""
        if self.num_timesteps < self.learning_starts:
            return random_actions(self.n_envs, int(self.action_space.n), legal, self.generator)
        q_values = self.forward(self.q_net, observations)
        return epsilon_greedy_actions(q_values, legal, self.exploration_rate, self.generator)

    def observe(self, transition: Transition) -> None:
        """Store (s, a, r, s′) in the replay buffer, renew the target network when due, and train when due."""
        self.store(transition)
        self._on_step()
        if gradient_steps := self.gradient_steps_due(transition):
            self.train(gradient_steps, self.batch_size)

    def _on_step(self) -> None:
        """Every `target_update_interval` steps, renew the target network. The name is SB3's."""
        self._n_calls += 1
        if self._n_calls % max(self.target_update_interval // self.n_envs, 1) == 0:
            # θ⁻ += τ·(θ − θ⁻). The paper copies, with τ = 1. A running average is steadier.
            polyak_update(self.q_net.parameters(), self.q_net_target.parameters(), self.tau)
            polyak_update(self.batch_norm_stats, self.batch_norm_stats_target, 1.0)

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        """Sample a batch of transitions, and descend its loss by a step of the optimiser, which is Adam."""
        self._update_learning_rate(self.policy.optimizer)
        for _ in range(gradient_steps):
            indices, batch = self.sample(batch_size)
            loss, td_errors = self.gradient_step(self.compute_loss, batch)
            if batch.weights is not None:  # The replay is prioritised.
                self.update_priorities(indices, td_errors)
            self.logger.record_mean("train/loss", float(loss))

    def targets(self, batch: Batch) -> Tensor:
        """y = r + γ·max Q_target(s′,·), or with `double`, y = r + γ·Q_target(s′, argmax Q(s′,·)).

        `batch.discounts` is γ, or 0 where s′ is terminal, so that there y = r.
        """
        next_q: Tensor = self.q_net_target(batch.next_observations)
        if self.double:
            with evaluation_mode(self.q_net):
                online_q = self.q_net(batch.next_observations)
            next_actions = only_legal(online_q, batch.next_legal).argmax(dim=1, keepdim=True)
            next_values = next_q.gather(1, next_actions)
        else:
            next_values = only_legal(next_q, batch.next_legal).amax(dim=1, keepdim=True)
        return batch.rewards + batch.discounts * next_values  # type: ignore[no-any-return]

    def compute_loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The mean of (y − Q(s,a))², and each transition's TD error y − Q(s,a)."""
        q = self.q_net(batch.observations).gather(1, batch.actions)
        with torch.no_grad():
            targets = check_shape("targets()", self.targets(batch), like=q)
        losses = (huber_loss if self.loss == "huber" else mse_loss)(q, targets, reduction="none")
        if batch.weights is not None:
            losses = batch.weights * losses  # Importance sampling undoes the bias of prioritised replay.
        return losses.mean(), targets - q

    def _check_settings(self) -> None:
        super()._check_settings()
        flag("double", self.double)
        one_of("loss", self.loss, ("squared", "huber"))


class DoubleDQN(DQN):
    """DQN with `double=True` (van Hasselt et al., 2016), which overestimates less."""

    def __init__(self, *args: Any, double: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, double=double, **kwargs)


class DuelingDQN(DQN):
    """DQN with `dueling=True` (Wang et al., 2016), for where many actions are worth about the same."""

    def __init__(self, *args: Any, dueling: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, dueling=dueling, **kwargs)


class PrioritizedDQN(DQN):
    """DQN with `prioritized=True` (Schaul et al., 2016), which helps where few transitions teach anything."""

    def __init__(self, *args: Any, prioritized: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, prioritized=prioritized, **kwargs)
