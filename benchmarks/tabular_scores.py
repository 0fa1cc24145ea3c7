"""How often the tabular agents' defaults succeed. They were tuned on seeds from 1,000 up."""

import gymnasium as gym

from benchmarks.measuring import at_least, case
from rlnotes_agents import QLearning, Sarsa, SarsaLambda, evaluate_exact
from rlnotes_zoo import demo

SEEDS = range(100)
STEPS = 1_000_000
OUR_TASKS = [f"rlnotes/{name}-v0" for name in ("TreasureLine", "Maze", "CliffWalk", "GridWorld")]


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
