"""Try whether an environment follows its table `P`, by a random walk in a copy of it."""

import copy
import random
from collections import Counter, defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrc

from rlnotes_agents.common.compiled.randomness import global_generators_seeded
from rlnotes_envs import FiniteMDP

TRIAL_STEPS, LONGEST_TRIAL_EPISODE, TRIAL_RESETS = 3000, 200, 3000
# How seldom a right probability may be taken for a wrong one.
SIGNIFICANCE = 1e-10


class TrialError(ValueError):
    """The environment could not be tried, or did what its model does not allow."""


def try_out(env: Any, mdp: FiniteMDP, knows_start: bool) -> NDArray[np.float64]:
    """Refuse an outcome that `mdp` lacks, or that comes far too often or too seldom.

    :return: The share of the episodes that began in each state.
    """
    try:
        twin = copy.deepcopy(env)
    except TypeError as error:
        raise TrialError(f"cannot be copied, to try its table P ({error})") from None
    twin.unwrapped.render_mode = None
    with global_generators_seeded(1):
        twin.reset(seed=0)
        starts = np.bincount([_reset(twin, mdp) for _ in range(TRIAL_RESETS)], minlength=mdp.n_states)
        counts = _walk(twin, mdp)
    if knows_start and (wrong := _is_unlikely(starts, TRIAL_RESETS, mdp.start)).any():
        state = wrong.argmax()
        raise TrialError(
            f"does not follow its initial_state_distrib: {starts[state]} of {TRIAL_RESETS} episodes began in "
            f"state {state}, whose probability is {mdp.start[state]:g}"
        )
    _check_frequencies(mdp, counts)
    return starts / TRIAL_RESETS


def _reset(env: Any, mdp: FiniteMDP) -> int:
    result = env.reset()
    if not (isinstance(result, tuple) and result[0] in range(mdp.n_states)):
        raise TrialError(f"returns {result!r} from reset(), and not a state of its table P with an info")
    return int(result[0])


def _walk(env: Any, mdp: FiniteMDP) -> dict[int, Counter[int]]:
    """How often each outcome came, for each state-action pair that was taken."""
    generator, counts = random.Random(0), defaultdict[int, Counter[int]](Counter)
    state, length = _reset(env, mdp), 0
    for _ in range(TRIAL_STEPS):
        action = generator.choice(mdp.legal[state].nonzero()[0].tolist())
        result, pair = env.step(action), state * mdp.n_actions + action
        if len(result) != 5:
            raise TrialError(
                f"returns {len(result)} values from step(), as the old Gym did. "
                "Gymnasium's are observation, reward, terminated, truncated and info"
            )
        next_state, reward, terminated, truncated, _ = result
        if not len(alike := _outcomes_like(mdp, pair, next_state, reward, terminated)):
            raise TrialError(
                f"does not follow its table P: in state {state}, action {action} gave "
                f"state {next_state}, reward {reward} and terminated={terminated}"
            )
        counts[pair][alike[0]] += 1
        state, length = int(next_state), length + 1
        if terminated or truncated or length == LONGEST_TRIAL_EPISODE:
            state, length = _reset(env, mdp), 0
    return counts


def _outcomes_like(mdp: FiniteMDP, pair: int, next_state: Any, reward: Any, terminated: Any) -> NDArray[Any]:
    """A table may list one outcome several times, as FrozenLake's does beside a wall."""
    own = slice(mdp.offsets[pair], mdp.offsets[pair + 1])
    fits = (mdp.next_states[own] == next_state) & (mdp.terminated[own] == terminated)
    fits &= (abs(mdp.rewards[own] - reward) <= 1e-8 + 1e-5 * abs(reward)) & (mdp.probabilities[own] > 0)
    return np.asarray(own.start + fits.nonzero()[0])


def _check_frequencies(mdp: FiniteMDP, counts: dict[int, Counter[int]]) -> None:
    """Each outcome alone, and then all that have one probability, since a large task repeats few states."""
    rows = []
    for pair, seen in counts.items():
        for outcome in range(mdp.offsets[pair], mdp.offsets[pair + 1]):
            what = mdp.next_states[outcome], mdp.rewards[outcome], mdp.terminated[outcome]
            if (alike := _outcomes_like(mdp, pair, *what))[:1].tolist() == [outcome]:
                rows.append((pair, what[0], seen[outcome], seen.total(), mdp.probabilities[alike].sum()))
    pairs, next_states, hits, trials, chances = map(np.array, zip(*rows, strict=True))
    if (wrong := _is_unlikely(hits, trials, chances)).any():
        row = wrong.argmax()
        state, action = divmod(pairs[row], mdp.n_actions)
        raise TrialError(
            f"does not follow its table P: in state {state}, action {action} gave state {next_states[row]} "
            f"in {hits[row]} of {trials[row]} steps, and P gives it the probability {chances[row]:g}"
        )
    for chance in np.unique(chances):
        n_hits, n_trials = hits[chances == chance].sum(), trials[chances == chance].sum()
        if _is_unlikely(n_hits, n_trials, chance):
            raise TrialError(
                f"does not follow its table P: the outcomes with the probability {chance:g} came "
                f"{n_hits} times in {n_trials}"
            )


def _is_unlikely(hits: Any, trials: Any, chances: Any) -> Any:
    """A two-sided binomial test."""
    chances = np.minimum(chances, 1)
    return np.minimum(bdtr(hits, trials, chances), bdtrc(hits - 1, trials, chances)) < SIGNIFICANCE
