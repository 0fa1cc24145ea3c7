"""`rlnotes train`: a run that keeps itself in its folder."""

import time
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import KVWriter, Logger

from rlnotes_agents import AlphaZero
from rlnotes_agents.common.interrupts import ctrl_c_deferred, terminating_as_ctrl_c
from rlnotes_agents.common.tables.agent import QTableBase
from rlnotes_agents.planning.agent import Planner
from rlnotes_zoo.recipes import USUAL_STEPS, Recipe
from rlnotes_zoo.run_curve import draw_curve
from rlnotes_zoo.run_folder import Row, RunFolder

SECONDS_BETWEEN_SAVES = 60
_LEFT_OUT = ("total_timesteps", "time_elapsed")


class Training(KVWriter):
    """It takes the curve from the agent's logs, since a callback would slow each step."""

    def __init__(self, recipe: Recipe, model: Any, folder: RunFolder) -> None:
        self.recipe, self.model, self.folder = recipe, model, folder
        self.rows: list[Row] = [
            row for row in folder.rows() if row.get("timesteps", 0) <= model.num_timesteps
        ]
        self._saved_at = time.monotonic()

    @classmethod
    def new(cls, recipe: Recipe, path: Path | None) -> "Training":
        """A wrong setting is found before the folder is made."""
        model, _ = recipe.make_agent(), recipe.n_timesteps
        return cls(recipe, model, RunFolder.new(recipe, path))

    @classmethod
    def resumed(cls, folder: RunFolder, total: float | None) -> "Training":
        recipe = folder.recipe()
        if total is not None:
            recipe = replace(recipe, settings=recipe.settings | {"n_timesteps": total})
        model = folder.load(recipe, to_go_on=True) if folder.model_file.exists() else recipe.make_agent()
        if model.num_timesteps >= recipe.n_timesteps:
            raise ValueError(
                f"{folder.path} has had its {model.num_timesteps:,} steps. "
                "To go on, give --steps a larger total."
            )
        return cls(recipe, model, folder)

    def run(self) -> dict[str, Any]:
        model, total, started = self.model, self.recipe.n_timesteps, time.perf_counter()
        self.folder.write_recipe(self.recipe)
        model.set_logger(Logger(None, [self]))
        interval = 10 if isinstance(model, QTableBase) and not isinstance(model, Planner) else 1
        arguments = {"total_timesteps": total - model.num_timesteps, "reset_num_timesteps": False}
        if isinstance(model, AlphaZero):
            # With that file, the total is the whole run's.
            examples = self.folder.self_play_file
            arguments |= {"checkpoint": examples} | ({"total_timesteps": total} if examples.exists() else {})
        elif isinstance(model, Planner) and total >= USUAL_STEPS["planning"]:
            del arguments["total_timesteps"]  # The usual number stands for no limit.
        is_interrupted = False
        try:
            with terminating_as_ctrl_c():
                model.learn(
                    log_interval=interval,
                    progress_bar=not isinstance(model, Planner),
                    **arguments,
                )
        except KeyboardInterrupt:
            is_interrupted = True
        seconds = time.perf_counter() - started
        with ctrl_c_deferred():
            self.folder.save(model, self.rows)
            draw_curve(self.recipe, self.rows, self.folder.path / "curve.png")
        return {
            "run": str(self.folder.path),
            "timesteps": model.num_timesteps,
            "seconds": round(seconds, 3),
            "interrupted": is_interrupted,
        }

    def write(
        self, key_values: dict[str, Any], key_excluded: dict[str, tuple[str, ...]], step: int = 0
    ) -> None:
        named: dict[str, Any] = {
            key.rpartition("/")[2]: value for key, value in key_values.items() if isinstance(value, Real)
        }
        self.rows.append(
            {"timesteps": step} | {name: value for name, value in named.items() if name not in _LEFT_OUT}
        )
        # So that a power cut costs a minute at most.
        if time.monotonic() > self._saved_at + SECONDS_BETWEEN_SAVES:
            started = time.monotonic()
            with ctrl_c_deferred():
                self.folder.save(self.model, self.rows)
            self._saved_at = time.monotonic() + 20 * (time.monotonic() - started)

    def close(self) -> None:
        pass
