"""From an experiment to its comparison: check it, do the runs that are missing, and write the files."""

import os
from collections.abc import Sequence
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from rlnotes_envs.checks import whole_number
from rlnotes_zoo.comparing.comparison import Comparison
from rlnotes_zoo.comparing.experiment import Experiment
from rlnotes_zoo.comparing.experiment_file import ExperimentFile
from rlnotes_zoo.comparing.journal import Journal
from rlnotes_zoo.comparing.reports import write_reports
from rlnotes_zoo.comparing.run_hash import run_hash
from rlnotes_zoo.comparing.runs import run
from rlnotes_zoo.configuration import is_table
from rlnotes_zoo.parallel import Failure, run_in_parallel
from rlnotes_zoo.run_folder import RUNS, locked, plain_name

MOST_WORKERS = 1024
Folder = str | os.PathLike[str] | None


def compare(
    env: Any,
    agents: Sequence[Any] | dict[str, Any],
    seeds: int | Sequence[int] | None = None,
    *,
    steps: float | None = None,
    episodes: float | None = None,
    settings: dict[str, Any] | None = None,
    grid: dict[str, Sequence[Any]] | None = None,
    env_settings: dict[str, Any] | None = None,
    tuned: bool = False,
    eval_episodes: int | None = None,
    out: Folder = None,
    keep: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    progress_bar: bool = False,
) -> Comparison:
    """Train each agent on each seed. `print` the result for a table.

    :param env: A name or id, a map file, `file.py:Name`, an environment, or a function that makes one.
    :param agents: Names or classes, SB3's included; or dicts with `agent`, `name`, `settings` and `grid`.
        A dict from captions to names or classes will do too.
    :param seeds: How many, from 0 up, or which. By default 10.
    :param steps: For each run; by default 100,000. `episodes` takes its place.
    :param settings: Each goes to the agents that have it.
    :param grid: Lists of values. Each agent runs with every combination of those that it has.
    :param tuned: Start from tuned settings, which for SB3's agents are RL Zoo3's, and not from the defaults.
    :param eval_episodes: To score a greedy policy where the task has no model. By default 10.
    :param out: The folder, by default one in runs/. Runs that it already holds are not done again.
    :param keep: False writes nothing.
    :param workers: Processes. By default one for each core, unless the work is over before they would start.
    :param scheduler: The address of a Dask scheduler, whose workers then do the runs.
    """
    given = {
        "env": env,
        "agents": agents,
        "seeds": seeds,
        "steps": steps,
        "episodes": episodes,
        "tuned": tuned,
        "settings": settings,
        "grid": grid,
        "env_settings": env_settings,
        "eval_episodes": eval_episodes,
    }
    return run_experiment(Experiment.of(given), out, keep, workers, scheduler, progress_bar)


def compare_file(
    path: str | os.PathLike[str],
    *,
    out: Folder = None,
    keep: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    progress_bar: bool = False,
    **changes: Any,
) -> Comparison:
    """`compare`, for the experiment in a YAML file.

    :param changes: Other arguments of `compare`, which win over the file's.
    """
    experiment = ExperimentFile(Path(path).expanduser()).experiment(changes)
    return run_experiment(experiment, out, keep, workers, scheduler, progress_bar)


def run_experiment(
    experiment: Experiment,
    out: Folder,
    keep: bool,
    workers: int | None,
    scheduler: str | None,
    progress_bar: bool,
) -> Comparison:
    env, variants, seeds, budget, eval_episodes, files = experiment
    if workers is not None:
        workers = whole_number("workers", workers, 1, MOST_WORKERS)
        if scheduler is not None:
            raise ValueError("A scheduler has its own workers. Give either it or their number.")
    keys = {variant.label: run_hash(variant.config, budget, eval_episodes) for variant in variants}
    folder = Path(out or RUNS / f"compare-{plain_name(env)[:40]}-{run_hash(keys)[:8]}").expanduser()
    journal = Journal(folder) if keep else None
    with locked(folder) if keep else nullcontext():
        finished = journal.runs(set(keys.values())) if journal else {}
        # Seed by seed, so that the pace so far tells the time left.
        missing = [
            (each, seed) for seed in seeds for each in variants if (keys[each.label], seed) not in finished
        ]
        jobs = [partial(run, variant.config, budget, eval_episodes, seed) for variant, seed in missing]
        are_tables = all(is_table(variant.config.agent_class) for variant in variants)
        total, failures = len(seeds) * len(variants), {}
        with (
            closing(run_in_parallel(jobs, workers, scheduler, may_be_quick=are_tables)) as outcomes,
            tqdm(
                outcomes, initial=total - len(jobs), total=total, unit="run", disable=not progress_bar
            ) as bar,
        ):
            for index, result in bar:
                variant, seed = missing[index]
                if isinstance(result, Failure):
                    failures[index] = (variant.label, seed), result
                    continue
                finished[keys[variant.label], seed] = result
                # What an earlier run has read may have reached this one through a cache.
                files = result.files | files
                if journal:
                    journal.add(keys[variant.label], result._replace(files=files))
        runs = {
            label: [finished[key, seed] for seed in seeds if (key, seed) in finished]
            for label, key in keys.items()
        }
        in_order = dict(failures[index] for index in sorted(failures))
        comparison = Comparison(
            env, budget, variants, runs, in_order, total - len(jobs), folder if keep else None
        )
        if keep:
            write_reports(comparison, folder)
    return comparison
