"""Sutton and Barto's figure 8.2."""

from rlnotes_agents import DynaQ
from rlnotes_zoo.lessons.kit import Numbers, Outcome, compared, draw_means, mean_of, panels

EPISODES, PLANNING_STEPS, SHORTEST, NEARLY_SHORTEST = 50, (0, 5, 50), 14, 20


def episode_lengths(runs: int) -> dict[int, Numbers]:
    found = compared(
        "rlnotes/DynaMaze-v0",
        [DynaQ],
        runs,
        episodes=EPISODES,
        settings={"learning_rate": 0.1, "epsilon": 0.1, "gamma": 0.95},
        grid={"planning_steps": PLANNING_STEPS},
        # A first episode, which is a random walk, often outlasts the usual limit.
        env_settings={"max_episode_steps": 100_000},
    )
    return {
        count: found.curves(label, "lengths") for count, label in zip(PLANNING_STEPS, found.runs, strict=True)
    }


def episodes_needed(lengths: Numbers) -> int:
    """Until the mean is near the shortest path."""
    return int((lengths.mean(axis=0) < NEARLY_SHORTEST).argmax()) + 1


def experiment(runs: int = 30) -> Outcome:
    lengths = {f"{count} planning steps": rows for count, rows in episode_lengths(runs).items()}
    figure, [ax] = panels(f"DynaMaze, {runs} runs, from the second episode on", columns=1, height=4.2)
    later = {name: rows[:, 1:] for name, rows in lengths.items()}
    draw_means(
        ax,
        range(2, EPISODES + 1),
        later,
        SHORTEST,
        xlabel="episodes",
        ylabel="steps in an episode",
        yscale="log",
    )
    return Outcome(
        figure,
        [
            f"{name}: under {NEARLY_SHORTEST} steps at episode {episodes_needed(rows)}, "
            f"and {mean_of(rows[:, -10:].mean(axis=1)):.1f} over the last ten."
            for name, rows in lengths.items()
        ],
    )
