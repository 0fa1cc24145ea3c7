"""The search of AlphaGo and AlphaZero, with networks whose outputs the tests set."""

import _thread
import math
import threading
import time

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rlnotes_agents import AlphaGo, AlphaZero
from rlnotes_agents.search.alphago import EDGE, mixed_value
from rlnotes_agents.search.engine.evaluator import Evaluator
from rlnotes_envs.games.players import perfect_value
from rlnotes_zoo.lessons.search import RULES, unfinished_positions
from tests.helpers import CONNECT_FOUR, MAZE, TIC_TAC_TOE, board

both = pytest.mark.parametrize("agent_class", [AlphaGo, AlphaZero])
PRIORS = np.array([0.0523, 0.1013, 0.1493, 0.1997, 0.3467, 0.1201, 0.0306])
EMPTY = np.zeros(42, int)
TINY = {"net_arch": [8], "n_blocks": 0}


def constant(agent_class, value=0.0, **settings):
    """A Connect Four agent whose networks give PRIORS and this value everywhere."""
    model = agent_class(env=CONNECT_FOUR, policy_kwargs=TINY, seed=0, **{"leaf_batch": 1} | settings)
    logits, before_tanh = np.log(PRIORS).tolist(), [math.atanh(value)]
    heads = {
        "network": logits + before_tanh,
        "imitation": logits,
        "improved": logits[::-1],
        "value": before_tanh,
    }
    for name, network in model.policy.named_children():
        torch.nn.init.zeros_(network.layers[-1].weight)
        network.layers[-1].bias.data[:] = torch.tensor(heads[name])
    return model


def textbook_visits(n_simulations, value, c, expand_after, grows, untried=0.0):
    """The rules over a tree of dicts, for a search too shallow to end a game."""

    def simulate(node):
        scale = math.sqrt(max(node["n"].sum(), 1)) if grows else 1
        q = np.where(node["n"] > 0, node["w"] / np.maximum(node["n"], 1), untried)
        action = np.argmax(q + c * PRIORS * scale / (1 + node["n"]))
        result = -(simulate(node[action]) if action in node else value)
        node["n"][action] += 1
        node["w"][action] += result
        if node["n"][action] > expand_after:
            node.setdefault(action, {"n": np.zeros(7), "w": np.zeros(7)})
        return result

    root = {"n": np.zeros(7), "w": np.zeros(7)}
    for _ in range(n_simulations):
        simulate(root)
    return root["n"], root["w"] / root["n"].clip(1)


@pytest.mark.parametrize(("expand_after", "simple_bonus"), [(0, False), (3, False), (2, True)])
def test_alphago_searches_by_the_papers_rules(expand_after, simple_bonus):
    settings = {"expand_after": expand_after, "simple_bonus": simple_bonus, "mixing": 0}
    found = constant(AlphaGo, 0.23, n_simulations=80, **settings).search(EMPTY)
    visits, values = textbook_visits(80, 0.23, 5, expand_after, not simple_bonus)
    assert found.visits.tolist() == visits.tolist()
    assert np.nan_to_num(found.values) == pytest.approx(values, abs=1e-6)


@pytest.mark.parametrize(("penalty", "untried"), [(None, 0), (0.1, 0.13)])
def test_alphazero_is_that_search_with_a_node_at_the_first_visit(penalty, untried):
    found = constant(AlphaZero, 0.23, n_simulations=40, untried_penalty=penalty).search(EMPTY)
    assert found.visits.tolist() == textbook_visits(40, 0.23, 1.5, 0, True, untried)[0].tolist()


def test_an_edge_mixes_its_two_means():
    [edge] = np.zeros(1, EDGE)
    edge.network_sum, edge.network_count = 1, 2
    assert mixed_value(edge, 0.5) == 0.25
    edge.rollout_sum, edge.rollout_count = -1, 4
    assert mixed_value(edge, 0.5) == 0.125
    found = constant(AlphaGo, 0.4, n_simulations=300, mixing=0.25, expand_after=1000).search(EMPTY)
    assert found.network_values == pytest.approx(-0.4)
    assert found.values == pytest.approx(0.75 * found.network_values + 0.25 * found.rollout_values)
    assert np.ptp(found.rollout_values) > 0


@both
def test_a_new_nodes_first_choice_is_its_largest_prior(agent_class):
    model = constant(agent_class, n_simulations=1)
    assert model.search(EMPTY).visits.tolist() == [0, 0, 0, 0, 1, 0, 0]
    assert model.search(EMPTY).priors == pytest.approx(PRIORS) == model.priors(EMPTY)


def test_an_edge_gets_a_node_only_past_the_threshold():
    found = constant(AlphaGo, n_simulations=60, expand_after=8).search(EMPTY)
    for action, visits in enumerate(found.visits):
        assert (found.child(action) is not None) == (visits > 8)
        assert visits <= 8 or found.child(action).visits.sum() == visits - 9


def test_virtual_loss_spreads_a_batch_and_leaves_no_trace():
    def search(virtual_loss):
        settings = {"leaf_batch": 7, "n_simulations": 7, "exploration": 0.1, "mixing": 0}
        return constant(AlphaGo, 0.5, virtual_loss=virtual_loss, expand_after=9, **settings).search(EMPTY)

    assert search(1).visits.tolist() == [1] * 7
    assert search(1).values == pytest.approx(-0.5)
    assert search(0).visits[4] > 1


@both
@pytest.mark.parametrize("leaf_batch", [1, 5])
def test_a_simulation_asks_the_network_about_one_position_at_most(agent_class, leaf_batch, monkeypatch):
    batches, call = [], Evaluator.__call__
    monkeypatch.setattr(
        Evaluator, "__call__", lambda self, rows: batches.append(len(rows)) or call(self, rows)
    )
    model = constant(agent_class, n_simulations=100, leaf_batch=leaf_batch, compiled=False)
    assert model.search(EMPTY).visits.sum() == 100
    assert sum(batches) <= 1 + 100
    assert max(batches) == leaf_batch


@given(st.sampled_from(unfinished_positions()), st.sampled_from([1, 4]), st.integers(1, 300))
def test_a_proven_value_is_the_true_one(position, leaf_batch, n_simulations):
    model = AlphaZero(
        env=TIC_TAC_TOE, n_simulations=n_simulations, leaf_batch=leaf_batch, policy_kwargs=TINY, seed=0
    )
    found = model.search(RULES.observe(position, position[-1]))
    assert RULES.observe(position, position[-1])[found.action] == 0
    for action in np.flatnonzero(found.is_proven):
        assert found.values[action] == -perfect_value(RULES, RULES.after(position, int(action)))


@both
def test_untrained_it_blocks_and_takes_the_quickest_win(agent_class):
    model = agent_class(env=TIC_TAC_TOE, seed=0)
    assert model.predict([board("XX..O...."), board("XOX.O.X..")])[0].tolist() == [2, 7]


@both
def test_a_batch_gives_what_its_boards_give_alone(agent_class):
    model = agent_class(env=TIC_TAC_TOE, n_simulations=20, policy_kwargs=TINY, seed=0)
    boards = np.array([RULES.observe(position, position[-1]) for position in unfinished_positions()[:600]])
    alone = [model.q_values(each) for each in boards[::25]]
    assert model.q_values(boards)[::25] == pytest.approx(np.array(alone), abs=1e-5, nan_ok=True)
    assert model.action_probabilities(boards[:3]).sum(axis=1).tolist() == [1, 1, 1]


@both
def test_masks_and_no_search(agent_class):
    model = constant(agent_class, 0.3, n_simulations=0)
    assert model.predict(EMPTY)[0] == 4
    assert model.predict(EMPTY, action_masks=[1, 1, 1, 0, 0, 0, 1])[0] == 2
    assert model.network_value([EMPTY, EMPTY]) == pytest.approx([0.3, 0.3])


@both
def test_limits_on_time_and_memory(agent_class):
    model = constant(agent_class, seconds=0.05, max_megabytes=0.002)
    found = model.search(EMPTY)
    assert found.visits.sum() > 0
    model.seconds, model.n_simulations = None, 500
    assert model.search(EMPTY).is_full
    assert model.search(EMPTY).visits.sum() == 500


def test_ctrl_c_ends_the_searches_of_a_batch():
    model = constant(AlphaGo, n_simulations=1, max_megabytes=1)
    model.predict(EMPTY)
    model.n_simulations, threads = 2**31 - 1, torch.get_num_threads()
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.predict([EMPTY] * 4)
    time.sleep(0.01)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("rlnotes")]
    assert torch.get_num_threads() == threads


@both
def test_errors_name_their_cause(agent_class):
    with pytest.raises(ValueError, match="plays games for two"):
        agent_class(env=MAZE)
    with pytest.raises(TypeError, match="Did you mean 'n_blocks'"):
        agent_class(env=TIC_TAC_TOE, policy_kwargs={"blocks": 1})
    with pytest.raises(ValueError, match="finished"):
        agent_class(env=TIC_TAC_TOE).search(board("XXXOO...."))
    with pytest.raises(ValueError, match="leaf_batch must be from 1"):
        agent_class(env=TIC_TAC_TOE, leaf_batch=0)
    with pytest.raises(ValueError, match="has no discount"):
        agent_class(env=TIC_TAC_TOE, gamma=0.9)


@both
def test_it_stays_on_the_cpu_unless_asked(agent_class, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert agent_class(env=TIC_TAC_TOE, policy_kwargs=TINY).device.type == "cpu"
