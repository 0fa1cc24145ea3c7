"""The `rlnotes` command. Each subcommand imports what it needs, so that `--help` answers at once."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Textbook reinforcement learning at compiled speed."""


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

    try:
        run(int(steps), seed, gif)
    except (ValueError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from None
