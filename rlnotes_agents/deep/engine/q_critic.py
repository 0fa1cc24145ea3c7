"""The last layers of a critic that values an action in a state."""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from torch import Tensor, nn

from rlnotes_agents.deep.dueling import DuelingHead
from rlnotes_agents.deep.engine.on_policy import features_of

HIDDEN_UNITS = 64


class DiscreteQ(nn.Module):
    def __init__(self, n_inputs: int, n_actions: int) -> None:
        super().__init__()
        # With a plain layer, the action that is taken more rises faster, and so is taken more still.
        self.all_actions = DuelingHead(n_inputs, n_actions)

    def forward(self, latent: Tensor, actions: Tensor) -> Tensor:
        return self.all_actions(latent).gather(1, actions[:, None])  # type: ignore[no-any-return]


class ContinuousQ(nn.Module):
    """It needs a hidden layer of its own, or Q would be linear in the action."""

    low: Tensor
    high: Tensor

    def __init__(self, n_inputs: int, space: spaces.Box) -> None:
        super().__init__()
        for name in ("low", "high"):
            self.register_buffer(
                name, torch.tensor(getattr(space, name).ravel(), dtype=torch.float32), persistent=False
            )
        self.layers = nn.Sequential(
            nn.Linear(n_inputs + space.low.size, HIDDEN_UNITS), nn.ReLU(), nn.Linear(HIDDEN_UNITS, 1)
        )

    def forward(self, latent: Tensor, actions: Tensor) -> Tensor:
        return self.layers(torch.cat([latent, actions.clamp(self.low, self.high)], dim=1))  # type: ignore[no-any-return]


def give_q_critic(policy: ActorCriticPolicy) -> None:
    space: Any = policy.action_space
    n_inputs = policy.mlp_extractor.latent_dim_vf
    critic = (
        ContinuousQ(n_inputs, space) if isinstance(space, spaces.Box) else DiscreteQ(n_inputs, int(space.n))
    )
    policy.value_net = critic  # type: ignore[assignment]
    # The optimiser's first group is the actor's own layers.
    actor = [
        *policy.action_net.parameters(),
        *getattr(policy.mlp_extractor, "policy_net", nn.Identity()).parameters(),
    ]
    actor += [policy.log_std] if isinstance(space, spaces.Box) else []
    groups = [{"params": actor}, {"params": [each for each in policy.parameters() if each not in set(actor)]}]
    rate = policy.optimizer.defaults["lr"]
    policy.optimizer = policy.optimizer_class(groups, lr=rate, **policy.optimizer_kwargs)  # type: ignore[call-arg]


def all_action_values(policy: ActorCriticPolicy, observations: Any) -> Tensor:
    head: Any = policy.value_net
    if not isinstance(head, DiscreteQ):
        raise TypeError("Continuous actions have no row of values.")
    return head.all_actions(policy.mlp_extractor.forward_critic(features_of(policy, observations)[1]))  # type: ignore[no-any-return]
