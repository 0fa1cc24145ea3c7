from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from torch import Tensor

from rlnotes_agents.common.vector_driver import Transition
from rlnotes_agents.deep.policy_gradient import Experience, PolicyGradient
from rlnotes_agents.deep.returns import RunningScale, lambda_returns
from rlnotes_agents.deep.whole_episodes import WholeEpisodes
from rlnotes_envs.checks import flag, one_of, whole_number


class REINFORCE(PolicyGradient):
    """Monte Carlo policy gradient (Williams, 1992). A step's weight is its return, less a baseline.

    It learns after whole episodes and never bootstraps, not even at a time limit.

    :param n_episodes: The episodes for each update.
    :param baseline: A learned V ("value"), the recent returns' mean and spread ("normalize"), or None.
    :param whole_episode: Weight each step by the episode's return, and not by the return from that step on.
    """

    auto_rate = (0.002, 0.0002, 300_000)

    default_log_interval = 10
    _return_scale: RunningScale

    def returns_of(self, rewards: NDArray[Any]) -> NDArray[np.float32]:
        """Gₜ = rₜ + γ·Gₜ₊₁, for one episode."""
        nothing = np.zeros((len(rewards), 1))
        returns = lambda_returns(
            np.reshape(rewards, (-1, 1)), nothing, nothing > 0, self.gamma, decay=1
        ).ravel()
        return np.full_like(returns, returns[0]) if self.whole_episode else returns

    def weights_and_errors(self, features: Tensor, experience: Experience) -> tuple[Tensor, Tensor | None]:
        if self.baseline != "value":
            return experience.returns, None
        advantages = experience.returns - self._state_values(features)
        return advantages, advantages

    def train(self) -> None:
        observations, legal, actions, rewards = self._rollout.take()
        returns = np.concatenate([self.returns_of(episode) for episode in rewards])
        if self.baseline == "normalize":
            self._return_scale = self._return_scale.including(returns)
            returns = self._return_scale.normalized(returns)
        # Dividing by the number of steps, which depends on the actions, would bias the gradient.
        self._descend(Experience(observations, legal, actions, returns), share=1 / len(rewards))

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
        self._return_scale = RunningScale()
        super().__init__(policy, env, learning_rate, **kwargs)

    def _remember(self, transition: Transition) -> bool:
        return self._rollout.add(transition) >= self.n_episodes

    def _forget_episodes(self) -> None:
        self._rollout = WholeEpisodes(self.n_envs)

    def _check_settings(self) -> None:
        super()._check_settings()
        self.n_episodes = whole_number("n_episodes", self.n_episodes, 1)
        flag("whole_episode", self.whole_episode)
        if self.baseline is not None:
            one_of("baseline", self.baseline, ("value", "normalize"), besides="None")

    def _restore(self, parameters: dict[str, Any]) -> None:
        super()._restore(parameters)
        self._return_scale = RunningScale._make(map(float, self._return_scale))
