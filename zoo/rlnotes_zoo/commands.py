"""What each command does with its words."""

import secrets
import shlex
import sys
from pathlib import Path
from typing import Any

import rlnotes_agents
from rlnotes_agents.common.envs.games import rules_of
from rlnotes_agents.common.interrupts import terminating_as_ctrl_c
from rlnotes_envs.checks import number
from rlnotes_zoo import comparing, scoring
from rlnotes_zoo.configuration import RunConfig, environment_from, make_env, setting_names
from rlnotes_zoo.finding import find
from rlnotes_zoo.gtp.agents import GO, GoAgents
from rlnotes_zoo.names import OUR_AGENTS, SB3_AGENTS, agent_named, class_named, family_of
from rlnotes_zoo.pairs import read_lists, read_pairs
from rlnotes_zoo.run_folder import RunFolder
from rlnotes_zoo.shipped import all_shipped, load_trained
from rlnotes_zoo.training import resume_run, start_run

Pairs = list[str] | None
Report = tuple[dict[str, Any], str]
"""For scripts, and for people."""
USUAL_EPISODES, STEPS_A_SECOND, SWEEPS_A_SECOND = 100, 60, 4
SIMPLE_PLAYERS = ("random", "perfect")
RECORDED_SHARE = 0.05


def train(
    agent: str,
    env: str | None,
    steps: float | None,
    pairs: Pairs,
    env_pairs: Pairs,
    seed: int | None,
    out: Path | None,
    resume: bool,
    minutes: float | None,
) -> Report:
    minutes = None if minutes is None else number("--minutes", minutes, 0)
    if resume:
        if pairs or seed is not None or out or (env_pairs and env is None):
            raise ValueError(
                "--resume takes a run's folder, or an agent and its environment. "
                "Only --steps and --minutes can change."
            )
        training = resume_run(*_run_to_resume(agent, env, env_pairs), steps, minutes)
    elif env is None:
        raise ValueError("Name an agent and an environment, as in: rlnotes train sarsa cliffwalk")
    else:
        config = _config(agent_named(agent), env, steps, read_pairs("--set", pairs), env_pairs, seed)
        training = start_run(config, out, minutes)
    config = training.config
    results: dict[str, Any] = {
        "run": str(training.folder.path),
        "timesteps": training.model.num_timesteps,
        "seconds": round(training.seconds, 3),
        "interrupted": training.is_interrupted,
        "agent": config.agent,
        "env": config.env,
        "seed": config.seed,
    }
    folder = shlex.quote(results["run"])
    steps_taken = f"{results['timesteps']:,} {training.model.step_name}s"
    if results["interrupted"]:
        return results, f"Saved after {steps_taken}. Go on with: rlnotes train {folder} --resume"
    lines = [f"{config.agent} has had {steps_taken} on {config.env}. It took {results['seconds']:.3g} s."]
    if (recent := training.model.ep_info_buffer) and not training.plays_itself:
        mean = results["training_return"] = sum(info["r"] for info in recent) / len(recent)
        lines.append(f"Its latest episodes returned {mean:.4g} on average, while exploring.")
    if (
        minutes is not None
        and results["seconds"] >= 60 * minutes
        and results["timesteps"] < config.n_timesteps
    ):
        lines.append(f"Its time is up. Go on with: rlnotes train {folder} --resume")
    lines.append(f"The run is in {folder}. Next: rlnotes evaluate {folder}")
    return results, "\n".join(lines)


def evaluate(
    who: str, env_name: str | None, episodes: int | None, pairs: Pairs, env_pairs: Pairs, seed: int
) -> Report:
    model, env, source = find(who, env_name, read_pairs("--env-set", env_pairs), read_pairs("--set", pairs))
    score = (episodes is None and scoring.exact_score(model, env)) or scoring.sampled_score(
        model, env, episodes or USUAL_EPISODES, seed
    )
    return {
        "source": source,
        "agent": type(model).__name__,
    } | score, f"Scoring {source}.\n{scoring.in_words(score)}"


def enjoy(
    who: str,
    env_name: str | None,
    episodes: int,
    pairs: Pairs,
    env_pairs: Pairs,
    seed: int | None,
    movie: Path | None,
) -> Report:
    _check_showable(movie)
    model, env, source = find(who, env_name, read_pairs("--env-set", env_pairs), read_pairs("--set", pairs))
    if movie is not None:
        path = rlnotes_agents.record(model, env, movie, episodes, seed=seed)
        return {"source": source, "movie": str(path)}, f"Recorded {source} in {path}."
    returns = rlnotes_agents.watch(model, env, episodes, seed=seed)
    return {
        "source": source,
        "returns": returns,
    }, f"The returns of {source}: {', '.join(f'{each:g}' for each in returns) or 'none'}."


def watch(
    names: list[str],
    steps: float | None,
    speed: float | None,
    pairs: Pairs,
    env_pairs: Pairs,
    seed: int | None,
    movie: Path | None,
) -> None:
    if len(names) < 2:
        raise ValueError(
            "Name one or more agents and an environment, as in: rlnotes watch qlearning sarsa cliffwalk"
        )
    agents, settings = (
        [agent_named(name, OUR_AGENTS + SB3_AGENTS) for name in names[:-1]],
        read_pairs("--set", pairs),
    )
    # A setting goes to the agents that have it. One that none has goes to all, and is refused.
    known = [set(setting_names(class_named(agent))) for agent in agents]
    configs = [
        _config(
            agent,
            names[-1],
            steps,
            {
                key: value
                for key, value in settings.items()
                if key in own or not any(key in each for each in known)
            },
            env_pairs,
            seed,
        )
        for agent, own in zip(agents, known, strict=True)
    ]
    _check_showable(movie)
    models, total = [config.make_agent() for config in configs], max(config.n_timesteps for config in configs)
    families = {family_of(type(model)) for model in models}
    if movie is not None:
        if steps is None and families in ({"planning"}, {"tabular"}):
            total = 200 if "planning" in families else int(total * RECORDED_SHARE)
        print(f"Recorded {rlnotes_agents.record_learning(models, total, movie)}.")
        return
    usual = SWEEPS_A_SECOND if "planning" in families else STEPS_A_SECOND
    rlnotes_agents.watch_learning(models, total, speed=speed or usual)


def play(
    env_name: str,
    who: str | None,
    first: bool,
    handicap: int,
    terminal: bool,
    pairs: Pairs,
    env_pairs: Pairs,
    seed: int | None,
) -> None:
    env_settings = read_pairs("--env-set", env_pairs)
    env_id, arguments = environment_from(env_name, env_settings)
    env = make_env(env_id, arguments)
    opponent: Any = who and who.lower()
    is_simple = opponent in SIMPLE_PLAYERS or not rules_of(env)
    if is_simple and pairs:
        raise ValueError("--set is for an agent, and none plays here.")
    if not is_simple:
        if is_name := who is not None and not Path(who).expanduser().exists():
            agent_named(str(who), OUR_AGENTS + SIMPLE_PLAYERS)
        settings = read_pairs("--set", pairs)
        if env_id == GO and not is_name:  # A trained player takes any komi.
            opponent = GoAgents(who, settings).agent_for(env.get_wrapper_attr("rules").size)
        elif who is None and ("AlphaZero", env_id) in all_shipped() and not env_settings:
            opponent = load_trained("AlphaZero", env_id, **settings)
        else:
            opponent = find(who or "MCTS", env_name, env_settings, settings).model
    rlnotes_agents.play(env, opponent, first=first, handicap=handicap, terminal=terminal, seed=seed)


def compare(names: list[str], pairs: Pairs, grid: Pairs, env_pairs: Pairs, **options: Any) -> Report:
    options = {name: value for name, value in options.items() if value is not None} | {
        "settings": read_pairs("--set", pairs),
        "grid": read_lists("--grid", grid),
        "env_settings": read_pairs("--env-set", env_pairs),
        "progress_bar": sys.stderr.isatty(),
    }
    first, *agents = names
    is_file = first.lower().endswith((".yml", ".yaml"))
    if not (agents or is_file):
        raise ValueError(
            "Name an environment and agents, or a .yml file, as in: rlnotes compare cliffwalk qlearning sarsa"
        )
    try:
        with terminating_as_ctrl_c():
            if is_file:
                found = comparing.compare_file(first, agents=agents or None, **options)
            else:
                found = comparing.compare(first, agents, **options)
    except KeyboardInterrupt:
        return {"interrupted": True}, "Stopped. The finished runs are kept, and the same command goes on."
    results = {
        "folder": str(found.folder),
        "kept": found.n_kept,
        "failed": [
            {"label": label, "seed": seed, "error": each.message}
            for (label, seed), each in found.failures.items()
        ],
        "summary": {
            label: {"runs": len(found.runs[label])}
            | {name: each._asdict() for name, each in summary._asdict().items()}
            for label, summary in found.summary.items()
        },
    }
    kept = f" {found.n_kept:,} of the runs were there already." if found.n_kept else ""
    return results, f"{found}\nThe plot and the CSV files are in {found.folder}.{kept}"


def _config(
    agent: str,
    env_name: str,
    steps: float | None,
    settings: dict[str, Any],
    env_pairs: Pairs,
    seed: int | None,
) -> RunConfig:
    env_id, env_settings = environment_from(env_name, read_pairs("--env-set", env_pairs))
    settings = settings if steps is None else settings | {"n_timesteps": steps}
    # A run that was given no seed gets one, so that it too can be repeated.
    seed = secrets.randbits(31) if seed is None else seed
    return RunConfig.tuned(agent, env_id, env_settings, settings, seed)


def _run_to_resume(who: str, env_name: str | None, env_pairs: Pairs) -> tuple[RunFolder, str | None]:
    if env_name is None:
        return RunFolder(Path(who).expanduser()), None
    env_id, env_settings = environment_from(env_name, read_pairs("--env-set", env_pairs))
    if folder := RunFolder.latest(agent_named(who), env_id, env_settings, must_have_model=False):
        return folder, env_id
    raise ValueError(
        f"There is no run of {who} on {env_name} in runs/, with this --env-set. "
        "Leave out --resume to start one."
    )


def _check_showable(movie: Path | None) -> None:
    from rlnotes_envs.rendering.window import has_display

    if movie is None and not has_display():
        raise ValueError("There is no display to open a window on. Add --record FILE.gif to write a movie.")
