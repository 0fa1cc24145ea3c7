"""The picture of a training run's logs."""

from pathlib import Path

from rlnotes_agents.common.files import replacing
from rlnotes_zoo.recipes import Recipe
from rlnotes_zoo.run_folder import Row


def draw_curve(recipe: Recipe, rows: list[Row], path: Path) -> None:
    from rlnotes_agents.views.axes import figure_of, new_axes

    measures = {
        "start_value": "the value of the start",
        "ep_rew_mean": "mean return of the latest episodes",
    }
    if recipe.agent.startswith("Alpha"):  # The result of playing oneself shows no progress.
        measures = {name: name.replace("_", " ") for name in ("imitation_loss", "policy_loss", "value_loss")}
    ax = new_axes(7, 4)
    for name, label in measures.items():
        if points := [(row["timesteps"], row[name]) for row in rows if name in row and "timesteps" in row]:
            ax.plot(*zip(*points, strict=True), ".-" if len(points) < 30 else "-", label=label)
    ax.set(xlabel="timesteps", title=f"{recipe.agent} on {recipe.env_id}")
    if len(ax.lines) == 1:
        ax.set_ylabel(str(ax.lines[0].get_label()))
    elif ax.lines:
        ax.legend()
    with replacing(path) as draft:
        figure_of(ax).savefig(draft)
