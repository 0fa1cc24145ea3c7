"""Steps of gradient descent for one of a search agent's networks."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from numpy.typing import NDArray
from stable_baselines3.common.utils import update_learning_rate
from torch import Tensor

from rlnotes_agents.common.descent import Descent
from rlnotes_agents.search.examples import Batch, batch_of
from rlnotes_agents.search.inputs import encoder_of
from rlnotes_agents.search.networks import Network
from rlnotes_envs.checks import number

if TYPE_CHECKING:
    from rlnotes_agents.search.network_agent import NetworkAgent

MAX_GRAD_NORM = 5.0


class Learner:
    """:param losses: From the network's outputs and a batch to the terms of the loss, by name."""

    def __init__(
        self, model: "NetworkAgent", network: Network, losses: Callable[[Tensor, Batch], dict[str, Tensor]]
    ) -> None:
        self._model, self._network, self._losses = model, network, losses
        self._encoder, self._names = encoder_of(model._game), list[str]()
        self._descent = Descent(network, self._total_and_terms, [losses])

    def step(self, examples: NDArray[Any], progress_remaining: float, rate_share: float = 1.0) -> None:
        model, rate = self._model, self._model.learning_rate
        rate = rate_share * number("learning_rate", rate(progress_remaining) if callable(rate) else rate, 0)
        update_learning_rate(self._network.optimizer, rate)
        batch = batch_of(self._encoder, examples, model._generator)
        _, *terms = self._descent.step(*batch, max_norm=MAX_GRAD_NORM)
        model._n_updates += 1
        for name, term in zip(self._names, terms, strict=True):
            model.logger.record_mean(f"train/{name}", float(term))
        model.logger.record("train/learning_rate", rate)
        model.logger.record("train/n_updates", model._n_updates, exclude="tensorboard")

    def _total_and_terms(self, *columns: Tensor) -> list[Tensor]:
        batch = Batch(*columns)
        terms = self._losses(self._network.quick_forward(batch.inputs), batch)
        self._names = list(terms)
        return [torch.stack(list(terms.values())).sum(), *terms.values()]
