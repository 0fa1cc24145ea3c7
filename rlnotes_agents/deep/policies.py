"""SB3's MLP policies, with a one-hot encoding that takes three operations and not several per component."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common import policies
from stable_baselines3.dqn import policies as dqn_policies


class QuickOneHot(policies.BasePolicy):
    def extract_features(self, obs: Any, features_extractor: Any) -> Any:
        space = self.observation_space
        if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            return super().extract_features(obs, features_extractor)
        sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        places = obs.long().reshape(-1, len(sizes))
        if len(sizes) > 1:
            places = places + torch.as_tensor(sizes.cumsum() - sizes, device=obs.device)
        encoded = torch.zeros(len(places), int(sizes.sum()), device=obs.device).scatter_(1, places, 1.0)
        return features_extractor(encoded)


class QNetwork(dqn_policies.QNetwork, QuickOneHot):
    pass


class DQNPolicy(dqn_policies.DQNPolicy):
    def make_q_net(self) -> QNetwork:
        return QNetwork(**self._update_features_extractor(self.net_args)).to(self.device)


class ActorCriticPolicy(policies.ActorCriticPolicy, QuickOneHot):
    pass
