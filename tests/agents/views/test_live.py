"""The live view and the figures, without a screen."""

import re
from itertools import islice

import gymnasium as gym
import numpy as np
import pytest
import torch
from PIL import Image
from stable_baselines3 import A2C
from stable_baselines3.common.env_util import make_vec_env

from rlnotes_agents import (
    DQN,
    MCTS,
    REINFORCE,
    AlphaGo,
    AlphaZero,
    DynaQ,
    ExpectedSarsa,
    LiveView,
    PolicyIteration,
    QLearning,
    Sarsa,
    SarsaLambda,
    ValueIteration,
    evaluate_exact,
    play,
    plot_curves,
    plot_policy,
    plot_tree,
    plot_values,
    record_learning,
    watch_learning,
)
from rlnotes_agents.views import reading
from rlnotes_agents.views.frame_callback import TimeSlice
from rlnotes_agents.views.learning_threads import learning_threads
from rlnotes_agents.views.live_window import LiveWindow
from rlnotes_agents.views.simulation_steps import simulation_steps
from rlnotes_agents.views.tree_top import tree_top
from rlnotes_envs.rendering import palette
from rlnotes_envs.rendering.window import Input, Window
from tests.helpers import CLIFF, GRID, LINE, MAZE, TABULAR_AGENTS, TIC_TAC_TOE


@pytest.fixture
def quick_window(invisible_display, monkeypatch):
    monkeypatch.setattr(Window, "wait", lambda *_: None)


def weights(model):
    return torch.cat([each.ravel().double() for each in model.policy.state_dict().values()])


MAKERS = {
    "traces": (lambda: SarsaLambda(env=gym.make(GRID, slip=0.2), seed=0), 300_000),
    "no model": (lambda: QLearning(env="Blackjack-v1", seed=0), 500),
    "planner": (lambda: ValueIteration(env="rlnotes/Gambler-v0"), 30),
    "values": (lambda: DQN(env="CartPole-v1", learning_starts=20, seed=0), 200),
    "continuous": (lambda: REINFORCE(env="Pendulum-v1", seed=0), 210),
    "SB3's": (lambda: A2C("MlpPolicy", make_vec_env("FrozenLake-v1", 2), seed=0), 100),
    "search": (lambda: MCTS(env=TIC_TAC_TOE, n_simulations=10, seed=0), 30),
    "self-play": (lambda: AlphaZero(env=TIC_TAC_TOE, batch_size=16, seed=0), 200),
}


@pytest.mark.parametrize(("make", "steps"), MAKERS.values(), ids=MAKERS)
def test_watching_never_changes_what_is_learned(make, steps, quick_window):
    assert torch.equal(weights(make().learn(steps, callback=LiveView())), weights(make().learn(steps)))


def test_nor_does_learning_side_by_side(quick_window):
    def make(seed):
        return A2C("MlpPolicy", gym.make(MAZE), seed=seed)

    watched = [make(1), make(2)]
    record_learning(watched, 100, "both.gif", n_frames=4)
    assert torch.equal(weights(watched[1]), weights(make(2).learn(100)))
    with Image.open("both.gif") as movie:
        assert movie.n_frames == 4
    tables = [kind(env=CLIFF, seed=0) for kind in (QLearning, Sarsa)]
    watch_learning(tables, 200_000, speed=None, hold=False)
    assert np.array_equal(tables[1].q_table, Sarsa(env=CLIFF, seed=0).learn(200_000).q_table)


def test_a_watched_table_learns_compiled(quick_window, capsys):
    QLearning(env=CLIFF, verbose=1).learn(10, callback=LiveView())
    assert "compiled driver" in capsys.readouterr().out


def number(text):
    return eval(re.sub(r"(?<=\d),(?=\d{3})", "", text).replace("−", "-").replace("×", "*"))


@pytest.mark.parametrize(
    "make",
    [
        *(
            lambda kind=kind: kind(env=MAZE, initial_q="random", seed=0)
            for kind in TABULAR_AGENTS
            if kind not in (SarsaLambda, DynaQ)
        ),
        lambda: ExpectedSarsa(env="rlnotes/Gambler-v0", initial_q="random", seed=0),
        lambda: Sarsa(env="rlnotes/AccessControl-v0", average_reward=True, seed=0),
    ],
)
def test_the_equation_adds_up_to_the_tables_new_value(make):
    model, seen = make(), set()
    with learning_threads(model) as [thread]:
        thread.start(10_000)
        for steps in [7, *[1] * 25] * 10:
            before = thread.callback.equation
            thread.run_slice(TimeSlice(steps))
            if (equation := thread.callback.equation) is not before and " = " in equation.numbers:
                pair, working, result = equation.numbers.split(" = ")
                entries = getattr(model, "tables", model.q_table[None])[:, *eval(pair[1:])]
                assert number(working) == pytest.approx(number(result), rel=5e-3, abs=2e-2)
                assert min(abs(entries - number(result))) <= 1e-3 * max(abs(entries))
                seen.add(result)
        assert model.num_timesteps == 320
    assert len(seen) > 1


def test_wedges_lie_on_their_actions_sides_and_take_their_values_colours(quick_window):
    model = QLearning(env=MAZE, initial_q=[[-1, 1, 0, 0]] * 16, learning_rate=0)
    with learning_threads(model) as [thread]:
        thread.start(10)
        live_window = LiveWindow([thread.callback], 1)
        surface, cell = live_window.layout.draw(["wedges"]), live_window.layout.panels[0].wedges.cell(12)
        inner = cell.inflate(-20, -20)
        assert [surface.get_at(point)[:3] for point in (inner.midtop, inner.midright)] == [
            palette.RAMP[0],
            palette.RAMP[-1],
        ]


@pytest.mark.parametrize("agent_class", [QLearning, DynaQ, ValueIteration, PolicyIteration])
def test_after_a_new_wall_learning_goes_on_to_the_new_optimum(agent_class, quick_window):
    model = agent_class(env=gym.make(GRID, layout=["S.G", "..."], step_reward=-1, goal_reward=-1), seed=0)
    with learning_threads(model) as [thread]:
        thread.start(200_000)
        live_window = LiveWindow([thread.callback], 1)
        live_window.show()
        thread.run_slice(TimeSlice(1 if "Iteration" in agent_class.__name__ else 50_000))
        for name, state in (("click", 1), ("drag", 0), ("release", 0)):
            live_window._answer(Input(name, live_window.layout.panels[0].wedges.cell(state).center))
        assert thread.callback.env.unwrapped.rows == ("S#G", "...")
        while thread.is_running:
            thread.run_slice(TimeSlice())
    assert evaluate_exact(model).episode_return == reading.best_return(thread.callback.env) == -4


def test_the_optimum_is_within_the_time_limit():
    assert reading.best_return(gym.make("FrozenLake-v1")) == pytest.approx(0.7442, abs=5e-5)
    assert reading.best_return(gym.make(GRID, layout="SG#.", step_reward=-1, max_episode_steps=10**9)) == 1
    assert reading.best_return(gym.make("CartPole-v1")) is None


def test_slips_are_named(no_display):
    env = gym.make(MAZE)
    with pytest.raises(RuntimeError, match="record_learning"):
        QLearning(env=env).learn(10, callback=LiveView())
    with pytest.raises(ValueError, match="an environment of their own"):
        record_learning([QLearning(env=env), Sarsa(env=env)], 10, "a.gif")
    with pytest.raises(ValueError, match="is neither"):
        play("CartPole-v1")
    with pytest.raises(TypeError, match="needs a table, or Discrete observations"):
        plot_values(DQN(env="CartPole-v1"))


def test_the_figures_hold_the_agents_numbers():
    model = ValueIteration(env=LINE, gamma=0.9).learn()
    left, right, _ = plot_values(model).axes[0].collections
    assert np.column_stack([left.get_array(), right.get_array()]).tolist() == model.q_table[:5].tolist()
    [arrows] = plot_policy(model).axes[0].collections
    assert (np.sign(arrows.U).tolist(), arrows.V.tolist()) == ([1] * 5, [0] * 5)
    gambler = plot_values(ValueIteration(env="rlnotes/Gambler-v0", gamma=1).learn())
    assert gambler.axes[0].lines[0].get_xydata()[49] == pytest.approx([50, 0.4])
    curve, optimum = (
        plot_curves({"$5 $x^": QLearning(env=CLIFF, epsilon=0, seed=0).learn(50_000)}).axes[0].lines
    )
    assert curve.get_ydata()[-1] == optimum.get_ydata()[0] == -13
    assert curve.figure._repr_png_().startswith(b"\x89PNG")


def test_the_top_of_a_tree_has_room_for_each_leaf():
    found = MCTS(env=TIC_TAC_TOE, n_simulations=500, seed=0).search(np.zeros(9))
    branches = tree_top(found, 3, 8)
    lines = {branch.line for branch in branches}
    leaves = [branch.x for branch in branches if not any(line[:-1] == branch.line for line in lines if line)]
    assert np.diff(leaves) == pytest.approx([1 / 8] * 7)
    assert (found.action,) in lines
    assert f"N {found.visits.max()}" in "".join(text.get_text() for text in plot_tree(found).axes[0].texts)


@pytest.mark.parametrize("agent_class", [MCTS, AlphaGo, AlphaZero])
def test_the_steps_of_the_simulations_add_up_to_the_search(agent_class):
    model = agent_class(env=TIC_TAC_TOE, seed=0)
    moments = list(islice(simulation_steps(model, model.rules.start()), 4 * 40))
    assert [moment.step for moment in moments[:4]] == ["Select", "Expand", "Simulate", "Back up"]
    visits, sums = np.zeros(9), np.zeros(9)
    for moment in moments[2::4]:
        visits[moment.line[0]] += 1
        sums[moment.line[0]] -= (-1) ** len(moment.line) * float(re.search(r"[+-]\d\.\d\d", moment.words)[0])
    assert visits.tolist() == moments[-1].after.visits.tolist()
    assert sums / visits.clip(1) == pytest.approx(np.nan_to_num(moments[-1].after.values), abs=0.01)


def test_a_half_drawn_map_stops_only_the_planner_and_only_until_the_next_stroke(quick_window, monkeypatch):
    model = PolicyIteration(env=gym.make(GRID, layout="S.G", step_reward=-1, goal_reward=-1), gamma=1)
    strokes, show = iter([("w", 2), ("g", 1)]), LiveWindow.show

    def draw_when_finished(live_window):
        if live_window.layout.callbacks[0].is_finished:
            if (stroke := next(strokes, None)) is None:
                return False
            live_window.brush = stroke[0]
            live_window._answer(Input("click", live_window.layout.panels[0].wedges.cell(stroke[1]).center))
        return show(live_window)

    monkeypatch.setattr(LiveWindow, "show", draw_when_finished)
    watch_learning(model, 100, speed=None)
    assert model.state_values()[0] == -1
