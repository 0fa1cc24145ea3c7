import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given

from rlnotes_agents import MCTS, Expectimax, evaluate_exact
from rlnotes_envs import from_table
from tests.helpers import CLIFF, GRID, MAZE, optimal_values_by_linear_program, random_mdps, task

both_agents = pytest.mark.parametrize("agent_class", [MCTS, Expectimax])


def swept(table, depth, gamma, values=None):
    """Q after this many sweeps of value iteration."""
    values = np.zeros(len(table)) if values is None else values
    for _ in range(depth):
        q = np.array(
            [
                [
                    sum(p * (r + gamma * values[to] * (not end)) for p, to, r, end in outcomes)
                    for outcomes in row.values()
                ]
                for row in table.values()
            ]
        )
        values = q.max(axis=1)
    return q


@pytest.mark.parametrize("env_id", ["FrozenLake-v1", CLIFF])
@pytest.mark.parametrize("depth", [1, 7, 60])
def test_depth_d_is_d_sweeps_of_value_iteration(env_id, depth):
    env = gym.make(env_id)
    states = np.arange(env.observation_space.n)
    for leaves in (None, np.sin(states)):
        model = Expectimax(env=env, depth=depth, gamma=0.95, evaluator=leaves)
        assert model.q_values(states) == pytest.approx(swept(env.unwrapped.P, depth, 0.95, leaves))


@both_agents
@pytest.mark.parametrize("env_id", [MAZE, GRID])
def test_the_defaults_take_a_shortest_path_also_after_a_load_with_no_environment(agent_class, env_id):
    agent_class(env=env_id, seed=0).save("model")
    assert evaluate_exact(agent_class.load("model"), env_id).regret == 0


@both_agents
def test_the_best_line_crosses_the_maze(agent_class):
    env = gym.make(MAZE)
    line = agent_class(env=env, seed=0).search(env.reset()[0]).best_line
    assert [env.step(action)[1] for action in line] == [0, 0, 0, 0, 0, 1]


def test_values_approach_the_exact_ones_on_the_slippery_lake():
    exact = swept(gym.make("FrozenLake-v1").unwrapped.P, 1000, 0.99)[0]
    errors = [
        np.mean(
            [
                abs(MCTS(env="FrozenLake-v1", n_simulations=count, seed=seed).q_values(0) - exact).max()
                for seed in range(3)
            ]
        )
        for count in (100, 3000, 100_000)
    ]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 0.01


@given(random_mdps())
def test_values_approach_the_exact_ones_on_any_model(mdp):
    values = MCTS(env=task(mdp), gamma=0.8, n_simulations=50_000, seed=0).q_values(0)
    assert np.array_equal(np.isnan(values), ~mdp.legal[0])
    assert np.nanmax(values) == pytest.approx(optimal_values_by_linear_program(mdp, 0.8)[0], abs=0.15)


@both_agents
def test_a_search_neither_touches_the_environment_nor_sees_its_future(agent_class):
    env = gym.make("FrozenLake-v1")
    model, found = agent_class(env=env, seed=0), []
    for seed in (1, 2):
        env.reset(seed=seed)
        before = env.np_random.bit_generator.state, env.unwrapped.s
        found.append(model.q_values(4))
        assert (env.np_random.bit_generator.state, env.unwrapped.s) == before
    assert np.array_equal(*found)


def test_where_states_look_alike_only_copies_can_be_planned_on():
    env = task([[[(1, 1, 2, False)]], [[(1, 1, 3, True)]]], observations=[0, 0])
    with pytest.raises(ValueError, match=r"cannot plan.*look alike"):
        Expectimax(env=env)
    model = MCTS(env=env, n_simulations=2, gamma=1, compiled=False)
    assert model.q_values(env.reset()[0]).tolist() == [5]
    assert model.q_values(env.step(0)[0]).tolist() == [3]


@pytest.mark.parametrize(
    ("make_env", "reason"),
    [
        (lambda: "CartPole-v1", "model"),
        (
            lambda: gym.wrappers.TransformReward(gym.make("rlnotes/TicTacToe-v0"), abs),
            "TransformReward may change",
        ),
    ],
)
def test_expectimax_needs_a_model_and_says_so(make_env, reason):
    with pytest.raises(ValueError, match=f"cannot plan.*{reason}"):
        Expectimax(env=make_env())


@both_agents
def test_a_bare_model_is_searched_and_the_lake_takes_the_action(agent_class):
    env = gym.make("FrozenLake-v1", is_slippery=False)
    model = agent_class(env=from_table(env.unwrapped.P), seed=0)
    env.reset()
    env.unwrapped.s = 14
    assert env.step(model.predict(14)[0])[:3] == (15, 1, True)


def test_the_defaults_solve_the_gamblers_problem():
    score = evaluate_exact(MCTS(env="rlnotes/Gambler-v0", seed=0))
    assert score.regret <= 0.02


def test_plain_python_finds_what_compiled_code_does():
    found = [
        MCTS(env="FrozenLake-v1", n_simulations=40, seed=0, compiled=each).q_values(10)
        for each in (True, False)
    ]
    assert found[0] == pytest.approx(found[1], abs=1e-12)


@both_agents
@pytest.mark.parametrize("settings", [{"map_name": "8x8"}, {}])
def test_crosses_a_lake_with_no_reward_on_the_way_even_without_a_discount(agent_class, settings):
    model = agent_class(env=gym.make("FrozenLake-v1", is_slippery=False, **settings), gamma=1, seed=0)
    assert evaluate_exact(model).episode_return == 1
    with pytest.raises(ValueError, match="is finished"):
        model.search(model.observation_space.n - 1)
