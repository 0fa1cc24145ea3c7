"""What agents learn of the games, and what a search scores untrained."""

import gymnasium as gym
import numpy as np

from benchmarks.measuring import at_least, at_most, case
from rlnotes_agents import MCTS, QLearning, evaluate_exact
from rlnotes_envs.games import ONGOING, WIN
from rlnotes_envs.games.players import perfect_actions
from rlnotes_zoo.lessons.search import RULES


def losses_to_perfect_play(model, position, is_models_turn):
    """Over every line that a perfect opponent might choose."""
    if (result := RULES.result(position)) != ONGOING:
        return int(result == (-WIN if is_models_turn else WIN))
    if is_models_turn:
        actions = [int(model.predict(RULES.observe(position, position[-1]), deterministic=True)[0])]
    else:
        actions = perfect_actions(RULES, position)
    return sum(
        losses_to_perfect_play(model, RULES.after(position, action), not is_models_turn) for action in actions
    )


@case(long=True)
def q_learning_tic_tac_toe():
    for seed in range(30, 35):
        env = gym.make("rlnotes/TicTacToe-v0", opponent=["random", *["perfect"] * 3], plays="random")
        # From 0, a move that was never tried would tie with a sure draw.
        model = QLearning(env=env, epsilon=0.3, initial_q=-1, seed=seed).learn(800_000)
        losses = sum(
            losses_to_perfect_play(model, RULES.start(), moves_first) for moves_first in (True, False)
        )
        yield at_most(f"Lines lost to the perfect player, seed {seed}", losses, 0)


@case(long=True)
def mcts_cart_pole():
    returns = []
    for seed in range(200, 210):
        env = gym.make("CartPole-v1")
        model, (observation, _), total, is_over = MCTS(env=env, seed=seed), env.reset(seed=seed), 0, False
        while not is_over:
            observation, reward, *ends, _ = env.step(model.predict(observation)[0])
            total, is_over = total + reward, any(ends)
        returns.append(total)
    yield at_least(f"The mean of 10 episodes, of which the worst has {min(returns):g}", np.mean(returns), 475)


@case(long=True)
def mcts_gambler():
    regrets = [evaluate_exact(MCTS(env="rlnotes/Gambler-v0", seed=seed)).regret for seed in range(100, 120)]
    yield at_most("The largest regret in 20 seeds", max(regrets), 0.02)
