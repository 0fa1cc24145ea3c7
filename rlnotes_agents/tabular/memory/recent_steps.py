"""For each environment, the steps that still wait for their update."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.kernels import checked, inlined, record_type
from rlnotes_agents.tabular.rules import Step

_STEP = record_type(("state", np.uint32), ("action", np.uint32), ("reward", np.float64))


class RecentSteps(NamedTuple):
    """Environment i's are `entries[i, :counts[i]]`, the oldest first."""

    entries: NDArray[Any]
    counts: NDArray[np.int64]


def no_steps(n_envs: int, room: int) -> RecentSteps:
    # Memory that is never written costs nothing.
    return RecentSteps(np.empty((n_envs, room), _STEP), np.zeros(n_envs, np.int64))


def recent_steps_in(memory: Any) -> RecentSteps | None:
    return next((part for part in (memory, *memory) if isinstance(part, RecentSteps)), None)


@checked
def add_step(recent: RecentSteps, step: Step) -> int:
    """Returns how many wait. Past the `room`, it is an IndexError."""
    count = recent.counts[step.env]
    newest = recent.entries[step.env, np.uint32(count)]
    newest.state, newest.action, newest.reward = step.state, step.action, step.reward
    recent.counts[step.env] = count + 1
    return count + 1  # type: ignore[no-any-return]


@inlined
def drop_oldest(recent: RecentSteps, env: int) -> int:
    """Returns how many are left."""
    entries, count = recent.entries[env], recent.counts[env] - 1
    for index in range(count):
        entries[index] = entries[index + 1]
    recent.counts[env] = count
    return count  # type: ignore[no-any-return]
