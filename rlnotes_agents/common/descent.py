"""A step of gradient descent, for any loss, network and optimiser."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from stable_baselines3.common.policies import BaseModel
from torch import Tensor

from rlnotes_agents.common.optimizer_step import quickest_step
from rlnotes_agents.common.tape import Arrays, Taped, is_small
from rlnotes_agents.common.threads import torch_threads


class NotFiniteError(FloatingPointError):
    """A loss or its gradient is NaN or infinite. The weights were not changed."""


class Descent:
    """:param loss: Returns the loss, and then any other tensors that the caller wants to see."""

    def __init__(
        self, policy: BaseModel, loss: Callable[..., Sequence[Tensor]], methods: Iterable[Any] = ()
    ) -> None:
        self._policy, self._loss = policy, loss
        # A frozen parameter would otherwise go on moving by its last gradient.
        policy.optimizer.zero_grad()
        groups = policy.optimizer.param_groups
        self._parameters = [each for group in groups for each in group["params"] if each.requires_grad]
        # With all gradients in one tensor, their norm and their clipping are one operation each.
        sizes = [each.numel() for each in self._parameters]
        self._gradient = self._parameters[0].new_zeros(sum(sizes))
        parts = self._gradient.split(sizes)
        self._parts = [part.view_as(each) for part, each in zip(parts, self._parameters, strict=True)]
        self._differentiate = Taped(self._loss_and_gradient, policy, [loss, *methods])
        self._step_optimizer = quickest_step(policy)

    def step(self, *arguments: Any, max_norm: float) -> Arrays:
        """Descend `loss(*arguments)`, with the gradient clipped as by torch. Returns what `loss` does."""
        norm_array, *results = self._differentiate(*arguments)
        norm, loss = float(norm_array), float(results[0])
        if not math.isfinite(norm + loss):
            raise NotFiniteError(f"The loss is {loss:g} and its gradient's norm {norm:g}")
        if norm + 1e-6 > max_norm:
            self._gradient.mul_(max_norm / (norm + 1e-6))
        for parameter, part in zip(self._parameters, self._parts, strict=True):
            if parameter.grad is not part:
                parameter.grad = part
        self._step_optimizer()
        return results

    def _loss_and_gradient(self, *arguments: Any) -> Sequence[Tensor]:
        with training(self._policy), torch.enable_grad():
            results = self._loss(*arguments)
        gradients = torch.autograd.grad(results[0], self._parameters, materialize_grads=True)
        torch.cat([gradient.detach().reshape(-1) for gradient in gradients], out=self._gradient)
        return torch.dot(self._gradient, self._gradient).sqrt(), *results


@contextmanager
def training(policy: BaseModel, mode: bool = True) -> Iterator[None]:
    """Dropout and batch norm act only in a loss. Everywhere else a policy is in evaluation mode."""
    policy.set_training_mode(mode)
    try:
        yield
    finally:
        policy.set_training_mode(not mode)


def threads_for(network: torch.nn.Module) -> AbstractContextManager[None]:
    """A small network gains nothing from more threads, and crawls if another process takes one of them."""
    return torch_threads(1 if is_small(network) else torch.get_num_threads())
