"""The course's experiments: a module for each lesson, whose `experiment` gives a figure and its findings."""

import time
from importlib import import_module
from pathlib import Path

from rlnotes_zoo.names import nearest, short

TITLES = {
    "planning": "Bellman equations and planning",
    "monte-carlo": "Monte Carlo, and against TD",
    "q-learning": "Q-learning",
    "cliff": "Sarsa against Q-learning",
    "traces": "Traces and n steps",
    "average-reward": "Tasks without end",
    "dyna": "Learning a model",
    "dqn": "Replay and the target network",
    "double": "Overestimation and Double",
    "prioritized": "Prioritised replay",
    "dueling": "Dueling networks",
    "reinforce": "REINFORCE and baselines",
    "actor-critic": "Actor-critics",
    "search": "Forward search and MCTS",
    "alphazero": "AlphaGo and AlphaZero",
}
_OTHER_NAMES = {
    "bellman": "planning",
    "sarsa": "cliff",
    "nstep": "traces",
    "prioritised": "prioritized",
    "mcts": "search",
    "alphago": "alphazero",
}


def contents() -> str:
    return "\n".join(
        f"{number:2}  {name:15} {title}" for number, (name, title) in enumerate(TITLES.items(), 1)
    )


def lesson_named(name: str) -> str:
    names = {short(each): each for each in TITLES} | _OTHER_NAMES
    names |= {str(number): each for number, each in enumerate(TITLES, 1)}
    if (typed := short(name).lstrip("0")) not in names:
        raise ValueError(f"There is no lesson {name!r}. {nearest(name, names, 'rlnotes lesson')}")
    return names[typed]


def give(name: str, folder: Path, runs: int | None = None) -> str:
    """Do the experiment, write NAME.png and NAME.txt, and say what it found."""
    from rlnotes_agents.common.files import replacing

    started, module = time.perf_counter(), import_module(f"{__name__}.{name.replace('-', '_')}")
    folder.mkdir(parents=True, exist_ok=True)
    figure, findings = module.experiment() if runs is None else module.experiment(runs)
    with replacing(picture := folder / f"{name}.png") as draft:
        figure.savefig(draft, dpi=90)
    with replacing(folder / f"{name}.txt") as draft:
        draft.write_text("\n".join(findings) + "\n", "utf-8")
    ending = f"The figure is {picture}. It took {time.perf_counter() - started:.0f} s."
    return "\n".join([TITLES[name], *findings, ending])
