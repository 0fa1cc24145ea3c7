"""The actor-critic of Sutton and Barto, sections 13.5 and 13.6, over one step or several.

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
from rlnotes_agents.deep.engine.rollouts import Rollout, concatenate, lambda_returns


class AdvantageActorCritic(OnPolicyAgent):
    """A critic's TD error δ = r + γ·V(s′) − V(s) tells how much better than usual an action was.

    The critic learns by w += α·δ·∇V(s), and the actor by θ += α·δ·∇log π(a|s). As is usual, the book's factor
    I = γᵗ is left out, so that late steps teach as much as early ones.

    The book's one-step method is `n_steps=1, ent_coef=0`. Over more steps, δ is the error of the λ-return,
    which takes the place of the traces of section 13.6.

    :param n_steps: The steps of each environment between updates.
    :param gae_lambda: λ. At 0 an error looks one step ahead, and at 1 to the last of those steps.
    :param average_reward: For tasks without end: no discount, and each reward less the mean reward R̄.
    :param average_reward_step: β, in R̄ += β·δ, with δ the mean error of an update.
    """

    auto_rate = LinearDecay(start=0.002, end=0.00005, timesteps=300_000)
    transient_attributes = ("transitions",)
    learned_attributes = ("mean_reward",)
    mean_reward: float

    def __init__(
        self,
        policy: Any = "MlpPolicy",
        env: GymEnv | str | None = None,
        learning_rate: float | Schedule | Literal["auto"] = "auto",
        n_steps: int = 128,
        *,
        gae_lambda: float = 0.95,
        ent_coef: float = 0.01,
        average_reward: bool = False,
        average_reward_step: float = 0.01,
        **kwargs: Any,
    ) -> None:
        self.n_steps, self.gae_lambda = n_steps, gae_lambda
        self.average_reward, self.average_reward_step, self.mean_reward = (
            average_reward,
            average_reward_step,
            0.0,
        )
        # This builds the actor and the critic, with random weights θ and w.
        super().__init__(policy, env, learning_rate, ent_coef=ent_coef, **kwargs)

    def begin_episodes(self) -> None:
        """Called when a run starts anew, and not at each episode."""
        self.transitions: list[Transition] = []

    def act(self, observations: Any, legal: Masks) -> NDArray[Any]:
        """a ~ π(·|s), for each environment. The actor gives a softmax's logits, or a Gaussian's means."""
        outputs = self.forward(self.actor, observations)
        return self.action_distribution.sample(outputs, legal, self.generator)

    def observe(self, transition: Transition) -> None:
        """Keep the step, and learn every `n_steps`."""
        self.transitions.append(transition)
        if len(self.transitions) >= self.n_steps or transition.ends_run:
            self.end_rollout()  # For SB3's callbacks.
            self.train()

    def targets(self, steps: Rollout) -> NDArray[np.float32]:
        """r + γ·V(s′), or its λ-return over several steps. A terminal s′ is worth 0. No gradient."""
        next_values = np.where(steps.terminated, 0, self.forward(self.critic, steps.next_observations))
        rewards, gamma = (
            (steps.rewards - self.mean_reward, 1) if self.average_reward else (steps.rewards, self.gamma)
        )
        targets = rewards + gamma * next_values
        return lambda_returns(targets, next_values, steps.dones, gamma * self.gae_lambda, self.n_envs)

    def train(self) -> None:
        """One step of Adam for the actor and the critic together, on the steps since the last one."""
        steps, self.transitions = concatenate(self.transitions), []
        self._update_learning_rate(self.policy.optimizer)
        _, policy_loss, value_loss, td_errors = self.gradient_step(
            self.compute_loss, steps, self.targets(steps)
        )
        if self.average_reward:
            self.mean_reward += self.average_reward_step * float(td_errors.mean())
        self.record_losses(policy_loss, value_loss)

    def actor_loss(self, pi: Distribution, actions: Tensor, advantages: Tensor) -> Tensor:
        """Descending it ascends δ·log π(a|s)."""
        return -(advantages * pi.log_prob(actions)).mean()

    def compute_loss(self, steps: Rollout, targets: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The loss, its terms for the actor and for the critic, and each step's TD error δ."""
        pi, values = self.actor_and_critic(steps.observations, steps.legal)
        td_errors = check_shape("targets()", targets, like=values) - values
        value_loss = td_errors.square().mean()
        policy_loss = self.actor_loss(pi, steps.actions, td_errors.detach())
        loss = policy_loss + self.vf_coef * value_loss  # vf_coef stands for the critic's own step size.
        if self.ent_coef:
            loss = loss - self.ent_coef * pi.entropy().mean()
        return loss, policy_loss, value_loss, td_errors

    def _check_settings(self) -> None:
        super()._check_settings()
        check_bootstrapping(self)
