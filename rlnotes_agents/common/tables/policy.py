"""A table of action values, as an SB3 policy."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.policies import BasePolicy

from rlnotes_agents.common.envs.vec_env import MASK, observes_masks
from rlnotes_agents.common.memory import check_memory
from rlnotes_agents.common.policies.greedy import legal_values
from rlnotes_agents.common.tables.rows import UNSEEN, Rows, SparseRows
from rlnotes_agents.common.tables.spaces import check_table_spaces

# A value, a mask and a count of visits, with room for a checkpoint's copy.
BYTES_PER_PAIR = 2 * (8 + 1 + 8)
MOST_DENSE_PAIRS = 2**25
MOST_ROWS = 2**31
FIRST_SPARSE_ROWS = 1024
OBSERVATIONS = "observations"


class TabularPolicy(BasePolicy):
    """Greedy in its table. It remembers each observation's action mask, which `predict` is not given.

    :param sparse: Give an observation its row only when learning meets it. By default a table is sparse if
        its space has several components and over 2²⁵ pairs.
    """

    action_space: spaces.Discrete[np.int64]
    q: torch.Tensor
    legal: torch.Tensor
    visits: torch.Tensor

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        sparse: bool | None = None,
    ) -> None:
        check_table_spaces(observation_space, action_space)
        super().__init__(observation_space, action_space)
        self.rows, n_actions = Rows(observation_space), int(self.action_space.n)
        if sparse is None:
            # A model numbers its states itself, so a Discrete space stays dense for as long as it can.
            is_discrete = isinstance(observation_space, spaces.Discrete)
            sparse = self.rows.count > (MOST_ROWS if is_discrete else MOST_DENSE_PAIRS // n_actions)
        if sparse:
            self.rows = SparseRows(observation_space)
        self._allocate(self.rows, FIRST_SPARSE_ROWS if sparse else self.rows.count)

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.rows, SparseRows)

    @property
    def q_table(self) -> NDArray[np.float64]:
        return self.q.numpy()

    @property
    def mask_table(self) -> NDArray[np.bool_]:
        return self.legal.numpy()

    def greedy(self, values: NDArray[np.float64], legal: NDArray[np.bool_]) -> NDArray[np.int64]:
        """The first of the best legal actions."""
        return np.asarray(legal_values(values, legal).argmax(axis=-1) + int(self.action_space.start))

    def masks_of(self, observation: Any, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
        """The legal actions: those in the observation, or else those that were last seen in its row."""
        if not observes_masks(self.observation_space):
            return self.mask_table[rows]
        legal = np.asarray(observation[MASK], np.bool_)
        return legal | ~legal.any(axis=-1, keepdims=True)  # A last observation allows nothing.

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[NDArray[np.int64], Any]:
        rows = self.rows.of(observation)
        return self.greedy(self.q_table[rows], self.masks_of(observation, rows))[()], state

    def _predict(self, observation: Any, deterministic: bool = False) -> torch.Tensor:
        return torch.as_tensor(self.predict(observation)[0])

    def make_room(self, n_rows: int) -> bool:
        """Let a sparse table take this many more observations. True if that has made its arrays anew."""
        if not isinstance(self.rows, SparseRows) or self.rows.n_used + n_rows <= len(self.q):
            return False
        tables = dict(self.named_buffers())
        self._allocate(self.rows, 2 * (self.rows.n_used + n_rows))
        self.q[:] = tables["q"][UNSEEN]
        for name, table in tables.items():
            self.get_buffer(name)[: len(table)] = table
        return True

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        tables = super().state_dict(*args, **kwargs)
        if isinstance(self.rows, SparseRows):
            tables[OBSERVATIONS] = torch.from_numpy(self.rows.observations)
        return tables

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> Any:
        """As torch's, but a table that is refused changes nothing. A whole one may be dense or sparse."""
        own, rows = dict(self.named_buffers()), self.rows
        if strict and set(state_dict) - {OBSERVATIONS} != set(own):
            raise ValueError(f"A table's parameters are {sorted(own)}, not {sorted(state_dict)}.")
        given = {name: torch.as_tensor(state_dict[name]) for name in own if name in state_dict}
        shape = tuple(self.q.shape)
        if given.keys() == own.keys() and (self.is_sparse or OBSERVATIONS in state_dict):
            rows = Rows(self.observation_space)
            shape = rows.count, shape[1]
            if OBSERVATIONS in state_dict:
                rows = SparseRows(self.observation_space)
                rows.observations = np.asarray(state_dict[OBSERVATIONS])
                shape = max(len(given["q"]), rows.n_used), shape[1]
        for name, table in given.items():
            if table.shape != shape:
                raise ValueError(
                    f"The table {name!r} is shaped {tuple(table.shape)}, and these spaces need {shape}."
                )
        tables = own | given
        if not (
            tables["q"].isfinite().all() and tables["legal"].any(dim=1).all() and tables["visits"].min() >= 0
        ):
            raise ValueError("A table's values must be finite, and each of its rows must allow an action.")
        if shape != self.q.shape:
            self._allocate(rows, shape[0])
        self.rows = rows
        return super().load_state_dict(given, strict)

    def _allocate(self, rows: Rows, n_rows: int) -> None:
        shape = (n_rows, int(self.action_space.n))
        if isinstance(rows, SparseRows):
            # The observations are kept too, in a dict.
            extra, remedy = 2 * rows.bytes_per_row + 120, "Use coarser observations, or a neural network."
        else:
            extra, remedy = 0, 'With policy_kwargs={"sparse": True}, only the observations met get a row.'
        what = f"A table of {n_rows:,} rows for {self.observation_space} and {self.action_space}"
        check_memory(what, n_rows * (shape[1] * BYTES_PER_PAIR + extra), remedy)
        self.register_buffer("q", torch.from_numpy(np.zeros(shape)))
        self.register_buffer("legal", torch.from_numpy(np.ones(shape, np.bool_)))
        self.register_buffer("visits", torch.from_numpy(np.zeros(shape, np.int64)))

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {"observation_space": self.observation_space, "action_space": self.action_space}
