"""What AlphaGo and AlphaZero learn, and the course of their runs."""

import copy
import os
import random

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch
from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback, StopTrainingOnMaxEpisodes
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure

from rlnotes_agents import AlphaGo, AlphaZero, CheckpointError, arena
from rlnotes_agents.search import alphazero
from rlnotes_agents.search.alphago import EDGE
from rlnotes_agents.search.alphazero import completed_values, policy_targets, value_targets
from rlnotes_agents.search.engine import workers
from rlnotes_agents.search.engine.games import GameProblem
from rlnotes_agents.search.engine.replay_buffer import Batcher, example_type
from rlnotes_agents.search.engine.tree import PROVEN_DRAW, PROVEN_WIN
from rlnotes_envs.games import ONGOING, ConnectFour, Symmetry, TicTacToe, as_rules
from rlnotes_envs.games.game_env import GameEnv
from rlnotes_envs.games.players import perfect_actions
from rlnotes_zoo.lessons.search import RULES, unfinished_positions
from tests.helpers import TIC_TAC_TOE, Chomp, Recorder

both = pytest.mark.parametrize("agent_class", [AlphaGo, AlphaZero])


def small(agent_class, env=TIC_TAC_TOE, **settings):
    quick = {"expert_simulations": 20} if agent_class is AlphaGo else {"training_simulations": 4}
    common = {
        "policy_kwargs": {"net_arch": [16], "n_blocks": 1},
        "n_simulations": 10,
        "batch_size": 32,
        "seed": 0,
    }
    return agent_class(env=env, **quick | common | settings)


def weights(module):
    return torch.cat([each.ravel().double() for each in module.state_dict().values()])


def share_of_best_moves(model, positions):
    rules = model.rules
    actions, _ = model.predict(
        [rules.observe(position, position[-1]) for position in positions], deterministic=True
    )
    return np.mean(
        [action in perfect_actions(rules, each) for action, each in zip(actions, positions, strict=True)]
    )


@both
def test_with_its_defaults_it_masters_tic_tac_toe(agent_class):
    model = agent_class(env=TIC_TAC_TOE, seed=0).learn(50_000)
    assert share_of_best_moves(model, unfinished_positions()) == 1
    if agent_class is AlphaZero:
        model.n_simulations = 0
        assert share_of_best_moves(model, unfinished_positions()) >= 0.95


@both
def test_it_learns_a_game_with_no_features_or_symmetries(agent_class):
    rules = as_rules(Chomp)
    reached, layer = {}, [rules.start()]
    while layer:
        following = [rules.after(each, action) for each in layer for action in rules.legal_actions(each)]
        layer = [each for each in np.unique(following, axis=0) if rules.result(each) == ONGOING]
        reached |= {tuple(each[:2]): each for each in layer}
    winnable = [
        each
        for each in reached.values()
        if len(perfect_actions(rules, each)) < len(rules.legal_actions(each))
    ]
    model = agent_class(env=GameEnv(Chomp), n_simulations=0, seed=0)
    assert share_of_best_moves(model, winnable) < 0.6
    assert share_of_best_moves(model.learn(25_000), winnable) > 0.8
    model.n_simulations = None
    assert arena(Chomp, model, "perfect", n_games=4, opening_moves=0).score == 0.5


def problem_of(game):
    return GameProblem(as_rules(game), for_networks=True)


def test_value_targets_are_lambda_returns_from_each_movers_view():
    game = np.zeros(3, example_type(problem_of(TicTacToe)))
    game["value"], game["reward"], game["discount"] = [0.2, 0.2, 0.8], [0, 0, 1], [-1, -1, 0]
    assert value_targets(game, 1.0) == [1, -1, 1]
    assert value_targets(game, 0.5) == pytest.approx([0.275, -0.35, 0.9])
    game["discount"] = [-1, 1, 0]  # An extra turn
    assert value_targets(game, 1.0) == [-1, 1, 1]


def test_policy_targets():
    edges, priors = np.zeros((1, 4), EDGE), np.array([[0.6, 0.2, 0.2, 0]])
    edges["visits"], edges["value"] = [3, 1, 0, 0], [0.4, -0.4, 0, 0]
    # The tried moves are worth (0.6·0.4 − 0.2·0.4) / 0.8 = 0.2, so the blend is (0.7 + 4·0.2) / 5.
    values = completed_values(edges, priors, np.array([0.7]))
    assert values[0, :3] == pytest.approx([0.4, -0.4, 0.3])
    assert policy_targets("visits", edges, priors, values)[0] == pytest.approx([0.75, 0.25, 0, 0])
    odds = priors[0] * np.exp(20 * values[0])
    assert policy_targets("values", edges, priors, values)[0] == pytest.approx(odds / odds.sum())
    odds = priors[0] * np.exp(5.5 * np.array([1, 0, 0.875, 0.875]))
    assert policy_targets("rescaled_values", edges, priors, values)[0] == pytest.approx(odds / odds.sum())
    for proofs, kept in (
        ([-PROVEN_WIN, PROVEN_DRAW, 0], [1, 2]),
        ([0, PROVEN_WIN, 0], [1]),
        ([-PROVEN_WIN] * 3, [0, 1, 2]),
    ):
        edges["proof"] = [*proofs, 0]
        assert np.flatnonzero(policy_targets("values", edges, priors, values)).tolist() == kept


@pytest.mark.parametrize(("game", "n_images"), [(TicTacToe, 8), (ConnectFour, 2)])
def test_a_symmetry_moves_the_board_and_the_targets_together(game, n_images):
    examples = np.zeros(200, example_type(problem := problem_of(game)))
    examples["state"], examples["action"], examples["policy"][:, 1] = (
        (problem.rules.after(problem.rules.start(), 0)),
        1,
        1,
    )
    batch = Batcher(problem, np.random.default_rng(0), False, "cpu")(examples)
    batch = batch._make(column.numpy() for column in batch)
    assert np.array_equal(batch.policies.argmax(axis=1), batch.actions)
    n_cells, width = len(game.cell_bits), game.shape[1]
    stones = batch.inputs[:, n_cells : 2 * n_cells].argmax(axis=1)
    assert len(set(zip(stones, batch.actions, strict=True))) == n_images
    apart = abs(stones % width - batch.actions % width) + (game is TicTacToe) * abs(
        stones // 3 - batch.actions // 3
    )
    assert set(apart) == {1}


def test_wrong_symmetries_and_features_are_refused():
    for members, message in (
        ({"symmetries": [Symmetry(range(12)[::-1], range(12)[::-1])]}, "is no symmetry"),
        ({"symmetries": [Symmetry(range(5), range(12))]}, "each of the 12 cells"),
        ({"n_features": 2}, "both features"),
        ({"n_features": 1, "features": staticmethod(lambda mine, theirs, out: out.fill(np.nan))}, "finite"),
    ):
        with pytest.raises((ValueError, TypeError), match=message):
            AlphaZero(env=GameEnv(type("Odd", (Chomp,), members)))


def test_a_games_own_features_follow_the_board():
    class Counted(Chomp):
        n_features = 2

        @staticmethod
        def features(mine, theirs, out):
            out[1] = theirs

    inputs, _ = problem_of(Counted).encode(np.array([[1 << 11, 1 << 3, 0]]), compiled=False)
    assert inputs[0].tolist() == [*np.eye(12)[11], *np.eye(12)[3], 0, 8]


@both
def test_counts_moves_and_games_exactly(agent_class):
    model = small(agent_class)
    assert model.learn(1001).num_timesteps == 1001
    assert len(model.learn(total_episodes=7).history) == 7
    assert set(model.history.returns) <= {-1, 0, 1}
    assert len(model.learn(10_000, StopTrainingOnMaxEpisodes(30)).history) == 30
    assert model.learn(1).num_timesteps == 1


@both
def test_one_seed_gives_one_run_whatever_looks_on(agent_class):
    def global_states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002

    before, threads = global_states(), torch.get_num_threads()
    plain = small(agent_class).learn(600)
    assert (global_states(), torch.get_num_threads()) == (before, threads)
    recorder = Recorder(lambda callback: (callback.num_timesteps, callback.model.predict(np.zeros(9))))
    assert torch.equal(weights(plain.policy), weights(small(agent_class).learn(600, recorder).policy))
    assert [timestep for timestep, _ in recorder.seen] == list(range(1, 601))


@both
def test_one_seed_gives_one_run_however_many_cores(agent_class, monkeypatch):
    def run_on(n_cores):
        monkeypatch.setattr(workers, "n_cores", lambda: n_cores)
        return weights(small(agent_class).learn(1200).policy)

    monkeypatch.setattr(alphazero, "GAMES_PER_GROUP", 3)
    assert torch.equal(run_on(1), run_on(4))
    if agent_class is AlphaZero:
        assert len(small(AlphaZero).learn(1200)._groups) == 4


@both
def test_plain_python_learns_what_compiled_code_does(agent_class):
    runs = [small(agent_class, compiled=each).learn(100) for each in (True, False)]
    assert np.array_equal(*(each.history.lengths for each in runs))
    torch.testing.assert_close(*(weights(each.policy) for each in runs))


def test_a_look_at_the_improved_policy_during_imitation_changes_nothing():
    look = Recorder(lambda callback: callback.model.improved_priors(np.zeros(9)))
    plain, watched = (small(AlphaGo).learn(600, callback) for callback in (None, look))
    assert torch.equal(weights(plain.policy), weights(watched.policy))


def test_the_examples_are_saved_and_loaded_apart_from_the_agent():
    model = small(AlphaZero).learn(300, checkpoint="run")
    model.save_replay_buffer("examples")
    for path in ("examples", "run"):
        other = small(AlphaZero)
        other.load_replay_buffer(path)
        assert np.array_equal(other.examples_in_use(), model.examples_in_use())
    with pytest.raises(CheckpointError, match="are not of Chomp"):
        small(AlphaZero, GameEnv(Chomp)).load_replay_buffer("examples")


@both
def test_learns_in_each_of_twenty_short_calls_and_so_does_a_copy(agent_class):
    model = small(agent_class)
    for _ in range(20):
        before = weights(model.policy)
        assert not torch.equal(before, weights(model.learn(100, reset_num_timesteps=False).policy))
    twins = (model, copy.deepcopy(model))
    assert torch.equal(*(weights(each.learn(100, reset_num_timesteps=False).policy) for each in twins))


@both
def test_works_with_sb3s_callbacks_logger_and_checkpoints(agent_class, capsys):
    model = small(agent_class, make_vec_env(TIC_TAC_TOE, 2), learning_rate=lambda left: 0.001 * (1 + left))
    model.set_logger(configure(".", ["csv"]))
    evaluation = EvalCallback(
        make_vec_env(TIC_TAC_TOE), n_eval_episodes=1, eval_freq=200, log_path=".", verbose=0
    )
    model.learn(800, [CheckpointCallback(150, "."), evaluation], progress_bar=True).logger.close()
    assert evaluation.evaluations_timesteps == [400, 800]
    assert agent_class.load("rl_model_300_steps").num_timesteps == 300
    assert {"rollout/ep_len_mean", "train/value_loss", "train/policy_loss"} <= set(
        pd.read_csv("progress.csv")
    )
    assert "100%" in capsys.readouterr().err
    model.save("model")
    loaded = agent_class.load("model")
    torch.testing.assert_close(
        loaded.get_parameters()["policy"], model.get_parameters()["policy"], rtol=0, atol=0
    )
    assert np.array_equal(loaded.q_values(np.zeros(9)), model.q_values(np.zeros(9)), equal_nan=True)
    loaded = agent_class.load("model", gym.make(TIC_TAC_TOE))
    assert all(network.optimizer.state for network in loaded.policy.children())
    assert loaded.learn(100, reset_num_timesteps=False).num_timesteps == 900


def test_each_of_alphagos_stages_changes_only_its_own_networks():
    model = small(AlphaGo)

    def changed_by(stage):
        before = {name: weights(network) for name, network in model.policy.named_children()}
        stage(300)
        return {
            name for name, old in before.items() if not torch.equal(old, weights(getattr(model.policy, name)))
        }

    assert changed_by(model.imitate_search) == {"imitation"}
    assert model.rollout_weights[0] > 0
    assert changed_by(model.improve_policy) == {"improved"}
    assert changed_by(model.fit_value) == {"value"}
    assert model.num_timesteps == 900


def test_alphago_imitates_given_games():
    model = small(AlphaGo, learning_rate=0.02, policy_kwargs={"net_arch": [64], "n_blocks": 0})
    model.imitate([[4, 0, 2, 6], [4, 1, 0, 8]] * 20, epochs=10)
    assert model.priors(np.zeros(9))[4] > 0.9
    with pytest.raises(ValueError, match="Game 2: Move 2, action 4, is illegal"):
        model.imitate([[4], [4, 4]])


def test_reinforce_improves_the_copy_of_the_policy():
    model = AlphaGo(env=TIC_TAC_TOE, seed=0)
    positions = unfinished_positions()
    boards = [RULES.observe(position, position[-1]) for position in positions]
    is_best = np.array([np.isin(range(9), perfect_actions(RULES, position)) for position in positions])
    model.improve_policy(30_000)
    assert model.improved_priors(boards)[is_best].sum() > model.priors(boards)[is_best].sum() + 0.03 * len(
        boards
    )


def interrupt_at(timestep, error=KeyboardInterrupt):
    def look(callback):
        if callback.num_timesteps == timestep:
            raise error

    return Recorder(look)


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_the_same_call_goes_on_with_an_interrupted_run(error):
    with pytest.raises(error):
        small(AlphaZero).learn(1000, interrupt_at(555, error), checkpoint="run")
    saved = AlphaZero.load("run")
    recorder = Recorder(lambda callback: (callback.num_timesteps, callback.model._current_progress_remaining))
    model = small(AlphaZero)
    model.learn(1000, recorder, checkpoint="run")
    assert saved.num_timesteps == 555
    assert [step for step, _ in recorder.seen] == list(range(saved.num_timesteps + 1, 1001))
    assert [left for _, left in recorder.seen] == pytest.approx(
        [1 - step / 1000 for step, _ in recorder.seen]
    )
    assert len(model.replay_buffer) > 900
    assert np.array_equal(model.history.timesteps[: len(saved.history)], saved.history.timesteps)
    with pytest.warns(UserWarning, match="is finished"):
        assert torch.equal(
            weights(small(AlphaZero).learn(1000, checkpoint="run").policy), weights(model.policy)
        )
    assert small(AlphaZero).learn(1200, checkpoint="run").num_timesteps == 1200


def test_a_run_saves_itself_as_it_goes():
    def saved_timesteps(callback):
        return callback.num_timesteps == 555 and AlphaZero.load("run").num_timesteps

    recorder = Recorder(saved_timesteps)
    small(AlphaZero).learn(1000, recorder, checkpoint="run", checkpoint_seconds=0)
    assert max(recorder.seen) == 550


def test_a_run_overwrites_nothing_that_is_not_its_own():
    small(AlphaZero).learn(200, checkpoint="run").save("plain")
    ahead = small(AlphaZero)
    ahead.set_parameters(small(AlphaZero).learn(100).get_parameters())
    before = [os.stat(name).st_mtime_ns for name in ("run.zip", "plain.zip")]  # noqa: PTH116
    for model, path, message in (
        (small(AlphaZero), "plain", "holds no run"),
        (small(AlphaZero, reuse=2), "run", "reuse=6, and this agent 2"),
        (ahead, "run", "would replace"),
    ):
        with pytest.raises(CheckpointError, match=message):
            model.learn(400, checkpoint=path)
    assert [os.stat(name).st_mtime_ns for name in ("run.zip", "plain.zip")] == before  # noqa: PTH116


@both
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_learns_on_a_gpu_and_loads_on_the_cpu(agent_class):
    model = small(agent_class, device="cuda").learn(600)
    model.save("model")
    assert agent_class.load("model", device="cpu").priors(np.zeros(9)) == pytest.approx(
        model.priors(np.zeros(9)), abs=1e-3
    )
