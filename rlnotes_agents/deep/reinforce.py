"""REINFORCE, with or without a baseline: Sutton and Barto, sections 13.3 and 13.4.

`learn()` repeats three things: a = act(s); the environment gives r and s′; observe(s, a, r, s′).
That loop is common/envs/loop.py. `legal` holds the actions that a task allows, or None for all.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from torch import Tensor

from rlnotes_agents.common.envs.loop import Masks, Transition
from rlnotes_agents.deep.engine.agent import LinearDecay, check_shape
from rlnotes_agents.deep.engine.on_policy import OnPolicyAgent
from rlnotes_agents.deep.engine.rollouts import EpisodeBuffer, Rollout, check_moments, concatenate, normalized
from rlnotes_envs.checks import flag, one_of, whole_number


class REINFORCE(OnPolicyAgent):
    """Monte Carlo policy gradient (Williams, 1992): θ += α·(G − b)·∇log π(a|s), for each step of an episode.

    It learns after whole episodes and never bootstraps, not even at a time limit. As is usual, it leaves out
    the book's factor γᵗ, so that late steps teach as much as early ones.

    :param n_episodes: The episodes for each update.
    :param baseline: b is a learned V ("value"), the recent returns' mean ("normalize", which also divides by
        their spread), or 0 (None).
    :param whole_episode: G is the episode's return, and not the return from that step on.
    """

    auto_rate = LinearDecay(start=0.002, end=0.0002, timesteps=300_000)
    default_log_interval = 10
    transient_attributes = ("episodes",)
    learned_attributes = ("return_moments",)

    def __init__(
        self,
        policy: Any = "MlpPolicy",
        env: GymEnv | str | None = None,
        learning_rate: float | Schedule | Literal["auto"] = "auto",
        *,
        n_episodes: int = 1,
        baseline: Literal["value", "normalize"] | None = "value",
        whole_episode: bool = False,
        **kwargs: Any,
    ) -> None:
        self.n_episodes, self.baseline, self.whole_episode = n_episodes, baseline, whole_episode
        self.return_moments = (0.0, 0.0, 0)
        # This builds the actor and the critic, with random weights θ and w.
        super().__init__(policy, env, learning_rate, **kwargs)

    def begin_episodes(self) -> None:
        """Called when a run starts anew, and not at each episode."""
        self.episodes = EpisodeBuffer(self.n_envs)

    def act(self, observations: Any, legal: Masks) -> NDArray[Any]:
        """a ~ π(·|s), for each environment. The actor gives a softmax's logits, or a Gaussian's means."""
        outputs = self.forward(self.actor, observations)
        return self.action_distribution.sample(outputs, legal, self.generator)

    def observe(self, transition: Transition) -> None:
        """Keep the step, and learn once enough episodes are complete."""
        self.episodes.add(transition)
        if len(self.episodes.complete) >= self.n_episodes:
            self.end_rollout()  # For SB3's callbacks.
            self.train()

    def returns_of(self, rewards: NDArray[Any]) -> NDArray[np.float32]:
        """Gₜ = rₜ₊₁ + γ·Gₜ₊₁, backwards through one episode."""
        returns, following = rewards.tolist(), 0.0
        for t in reversed(range(len(returns))):
            returns[t] = following = returns[t] + self.gamma * following
        return np.array([returns[0]] * len(returns) if self.whole_episode else returns, np.float32)

    def train(self) -> None:
        """One step of the optimiser, which is Adam, on all the steps of the complete episodes."""
        episodes = self.episodes.take_complete()
        returns = np.concatenate([self.returns_of(episode.rewards) for episode in episodes])
        if self.baseline == "normalize":
            returns, self.return_moments = normalized(returns, self.return_moments)
        self._update_learning_rate(self.policy.optimizer)
        _, policy_loss, value_loss = self.gradient_step(
            self.compute_loss, concatenate(episodes), returns, len(episodes)
        )
        self.record_losses(policy_loss, value_loss)

    def compute_loss(self, steps: Rollout, returns: Tensor, n_episodes: int) -> tuple[Tensor, Tensor, Tensor]:
        """Descending it ascends Σ (G − b)·log π(a|s), and moves V(s) towards G. Also its two main terms."""
        pi, values = self.actor_and_critic(steps.observations, steps.legal)
        check_shape("returns_of()", returns, like=values)
        if self.baseline == "value":
            advantages = returns - values
            value_loss = advantages.square().mean()
        else:
            advantages, value_loss = returns, returns.new_zeros(())
        # A mean over the steps, whose number depends on the actions, would bias the policy's gradient.
        policy_loss = -(advantages.detach() * pi.log_prob(steps.actions)).sum() / n_episodes
        loss = policy_loss + self.vf_coef * value_loss  # vf_coef stands for the critic's own step size.
        if self.ent_coef:
            loss = loss - self.ent_coef * pi.entropy().sum() / n_episodes
        return loss, policy_loss, value_loss

    def _check_settings(self) -> None:
        super()._check_settings()
        self.n_episodes = whole_number("n_episodes", self.n_episodes, 1)
        flag("whole_episode", self.whole_episode)
        check_moments(self.return_moments)
        if self.baseline is not None:
            one_of("baseline", self.baseline, ("value", "normalize"), besides="None")
