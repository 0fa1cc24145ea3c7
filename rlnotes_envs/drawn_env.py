"""What all our environments share: the three render modes, action masks, and a count of resets."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any, Self

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from rlnotes_envs.checks import refuse_unknown, signature_of
from rlnotes_envs.screen import Screen

if TYPE_CHECKING:
    from rlnotes_envs.rendering import Frame


class DrawnEnv[Observation](gym.Env[Observation, int]):
    metadata = {"render_modes": ["human", "rgb_array", "ansi"], "render_fps": 4}  # noqa: RUF012

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        _, *parameters = signature_of(cls.__init__).parameters.values()
        if all(each.kind != each.VAR_KEYWORD for each in parameters):
            refuse_unknown(cls.__name__, kwargs, [each.name for each in parameters])
        return super().__new__(cls)

    def __init__(self, title: str, render_mode: str | None) -> None:
        modes = self.metadata["render_modes"]
        if render_mode not in (None, *modes):
            raise ValueError(f"render_mode must be None or one of {modes}, not {render_mode!r}.")
        self.render_mode = render_mode
        self.screen = Screen(f"rlnotes: {title}", self.metadata["render_fps"])
        # Tells an agent that goes on learning whether somebody has used the environment in between.
        self.n_resets = 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        super().reset(seed=seed)
        self.n_resets += 1

    @abstractmethod
    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions are legal now."""

    def render(self) -> Any:
        if self.render_mode == "human":
            return self.screen.show(self._paint)
        if self.render_mode == "rgb_array":
            return self._paint()
        if self.render_mode == "ansi":
            return self._as_text()
        return gym.logger.warn(
            'Nothing to render: pass render_mode="human", "rgb_array" or "ansi" to make().'
        )

    def hurry(self, hurried: bool) -> None:
        """While hurried, "human" mode shows glimpses and never waits. Agents set this while they learn."""
        if hurried and self.screen.closed:
            self.screen.close()
        self.screen.hurried = hurried

    @property
    def window_closed(self) -> bool:
        return self.screen.closed

    def close(self) -> None:
        self.screen.close()

    def _show(self) -> None:
        if self.render_mode == "human":
            self.render()

    def _info(self) -> dict[str, Any]:
        return {"action_mask": np.array(self.action_masks(), np.int8)}

    @abstractmethod
    def _paint(self) -> Frame: ...

    @abstractmethod
    def _as_text(self) -> str: ...
