"""An agent whose knowledge is a table of action values, however it fills it."""

from functools import cache
from typing import Any, ClassVar, cast

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.vec_env import VecEnv

from rlnotes_agents.common.base_agent import BaseAgent
from rlnotes_agents.common.envs.games import known_masks, rules_named
from rlnotes_agents.common.envs.models import as_env
from rlnotes_agents.common.policies.greedy import as_masks, epsilon_greedy, legal_values, sample
from rlnotes_agents.common.policies.predicting import environment_for
from rlnotes_agents.common.tables.arrows import as_arrows
from rlnotes_agents.common.tables.policy import TabularPolicy
from rlnotes_agents.common.tables.spaces import as_vec_env, check_table_spaces
from rlnotes_envs.games import Rules


class QTableBase(BaseAgent):
    """The table has a row for each observation and a column for each action. It lives on the CPU."""

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"TabularPolicy": TabularPolicy}
    saved_attributes: ClassVar[tuple[str, ...]] = ("_predict_generator", "_game_name")
    policy: TabularPolicy
    action_space: spaces.Discrete[np.int64]
    # Apart from the generator for learning, so that a prediction never changes a run.
    _predict_generator: np.random.Generator
    _game_name: str | None = None
    """The game whose rules give the masks, where a sparse table has no row for most boards."""

    @property
    def q_table(self) -> NDArray[np.float64]:
        """The table itself, which learning changes in place."""
        return self.policy.q_table

    @q_table.setter
    def q_table(self, values: ArrayLike) -> None:
        self.policy.load_state_dict({"q": np.array(values, dtype=np.float64)}, strict=False)

    @property
    def exploration_rate(self) -> float:
        """The chance of a random action in `predict`, unless it is deterministic."""
        return 0.0

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: ArrayLike | None = None,
    ) -> tuple[NDArray[np.int64], Any]:
        """The action for an observation or a batch: ε-greedy or, if deterministic, the first best one.

        :param action_masks: The legal actions. By default, those that the environment allowed there.
        """
        rows, legal = self._look_up(observation, action_masks)
        if deterministic:
            return self._greedy(rows, legal)[()], state
        chosen = sample(
            epsilon_greedy(self.q_table[rows], legal, self.exploration_rate), self._predict_generator
        )
        return np.asarray(chosen + int(self.action_space.start))[()], state

    def q_values(self, observation: Any) -> NDArray[np.float64]:
        """A copy of the action values of an observation or a batch."""
        return np.array(self.q_table[self.policy.rows.of(observation)])

    def action_probabilities(
        self, observation: Any, action_masks: ArrayLike | None = None
    ) -> NDArray[np.float64]:
        """The chance that `predict` gives each action when it is not deterministic."""
        rows, legal = self._look_up(observation, action_masks)
        return epsilon_greedy(self.q_table[rows], legal, self.exploration_rate)

    def state_values(self) -> NDArray[np.float64]:
        """The best legal action's value in each row."""
        return np.asarray(legal_values(self.q_table, self.policy.mask_table).max(axis=1))

    def greedy_policy(self) -> NDArray[np.int64]:
        """The best legal action in each row."""
        return self._greedy(slice(None), self.policy.mask_table)

    def arrows(self, env: GymEnv | str | None = None) -> str:
        """The greedy policy as arrows on the map of `env`, by default the agent's own."""
        return as_arrows(self.greedy_policy().tolist(), environment_for(self, env))

    def set_env(self, env: GymEnv, force_reset: bool = True) -> None:
        """Go on in another environment with the same spaces. A table can learn from any number of them."""
        venv = self._wrap_env(env, self.verbose)
        for own, other in (
            (self.observation_space, venv.observation_space),
            (self.action_space, venv.action_space),
        ):
            if own != other:
                raise ValueError(
                    f"The spaces do not match: the table is for {own}, and the environment has {other}."
                )
        if force_reset or venv.num_envs != self.n_envs:
            self._adopt(venv)
        else:
            self._use_env(venv)

    @classmethod
    def _wrap_env(cls, env: GymEnv, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        env = as_env(env)
        check_table_spaces(env.observation_space, env.action_space)
        # A Monitor's lists would grow by gigabytes in a long run.
        return env if isinstance(env, VecEnv) else as_vec_env(env)

    def _adopt(self, venv: VecEnv) -> None:
        super()._adopt(venv)
        self._copy_known_masks()

    def _copy_known_masks(self) -> None:
        if self.env is None:
            return
        rules, masks = known_masks(self.env)
        if self.policy.is_sparse:
            self._game_name = rules.key if rules else None
            return
        if rules is not None:
            masks = _masks_of_all_boards(rules)
        if masks is not None:
            self.policy.mask_table[:] = masks

    def _look_up(
        self, observation: Any, action_masks: ArrayLike | None
    ) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """The rows, and their legal actions."""
        rows = self.policy.rows.of(observation)
        if action_masks is None and self._game_name is not None:
            action_masks = rules_named(self._game_name).masks_of(observation)
        if action_masks is None:
            return rows, self.policy.masks_of(observation, rows)
        return rows, as_masks(action_masks, (*rows.shape, int(self.action_space.n)))

    def _greedy(self, rows: NDArray[np.intp] | slice, legal: NDArray[np.bool_]) -> NDArray[np.int64]:
        return self.policy.greedy(self.q_table[rows], legal)


@cache
def _masks_of_all_boards(rules: Rules) -> NDArray[np.bool_]:
    sizes = cast(spaces.MultiDiscrete, rules.observation_space).nvec
    return rules.masks_of(np.indices(tuple(sizes), np.int16).reshape(len(sizes), -1).T)
