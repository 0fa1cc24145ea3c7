"""The live view's pictures as matplotlib figures. They need no display, and show inline in Jupyter."""

import math
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.envs.models import Env, first_env
from rlnotes_agents.common.policies.predicting import check_spaces, environment_for
from rlnotes_agents.common.tables.agent import QTableBase
from rlnotes_agents.common.tables.rows import Rows, SparseRows
from rlnotes_agents.search import SearchResult
from rlnotes_agents.views import reading
from rlnotes_agents.views.tree_top import tree_top
from rlnotes_envs import TabularEnv
from rlnotes_envs.charts import Chart
from rlnotes_envs.checks import whole_number
from rlnotes_envs.rendering import palette
from rlnotes_envs.rendering.numbers import as_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_POINTS, MOST_MARKED_POINTS = 100, 60
LONGEST_CHART, MOST_PARTS = 40, 4


def plot_values(model: Any, env: Any = None, *, ax: Axes | None = None) -> Figure:
    """On a grid, a wedge for each action's value or probability. Elsewhere, each observation's best value."""
    return _plot_table(model, env, ax, is_policy=False)


def plot_policy(model: Any, env: Any = None, *, ax: Axes | None = None) -> Figure:
    """On a grid, the greedy arrows over each cell's value. Elsewhere, each observation's greedy action."""
    return _plot_table(model, env, ax, is_policy=True)


def plot_curves(models: Any, *, ax: Axes | None = None) -> Figure:
    """Each agent's returns over its timesteps, with the exact optimum where the task has one.

    :param models: An agent, a list of them, or a dict from captions to agents.
    """
    from rlnotes_agents.views.axes import draw_curves, figure_of, new_axes

    named = reading.captioned_agents(models)
    curves = [(name, _curve_of(model)) for name, model in named]
    if not curves:
        raise ValueError("plot_curves() needs at least one agent.")
    ax = ax or new_axes(7, 4)
    optima = {_best_return(model) for _, model in named}
    draw_curves(ax, curves, optima.pop() if len(optima) == 1 else None)
    ax.set(xlabel="timesteps", ylabel="mean return of an episode")
    return figure_of(ax)


def plot_tree(found: SearchResult, depth: int = 3, n_leaves: int = 10, *, ax: Axes | None = None) -> Figure:
    """The most visited part of what `model.search(observation)` returned."""
    from rlnotes_agents.views.axes import colour, figure_of, new_axes

    if not isinstance(found, SearchResult):
        raise TypeError(f"plot_tree() takes what model.search(observation) returns, not {found!r}.")
    branches = tree_top(
        found, whole_number("depth", depth, 1, 20), whole_number("n_leaves", n_leaves, 1, 100)
    )
    places, best = {each.line: (each.x, -len(each.line)) for each in branches}, tuple(found.best_line)
    deepest = max(map(len, places))
    ax = ax or new_axes(max(0.8 * min(n_leaves, len(branches)), 7), 1.2 * deepest + 1.5)
    for line, _, visits, value, is_proven in branches:
        edge = colour(palette.AGENT if line == best[: len(line)] else palette.WALL)
        if line:
            width = 0.6 + 5 * math.sqrt(visits / max(branches[0].visits, visits))
            ax.plot(*zip(places[line[:-1]], places[line], strict=True), color=edge, linewidth=width)
        words = (
            f"action {line[-1]}\nN {visits:,}\nQ {as_number(round(value, 2))}"
            if line
            else f"root\nN {visits:,}"
        )
        box = {
            "boxstyle": "round",
            "facecolor": colour(palette.GOLD if is_proven else palette.FLOOR),
            "edgecolor": edge,
        }
        ax.text(*places[line], words, ha="center", va="center", fontsize=8, bbox=box)
    ax.set(xlim=(0, 1), ylim=(-deepest - 0.4, 0.4))
    ax.set_title(
        "N visits; Q is for the player who takes the action. Blue is the best line, and gold is proven.",
        fontsize=9,
    )
    ax.set_axis_off()
    return figure_of(ax)


def _plot_table(model: Any, env: Any, ax: Axes | None, is_policy: bool) -> Figure:
    from rlnotes_agents.views.axes import figure_of, new_axes
    from rlnotes_agents.views.state_figures import draw_chart, draw_map

    env = first_env(environment_for(model, env))
    check_spaces(model, env)
    kind, grid = reading.kind_of(model), reading.grid_of(env)
    is_discrete = isinstance(env.observation_space, gym.spaces.Discrete)
    if is_discrete and isinstance(env.action_space, gym.spaces.Discrete):
        states = _acted_from(env)
        values = reading.values_at(model, states, env)
    elif isinstance(model, QTableBase):
        # Most combinations of components never come up, and are left blank.
        was_met = model.q_table.any(axis=1) | model.policy.visits.numpy().any(axis=1)
        values = np.where(model.policy.mask_table & np.expand_dims(was_met, 1), model.q_table, np.nan)
        states = np.arange(getattr(model.policy.rows, "n_used", len(values)))
        values = values[states]
    else:
        raise TypeError(
            f"This figure needs a table, or Discrete observations and actions, not {env.observation_space} "
            f"and {env.action_space}. Try plot_curves(), or record()."
        )
    if grid is not None:
        return draw_map(ax, grid, states, values, kind, is_policy)
    core: Any = env.unwrapped
    ax = ax or new_axes(7, 4)
    is_ours = isinstance(core, TabularEnv) and not reading.is_rewired(env)
    names, chart = (core.action_names, core.chart) if is_ours else ((), None)
    if not is_discrete and (chart := _chart_of(model.policy.rows)):
        names = [f"action {model.action_space.start + index}" for index in range(values.shape[1])]
    if chart:
        by_state = np.full((states.max() + 1, values.shape[1]), np.nan)
        by_state[states] = values
        return draw_chart(ax, chart, by_state, kind, names if is_policy else ())
    has_values = ~np.isnan(values).all(axis=1)
    states, values = states[has_values], values[has_values]
    if is_policy:
        ax.plot(states, _first_best(values), ".")
        ax.locator_params(axis="y", integer=True)
        if names:
            ax.yaxis.set_major_formatter(lambda at, _: names[int(at)] if 0 <= at < len(names) else "")
    else:
        ax.plot(states, np.fmax.reduce(values, axis=1), ".-" if len(states) <= MOST_MARKED_POINTS else ".")
    ax.locator_params(axis="x", integer=True)
    ax.set(
        xlabel="observation" if is_discrete else "the table's row",
        ylabel="greedy action" if is_policy else f"the best {kind}",
    )
    return figure_of(ax)


def _chart_of(rows: Rows) -> Chart | None:
    """For observations of two numbers, or of three with a table for each value of the last."""
    varying = [index for index, size in enumerate(rows.sizes) if size > 1]
    sizes = [rows.sizes[index] for index in varying]
    if isinstance(rows, SparseRows) or len(sizes) not in (2, 3):
        return None
    if max(sizes) > LONGEST_CHART or math.prod(sizes[2:]) > MOST_PARTS:
        return None
    titles = [f"component {index}" for index in varying]
    labels = [range(rows.lows[index], rows.lows[index] + rows.sizes[index]) for index in varying]
    tables = np.arange(rows.count).reshape(*sizes[:2], -1)
    captions = [f"{titles[2]} is {value}" for value in labels[2]] if len(sizes) == 3 else [""]
    parts = {caption: tables[..., place].tolist() for place, caption in enumerate(captions)}
    return Chart(titles[0], labels[0], titles[1], labels[1], parts)


def _first_best(values: NDArray[np.float64]) -> NDArray[np.intp]:
    """Rounding would otherwise choose among actions that are equally good."""
    return np.asarray(
        np.isclose(values, np.fmax.reduce(values, axis=1)[:, None], rtol=1e-9, atol=0).argmax(axis=1)
    )


def _acted_from(env: Env) -> NDArray[np.intp]:
    space: Any = env.observation_space
    if grid := reading.grid_of(env):
        return np.flatnonzero(np.isin(np.frombuffer("".join(grid.rows).encode(), "S1"), [b"S", b"."]))
    if (mdp := reading.mdp_of(env)) is None:
        return np.arange(space.start, space.start + space.n)
    return np.unique(mdp.observations[[not mdp.is_final(state) for state in range(mdp.n_states)]]).astype(
        np.intp
    )


def _curve_of(model: Any) -> tuple[NDArray[Any], NDArray[np.float64]]:
    """Means over equal stretches of timesteps."""
    if not hasattr(model, "history"):
        raise TypeError(
            f"{type(model).__name__} keeps no history. For SB3's own agents, use rlnotes_zoo.compare()."
        )
    timesteps, returns = model.history.timesteps, model.history.returns
    if not len(returns):
        raise ValueError(f"This {type(model).__name__} has finished no episode, so it has no curve.")
    borders = np.linspace(
        timesteps[0], timesteps[-1], min(MOST_POINTS, len(returns) // 10 + 2), endpoint=False
    )
    firsts = np.unique(np.searchsorted(timesteps, borders))
    ends = np.append(firsts[1:], len(returns))
    return timesteps[ends - 1], np.add.reduceat(returns, firsts) / (ends - firsts)


def _best_return(model: Any) -> float | None:
    envs = getattr(getattr(model.env, "unwrapped", None), "envs", None)
    return reading.best_return(envs[0]) if envs else None
