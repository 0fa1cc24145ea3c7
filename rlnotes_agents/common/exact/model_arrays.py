"""A task's model in the form that compiled code takes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.kernels import inlined, read_only
from rlnotes_envs import FiniteMDP


class ModelArrays(NamedTuple):
    """A FiniteMDP's arrays. Indices are unsigned, which spares each look-up a test for a negative one."""

    offsets: NDArray[np.uint64]
    probabilities: NDArray[np.float64]
    next_states: NDArray[np.uint32]
    rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    expected_rewards: NDArray[np.float64]
    legal: NDArray[np.bool_]


def arrays_of(mdp: FiniteMDP) -> ModelArrays:
    return ModelArrays(
        mdp.offsets.view(np.uint64),
        mdp.probabilities,
        mdp.next_states.view(np.uint32),
        mdp.rewards,
        mdp.terminated,
        read_only(mdp.expected_rewards),
        mdp.legal,
    )


@inlined
def outcomes(model: ModelArrays, state: int, action: int) -> range:
    """Where the outcomes of this pair lie in the model's arrays."""
    pair = np.uint64(state * model.legal.shape[1] + action)
    return range(model.offsets[pair], model.offsets[pair + np.uint64(1)])
