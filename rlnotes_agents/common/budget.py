"""How long a call of `learn` goes on, in steps or in episodes, and how far it has come."""

from typing import NamedTuple

from rlnotes_agents.common.compiled.kernels import inlined
from rlnotes_envs.checks import whole_number

UNLIMITED = 2**61
TICKS_PER_RUN = 10_000


class Budget(NamedTuple):
    """Progress rises in a straight line from `first_progress` to 1, so a continued run never goes back."""

    counts_episodes: bool
    first: int
    end: int
    first_progress: float
    progress_per_unit: float
    tick: int
    """Progress moves on once in this many steps or episodes, so a compiled loop seldom reads a schedule."""

    @property
    def end_timestep(self) -> int:
        return UNLIMITED if self.counts_episodes else self.end

    @property
    def end_episode(self) -> int:
        return self.end if self.counts_episodes else UNLIMITED


def requested_amount(total_timesteps: float | None, total_episodes: float | None) -> int:
    if (total_timesteps is None) == (total_episodes is None):
        raise TypeError("learn() needs either total_timesteps or total_episodes, and not both.")
    if total_episodes is None:
        return whole_number("total_timesteps", total_timesteps, 0, UNLIMITED)
    return whole_number("total_episodes", total_episodes, 0, UNLIMITED)


def plan(amount: int, counts_episodes: bool, timesteps: int, episodes: int, progress: float) -> Budget:
    """A budget of `amount` more steps or episodes, for an agent that has come this far."""
    first = episodes if counts_episodes else timesteps
    per_unit, tick = (1 - progress) / max(amount, 1), max(amount // TICKS_PER_RUN, 1)
    return Budget(counts_episodes, first, first + amount, progress, per_unit, tick)


@inlined
def units_spent(budget: Budget, timesteps: int, episodes: int) -> int:
    return (episodes if budget.counts_episodes else timesteps) - budget.first


@inlined
def last_tick(budget: Budget, timesteps: int, episodes: int) -> int:
    return units_spent(budget, timesteps, episodes) // budget.tick * budget.tick


@inlined
def progress_at(budget: Budget, timesteps: int, episodes: int) -> float:
    return min(budget.first_progress + last_tick(budget, timesteps, episodes) * budget.progress_per_unit, 1.0)


@inlined
def learning_rate_progress_at(budget: Budget, timesteps: int, episodes: int) -> float:
    """As `progress_at`, but stretched over a raised total, so that more steps mean more learning."""
    share_of_total = (budget.first + last_tick(budget, timesteps, episodes)) / max(budget.end, 1)
    return min(progress_at(budget, timesteps, episodes), share_of_total)
