"""What each command does with its words."""

import secrets
import shlex
from pathlib import Path
from typing import Any

import gymnasium as gym

import rlnotes_agents
from rlnotes_agents.common.envs.games import game_of
from rlnotes_zoo import load_trained, scoring
from rlnotes_zoo.blueprints import class_named, setting_names
from rlnotes_zoo.finding import find
from rlnotes_zoo.names import FAMILIES, OUR_AGENTS, SB3_AGENTS, agent_named, environment_named
from rlnotes_zoo.pairs import read_pairs
from rlnotes_zoo.recipes import Recipe
from rlnotes_zoo.run_folder import RunFolder
from rlnotes_zoo.shipped import all_shipped
from rlnotes_zoo.training import Training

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
) -> Report:
    if resume:
        if pairs or seed is not None or out or (env_pairs and env is None):
            raise ValueError(
                "--resume takes a run's folder, or an agent and its environment. Only --steps can change."
            )
        training = Training.resumed(_run_to_resume(agent, env, env_pairs), steps)
    elif env is None:
        raise ValueError("Name an agent and an environment, as in: rlnotes train sarsa cliffwalk")
    else:
        training = Training.new(
            _recipe(agent_named(agent), env, steps, read_pairs("--set", pairs), env_pairs, seed), out
        )
    results, recipe = training.run(), training.recipe
    results |= {"agent": recipe.agent, "env": recipe.env_id, "seed": recipe.seed}
    folder = shlex.quote(results["run"])
    steps_taken = f"{results['timesteps']:,} {training.model.step_name}s"
    if results["interrupted"]:
        return results, f"Saved after {steps_taken}. Go on with: rlnotes train {folder} --resume"
    lines = [f"{recipe.agent} has had {steps_taken} on {recipe.env_id}. It took {results['seconds']:.3g} s."]
    if (recent := training.model.ep_info_buffer) and not recipe.agent.startswith("Alpha"):
        mean = results["training_return"] = sum(info["r"] for info in recent) / len(recent)
        lines.append(f"Its latest episodes returned {mean:.4g} on average, while exploring.")
    lines.append(f"The run is in {folder}. Next: rlnotes evaluate {folder}")
    return results, "\n".join(lines)


def evaluate(
    who: str, env_name: str | None, episodes: int | None, pairs: Pairs, env_pairs: Pairs, seed: int
) -> Report:
    model, env, source = find(who, env_name, read_pairs("--env-set", env_pairs), read_pairs("--set", pairs))
    is_exact = episodes is None and model.get_vec_normalize_env() is None
    score = (is_exact and scoring.exact_score(model, env)) or scoring.sampled_score(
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
    recipes = [
        _recipe(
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
    models, total = [recipe.make_agent() for recipe in recipes], max(recipe.n_timesteps for recipe in recipes)
    if movie is not None:
        is_quick = steps is None and all(agent in FAMILIES["tabular"] for agent in agents)
        are_planners = steps is None and all(agent in FAMILIES["planning"] for agent in agents)
        total = 200 if are_planners else int(total * RECORDED_SHARE) if is_quick else total
        print(f"Recorded {rlnotes_agents.record_learning(models, total, movie)}.")
        return
    usual = SWEEPS_A_SECOND if any(agent in FAMILIES["planning"] for agent in agents) else STEPS_A_SECOND
    rlnotes_agents.watch_learning(models, total, speed=speed or usual)


def play(
    env_name: str,
    who: str | None,
    first: bool,
    terminal: bool,
    pairs: Pairs,
    env_pairs: Pairs,
    seed: int | None,
) -> None:
    env_id, env_settings = environment_named(env_name)
    env = gym.make(env_id, **env_settings | read_pairs("--env-set", env_pairs))
    opponent: Any = who and who.lower()
    is_simple = opponent in SIMPLE_PLAYERS or not game_of(env)
    if is_simple and pairs:
        raise ValueError("--set is for an agent, and none plays here.")
    if not is_simple:
        if who is not None and not Path(who).expanduser().exists():
            agent_named(who, OUR_AGENTS + SIMPLE_PLAYERS)
        settings = read_pairs("--set", pairs)
        if who is None and ("AlphaZero", env_id) in all_shipped():
            opponent = load_trained("AlphaZero", env_id, **settings)
        else:
            opponent = find(who or "MCTS", env_name, {}, settings).model
    rlnotes_agents.play(env, opponent, first=first, terminal=terminal, seed=seed)


def _recipe(
    agent: str,
    env_name: str,
    steps: float | None,
    settings: dict[str, Any],
    env_pairs: Pairs,
    seed: int | None,
) -> Recipe:
    env_id, env_settings = environment_named(env_name)
    settings = settings if steps is None else settings | {"n_timesteps": steps}
    # A run that was given no seed gets one, so that it too can be repeated.
    seed = secrets.randbits(31) if seed is None else seed
    return Recipe.tuned(agent, env_id, env_settings | read_pairs("--env-set", env_pairs), settings, seed)


def _run_to_resume(who: str, env_name: str | None, env_pairs: Pairs) -> RunFolder:
    if env_name is None:
        return RunFolder(Path(who).expanduser())
    env_id, env_settings = environment_named(env_name)
    if folder := RunFolder.latest(
        agent_named(who), env_id, env_settings | read_pairs("--env-set", env_pairs)
    ):
        return folder
    raise ValueError(
        f"There is no run of {who} on {env_name} in runs/, with this --env-set. "
        "Leave out --resume to start one."
    )


def _check_showable(movie: Path | None) -> None:
    from rlnotes_envs.rendering.window import has_display

    if movie is None and not has_display():
        raise ValueError("There is no display to open a window on. Add --record FILE.gif to write a movie.")
