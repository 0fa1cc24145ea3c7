"""The dueling architecture (Wang et al., 2016)."""

import copy

from stable_baselines3.dqn.policies import DQNPolicy
from torch import Tensor, nn


def combine(value: Tensor, advantages: Tensor) -> Tensor:
    """Q(s,a) = V(s) + A(s,a) − mean A(s,·). Without the mean, V and A could not be told apart."""
    return advantages + (value - advantages.mean(dim=1, keepdim=True))


class DuelingHead(nn.Module):
    def __init__(self, value: nn.Module, advantage: nn.Module) -> None:
        super().__init__()
        self.value, self.advantage = value, advantage

    def forward(self, features: Tensor) -> Tensor:
        return combine(self.value(features), self.advantage(features))


def make_dueling(policy: DQNPolicy) -> None:
    """Split the last hidden layer and the output into a stream for V and a stream for A."""
    layers = getattr(policy.q_net, "q_net", None)
    if not (isinstance(layers, nn.Sequential) and isinstance(layers[-1], nn.Linear)):
        raise TypeError(
            "dueling=True needs a Q-network whose q_net is a Sequential that ends in a Linear layer."
        )
    split = [index for index, layer in enumerate(layers) if isinstance(layer, nn.Linear)][-2:][0]
    trunk, advantage = list(layers)[:split], list(layers)[split:]
    value = [*copy.deepcopy(advantage[:-1]), nn.Linear(layers[-1].in_features, 1)]
    if isinstance(value[0], nn.Linear):
        value[0].reset_parameters()
    policy.q_net.q_net = nn.Sequential(*trunk, DuelingHead(nn.Sequential(*value), nn.Sequential(*advantage)))
    policy.q_net_target.q_net = copy.deepcopy(policy.q_net.q_net).eval()
    rate = policy.optimizer.defaults["lr"]
    policy.optimizer = policy.optimizer_class(policy.q_net.parameters(), lr=rate, **policy.optimizer_kwargs)  # type: ignore[call-arg]
