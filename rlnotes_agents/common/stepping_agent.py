"""An agent that learns by acting in its VecEnv a step at a time."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from numpy.typing import NDArray

from rlnotes_agents.common.base_agent import BaseAgent, Driver
from rlnotes_agents.common.budget import Budget
from rlnotes_agents.common.callbacks import CallbackScheduler
from rlnotes_agents.common.envs.vec_env import fingerprint
from rlnotes_agents.common.vector_driver import Episodes, Masks, Transition, VectorDriver


class SteppingAgent(BaseAgent):
    learns_from_cut_rollouts: ClassVar[bool] = False
    """Whether a rollout also ends where the run does, or where somebody else uses the environment."""
    _episodes: Episodes | None = None
    _last_legal: Masks = None

    @abstractmethod
    def _act(self, observations: Any, legal: Masks) -> NDArray[Any]:
        """The actions to learn from, one for each environment."""

    @abstractmethod
    def _remember(self, transition: Transition) -> bool:
        """Take in a step. True if a rollout is complete."""

    def _end_rollout(self) -> None:
        """Learn from the rollout."""

    def _forget_episodes(self) -> None:
        """The episodes under way have been cut off."""

    def _for_environment(self, actions: NDArray[Any]) -> NDArray[Any]:
        return actions

    @contextmanager
    def _driving(self, budget: Budget, scheduler: CallbackScheduler, afresh: bool) -> Iterator[Driver]:
        assert self.env is not None
        driver = VectorDriver(self, budget, scheduler)
        # A run that an error cuts short leaves no episodes to go on with.
        episodes, self._episodes = self._episodes, None
        if (
            afresh
            or self._last_obs is None
            or episodes is None
            or episodes.fingerprint != fingerprint(self.env)
        ):
            driver.begin_episodes()
        else:
            driver.episodes = episodes
        yield driver
        driver.episodes.fingerprint = fingerprint(self.env)
        self._episodes = driver.episodes

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_episodes", "_last_legal"]
