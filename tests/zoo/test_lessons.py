"""The published values, on fewer runs than the lessons make."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from rlnotes_agents import NStepSarsa, SarsaLambda, evaluate_exact
from rlnotes_zoo import lessons
from rlnotes_zoo.cli import app
from rlnotes_zoo.lessons import (
    average_reward,
    cliff,
    double,
    dyna,
    monte_carlo,
    planning,
    prioritized,
    q_learning,
    reinforce,
    search,
    traces,
)

SHORT = {
    "monte-carlo": {"HANDS": 1000},
    "average-reward": {"STEPS": 1000},
    "dqn": {"STEPS": 100},
    "double": {"STEPS": 32, "N_TRIALS": 1},
    "prioritized": {"SIZES": (2, 3)},
    "dueling": {"STEPS": 16, "N_ACTIONS": (5,)},
    "reinforce": {"EPISODES": 10},
    "actor-critic": {"CARTPOLE_STEPS": 50, "PENDULUM_STEPS": 50},
    "search": {"SIMULATIONS": range(1, 8), "unfinished_positions": lambda: np.array([[0, 0, 0], [1, 2, 0]])},
    "alphazero": {"MOVES": (0, 50), "CURVE_GAMES": 2, "MATCH_GAMES": 2, "SIMULATIONS": 4},
}


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")


def test_jump_grid_and_the_gambler_have_the_books_values():
    uniform, planner = planning.jump_grid()
    assert uniform[:5] == pytest.approx([3.309, 8.789, 4.428, 5.322, 1.492], abs=5e-4)
    assert planner.state_values()[:5] == pytest.approx([21.977, 24.419, 21.977, 19.419, 17.477], abs=5e-4)
    assert planning.gambler().state_values()[[25, 50, 75]] == pytest.approx([0.16, 0.4, 0.64])


def test_monte_carlo_finds_blackjacks_best_policy_and_trails_td_on_the_walk():
    assert evaluate_exact(monte_carlo.blackjack(3_000_000)).value == pytest.approx(-0.0431, abs=0.001)
    errors = monte_carlo.walk_errors(15)
    assert errors["TD, α = 0.1"][0, 0] == pytest.approx(np.sqrt(10 / 36 / 5))
    means = [rows.mean() for rows in errors.values()]
    assert max(means[:3]) < min(means[3:])


def test_q_learning_finds_the_optimal_values_however_it_acts():
    assert q_learning.line_values(0)[-1, 0] == pytest.approx(0.6561, abs=0.001)
    assert q_learning.start_values(1, seed=0)[-1] == pytest.approx(0.59049, abs=0.001)


def test_on_the_cliff_q_learning_averages_minus_50_and_sarsa_minus_27():
    found = cliff.comparison(100)
    assert [found.curves(label)[:, cliff.LATE].mean() for label in found.runs] == pytest.approx(
        [-50, -27], abs=2.5
    )


@pytest.mark.parametrize(
    ("agent_class", "settings", "rate", "in_the_book"),
    [
        (NStepSarsa, {"n_steps": 1}, 0.8, 0.35),
        (NStepSarsa, {"n_steps": 4}, 0.4, 0.27),
        (SarsaLambda, {"trace_decay": 0.8, "traces": "accumulating"}, 0.4, 0.27),
    ],
)
def test_the_walks_least_errors_are_those_of_the_books_figures(agent_class, settings, rate, in_the_book):
    errors = [traces.walk_errors(agent_class, settings, [rate], seed) for seed in range(50)]
    assert np.mean(errors) == pytest.approx(in_the_book, abs=0.03)


def test_sarsa_takes_8000_steps_for_170_windy_episodes():
    assert traces.windy_grid(10).curves("Sarsa", "lengths").sum(axis=1).mean() == pytest.approx(8000, rel=0.1)


def test_differential_sarsa_comes_within_one_per_cent_of_the_best():
    assert average_reward.rewards_a_step(0)[2] == pytest.approx(2.7476, rel=0.01)
    # With no regard for the future it accepts everyone.
    assert average_reward.earned_at(0) < 2.3


def test_dyna_needs_about_25_5_and_3_episodes():
    needed = [dyna.episodes_needed(rows) for rows in dyna.episode_lengths(10).values()]
    assert needed == pytest.approx([25, 5, 3], rel=0.4)


def test_q_learning_goes_left_94_per_cent_of_the_time_and_double_ends_near_7():
    plain, doubled = (rows.mean(axis=0) for rows in double.left_shares(500).values())
    assert plain.max() == pytest.approx(94, abs=3)
    assert doubled[-30:].mean() == pytest.approx(7, abs=2)


def test_priorities_need_about_a_tenth_of_the_updates():
    uniform, _, greedy = (
        np.mean([prioritized.updates_needed(replay, 10, seed) for seed in range(3)])
        for replay in prioritized.REPLAYS
    )
    assert greedy / uniform == pytest.approx(0.1, abs=0.04)


def test_reinforce_with_a_baseline_finds_the_corridors_best_policy():
    assert reinforce.best_policy() == pytest.approx((2 - 2**0.5, -(6 + 4 * 2**0.5)), abs=1e-4)
    # At the book's constant step size, one run's chance keeps wandering by about 0.1.
    chances = [reinforce.learning(list(reinforce.LEARNERS)[1], 400, seed)[0] for seed in range(5)]
    assert np.mean(chances) == pytest.approx(0.5858, abs=0.1)


def test_the_searches_are_judged_on_every_position():
    assert len(set(map(tuple, search.unfinished_positions()))) == 4520


@pytest.mark.parametrize("name", lessons.TITLES)
def test_the_command_draws_each_figure(name, monkeypatch):
    for constant, value in SHORT.get(name, {}).items():
        monkeypatch.setattr(import_module(f"rlnotes_zoo.lessons.{name.replace('-', '_')}"), constant, value)
    result = CliRunner().invoke(app, f"lesson {name} --runs 2 --out here")
    assert result.exit_code == 0, result.output
    assert Path(f"here/{name}.png").read_bytes().startswith(b"\x89PNG")
    assert Path(f"here/{name}.txt").read_text("utf-8") in result.output


def test_a_lesson_goes_by_its_name_or_its_number():
    assert {lessons.lesson_named(name) for name in ("4", "04", "Cliff", "sarsa")} == {"cliff"}
    assert "Did you mean dueling?" in CliRunner().invoke(app, "lesson duelling").output
    assert len(CliRunner().invoke(app, "lesson").output.splitlines()) == 15
