import gymnasium as gym
import numpy as np
import pytest

from rlnotes_agents import LiveView, QLearning, ValueIteration, plot_curves, plot_policy, plot_values
from rlnotes_agents.views.frame_callback import TimeSlice
from rlnotes_agents.views.learning_threads import learning_threads
from rlnotes_envs import from_table
from tests.helpers import CLIFF, GRID


def test_blackjacks_chart_is_the_books():
    model = ValueIteration(env="rlnotes/Blackjack-v0", gamma=1).learn()
    squares = plot_policy(model).axes[0].collections[0].get_array()
    # With no usable ace, 12 sticks only against 4, 5 and 6, and 17 always.
    assert squares[0, 11:].tolist() == [1, 1, 1, 0, 0, 0, 1, 1, 1, 1]
    assert not squares[5, 11:].any()
    assert plot_values(model).axes[1].get_ylabel() == "the best action value"


def test_the_gamblers_policy_is_the_books_smallest_best_stake():
    [ax] = plot_policy(ValueIteration(env="rlnotes/Gambler-v0", gamma=1).learn()).axes
    actions = dict(ax.lines[0].get_xydata())
    names = [ax.yaxis.get_major_formatter()(actions[capital]) for capital in (15, 25, 49, 50)]
    assert names == ["stake 10", "stake 25", "stake 1", "stake 50"]


def test_a_live_curve_covers_a_run_that_takes_one_frame():
    with learning_threads(model := QLearning(env=CLIFF, seed=0)) as [thread]:
        thread.start(100_000)
        thread.run_slice(TimeSlice())
    steps, heights = thread.callback.curve.T
    assert np.diff(steps).max() <= 2000
    assert heights[50] == pytest.approx(
        model.history.returns[model.history.timesteps <= steps[50]][-100:].mean()
    )


def test_a_maps_rewards_stand_in_their_cells():
    model = ValueIteration(env=gym.make(GRID, layout=". . . 1\n. # . -2.5\nS . . ."), gamma=0.9).learn()
    words = {text.get_position(): text.get_text() for text in plot_policy(model).axes[0].texts}
    assert [float(words[cell].replace("−", "-")) for cell in ((3, 0), (3, 1))] == [1, -2.5]


class OwnChain(gym.Env):
    """Two steps right pay 3 and end, and the third state is never acted from."""

    observation_space, action_space = gym.spaces.Discrete(3), gym.spaces.Discrete(2)

    def __init__(self):
        self.P = {
            state: {0: [(1.0, 0, 0.0, False)], 1: [(1.0, state + 1, 3.0 * state, state == 1)]}
            for state in (0, 1)
        } | {2: {action: [(1.0, 2, 0.0, True)] for action in (0, 1)}}

    def reset(self, *, seed=None, options=None):
        self.s = 0
        return self.s, {}

    def step(self, action):
        _, self.s, reward, terminated = self.P[self.s][action][0]
        return self.s, reward, terminated, False, {}


@pytest.mark.parametrize("make", [OwnChain, lambda: from_table(OwnChain().P)])
def test_a_users_model_gives_the_states_and_the_optimum(make):
    model = QLearning(env=make(), gamma=0.5, learning_rate=1, seed=0).learn(500)
    assert plot_values(model, make()).axes[0].lines[0].get_xydata().tolist() == [[0, 1.5], [1, 3]]
    assert plot_curves(model).axes[0].lines[-1].get_ydata() == [3, 3]


@pytest.mark.parametrize(
    ("space", "observe"),
    [
        (
            gym.spaces.Box(1, np.array([4, 12]), dtype=int),
            lambda row, column: np.array([row + 1, column + 1]),
        ),
        (
            gym.spaces.Dict(down=gym.spaces.Discrete(4), right=gym.spaces.Discrete(12)),
            lambda row, column: {"down": row, "right": column},
        ),
    ],
)
def test_a_table_over_two_numbers_is_drawn_as_their_chart(space, observe, invisible_display):
    env = gym.wrappers.TransformObservation(gym.make(CLIFF), lambda state: observe(*divmod(state, 12)), space)
    model = QLearning(env=env, seed=0).learn(200, LiveView())
    model.q_table = np.outer(np.arange(1, 49), [0, 1, 0, 0])
    assert (
        plot_values(model).axes[0].collections[0].get_array().tolist()
        == np.arange(1, 49).reshape(4, 12).tolist()
    )
    assert plot_policy(model).axes[0].collections[0].get_array()[2, 5] == 1
