import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from rlnotes_agents import DQN, MCTS, REINFORCE, AdvantageActorCritic, QLearning, Sarsa
from rlnotes_envs import register_game
from tests.helpers import CONNECT_FOUR, GAME_IDS, TIC_TAC_TOE, Chomp


def first_free(board, mask):
    return mask.argmax()


def test_a_step_is_a_move_and_its_reply():
    env = gym.make(TIC_TAC_TOE, opponent=first_free, render_mode="ansi")
    env.reset()
    board, reward, ended, _, info = env.step(4)
    assert (board.tolist(), reward, ended) == ([2, 0, 0, 0, 1, 0, 0, 0, 0], 0, False)
    assert info["action_mask"].tolist() == (board == 0).tolist()
    assert env.render() == "O . .\n. X .\n. . .\n"


@pytest.mark.parametrize(
    ("moves", "action", "reward", "is_illegal"),
    [
        ([0, 3, 1, 4], 2, 1, False),
        ([0, 4, 1], 8, -1, False),
        ([0, 1, 2, 4, 3, 5, 7, 6], 8, 0, False),
        ([0], 0, -1, True),
    ],
)
def test_each_way_to_end(moves, action, reward, is_illegal):
    env = gym.make(TIC_TAC_TOE, opponent="perfect" if reward >= 0 else first_free)
    env.reset(options={"moves": moves})
    _, paid, ended, truncated, info = env.step(action)
    assert (paid, ended, truncated, info["illegal_move"]) == (reward, True, False, is_illegal)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(5)


def test_the_opponent_sees_its_own_stones_as_one_and_loses_by_an_illegal_move():
    seen = []
    env = gym.make(TIC_TAC_TOE, opponent=lambda board: seen.append(board.tolist()) or 0, plays="second")
    assert env.reset()[0].tolist() == [2] + [0] * 8
    _, reward, _, _, info = env.step(8)
    assert seen == [[0] * 9, [1, 0, 0, 0, 0, 0, 0, 0, 2]]
    assert (reward, info["opponent_illegal_move"]) == (1, True)


def test_sides_and_opponents_are_drawn_for_each_episode():
    env = gym.make(TIC_TAC_TOE, opponent=[lambda board: 0, lambda board: 8], plays="random")
    env.reset(seed=0)
    boards = np.array([env.reset()[0] for _ in range(2000)])
    assert (boards[:, [0, 8]] > 0).mean(axis=0) == pytest.approx([0.25, 0.25], abs=0.04)


@pytest.mark.parametrize("opponent", ["perfect", "agent"])
def test_a_strong_opponent_never_loses(opponent):
    env = gym.make(
        TIC_TAC_TOE, opponent=MCTS(env=TIC_TAC_TOE) if opponent == "agent" else opponent, plays="random"
    )
    assert (
        max(
            evaluate_policy(
                QLearning(env=env, seed=0), env, 50, False, return_episode_rewards=True, warn=False
            )[0]
        )
        <= 0
    )


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: gym.make(CONNECT_FOUR, opponent="perfect"), "too large"),
        (lambda: gym.make(TIC_TAC_TOE, opponent="strong"), "A player is"),
        (lambda: gym.make(TIC_TAC_TOE, oponent="random"), "Did you mean 'opponent'"),
        (lambda: gym.make(TIC_TAC_TOE, opponent=MCTS(env=CONNECT_FOUR)), "rules of rlnotes/ConnectFour"),
        (lambda: gym.make(TIC_TAC_TOE, plays="last"), "'first' or 'second' or 'random'"),
        (lambda: gym.make(TIC_TAC_TOE).reset(options={"moves": [0, 0]}), "Move 2, action 0, is illegal"),
        (lambda: gym.make(TIC_TAC_TOE).reset(options={"moves": [0, 3, 1, 4, 2]}), "finished"),
        (lambda: gym.make(TIC_TAC_TOE).reset(options={"move": [0]}), "Did you mean 'moves'"),
    ],
)
def test_bad_input_is_refused(attempt, message):
    with pytest.raises((TypeError, ValueError, MemoryError), match=message):
        attempt()


@pytest.mark.parametrize("env_id", GAME_IDS)
@pytest.mark.parametrize("agent_class", [PPO, MaskablePPO])
def test_stock_agents_train(env_id, agent_class):
    model = agent_class("MlpPolicy", env_id, n_steps=64, n_epochs=1, seed=0, device="cpu")
    before = model.policy.parameters_to_vector()
    assert not np.array_equal(model.learn(64).policy.parameters_to_vector(), before)


@pytest.mark.parametrize(
    ("agent_class", "env_id"),
    [
        *((Sarsa, env_id) for env_id in GAME_IDS),
        *((each, env_id) for each in (DQN, REINFORCE, AdvantageActorCritic) for env_id in GAME_IDS),
    ],
)
def test_our_agents_make_only_legal_moves_also_after_a_load(agent_class, env_id):
    def look(step_locals, _):
        infos = step_locals["infos"]
        assert not any(info["illegal_move"] for info in infos)
        return True

    agent_class(env=gym.make(env_id, plays="random"), seed=0).learn(1100, look).save("model")
    assert evaluate_policy(agent_class.load("model"), make_vec_env(env_id, 2), 30, callback=look)[0] >= -1


def test_a_users_game_is_a_whole_environment(invisible_display):
    register_game("mine/Chomp-v0", Chomp)
    env = gym.make("mine/Chomp-v0")
    check_env(env.unwrapped)
    env.reset()
    assert env.step(0)[1:3] == (-1, True)


@pytest.mark.parametrize(
    ("rule", "slip", "message"),
    [
        ("result", lambda mine, theirs: None, "result.* must return WIN, DRAW, LOSS or ONGOING, not None"),
        ("result", lambda mine, theirs: 2, "legal_moves.* while result is ONGOING"),
        ("play", lambda mine, theirs, action: mine | 1 << action, r"play.* must return \(mine, theirs\)"),
        ("legal_moves", lambda mine, theirs: [0, 1], "legal_moves.* must return an int"),
        ("play", lambda self, mine, theirs, action: (0, 0), "no self"),
    ],
)
def test_a_slip_in_a_users_rule_is_named(rule, slip, message):
    register_game("mine/Slip-v0", type("Slip", (Chomp,), {rule: staticmethod(slip)}))
    with pytest.raises(TypeError, match=message):
        gym.make("mine/Slip-v0")
