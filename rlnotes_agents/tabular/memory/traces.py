"""Eligibility traces, kept as a list of the pairs whose trace is not yet negligible."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.kernels import inlined, record_type
from rlnotes_agents.tabular.rules import Index, Step

NEGLIGIBLE = 1e-8
_TRACE = record_type(("state", np.uint32), ("action", np.uint32), ("value", np.float64))


class Traces(NamedTuple):
    """Environment i's live traces are `entries[i, :counts[i]]`, each with a state, an action and a value."""

    entries: NDArray[Any]
    counts: NDArray[np.int64]


def no_traces(n_envs: int, n_pairs: int) -> Traces:
    # Memory that is never written costs nothing.
    return Traces(np.zeros((n_envs, n_pairs), _TRACE), np.zeros(n_envs, np.int64))


@inlined
def mark(traces: Traces, step: Step, cap: float) -> int:
    """E(s,a) += 1, up to `cap`. Returns how many traces are live."""
    entries, count = traces.entries[step.env], traces.counts[step.env]
    kept, earlier = 0, 0.0
    for trace in entries[:count]:
        if (trace.state == step.state) & (trace.action == step.action):
            earlier = trace.value
        elif trace.value > NEGLIGIBLE:
            entries[Index(kept)] = trace
            kept += 1
    newest = entries[kept]
    newest.state, newest.action, newest.value = step.state, step.action, min(earlier + 1.0, cap)
    traces.counts[step.env] = kept + 1
    return kept + 1


@inlined
def clear(traces: Traces, env: int) -> None:
    traces.counts[env] = 0
