import numpy as np
import pytest

from rlnotes_agents import QLearning, ValueIteration, plot_policy, plot_values
from rlnotes_agents.views.frame_callback import TimeSlice
from rlnotes_agents.views.learning_threads import learning_threads
from tests.helpers import CLIFF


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
