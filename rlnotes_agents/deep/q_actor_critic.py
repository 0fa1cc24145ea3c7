"""The policy gradient theorem (Sutton and Barto, section 13.2), with a critic that learns Q.

`learn()` repeats three things: a = act(s); the environment gives r and s′; observe(s, a, r, s′).
That loop is common/envs/loop.py. `legal` holds the actions that a task allows, or None for all.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from torch import Tensor
from torch.distributions import Distribution

from rlnotes_agents.common.envs.loop import Masks, Transition
from rlnotes_agents.deep.engine.agent import LinearDecay, check_shape
from rlnotes_agents.deep.engine.on_policy import OnPolicyAgent, check_bootstrapping
from rlnotes_agents.deep.engine.q_critic import all_action_values, give_q_critic
from rlnotes_agents.deep.engine.rollouts import Rollout, concatenate, lambda_returns
from rlnotes_envs.checks import number


class QActorCritic(OnPolicyAgent):
    """The critic learns Q by Sarsa, and the actor follows it.

    With δ = r + γ·Q(s′,a′) − Q(s,a), the critic learns by w += α·δ·∇Q(s,a), and the actor by
    θ += α·Q(s,a)·∇log π(a|s). As is usual, the factor γᵗ is left out.

    :param n_steps: The steps of each environment between updates.
    :param gae_lambda: λ, under SB3's name. At 0 the target is Sarsa's, and above 0 its λ-return.
    :param actor_rate_share: The actor's share of the learning rate. It believes whatever the critic says,
        so it must learn more slowly.
    :param average_reward: For tasks without end: no discount, and each reward less the mean reward R̄.
    :param average_reward_step: β, in R̄ += β·δ, with δ the mean error of an update.
    """

    auto_rate = LinearDecay(start=0.003, end=0.0001, timesteps=300_000)
    transient_attributes = ("transitions", "next_actions", "next_action", "starts_episode")
    learned_attributes = ("mean_reward",)
    mean_reward: float

    def __init__(
        self,
        policy: Any = "MlpPolicy",
        env: GymEnv | str | None = None,
        learning_rate: float | Schedule | Literal["auto"] = "auto",
        n_steps: int = 32,
        *,
        gamma: float = 0.98,
        gae_lambda: float = 0.0,
        max_grad_norm: float = np.inf,
        actor_rate_share: float = 0.05,
        average_reward: bool = False,
        average_reward_step: float = 0.01,
        **kwargs: Any,
    ) -> None:
        self.n_steps, self.gae_lambda, self.actor_rate_share = n_steps, gae_lambda, actor_rate_share
        self.average_reward, self.average_reward_step, self.mean_reward = (
            average_reward,
            average_reward_step,
            0.0,
        )
        # This builds the actor and the critic, with random weights θ and w.
        super().__init__(policy, env, learning_rate, gamma=gamma, max_grad_norm=max_grad_norm, **kwargs)

    def begin_episodes(self) -> None:
        """Called when a run starts anew, and not at each episode."""
        self.transitions: list[Transition] = []
        self.next_actions: list[NDArray[Any]] = []
        self.next_action: NDArray[Any] | None = None
        self.starts_episode = np.ones(self.n_envs, np.bool_)

    def sample_actions(self, observations: Any, legal: Masks) -> NDArray[Any]:
        """a ~ π(·|s), for each environment. The actor gives a softmax's logits, or a Gaussian's means."""
        outputs = self.forward(self.actor, observations)
        return self.action_distribution.sample(outputs, legal, self.generator)

    def act(self, observations: Any, legal: Masks) -> NDArray[Any]:
        """The a′ that was chosen at the step before, or at the start of an episode a new action."""
        if self.next_action is None:
            return self.sample_actions(observations, legal)
        actions = self.next_action.copy()
        if self.starts_episode.any():
            actions[self.starts_episode] = self.sample_actions(observations, legal)[self.starts_episode]
        return actions

    def observe(self, transition: Transition) -> None:
        """Choose a′ ~ π(·|s′) before the update, as Sarsa does. Keep the step, and learn every `n_steps`."""
        self.next_action = self.sample_actions(transition.next_observations, transition.next_legal)
        self.starts_episode = transition.dones
        self.transitions.append(transition)
        self.next_actions.append(self.next_action)
        if len(self.transitions) >= self.n_steps or transition.ends_run:
            self.end_rollout()  # For SB3's callbacks.
            self.train()

    def targets(self, steps: Rollout, next_actions: NDArray[Any]) -> NDArray[np.float32]:
        """r + γ·Q(s′,a′), or its λ-return over several steps. A terminal s′ is worth 0. No gradient."""
        next_values = np.where(
            steps.terminated, 0, self.forward(self.critic, steps.next_observations, next_actions)
        )
        rewards, gamma = (
            (steps.rewards - self.mean_reward, 1) if self.average_reward else (steps.rewards, self.gamma)
        )
        targets = rewards + gamma * next_values
        return lambda_returns(targets, next_values, steps.dones, gamma * self.gae_lambda, self.n_envs)

    def train(self) -> None:
        """One step of Adam for the actor and the critic together, on the steps since the last one."""
        steps, next_actions = concatenate(self.transitions), np.concatenate(self.next_actions)
        self.transitions, self.next_actions = [], []
        self._update_learning_rate(self.policy.optimizer)
        targets = self.targets(steps, next_actions)
        _, policy_loss, value_loss, td_errors = self.gradient_step(self.compute_loss, steps, targets)
        if self.average_reward:
            self.mean_reward += self.average_reward_step * float(td_errors.mean())
        self.record_losses(policy_loss, value_loss)

    def actor_loss(self, pi: Distribution, actions: Tensor, q: Tensor) -> Tensor:
        """Descending it ascends Q(s,a)·log π(a|s)."""
        return -(q * pi.log_prob(actions)).mean()

    def compute_loss(self, steps: Rollout, targets: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The loss, its terms for the actor and for the critic, and each step's TD error δ."""
        pi, q = self.actor_and_critic(steps.observations, steps.legal, steps.actions)
        td_errors = check_shape("targets()", targets, like=q) - q
        value_loss = td_errors.square().mean()
        policy_loss = self.actor_loss(pi, steps.actions, q.detach())
        loss = policy_loss + self.vf_coef * value_loss  # vf_coef stands for the critic's own step size.
        if self.ent_coef:
            loss = loss - self.ent_coef * pi.entropy().mean()
        return loss, policy_loss, value_loss, td_errors

    def q_values(self, observation: Any) -> NDArray[np.float32]:
        """The critic's value of each discrete action."""
        return self.outputs_for(observation, lambda tensor: all_action_values(self.policy, tensor))

    def _adapt_policy(self) -> None:
        give_q_critic(self.policy)

    def _update_learning_rate(self, optimizers: Any) -> None:
        """Set the rate anew for all, and then lower the actor's, whose weights are the first group."""
        super()._update_learning_rate(optimizers)
        self.policy.optimizer.param_groups[0]["lr"] *= self.actor_rate_share

    def _check_settings(self) -> None:
        super()._check_settings()
        check_bootstrapping(self)
        number("actor_rate_share", self.actor_rate_share, 0)
