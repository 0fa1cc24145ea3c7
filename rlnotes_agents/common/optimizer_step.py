"""`optimizer.step()`, which on a small network is mostly Python. For torch's Adam it goes on a tape."""

import sys
from collections.abc import Callable

import numpy as np
import torch
from stable_baselines3.common.policies import BaseModel
from torch import Tensor

from rlnotes_agents.common.tape import Taped, has_hooks


def quickest_step(policy: BaseModel) -> Callable[[], object]:
    optimizer = policy.optimizer
    groups = optimizer.param_groups
    if type(optimizer) not in (torch.optim.Adam, torch.optim.AdamW) or policy.device.type != "cpu":
        return optimizer.step
    for group in groups:
        if group["fused"] is None and group["foreach"] is None:
            group["fused"] = True
    return optimizer.step if "step" in vars(optimizer) or has_hooks(optimizer) else _TapedAdam(policy)


class _TapedAdam:
    def __init__(self, policy: BaseModel) -> None:
        self._policy, self._optimizer = policy, policy.optimizer
        self._state: object = None

    def __call__(self) -> None:
        optimizer = self._optimizer
        if optimizer.state is not self._state:  # load_state_dict replaces it.
            self._state, self._taped = optimizer.state, Taped(self._step_at, self._policy)
        groups = optimizer.param_groups
        if not all(group["fused"] for group in groups):
            optimizer.step()
            return
        rates = np.array([group["lr"] for group in groups], np.float64)
        settings = [(*group["betas"], group["eps"], group["weight_decay"]) for group in groups]
        # A dead unit's moments decay into subnormal numbers, which more than double the step's time.
        was_flushing = sys.float_info.min / 2 == 0
        torch.set_flush_denormal(True)
        try:
            self._taped(rates, *settings)
        finally:
            torch.set_flush_denormal(was_flushing)

    def _step_at(self, rates: Tensor, *settings: object) -> list[Tensor]:
        """As tensors, the rates are inputs of the tape. A change of the other settings makes a new tape."""
        groups = self._optimizer.param_groups
        as_numbers = [group["lr"] for group in groups]
        try:
            for group, rate in zip(groups, rates, strict=True):
                group["lr"] = rate
            self._optimizer.step()
        finally:
            for group, number in zip(groups, as_numbers, strict=True):
                group["lr"] = number
        return []
