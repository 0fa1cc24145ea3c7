from typing import Any, Literal

from stable_baselines3.common.type_aliases import GymEnv, Schedule
from torch import Tensor

from rlnotes_agents.deep.bootstrapping import ActorCritic
from rlnotes_agents.deep.policy_gradient import Experience


class AdvantageActorCritic(ActorCritic):
    """A step's weight is the error of a critic's V: δ = r + γ·V(s′) − V(s), or the same over several steps.

    :param n_steps: The steps of each environment between updates. At 1, this is the one-step actor-critic.
    :param gae_lambda: At 1, an error looks ahead to the last of those steps. At 0, it looks one step ahead.
    """

    auto_rate = (0.002, 0.00005, 300_000)

    def critic(self, features: Tensor, actions: Tensor | None) -> Tensor:
        return self._state_values(features)

    def weights_and_errors(self, features: Tensor, experience: Experience) -> tuple[Tensor, Tensor]:
        errors = experience.returns - self.critic(features, None)
        return errors, errors

    def __init__(
        self,
        policy: Any = "MlpPolicy",
        env: GymEnv | str | None = None,
        learning_rate: float | Schedule | Literal["auto"] = "auto",
        n_steps: int = 128,
        *,
        gae_lambda: float = 0.95,
        ent_coef: float = 0.01,
        **kwargs: Any,
    ) -> None:
        self.n_steps, self.gae_lambda = n_steps, gae_lambda
        super().__init__(policy, env, learning_rate, ent_coef=ent_coef, **kwargs)
