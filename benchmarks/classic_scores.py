"""What the agents score on Sutton and Barto's other tasks, and on real-valued ones through a wrapper."""

import gymnasium as gym
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

from benchmarks.measuring import at_least, at_most, case
from rlnotes_agents import (
    DQN,
    REINFORCE,
    AdvantageActorCritic,
    MonteCarlo,
    QLearning,
    Sarsa,
    SarsaLambda,
    evaluate_exact,
)
from rlnotes_envs import BinObservations
from rlnotes_zoo.settings import tuned_agent

ACCESS = "rlnotes/AccessControl-v0"


@case(long=True)
def classic_tables():
    returns = [
        evaluate_exact(
            MonteCarlo(env="rlnotes/Blackjack-v0", seed=seed).learn(total_episodes=1e6)
        ).episode_return
        for seed in range(100)
    ]
    yield at_least(
        f"MonteCarlo on Blackjack, mean {sum(returns) / 100:.4f}; the worst of 100", min(returns), -0.05
    )
    for agent_class in (Sarsa, QLearning):
        scores = [
            evaluate_exact(agent_class(env=ACCESS, average_reward=True, seed=seed).learn(2e6))
            for seed in range(100)
        ]
        worst = max(score.regret / score.optimal for score in scores)
        yield at_most(
            f"{agent_class.__name__} on AccessControl; the worst of 100 falls short by", 100 * worst, 2, "%"
        )


@case(long=True)
def classic_networks():
    for seed in range(10, 15):
        model, steps = tuned_agent(AdvantageActorCritic.__name__, ACCESS, seed=seed)
        score = evaluate_exact(model.learn(steps), ACCESS)
        yield at_most(
            f"AdvantageActorCritic on AccessControl, seed {seed}", 100 * score.regret / score.optimal, 2, "%"
        )
        model, steps = tuned_agent(REINFORCE.__name__, "rlnotes/ShortCorridor-v0", seed=seed)
        right = model.learn(steps).action_probabilities(0)[1]
        yield at_most(
            f"REINFORCE on ShortCorridor, seed {seed}: p = {right:.3f}, off by", abs(right - 0.59), 0.05
        )


@case(long=True)
def classic_wrappers():
    for name, make, agent_class, steps, target in (
        ("CartPole", lambda: BinObservations(gym.make("CartPole-v1")), SarsaLambda, 500_000, 195),
        ("MountainCar", lambda: BinObservations(gym.make("MountainCar-v0"), 20), SarsaLambda, 500_000, -160),
        ("Pendulum", lambda: gym.wrappers.DiscretizeAction(gym.make("Pendulum-v1"), 5), DQN, 50_000, -250),
    ):
        for seed in range(3):
            model, judge = agent_class(env=make(), seed=seed).learn(steps), Monitor(make())
            judge.reset(seed=seed)
            yield at_least(
                f"{agent_class.__name__} on {name}, seed {seed}", evaluate_policy(model, judge, 30)[0], target
            )
