import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from rlnotes_agents import ValueIteration, optimal_values
from rlnotes_envs import TabularEnv, from_arrays

P = [[[0.5, 0.5], [0.8, 0.2]], [[0, 1], [0.1, 0.9]]]
R = [[5, 10], [-1, 2]]
THREE_STATES = np.array([np.eye(3), np.full((3, 3), 1 / 3)])


def test_pymdptoolboxs_small_example():
    values = ValueIteration(env=from_arrays(P, R), gamma=0.9).learn().state_values()
    assert values == pytest.approx([42.4419, 36.0465], abs=5e-5)


def as_objects(matrices):
    array = np.empty(len(matrices), object)
    array[:] = [sparse.coo_matrix(each) for each in matrices]
    return array


@given(
    st.integers(0, 2**32),
    st.integers(1, 4),
    st.integers(1, 4),
    st.sampled_from(
        [np.array, np.ndarray.tolist, list, as_objects, lambda a: list(map(sparse.csr_array, a))]
    ),
)
def test_every_form_gives_the_same_task(seed, n_states, n_actions, form):
    rng = np.random.default_rng(seed)
    chances = rng.dirichlet(np.ones(n_states), (n_actions, n_states))
    by_state, by_pair, by_outcome = (
        rng.normal(size=s) for s in (n_states, (n_states, n_actions), chances.shape)
    )
    for rewards, expected in (
        (by_state, by_state[:, None].repeat(n_actions, axis=1)),
        (by_pair.tolist(), by_pair),
        (sparse.csr_matrix(by_pair), by_pair),
        (form(by_outcome), (chances * by_outcome).sum(axis=2).T),
    ):
        mdp = from_arrays(form(chances), rewards)
        assert mdp.expected_rewards == pytest.approx(expected)
        assert mdp.transition_matrix.toarray() == pytest.approx(chances.swapaxes(0, 1).reshape(-1, n_states))


def test_an_absorbing_state_that_pays_nothing_ends_the_episode():
    chain = [[[0, 1], [0, 1]]]
    assert TabularEnv(from_arrays(chain, [3, 0])).P[0][0] == [(1, 1, 3, True)]
    assert optimal_values(from_arrays(chain, [3, 1]), 0.5) == pytest.approx([4, 2])


def test_sparse_matrices_stay_sparse():
    stay = sparse.eye_array(200_000)
    assert len(from_arrays([stay, stay], [stay, stay]).rewards) == 400_000


@pytest.mark.parametrize(
    ("chances", "rewards", "message"),
    [
        (THREE_STATES.swapaxes(0, 1), np.ones(3), r"not \(3, 2, 3\). If it is P\[s, a, s′\]"),
        (np.eye(2), [1, 2], r"shaped \(A, S, S\)"),
        ([], [], r"shaped \(A, S, S\)"),
        ([np.eye(2), np.eye(3)], R, r"differ in shape: \(2, 2\) and \(3, 3\)"),
        ({0: {0: [(1, 0, 0, True)]}}, R, "from_table"),
        (THREE_STATES, np.ones((2, 3)), r"If it is R\[a, s\]"),
        (THREE_STATES, np.ones((3, 2, 3)), r"If it is R\[s, a, s′\]"),
        (THREE_STATES, 1, r"R must be shaped \(3,\), \(3, 2\) or \(2, 3, 3\)"),
        (P, list(np.array(R)), "could be a state's or an action's"),
        (P, [["a", "b"], ["c", "d"]], "R must hold numbers"),
        (P, [np.nan, 1], "State 0, action 0: a reward must be finite"),
        (np.swapaxes(P, 1, 2), R, "the probabilities add up to"),
        ([[[1, 0], [0, 0]]], [0, 0], "State 1, action 0: the probabilities add up to 0"),
        ([[[2, -1], [0, 1]]], [0, 0], "a probability must be from 0 to 1"),
    ],
)
def test_bad_arrays_say_where_and_why(chances, rewards, message):
    with pytest.raises((ValueError, TypeError), match=message):
        from_arrays(chances, rewards)
