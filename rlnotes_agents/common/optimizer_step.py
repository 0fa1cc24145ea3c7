"""`optimizer.step()`, which on a small network is mostly Python. For torch's Adam it goes on a tape."""

import sys
from collections.abc import Callable

import numpy as np
import torch
from stable_baselines3.common.policies import BasePolicy
from torch import Tensor

from rlnotes_agents.common.tape import Taped, has_hooks


def quickest_step(policy: BasePolicy) -> Callable[[], object]:
    optimizer = policy.optimizer
    group, *others = optimizer.param_groups
    if (
        type(optimizer) not in (torch.optim.Adam, torch.optim.AdamW)
        or others
        or not group["params"][0].is_cpu
    ):
        return optimizer.step
    if group["fused"] is None and group["foreach"] is None:
        group["fused"] = True
    is_plain = group["fused"] and "step" not in vars(optimizer) and not has_hooks(optimizer)
    return _TapedAdam(policy) if is_plain else optimizer.step


class _TapedAdam:
    def __init__(self, policy: BasePolicy) -> None:
        self._policy, self._optimizer = policy, policy.optimizer
        self._rate = np.zeros(())
        self._state: object = None

    def __call__(self) -> None:
        optimizer = self._optimizer
        if optimizer.state is not self._state:  # load_state_dict replaces it.
            self._state, self._taped = optimizer.state, Taped(self._step_at, self._policy)
        group = optimizer.param_groups[0]
        if not group["fused"]:
            optimizer.step()
            return
        self._rate[...] = group["lr"]
        # A dead unit's moments decay into subnormal numbers, which more than double the step's time.
        was_flushing = sys.float_info.min / 2 == 0
        torch.set_flush_denormal(True)
        try:
            self._taped(self._rate, *group["betas"], group["eps"], group["weight_decay"])
        finally:
            torch.set_flush_denormal(was_flushing)

    def _step_at(self, rate: Tensor, *settings: float) -> list[Tensor]:
        """As a tensor, the rate is an input of the tape. A change of the other settings makes a new tape."""
        group = self._optimizer.param_groups[0]
        as_number, group["lr"] = group["lr"], rate
        try:
            self._optimizer.step()
        finally:
            group["lr"] = as_number
        return []
