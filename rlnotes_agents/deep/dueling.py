"""The dueling architecture (Wang et al., 2016)."""

import copy

from stable_baselines3.dqn.policies import DQNPolicy
from torch import Tensor, nn


def combine(value: Tensor, advantages: Tensor) -> Tensor:
    """Q(s,a) = V(s) + A(s,a) − mean A(s,·). Without the mean, V and A could not be told apart."""
    return advantages + (value - advantages.mean(dim=1, keepdim=True))


class DuelingHead(nn.Module):
    def __init__(self, n_features: int, n_actions: int) -> None:
        super().__init__()
        self.value, self.advantage = nn.Linear(n_features, 1), nn.Linear(n_features, n_actions)

    def forward(self, features: Tensor) -> Tensor:
        return combine(self.value(features), self.advantage(features))


def make_dueling(policy: DQNPolicy) -> None:
    """Replace the output layer by one for V and one for A."""
    layers = getattr(policy.q_net, "q_net", None)
    if not (isinstance(layers, nn.Sequential) and isinstance(layers[-1], nn.Linear)):
        raise TypeError(
            "dueling=True needs a Q-network whose q_net is a Sequential that ends in a Linear layer."
        )
    layers[-1] = DuelingHead(layers[-1].in_features, layers[-1].out_features)
    policy.q_net_target.q_net = copy.deepcopy(policy.q_net.q_net).eval()
    rate = policy.optimizer.defaults["lr"]
    policy.optimizer = policy.optimizer_class(policy.q_net.parameters(), lr=rate, **policy.optimizer_kwargs)  # type: ignore[call-arg]


def as_dueling(weights: dict[str, Tensor], policy: DQNPolicy) -> dict[str, Tensor]:
    """A plain network's weights, for the same Q: A is its output layer, and V that layer's mean."""
    weights = dict(weights)
    for head in (name for name, module in policy.named_modules() if isinstance(module, DuelingHead)):
        for part in ("weight", "bias"):
            if (plain := weights.pop(f"{head}.{part}", None)) is not None:
                weights |= {
                    f"{head}.advantage.{part}": plain,
                    f"{head}.value.{part}": plain.mean(0, keepdim=True),
                }
    return weights
