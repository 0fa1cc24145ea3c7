"""Games of arrays, with extra turns and passes; other libraries' games; a user's search and network."""

import importlib.util
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from rlnotes_agents import MCTS, AlphaGo, AlphaZero, Expectimax, arena
from rlnotes_agents.search import mcts
from rlnotes_agents.search.engine.games import GameProblem
from rlnotes_agents.search.engine.replay_buffer import Batcher
from rlnotes_envs.games import LOSS, ONGOING, BoardGame, Othello, as_rules
from rlnotes_envs.games.game_env import GameEnv
from tests.helpers import CONNECT_FOUR, TIC_TAC_TOE, board

TINY = {"net_arch": [8], "n_blocks": 0}


class Stones(BoardGame):
    """Take one to three stones, and move again after taking two. Whoever takes the last one wins."""

    shape, n_actions, n_values, pieces = (1, 1), 3, 10, "numbers"

    def start(self):
        return np.array([9, 0])

    @staticmethod
    def legal_moves(state, mask):
        mask[: state[0]] = True

    @staticmethod
    def play(state, action):
        state[0] -= action + 1
        state[1] ^= action != 1 or state[0] == 0

    @staticmethod
    def result(state):
        return ONGOING if state[0] else LOSS


@cache
def worth(n_stones, taken):
    if taken == n_stones:
        return 1
    left = n_stones - taken
    return (1 if taken == 2 else -1) * max(worth(left, each) for each in range(1, min(left, 3) + 1))


@pytest.mark.parametrize(
    ("agent_class", "settings"),
    [(MCTS, {}), (Expectimax, {"compiled": False}), (AlphaZero, {"policy_kwargs": TINY, "compiled": False})],
)
def test_a_value_changes_sign_only_when_the_player_changes(agent_class, settings):
    model = agent_class(env=GameEnv(Stones()), seed=0, **settings)
    for n_stones in range(3, 8):
        found, true = model.search([n_stones, 0]), np.array([worth(n_stones, taken) for taken in (1, 2, 3)])
        assert true[found.action] == true.max()
        assert found.is_proven.any()
        assert np.array_equal(found.values[found.is_proven], true[found.is_proven])


def test_rules_that_cannot_be_compiled_run_as_python_and_say_so():
    class Slow(Stones):
        @staticmethod
        def result(state):
            return {0: LOSS}.get(int(str(state[0])), ONGOING)

    with pytest.warns(UserWarning, match="rules of Slow run as Python"):
        found = MCTS(env=GameEnv(Slow()), seed=0).q_values([7, 0])
    assert np.array_equal(found, MCTS(env=GameEnv(Stones()), seed=0).q_values([7, 0]), equal_nan=True)


@pytest.mark.parametrize("agent_class", [MCTS, AlphaGo, AlphaZero])
def test_plain_python_finds_what_compiled_code_does(agent_class):
    found = [
        agent_class(env=TIC_TAC_TOE, n_simulations=60, seed=0, compiled=each).search(board("X...O...."))
        for each in (True, False)
    ]
    assert np.array_equal(found[0].visits, found[1].visits)
    assert found[0].values == pytest.approx(found[1].values, abs=1e-5, nan_ok=True)


@pytest.mark.parametrize("agent_class", [MCTS, AlphaZero])
def test_a_search_goes_on_from_the_last_ones_subtree(agent_class):
    model = agent_class(env=CONNECT_FOUR, n_simulations=400, seed=0)
    first = model.search_state(model.rules.start())
    moves = first.best_line[:2]
    kept, state = first.child(moves[0]).child(moves[1]), model.rules.replay(moves)[-1]
    fresh, second = model.search_state(state), model.search_state(state, subtree=kept)
    assert second.visits.sum() == kept.visits.sum() + 400 > 400
    assert (second.visits >= kept.visits).all()
    assert second.child(second.action).visits.sum() == second.visits.max() - 1
    assert model.search_state(state, [1, 0, 0, 0, 0, 0, 1], kept).visits[1:6].sum() == 0
    assert np.array_equal(model.search_state(state).visits, fresh.visits)


def test_a_copy_of_the_file_with_another_rule_is_what_runs_and_is_compiled(capsys):
    source = Path(mcts.__file__).read_text(encoding="utf-8")
    edits = {
        "EDGE = edge_type()": 'EDGE = edge_type(("last", "f8"))',
        "edge.value + bonus * edge.uncertainty": "edge.action + edge.last",
        "        edge.value += (": "        edge.last = value / 4\n        edge.value += (",
    }
    for old, new in edits.items():
        assert source.count(old) == 1
        source = source.replace(old, new)
    Path("my_mcts.py").write_text(source, encoding="utf-8")
    specification = importlib.util.spec_from_file_location("my_mcts", "my_mcts.py")
    mine = sys.modules["my_mcts"] = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(mine)
    found = mine.MCTS(env=TIC_TAC_TOE, n_simulations=50, solve=False, verbose=1).search([0] * 9)
    assert found.visits.tolist() == [1] * 8 + [42]
    assert "runs as Python" not in capsys.readouterr().out


def test_a_step_that_cannot_be_compiled_still_runs_and_verbose_says_why(monkeypatch, capsys):
    model, leaves = MCTS(env=TIC_TAC_TOE, n_simulations=9, verbose=1), []
    monkeypatch.setattr(mcts, "rollout", lambda simulator, *_: leaves.append(simulator.state[1]) or 0.5)
    assert model.q_values([0] * 9).tolist() == [-0.5] * 9
    assert sorted(leaves) == [1 << cell for cell in range(9)]
    assert "The search runs as Python" in capsys.readouterr().out


def test_convolutions_are_the_default_for_othello_and_symmetries_move_all_targets():
    model = AlphaZero(
        env="rlnotes/Othello-v0", training_simulations=1, batch_size=8, reuse=0.3, compiled=False, seed=0
    )
    assert any(isinstance(module, nn.Conv2d) for module in model.policy.modules())
    examples = model.learn(total_episodes=1).examples_in_use()
    rules, final = model.rules, model.rules.after(examples["state"][-1], examples["action"][-1])
    owned = np.sign(examples["auxiliary"].sum(axis=1))
    assert owned.tolist() == [rules.result_for(final, mover) for mover in examples["state"][:, -1]]

    batcher = Batcher(
        GameProblem(as_rules(Othello), for_networks=True), np.random.default_rng(0), False, "cpu"
    )
    last = np.repeat(examples[-9:-8], 64)
    last["auxiliary"] = np.eye(64)[last["action"]]
    batch = batcher(last)
    rows, stones = torch.arange(64), batch.inputs[:, :128].unflatten(1, (2, 64)).sum(dim=1)
    assert len(batch.actions.unique()) >= 4
    assert torch.equal(batch.auxiliary.argmax(dim=1), batch.actions)
    assert batch.legal[rows, batch.actions].all()
    assert not stones[rows, batch.actions].any()
    assert not batch.policies[~batch.legal].any()
    assert "auxiliary_loss" in model.losses(model.policy.network(batch.inputs), batch)


class Mine(nn.Module):
    def __init__(self, planes_shape, n_features, n_outputs, width=4):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(planes_shape[0], width, 2), nn.BatchNorm2d(width), nn.Flatten())
        self.head = nn.Linear(4 * width, n_outputs)

    def forward(self, planes, features):
        return self.head(self.body(planes))


@pytest.mark.parametrize("agent_class", [AlphaGo, AlphaZero])
@pytest.mark.parametrize(
    "network", [{"channels": 4, "n_blocks": 2}, {"network_class": Mine, "network_kwargs": {"width": 3}}]
)
def test_convolutions_and_a_users_network_learn_and_load(agent_class, network):
    model = agent_class(env=TIC_TAC_TOE, policy_kwargs=network, batch_size=64, n_simulations=50, seed=0)
    before = model.priors([0] * 9)
    model.learn(200).save("model")
    loaded = agent_class.load("model", custom_objects={"Mine": Mine})
    assert np.array_equal(loaded.priors([0] * 9), model.priors([0] * 9))
    assert not np.allclose(loaded.priors([0] * 9), before)
    assert loaded.predict(board("XOX.O.X.."))[0] == 7


def test_a_network_with_the_wrong_outputs_is_named():
    class Short(Mine):
        def forward(self, planes, features):
            return super().forward(planes, features)[:, :9]

    with pytest.raises(ValueError, match=r"Short must give one tensor of shape \(batch, 10\)"):
        AlphaZero(env=TIC_TAC_TOE, policy_kwargs={"network_class": Short}).priors([0] * 9)


def open_spiel(name):
    return as_rules(pytest.importorskip("pyspiel").load_game(name))


@pytest.mark.parametrize("agent_class", [MCTS, Expectimax, AlphaGo, AlphaZero])
def test_every_agent_plays_an_open_spiel_game_from_the_environments_state(agent_class):
    env = GameEnv(open_spiel("tic_tac_toe"))
    settings = {"expert_simulations": 5} if agent_class is AlphaGo else {}
    settings |= {"policy_kwargs": TINY, "batch_size": 16} if agent_class in (AlphaGo, AlphaZero) else {}
    model = agent_class(env=env, seed=0, **settings).learn(20 if settings else 2)
    stale, _ = env.reset()
    assert model.predict(env.reset(options={"moves": [0, 4, 1]})[0])[0] == 2
    with pytest.raises(ValueError, match="must be the latest"):
        model.predict(stale)
    model.save("model")
    assert arena(env, agent_class.load("model"), "random", 2, opening_moves=0).losses == 0


def test_dice_are_chance_nodes():
    rules = open_spiel("pig(winscore=4,diceoutcomes=4,horizon=6)")

    def exact(state, player):
        if state.is_terminal():
            return state.returns()[player]
        if state.is_chance_node():
            return sum(
                chance * exact(state.child(outcome), player) for outcome, chance in state.chance_outcomes()
            )
        best = max if state.current_player() == player else min
        return best(exact(state.child(action), player) for action in state.legal_actions())

    start, env = rules.start(), GameEnv(rules)
    true = [exact(start.child(action), 0) for action in (0, 1)]
    assert Expectimax(env=env, depth=7).search_state(start).values == pytest.approx(true)
    found = MCTS(env=env, n_simulations=8000, seed=0).search_state(start)
    assert found.action == np.argmax(true)
    assert found.values[found.action] == pytest.approx(max(true), abs=0.08)
    assert not found.is_proven.any()
    with pytest.raises(ValueError, match="no games of chance"):
        AlphaZero(env=env)


def test_a_petting_zoo_game_is_searched():
    env = GameEnv(as_rules(pytest.importorskip("pettingzoo.classic.tictactoe_v3").env))
    observation, _ = env.reset(options={"moves": [0, 4, 1, 8, 6, 3]})
    assert MCTS(env=env, n_simulations=20, seed=0).predict(observation)[0] == 2
    assert AlphaZero(env=env, n_simulations=20, policy_kwargs=TINY, seed=0).predict(observation)[0] == 2
