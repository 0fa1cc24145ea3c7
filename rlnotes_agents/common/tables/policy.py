"""A table of action values, as an SB3 policy."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.policies import BasePolicy

from rlnotes_agents.common.memory import check_memory
from rlnotes_agents.common.policies.greedy import legal_values
from rlnotes_agents.common.tables.rows import Rows

# A value, a mask and a count of visits, with room for a checkpoint's copy.
BYTES_PER_PAIR = 2 * (8 + 1 + 8)


def check_table_spaces(observation_space: spaces.Space[Any], action_space: spaces.Space[Any]) -> Rows:
    rows = Rows(observation_space)
    if not isinstance(action_space, spaces.Discrete):
        wrapper = (
            "DiscretizeAction(env, bins=5)" if isinstance(action_space, spaces.Box) else "TransformAction"
        )
        raise TypeError(
            f"A table needs Discrete actions, not {action_space}. "
            f"Wrap the environment in gymnasium.wrappers.{wrapper}."
        )
    return rows


class TabularPolicy(BasePolicy):
    """Greedy in its table. It remembers each observation's action mask, which `predict` is not given."""

    action_space: spaces.Discrete[np.int64]
    q: torch.Tensor
    legal: torch.Tensor
    visits: torch.Tensor

    def __init__(self, observation_space: spaces.Space[Any], action_space: spaces.Space[Any]) -> None:
        self.rows = check_table_spaces(observation_space, action_space)
        super().__init__(observation_space, action_space)
        shape = (self.rows.count, int(self.action_space.n))
        check_memory(
            f"A table for {observation_space} and {action_space}",
            shape[0] * shape[1] * BYTES_PER_PAIR,
            "Use coarser observations, or an agent with a neural network.",
        )
        self.register_buffer("q", torch.from_numpy(np.zeros(shape)))
        self.register_buffer("legal", torch.from_numpy(np.ones(shape, np.bool_)))
        self.register_buffer("visits", torch.from_numpy(np.zeros(shape, np.int64)))

    @property
    def q_table(self) -> NDArray[np.float64]:
        return self.q.numpy()

    @property
    def mask_table(self) -> NDArray[np.bool_]:
        return self.legal.numpy()

    def greedy(self, values: NDArray[np.float64], legal: NDArray[np.bool_]) -> NDArray[np.int64]:
        """The first of the best legal actions."""
        return np.asarray(legal_values(values, legal).argmax(axis=-1) + int(self.action_space.start))

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[NDArray[np.int64], Any]:
        rows = self.rows.of(observation)
        return self.greedy(self.q_table[rows], self.mask_table[rows]), state

    def _predict(self, observation: Any, deterministic: bool = False) -> torch.Tensor:
        return torch.from_numpy(self.predict(observation)[0])

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> Any:
        """As torch's, but a table that is refused changes nothing."""
        own = self.state_dict()
        if strict and set(state_dict) != set(own):
            raise ValueError(f"A table's parameters are {sorted(own)}, not {sorted(state_dict)}.")
        given = {name: torch.as_tensor(state_dict[name]) for name in own if name in state_dict}
        for name, table in given.items():
            if table.shape != own[name].shape:
                raise ValueError(
                    f"The table {name!r} is shaped {tuple(table.shape)}, and this agent's spaces need "
                    f"{tuple(own[name].shape)}."
                )
        tables = own | given
        if not (
            tables["q"].isfinite().all() and tables["legal"].any(dim=1).all() and tables["visits"].min() >= 0
        ):
            raise ValueError("A table's values must be finite, and each of its rows must allow an action.")
        return super().load_state_dict(given, strict)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {"observation_space": self.observation_space, "action_space": self.action_space}
