import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.buffers import NStepReplayBuffer

from rlnotes_agents import PrioritizedDQN, PrioritizedReplayBuffer
from rlnotes_agents.deep.engine.sum_tree import SumTree
from rlnotes_agents.deep.replay import ReplayBuffer
from tests.helpers import task


def filled(kind, size, n_rows, n_envs=1, stops=None, **settings):
    """A transition's observation and reward are its own number, and its next observation that plus ½."""
    buffer = kind(size, spaces.Box(0, 1e6, (1,)), spaces.Discrete(2), "cpu", n_envs, **settings)
    for row in range(n_rows):
        numbers = row * n_envs + np.arange(n_envs, dtype=np.float32)
        stop = stops[row] if stops else None
        infos = [{"TimeLimit.truncated": stop == "limit"}] * n_envs
        buffer.add(
            numbers[:, None], numbers[:, None] + 0.5, np.zeros(n_envs), numbers, [bool(stop)] * n_envs, infos
        )
    return buffer


def test_probabilities_and_weights():
    buffer = filled(PrioritizedReplayBuffer, 7, 4, alpha=1, beta=1, epsilon=1e-12)
    buffer.update_priorities(np.arange(4), [1, -2, 3, 4])
    slots = np.concatenate([buffer.draw(3, np.random.default_rng(seed)) for seed in range(5000)])
    assert np.bincount(slots) / len(slots) == pytest.approx([0.1, 0.2, 0.3, 0.4], abs=0.01)
    assert buffer.gather(np.arange(4)).weights.ravel() == pytest.approx([1, 1 / 2, 1 / 3, 1 / 4])


def test_beta_rises_to_one_and_a_new_transition_gets_the_top_priority():
    buffer = filled(PrioritizedReplayBuffer, 7, 2, alpha=0.5, epsilon=1e-12)
    buffer.update_priorities(np.arange(2), [1, 16])
    for progress, beta in ((0, 0.4), (0.5, 0.7), (1, 1)):
        buffer.progress = progress
        assert buffer.gather(np.array([1])).weights.item() == pytest.approx(4**-beta)
    buffer.add(np.zeros(1), np.zeros(1), np.zeros(1), np.zeros(1), [False], [{}])
    assert buffer.tree.priorities[:3] == pytest.approx([1, 4, 4])


def test_with_four_environments_each_transition_has_its_own_priority():
    buffer = filled(PrioritizedReplayBuffer, 40, 10, n_envs=4, alpha=1, epsilon=1e-12)
    buffer.update_priorities(np.arange(40), np.arange(40) == 22)
    batch = buffer.gather(buffer.draw(50, np.random.default_rng(0)))
    assert (set(batch.observations.ravel()), set(batch.next_observations.ravel())) == ({22}, {22.5})


def test_after_a_million_updates_the_root_is_the_sum_and_no_empty_slot_is_drawn():
    rng, tree = np.random.default_rng(0), SumTree(1000)
    tree.set(rng.integers(600, size=1_000_000), 10 ** rng.uniform(-8, 8, 1_000_000))
    assert tree.total == pytest.approx(tree.priorities.sum(), rel=1e-14)
    assert tree.find(np.append(rng.random(10_000), [0, np.nextafter(1, 0), 1])).max() < 600


@given(st.integers(1, 20), st.lists(st.tuples(st.integers(0, 19), st.integers(0, 9)), min_size=1))
def test_the_tree_agrees_with_a_running_sum(capacity, updates):
    tree, priorities = SumTree(capacity), np.zeros(capacity)
    updates = [(index % capacity, priority) for index, priority in updates] + [(0, 1)]
    tree.set(*zip(*updates, strict=True))
    for index, priority in updates:
        priorities[index] = priority
    places = np.arange(priorities.sum()) + 0.5
    assert np.array_equal(tree.find(places / tree.total), priorities.cumsum().searchsorted(places))
    assert tree.least == priorities[priorities > 0].min()


@pytest.mark.parametrize(("index", "priority"), [(5, 1), (-1, 1), (0, -1), (0, np.nan)])
def test_the_tree_refuses_what_would_break_it(index, priority):
    with pytest.raises(ValueError, match="below 5"):
        SumTree(5).set([index], [priority])


@given(st.lists(st.sampled_from([None, None, "end", "limit"]), min_size=1, max_size=15), st.integers(2, 5))
def test_n_step_transitions_are_sb3s(stops, n_steps):
    own, stock = (
        filled(kind, 8, len(stops), stops=stops, n_steps=n_steps, gamma=0.9)
        for kind in (ReplayBuffer, NStepReplayBuffer)
    )
    batch, expected = own.gather(np.arange(own.size())), stock._get_samples(np.arange(own.size()))
    assert batch.rewards == pytest.approx(expected.rewards.numpy())
    assert batch.discounts == pytest.approx((expected.discounts * (1 - expected.dones)).numpy())
    assert np.array_equal(batch.next_observations, expected.next_observations.numpy())


def test_n_steps_never_reach_across_two_runs():
    buffer = filled(ReplayBuffer, 8, 2, n_steps=3, gamma=1)
    buffer.cut_episodes()
    buffer.add(np.zeros(1), np.zeros(1), np.zeros(1), np.full(1, 100), [False], [{}])
    batch = buffer.gather(np.array([0]))
    assert (batch.rewards.item(), batch.discounts.item(), batch.next_observations.item()) == (1, 1, 1.5)


def test_the_weights_undo_the_bias_of_prioritised_drawing():
    lottery = task([[[(0.1, 0, 10, True), (0.9, 0, 0, True)]]])
    settings = {
        "replay_buffer_kwargs": {"alpha": 1, "beta": 1},
        "policy_kwargs": {"net_arch": []},
        "batch_size": 256,
    }
    model = PrioritizedDQN(env=lottery, learning_rate=0.01, learning_starts=100, seed=0, **settings).learn(
        4000
    )
    assert model.q_values(0).item() == pytest.approx(model.history.returns.mean(), abs=0.15)


def test_a_cuts_mark_does_not_outlive_its_row():
    buffer = filled(ReplayBuffer, 1, 1, handle_timeout_termination=False)
    buffer.cut_episodes()
    buffer.add(np.zeros(1), np.zeros(1), np.zeros(1), np.zeros(1), [True], [{}])
    assert buffer.gather(np.array([0])).discounts.item() == 0
