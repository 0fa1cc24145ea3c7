from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

from rlnotes_agents import evaluate_exact, optimal_values
from rlnotes_envs import from_table
from rlnotes_envs.grid_map import read_map
from tests.helpers import CLIFF, GRID, LINE, MAZE, optimal_values_by_linear_program

CLEAN = ["S.#", ".XG"]


@pytest.mark.parametrize(
    ("env_id", "gamma", "expected"),
    [(LINE, 0.9, 0.6561), (MAZE, 0.9, 0.59049), (CLIFF, 0.9, -7.458134), (CLIFF, 1, -13)],
)
def test_optimal_value_of_the_start(env_id, gamma, expected):
    mdp = gym.make(env_id).unwrapped.mdp
    assert optimal_values_by_linear_program(mdp, gamma) @ mdp.start == pytest.approx(expected, abs=1e-6)


def test_cliff_walk_is_gymnasiums_step_for_step():
    own, theirs = gym.make(CLIFF).unwrapped, gym.make("CliffWalking-v1")
    assert own.reset(seed=0)[0] == theirs.reset(seed=0)[0]
    ends = 0
    for action in np.random.default_rng(0).choice(4, 20_000, p=[0.3, 0.4, 0.2, 0.1]):
        result = own.step(action)[:4]
        assert result == theirs.step(action)[:4]
        if result[2]:
            ends += 1
            assert own.reset()[0] == theirs.reset()[0]
    assert ends > 20


def test_stock_ppo_learns_the_maze():
    # With the usual entropy bonus, it may learn to shun the pits before it has found the goal between them.
    settings = {"n_steps": 64, "batch_size": 256, "learning_rate": 0.003, "ent_coef": 0.1, "gamma": 0.9}
    model = PPO("MlpPolicy", make_vec_env(MAZE, 8), seed=0, device="cpu", **settings)
    assert evaluate_exact(model.learn(15_000), gym.make(MAZE)).episode_return == 1


def test_each_kind_of_cell_pays_in_place_of_the_step():
    rewards = {"step_reward": -2, "goal_reward": 5, "pit_reward": -7, "cliff_reward": -9}
    table = gym.make(GRID, layout=[".G.", "#SX", ".C."], idle_actions=1, **rewards).unwrapped.P[4]
    up, right, down, left, idle = table.values()
    assert (up, right, down) == ([(1, 1, 5, True)], [(1, 5, -7, True)], [(1, 4, -9, False)])
    assert left == idle == [(1, 4, -2, False)]


def test_slipping_matches_frozen_lake():
    lake = gym.make("FrozenLake-v1", map_name="8x8").unwrapped
    own = gym.make(GRID, layout=lake.desc, slip=2 / 3, pit_reward=0).unwrapped
    for state in range(64):
        for action, lake_action in enumerate((3, 2, 1, 0)):
            chances = [
                np.bincount([to for _, to, _, _ in outcomes], [chance for chance, *_ in outcomes], 64)
                for outcomes in (own.P[state][action], lake.P[state][lake_action])
            ]
            assert chances[0] == pytest.approx(chances[1])


def test_several_starts_are_equally_likely():
    env = gym.make(GRID, layout="S.S.G")
    env.reset(seed=0)
    starts = [env.reset()[0] for _ in range(2000)]
    assert set(starts) == {0, 2}
    assert starts.count(0) == pytest.approx(1000, abs=90)


def test_text_shows_the_agent():
    env = gym.make(GRID, layout=CLEAN, render_mode="ansi")
    env.reset()
    env.step(1)
    assert env.render() == "S @ #\n. X G\n"


@pytest.mark.parametrize(
    "text",
    [
        "S.#\n.XG",
        "\n\n    s.#  \n    .xg\n\n",
        "S.#\r\n.XG\r\n",
        "\ufeffS.#\n.XG",
        "SF#\nFHG",
        "S . #\n. X G",
    ],
)
def test_a_map_as_people_type_it(text):
    Path("my map.txt").write_bytes(text.encode())
    assert read_map(text) == read_map("my map.txt") == read_map(Path("my map.txt")) == CLEAN


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("S..\n.G", "line 2, column 3: this row has 2 cells"),
        ("\n  S.\n  ?G", r"line 3, column 3: unknown letter '\?'"),
        ("S.oG", "line 1, column 3"),
        ("..\n.G", "no start"),
        ("S..10", "column 4: in a map with numbers, put a space"),
        ("S . 1e99", "too large a reward"),
        ("S . 0,5", "column 5: unknown cell '0,5'"),
        ("S.. .#. ..G", r"several rows on one line.*layout: \|"),
        ("#####\n#S G#\n#####", "several cells"),
        ("S   G", "line 1: these blanks could be cells"),
        ("S .   G", "these blanks could be cells"),
        ("S\t\t10", "these blanks could be cells"),
        (["S  ", "  G"], "line 2: these blanks could be cells"),
        ([["S", None, 1]], "row 1, cell 2: unknown cell 'None'"),
        ([["S", 1], ["."]], "row 2, cell 2: this row has 1 cells"),
        (" \n", "is empty"),
        ("missing/map.txt", "no map file"),
        (5, "a string, a list of rows or a path"),
        (["S" * 2001] * 2000, "too large"),
    ],
)
def test_a_bad_map_says_where_and_why(layout, message):
    with pytest.raises((ValueError, TypeError, FileNotFoundError), match=message):
        read_map(layout)


@pytest.mark.parametrize(
    "settings", [{"slip": 1.5}, {"idle_actions": -1}, {"reward_on": "leaving"}, {"goal_reward": float("nan")}]
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        gym.make(GRID, **settings)


@given(st.text("SG#.XCfh?01- \n\r\t", max_size=20))
def test_any_text_gives_a_task_or_a_clear_error(text):
    try:
        rows = read_map(text)
    except ValueError as error:
        assert str(error).startswith("The map")  # noqa: PT017 - either result is right
    else:
        assert read_map(rows) == rows
        n_cells = len(" ".join(rows).split() if set(text) & set("01") else "".join(rows))
        assert gym.make(GRID, layout=text, slip=0.2).observation_space.n == n_cells


BOOK = ". . . 1\n. # . -1\nS . . ."


@pytest.mark.parametrize(
    ("layout", "settings", "gamma", "expected"),
    [
        ("1 S . . 10", {}, 0.9, [8.1, 9, 10]),
        ("1 S . . 10", {}, 0.3, [1, 3, 10]),
        (
            BOOK,
            {"reward_on": "exit", "step_reward": -0.04, "slip": 0.2},
            1,
            [0.8116, 0.8678, 0.9178, 0.7616, 0.6603, 0.7053, 0.6553, 0.6114, 0.3879],
        ),
        (
            BOOK,
            {"reward_on": "exit", "slip": 0.2},
            0.9,
            [0.6450, 0.7444, 0.8478, 0.5663, 0.5719, 0.4907, 0.4308, 0.4755, 0.2773],
        ),
    ],
)
def test_the_values_of_maps_with_numbers(layout, settings, gamma, expected):
    env = gym.make(GRID, layout=layout, **settings).unwrapped
    floor = [letter in "S." for letter in "".join(env.rows)]
    assert optimal_values(env, gamma)[floor] == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize(("cell", "reward"), [("7", 7), ("0", 0), ("G", 1), ("X", -1)])
def test_on_exit_one_more_step_pays_and_ends(cell, reward):
    env = gym.make(GRID, layout=f"S {cell}", step_reward=-2, reward_on="exit")
    env.reset()
    assert env.step(1)[:3] == (1, -2, False)
    assert not env.unwrapped.mdp.is_final(1)
    assert env.step(3)[:3] == (1, reward, True)


@pytest.mark.parametrize(
    "layout",
    [
        "  .    .   .   +1\n  .    #   .   −1.0\n  s    .   .    .",
        BOOK.replace(" ", "\t"),
        BOOK.splitlines(),
        [[" ", " ", " ", 1], ["", "#", " ", -1.0], ["S", ".", " ", " "]],
        np.array([[" ", " ", " ", 1], [" ", "#", " ", -1], ["S", " ", " ", " "]]),
    ],
)
def test_a_map_with_numbers_as_people_type_it(layout):
    env = gym.make(GRID, layout=layout, render_mode="ansi")
    env.reset()
    assert env.render() == ". . .  1\n. # . -1\n@ . .  .\n"
    assert env.unwrapped.mdp.same_as(gym.make(GRID, layout=BOOK).unwrapped.mdp)


def test_a_blank_in_a_list_of_cells_is_floor():
    assert read_map([["S", " ", "G"]]) == ["S.G"]
    assert read_map([[" ", " "], ["S", " "]]) == ["..", "S."]


def test_a_number_is_drawn_until_its_cell_is_changed():
    five, six, goal = (
        gym.make(GRID, layout=f"S {cell}", render_mode="rgb_array").unwrapped for cell in "56G"
    )
    assert not np.array_equal(five.render(), six.render())
    five.set_cell(1, "G")
    assert np.array_equal(five.render(), goal.render())
    assert five.mdp.same_as(goal.mdp)


@pytest.mark.parametrize(("given", "limit"), [(None, 120), (-1, None), (800, 800), (3, 3)])
def test_the_time_limit_grows_with_the_map_unless_it_is_given(given, limit):
    env = gym.make(GRID, layout=CLEAN, max_episode_steps=given)
    for each in (env, gym.make(env.spec)):
        each.reset()
        assert next((step for step in range(1, 1000) if each.step(0)[3]), None) == limit


def test_text_is_no_boolean():
    with pytest.raises(TypeError, match="king_moves must be True or False, not 'no'"):
        gym.make("rlnotes/WindyGrid-v0", king_moves="no")
    with pytest.raises(TypeError, match="legal must be True or False"):
        from_table([[[(1, 0, 0, True)]]], legal="no")
