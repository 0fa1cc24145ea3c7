"""How often the tabular agents' defaults succeed. They were tuned on seeds from 1,000 up."""

import gymnasium as gym

from benchmarks.measuring import at_least, case
from rlnotes_agents import (
    DoubleQLearning,
    DynaQ,
    ExpectedSarsa,
    MonteCarlo,
    NStepSarsa,
    QLearning,
    Sarsa,
    SarsaLambda,
    evaluate_exact,
)
from rlnotes_zoo import demo

SEEDS = range(100)
STEPS = 1_000_000
OUR_TASKS = [f"rlnotes/{name}-v0" for name in ("TreasureLine", "Maze", "CliffWalk", "GridWorld")]
LEARNERS = (QLearning, Sarsa, ExpectedSarsa, DoubleQLearning, NStepSarsa, MonteCarlo, SarsaLambda, DynaQ)
SHORTEST_PATHS = {
    "rlnotes/TreasureLine-v0": 5,
    "rlnotes/Maze-v0": 6,
    "rlnotes/CliffWalk-v0": 13,
    "rlnotes/WindyGrid-v0": 15,
    "rlnotes/DynaMaze-v0": 14,
    "rlnotes/GridWorld-v0": 11,
    "CliffWalking-v1": 13,
}
# ShortCorridor is left out, since its states look alike.
_OTHERS = (
    "JumpGrid",
    "RandomWalk",
    "Gambler",
    "MaximizationBias",
    "AccessControl",
    "BlindCliffwalk",
    "Blackjack",
)
SCORED_BY_REGRET = (
    *(f"rlnotes/{name}-v0" for name in _OTHERS),
    "FrozenLake-v1",
    "FrozenLake8x8-v1",
    "Taxi-v4",
)


def scores(agent_class, env_id, steps=STEPS):
    env = gym.make(env_id)
    return [evaluate_exact(agent_class(env=env, seed=seed).learn(steps)) for seed in SEEDS]


@case(long=True)
def tabular_defaults():
    for env_id in (*OUR_TASKS, "Taxi-v4"):
        successes = sum(score.regret == 0 for score in scores(QLearning, env_id))
        yield at_least(f"QLearning has no regret on {env_id}", successes, 99, " seeds")
    successes = sum(score.regret < 0.02 for score in scores(QLearning, "FrozenLake-v1"))
    yield at_least("QLearning's regret is under 0.02 on FrozenLake-v1", successes, 99, " seeds")
    for agent_class in (Sarsa, SarsaLambda):
        for env_id in OUR_TASKS:
            # On the cliff, a walk that misses the goal loses 1,000 or more.
            least = -100 if "Cliff" in env_id else 1
            successes = sum(score.episode_return >= least for score in scores(agent_class, env_id))
            yield at_least(f"{agent_class.__name__} reaches the goal of {env_id}", successes, 99, " seeds")


def solves(model, env_id):
    """Within four steps of the shortest path, or else with a regret of at most 5% or 0.02."""
    if env_id not in SHORTEST_PATHS:
        score = evaluate_exact(model)
        return score.regret <= max(0.05 * abs(score.optimal), 0.02)
    env = gym.make(env_id)
    observation, _ = env.reset(seed=0)
    for _ in range(SHORTEST_PATHS[env_id] + 4):
        observation, reward, terminated, *_ = env.step(model.predict(observation, deterministic=True)[0])
        if terminated:
            # A pit ends an episode too, and only the tasks that pay at the goal have pits.
            return reward > 0 or evaluate_exact(model).optimal < 0
    return False


def seeds_solved(agent_class, env_id, seeds=range(20)):
    return sum(solves(agent_class(env=env_id, seed=seed).learn(10 * STEPS), env_id) for seed in seeds)


@case(long=True)
def tabular_every_task():
    for agent_class in LEARNERS:
        for env_id in (*SHORTEST_PATHS, *SCORED_BY_REGRET):
            yield at_least(
                f"{agent_class.__name__} solves {env_id}", seeds_solved(agent_class, env_id), 20, " seeds"
            )


@case(long=True)
def tabular_demo():
    def shows_the_lesson(seed):
        models = [demo.train(agent_class, 10 * STEPS, seed)[0] for agent_class in (QLearning, Sarsa)]
        greedy, exploring = (
            [evaluate_exact(model, deterministic=flag).episode_return for model in models]
            for flag in (True, False)
        )
        return greedy[0] == -13 and -20 < greedy[1] < -13 and exploring[0] < exploring[1]

    yield at_least(
        "The demo shows the bold path and the safe one", sum(map(shows_the_lesson, SEEDS)), 99, " seeds"
    )
