"""The `rlnotes` command. Each subcommand imports what it needs, so that `--help` answers at once."""

import contextlib
import io
import json
import os
import sys
import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from rlnotes_zoo.errors import in_words

INTERRUPTED = 130


class OneLineErrors(TyperGroup):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # Windows' code pages have no arrows and no Greek.
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        try:
            kwargs["standalone_mode"] = False
            sys.exit(super().main(*args, **kwargs))
        except Exception as error:
            if os.environ.get("RLNOTES_TRACEBACK"):
                raise
            typer.echo(f"Error: {in_words(error)}", err=True)
            sys.exit(getattr(error, "exit_code", 1))


app = typer.Typer(
    cls=OneLineErrors, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)

ENV_HELP = "A short name such as cliffwalk, any Gymnasium id, a map file, or FILE.py:NAME."
Who = Annotated[
    str,
    typer.Argument(metavar="AGENT", help="A run's folder, a checkpoint, an agent's name, or FILE.py:CLASS."),
]
OptionalEnv = Annotated[str | None, typer.Argument(metavar="[ENV]", help=f"{ENV_HELP} A run knows its own.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One of the agent's settings.")
]
EnvSettings = Annotated[
    list[str] | None, typer.Option("--env-set", metavar="KEY=VALUE", help="An argument for gym.make.")
]
Steps = Annotated[float | None, typer.Option(help="Timesteps in all. By default, the zoo's.")]
Seed = Annotated[
    int | None, typer.Option(min=0, max=2**32 - 1, show_default=False, help="For a run that can be repeated.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the results as JSON.")]
Movie = Annotated[
    Path | None, typer.Option("--record", metavar="FILE", help="Write a .gif or .mp4, and open no window.")
]


@app.callback(invoke_without_command=True)
def main(context: typer.Context) -> None:
    """Textbook reinforcement learning at compiled speed."""
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


@app.command("list")
def list_names(as_json: Json = False) -> None:
    """Show the agents and the environments."""
    from rlnotes_zoo.names import FAMILIES, our_environments, short

    if as_json:
        return typer.echo(json.dumps({"agents": FAMILIES, "environments": our_environments()}))
    for title, names in {
        **{f"Agents, {family}": names for family, names in FAMILIES.items()},
        "Environments": our_environments(),
    }.items():
        typer.echo(
            f"{title}:\n"
            + textwrap.fill("  ".join(map(short, names)), 78, initial_indent="  ", subsequent_indent="  ")
        )
    return typer.echo(
        "Any Gymnasium id works too, such as cartpole or Taxi-v4, as do a map file and FILE.py:NAME."
    )


@app.command()
def train(
    agent: Annotated[
        str, typer.Argument(help="A name or FILE.py:CLASS; with --resume, also a run's folder.")
    ],
    env: Annotated[str | None, typer.Argument(help=ENV_HELP)] = None,
    steps: Steps = None,
    settings: Settings = None,
    env_settings: EnvSettings = None,
    seed: Seed = None,
    out: Annotated[
        Path | None, typer.Option(help="A new folder for the run. By default, one in runs/.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with that run, or this agent's latest.")
    ] = False,
    minutes: Annotated[float | None, typer.Option(help="Stop and save after this long.")] = None,
    as_json: Json = False,
) -> None:
    """Train an agent, and keep the run in a folder."""
    from rlnotes_zoo import commands

    with _only_json(as_json):
        results, words = commands.train(agent, env, steps, settings, env_settings, seed, out, resume, minutes)
    _report(results, words, as_json)
    if results["interrupted"]:
        raise typer.Exit(INTERRUPTED)


@app.command()
def evaluate(
    who: Who,
    env: OptionalEnv = None,
    episodes: Annotated[
        int | None, typer.Option(min=1, help="By default the score is exact, or else over 100.")
    ] = None,
    settings: Settings = None,
    env_settings: EnvSettings = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Score a trained agent's greedy policy."""
    from rlnotes_zoo import commands

    with _only_json(as_json):
        results, words = commands.evaluate(who, env, episodes, settings, env_settings, seed or 0)
    _report(results, words, as_json)


@app.command()
def enjoy(
    who: Who,
    env: OptionalEnv = None,
    episodes: Annotated[int, typer.Option(min=1)] = 3,
    settings: Settings = None,
    env_settings: EnvSettings = None,
    seed: Seed = None,
    movie: Movie = None,
    as_json: Json = False,
) -> None:
    """Watch a trained agent act."""
    from rlnotes_zoo import commands

    with _only_json(as_json):
        results, words = commands.enjoy(who, env, episodes, settings, env_settings, seed, movie)
    _report(results, words, as_json)


@app.command()
def watch(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="AGENT... ENV", help="Up to four agents; ppo, sb3-dqn and the like are SB3's."
        ),
    ],
    steps: Steps = None,
    speed: Annotated[
        float | None, typer.Option(min=1, help="Steps a second at first. Keys change it.")
    ] = None,
    settings: Settings = None,
    env_settings: EnvSettings = None,
    seed: Seed = None,
    movie: Movie = None,
) -> None:
    """Watch agents learn, side by side, and draw on their map."""
    from rlnotes_zoo import commands

    commands.watch(names, steps, speed, settings, env_settings, seed, movie)


@app.command()
def play(
    env: Annotated[str, typer.Argument(metavar="GAME", help="A game, a grid, a map file or FILE.py:NAME.")],
    opponent: Annotated[
        str | None,
        typer.Argument(
            metavar="[AGENT]", help="As for evaluate; or random or perfect. By default, AlphaZero."
        ),
    ] = None,
    second: Annotated[bool, typer.Option("--second", help="The agent begins.")] = False,
    handicap: Annotated[int, typer.Option(min=0, help="Black's stones, in Go.")] = 0,
    terminal: Annotated[bool, typer.Option("--terminal", help="Type the moves, and open no window.")] = False,
    settings: Settings = None,
    env_settings: EnvSettings = None,
    seed: Seed = None,
) -> None:
    """Play a game against an agent, or walk a grid."""
    from rlnotes_zoo import commands

    commands.play(env, opponent, not second, handicap, terminal, settings, env_settings, seed)


@app.command()
def gtp(
    who: Annotated[
        str | None,
        typer.Argument(metavar="[AGENT]", help="As for evaluate. By default, the trained AlphaZero."),
    ] = None,
    settings: Settings = None,
) -> None:
    """Be an engine for Go programs, by the Go Text Protocol."""
    from rlnotes_zoo.gtp.server import serve
    from rlnotes_zoo.pairs import read_pairs

    serve(who, read_pairs("--set", settings))


@app.command()
def compare(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="ENV AGENT... | FILE.yml",
            help="ppo, sb3-dqn and the like are SB3's; FILE.py:CLASS is yours.",
        ),
    ],
    seeds: Annotated[int | None, typer.Option(help="How many runs of each. By default, 10.")] = None,
    first_seed: Annotated[int, typer.Option(min=0, help="With --seeds.")] = 0,
    steps: Annotated[float | None, typer.Option(help="Timesteps in a run. By default, 100,000.")] = None,
    episodes: Annotated[float | None, typer.Option(help="Episodes in a run, in place of steps.")] = None,
    settings: Settings = None,
    grid: Annotated[
        list[str] | None, typer.Option(metavar="KEY=A,B,...", help="Values of a setting to try.")
    ] = None,
    env_settings: EnvSettings = None,
    tuned: Annotated[bool, typer.Option("--tuned", help="Start from the zoo's tuned settings.")] = False,
    eval_episodes: Annotated[
        int | None, typer.Option(help="Where no exact score exists. By default, 10.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The folder. By default, one in runs/.")] = None,
    workers: Annotated[int | None, typer.Option(help="Processes. By default, one for each core.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Compare agents over many seeds. Run it again to go on where it stopped."""
    from rlnotes_zoo import commands

    if first_seed and seeds is None:
        raise typer.BadParameter("It needs --seeds.", param_hint="--first-seed")
    with _only_json(as_json):
        results, words = commands.compare(
            names,
            settings,
            grid,
            env_settings,
            seeds=None if seeds is None else range(first_seed, first_seed + seeds),
            steps=steps,
            episodes=episodes,
            tuned=tuned or None,
            eval_episodes=eval_episodes,
            out=out,
            workers=workers,
            scheduler=scheduler,
        )
    _report(results, words, as_json)
    if results.get("interrupted") or results["failed"]:
        raise typer.Exit(INTERRUPTED if results.get("interrupted") else 1)


@app.command()
def lesson(
    name: Annotated[
        str | None, typer.Argument(help="A name or a number, or all. With none, it lists them.")
    ] = None,
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder for the figure.")] = Path(
        "runs/lessons"
    ),
    runs: Annotated[
        int | None, typer.Option(min=2, max=100_000, help="Seeds. By default, as in the course.")
    ] = None,
) -> None:
    """Do a lesson's experiment, and draw its figure anew."""
    from rlnotes_zoo import lessons

    if name is None:
        return typer.echo(lessons.contents())
    for each in lessons.TITLES if name.lower() == "all" else [lessons.lesson_named(name)]:
        typer.echo(lessons.give(each, out, runs))
    return None


@app.command(
    "rl-zoo",
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
    add_help_option=False,
)
def rl_zoo(context: typer.Context) -> None:
    """Run RL Zoo3's train or enjoy, with our agents and tasks."""
    from rlnotes_zoo.rl_zoo import launch

    launch(context.args)


@app.command()
def demo(
    steps: Annotated[float, typer.Option(min=1, help="Training steps for each agent.")] = 10_000_000,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the agents.")] = 0,
    gif: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write the walk to this file, and open no window.")
    ] = None,
) -> None:
    """Train Q-learning and Sarsa on the cliff, and show both walking it."""
    if gif is not None and gif.suffix.lower() != ".gif":
        raise typer.BadParameter("The name must end in .gif.", param_hint="--gif")
    from rlnotes_zoo.demo import run

    run(int(steps), seed, gif)


def _only_json(as_json: bool) -> contextlib.AbstractContextManager[Any]:
    """What agents and environments print goes to the other stream."""
    return contextlib.redirect_stdout(sys.stderr) if as_json else contextlib.nullcontext()


def _report(results: dict[str, Any], words: str, as_json: bool) -> None:
    from rlnotes_zoo.scoring import for_json

    typer.echo(json.dumps(for_json(results)) if as_json else words)
