"""Small tasks, callbacks and strategies that several tests use."""

from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import strategies as st
from stable_baselines3.common.callbacks import BaseCallback

from rlnotes_agents import (
    DQN,
    REINFORCE,
    AdvantageActorCritic,
    DoubleDQN,
    DoubleQLearning,
    DuelingDQN,
    DynaQ,
    ExpectedSarsa,
    MonteCarlo,
    NStepSarsa,
    PrioritizedDQN,
    QActorCritic,
    QLearning,
    Sarsa,
    SarsaLambda,
)
from rlnotes_envs import FiniteMDP, TabularEnv, from_table
from rlnotes_envs.games import ONGOING, WIN, Game
from rlnotes_envs.games.positions import START, actions_of, after

CLIFF, MAZE, LINE, GRID = (
    f"rlnotes/{name}-v0" for name in ("CliffWalk", "Maze", "TreasureLine", "GridWorld")
)
TIC_TAC_TOE, CONNECT_FOUR = GAME_IDS = ["rlnotes/TicTacToe-v0", "rlnotes/ConnectFour-v0"]
OUR_IDS = sorted(env_id for env_id in gym.registry if env_id.startswith("rlnotes/"))
TASK_IDS = [each for each in OUR_IDS if "game" not in gym.spec(each).kwargs]
TD_AGENTS = [QLearning, Sarsa, SarsaLambda, ExpectedSarsa, DoubleQLearning, NStepSarsa, DynaQ]
TABULAR_AGENTS = [*TD_AGENTS, MonteCarlo]
DQN_AGENTS = [DQN, DoubleDQN, DuelingDQN, PrioritizedDQN]
POLICY_AGENTS = [REINFORCE, QActorCritic, AdvantageActorCritic]
every_tabular_agent = pytest.mark.parametrize("agent_class", TABULAR_AGENTS)
both_drivers = pytest.mark.parametrize("driver", ["compiled", "stepwise"])


def task(table, time_limit=None, **options):
    env = TabularEnv(table if isinstance(table, FiniteMDP) else from_table(table, **options))
    return gym.wrappers.TimeLimit(env, time_limit) if time_limit else env


class Recorder(BaseCallback):
    """A user's callback, which sees every step. It keeps what `look` makes of each."""

    def __init__(self, look=lambda callback: None):
        super().__init__()
        self.look, self.seen = look, []

    def _on_step(self):
        self.seen.append(self.look(self))
        return True


class Target(gym.Env):
    """One step, which pays −(action − observation)². So the best action is the observation."""

    observation_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, bound=2.0):
        self.action_space = gym.spaces.Box(-bound, bound, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.target = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.target, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.target, -float((action - self.target)[0] ** 2), True, False, {}


def callback_for(driver):
    return Recorder() if driver == "stepwise" else None


@st.composite
def random_mdps(draw, noise=False, n_actions=2):
    """Some actions are masked, and every pair may end the episode."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_states = draw(st.integers(1, 6))
    counts = rng.integers(2, 5, (n_states, n_actions))
    n_outcomes = counts.sum()
    terminated = np.zeros(n_outcomes, bool)
    terminated[counts.cumsum() - 1] = True
    legal = rng.random(counts.shape) < 0.7
    legal[np.arange(n_states), rng.integers(n_actions, size=n_states)] = True
    return FiniteMDP(
        counts,
        np.concatenate([rng.dirichlet(np.full(count, 2.0)) for count in counts.ravel()]),
        rng.integers(n_states, size=n_outcomes),
        rng.normal(size=n_outcomes),
        terminated,
        start=rng.dirichlet(np.ones(n_states)),
        legal=legal,
        reward_noise=rng.integers(2, size=n_outcomes) * 0.5 if noise else 0.0,
    )


def optimal_values_by_linear_program(mdp, gamma):
    """The least V with V(s) ≥ r(s,a) + γ·Σ p·V(s′) for every legal pair."""
    from scipy.optimize import linprog

    rows, bounds = [], []
    for state, row in TabularEnv(mdp).P.items():
        for action, outcomes in row.items():
            if mdp.legal[state, action]:
                coefficients = -np.eye(mdp.n_states)[state]
                for chance, next_state, _, ended in outcomes:
                    coefficients[next_state] += gamma * chance * (not ended)
                rows.append(coefficients)
                bounds.append(-sum(chance * reward for chance, _, reward, _ in outcomes))
    return linprog(np.ones(mdp.n_states), rows, bounds, bounds=(None, None)).x


class Chomp(Game):
    """A move eats a cell and all to its right and below. Whoever eats the top left one loses."""

    shape = (3, 4)
    n_actions = longest_game = 12

    @staticmethod
    def legal_moves(mine, theirs):
        return 0xFFF & ~(mine | theirs)

    @staticmethod
    def play(mine, theirs, action):
        return mine | bite(action) & ~theirs, theirs

    @staticmethod
    def result(mine, theirs):
        return WIN if theirs & 1 else ONGOING


def bite(action):
    in_a_row = 0xF << action % 4 & 0xF
    return in_a_row * 0x111 << action // 4 * 4 & 0xFFF


def board(text):
    """Tic-tac-toe as X and O, for the player to move. X began."""
    mover = "X" if text.count("X") == text.count("O") else "O"
    return np.array([0 if cell == "." else 1 if cell == mover else 2 for cell in text])


def layers_of(game, n_moves):
    """For each number of moves up to `n_moves`, how many sequences lead to each position."""
    layer = Counter({START: 1})
    for _ in range(n_moves):
        layer, before = Counter(), layer
        for position, count in before.items():
            for action in actions_of(game, position) if game.result(*position) == ONGOING else ():
                layer[after(game, position, action)] += count
        yield layer
