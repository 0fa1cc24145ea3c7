from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.type_aliases import GymEnv
from torch import nn

from rlnotes_agents.common.budget import Budget, units_spent
from rlnotes_agents.common.threads import torch_threads
from rlnotes_agents.search.alphago_stages import (
    Imitation,
    Reinforcement,
    Stage,
    ValueRegression,
    copy_policy_if_new,
)
from rlnotes_agents.search.games_in_play import example_type
from rlnotes_agents.search.network_agent import NetworkAgent, PlayRound
from rlnotes_agents.search.networks import Joined
from rlnotes_agents.search.puct import Guidance
from rlnotes_agents.search.rollouts import N_TACTICS, Rollouts, rollouts_with
from rlnotes_agents.search.tree import MOST_SIMULATIONS
from rlnotes_agents.search.workers import workers
from rlnotes_envs.checks import flag, number, whole_number
from rlnotes_envs.games.positions import read_games

# Each stage, and the share of `learn` after which it ends.
Pipeline = tuple[tuple[type[Stage], float], ...]
PIPELINE: Pipeline = ((Imitation, 0.3), (Reinforcement, 0.5), (ValueRegression, 1.0))


class AlphaGo(NetworkAgent):
    """A policy network gives priors, and a value network and a rollout judge each leaf (Silver et al., 2016).

    Select by Q + U, where Q = (1 − λ)·W_v/N_v + λ·W_z/N_z and U = c·P·√ΣN / (1 + N). `learn` runs
    `imitate_search`, `improve_policy` and `fit_value` in turn.

    :param mixing: λ. At 0 only the value network counts, and at 1 only the rollouts.
    :param expand_after: An edge gets a node once it has more visits than this.
    :param simple_bonus: U = c·P / (1 + N).
    :param expert_simulations: For each move of the MCTS that is imitated.
    """

    usual_width = 144
    _pipeline = PIPELINE

    def __init__(
        self,
        policy: Any = "SearchPolicy",
        env: GymEnv | str | None = None,
        *,
        mixing: float = 0.5,
        exploration: float = 5.0,
        expand_after: int = 1,
        simple_bonus: bool = False,
        solve: bool = False,
        leaf_batch: int = 8,
        expert_simulations: int = 400,
        **kwargs: Any,
    ) -> None:
        self.mixing, self.expand_after, self.simple_bonus = mixing, expand_after, simple_bonus
        self.expert_simulations, self._has_copied_policy = expert_simulations, False
        super().__init__(policy, env, exploration=exploration, solve=solve, leaf_batch=leaf_batch, **kwargs)

    def imitate(self, games: Iterable[Sequence[int]], epochs: int = 1) -> Self:
        """Stage 1, from given games, each a list of both players' actions."""
        self._check_settings()
        moves = [move for game in read_games(self._game, games) for move in game]
        if not moves:
            raise ValueError("imitate() got no moves to learn from.")
        examples = np.zeros(len(moves), example_type(self._game.n_actions))
        examples["position"], examples["action"] = zip(*moves, strict=True)
        epochs, stage = whole_number("epochs", epochs, 1), Imitation(self)
        with torch_threads(1):
            for epoch in range(epochs):
                shuffled = self._generator.permutation(examples)
                stage.teach_rollouts(shuffled)
                for start in range(0, len(shuffled), self.batch_size):
                    progress = (epoch + start / len(shuffled)) / epochs
                    stage.learner.step(shuffled[start : start + self.batch_size], 1 - progress)
        return self

    def imitate_search(self, total_timesteps: float | None = None, **kwargs: Any) -> Self:
        """Stage 1, from the games of MCTS. Each stage takes the arguments of `learn`."""
        return self._learn_stage(Imitation, total_timesteps, kwargs)

    def improve_policy(self, total_timesteps: float | None = None, **kwargs: Any) -> Self:
        """Stage 2: REINFORCE on a copy of the policy network, which plays itself."""
        return self._learn_stage(Reinforcement, total_timesteps, kwargs)

    def fit_value(self, total_timesteps: float | None = None, **kwargs: Any) -> Self:
        """Stage 3: fit the value network to the results of that copy's games."""
        return self._learn_stage(ValueRegression, total_timesteps, kwargs)

    def improved_priors(self, observation: Any) -> NDArray[np.float64]:
        """The improved copy's probabilities. The search takes the imitating network's, which vary more."""
        copy_policy_if_new(self)
        return self._probabilities(self.policy.improved, observation)

    @property
    def rollout_weights(self) -> NDArray[np.float64]:
        """For a winning move, for a block, and then for each action."""
        return np.asarray(self.policy.rollout_weights.numpy())

    def _learn_stage(self, stage: type[Stage], total_timesteps: float | None, kwargs: dict[str, Any]) -> Self:
        self._pipeline = ((stage, 1.0),)
        kwargs.setdefault("reset_num_timesteps", False)
        try:
            return self.learn(total_timesteps, **kwargs)
        finally:
            del self._pipeline

    @contextmanager
    def _training(self, budget: Budget) -> Iterator[PlayRound]:
        amount, stages = budget.end - budget.first, dict[type[Stage], Stage]()
        ends = [0, *(round(share * amount) for _, share in self._pipeline)]
        most_units_per_game = 1 if budget.counts_episodes else self._game.longest_game

        def play_round(n_moves: int) -> NDArray[Any]:
            spent = units_spent(budget, self.num_timesteps, self._episode_num)
            index = sum(spent >= end for end in ends[1:-1])
            kind, left = self._pipeline[index][0], ends[index + 1] - spent
            if kind not in stages:
                stages.clear()
                stages[kind] = kind(self, pool)
            n_games = min(max(left // most_units_per_game, 1), kind.games_per_round)
            return stages[kind].play_round(n_games, n_moves, left / (ends[index + 1] - ends[index]))

        with workers() as pool:
            yield play_round

    def _guidance(self) -> Guidance:
        return (
            super()
            ._guidance()
            ._replace(
                mixing=float(self.mixing),
                expand_after=int(self.expand_after),
                grows_with_visits=not self.simple_bonus,
            )
        )

    def _rollouts(self) -> Rollouts:
        return rollouts_with(self.rollout_weights, self._game.n_actions)

    def _search_network(self) -> nn.Module:
        return Joined(self.policy.imitation, self.policy.value)

    def _build_networks(self) -> None:
        n_actions = self._game.n_actions
        for name, n_outputs in (("imitation", n_actions), ("improved", n_actions), ("value", 1)):
            self.policy.add_module(name, self._new_network(n_outputs))
        self.policy.register_buffer(
            "rollout_weights", torch.zeros(N_TACTICS + n_actions, dtype=torch.float64)
        )

    def _check_settings(self) -> None:
        super()._check_settings()
        number("mixing", self.mixing, 0, 1)
        whole_number("expand_after", self.expand_after, 0, MOST_SIMULATIONS)
        flag("simple_bonus", self.simple_bonus)
        whole_number("expert_simulations", self.expert_simulations, 1, MOST_SIMULATIONS)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_pipeline"]
