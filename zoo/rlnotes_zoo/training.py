"""`rlnotes train`: a run that keeps itself in its folder."""

import time
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import KVWriter, Logger

from rlnotes_agents import AlphaGo, AlphaZero
from rlnotes_agents.common.base_agent import BaseAgent
from rlnotes_agents.common.budget import UNLIMITED
from rlnotes_agents.common.callbacks import ScheduledCallback
from rlnotes_agents.common.checkpoint.saving import seed_for_going_on
from rlnotes_agents.common.compiled.randomness import global_generators_seeded
from rlnotes_agents.common.interrupts import ctrl_c_deferred, terminating_as_ctrl_c
from rlnotes_zoo.configuration import USUAL_STEPS, RunConfig
from rlnotes_zoo.names import family_of
from rlnotes_zoo.run_folder import Row, RunFolder, locked

SECONDS_BETWEEN_SAVES = 60
_LEFT_OUT = ("total_timesteps", "time_elapsed")


def start_run(config: RunConfig, path: Path | None, minutes: float | None = None) -> Training:
    """A wrong setting is found before the folder is made."""
    if not issubclass(config.agent_class, BaseAgent):
        raise TypeError(
            f"{config.agent} is built on SB3's own agent, which only `rlnotes watch` and `compare` take."
        )
    model, _ = config.make_agent(), config.n_timesteps
    folder = RunFolder.new(config, path)
    with locked(folder.path):
        folder.check_unused()
        return Training(config, model, folder).run(minutes)


def resume_run(
    folder: RunFolder, env_id: str | None, total: float | None, minutes: float | None = None
) -> Training:
    """One that was killed before its first save begins again."""
    folder.config()  # What is no run gets no lock.
    with locked(folder.path):
        config = folder.runnable_config(env_id)
        if total is not None:
            config = replace(config, settings=config.settings | {"n_timesteps": total})
        model = folder.load(config, to_go_on=True) if folder.model_file.exists() else config.make_agent()
        if model.num_timesteps >= config.n_timesteps:
            raise ValueError(
                f"{folder.path} has had its {model.num_timesteps:,} steps. "
                "To go on, give --steps a larger total."
            )
        return Training(config, model, folder).run(minutes)


class Deadline(ScheduledCallback):
    """Stops a run after so many seconds. A compiled driver calls it after each of its blocks."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._end = time.monotonic() + seconds

    def steps_until_due(self) -> int:
        return UNLIMITED

    def _on_step(self) -> bool:
        return time.monotonic() < self._end


class Training(KVWriter):
    """It takes the curve from the agent's logs, since a callback would slow each step."""

    def __init__(self, config: RunConfig, model: Any, folder: RunFolder) -> None:
        self.config, self.model, self.folder = config, model, folder
        self.rows: list[Row] = [
            row for row in folder.rows() if row.get("timesteps", 0) <= model.num_timesteps
        ]
        self.plays_itself = isinstance(model, AlphaGo | AlphaZero)
        self.seconds, self.is_interrupted, self._saved_at = 0.0, False, time.monotonic()

    def run(self, minutes: float | None) -> Training:
        started, deadline = time.perf_counter(), None if minutes is None else Deadline(60 * minutes)
        self.folder.write_config(self.config)
        seed = self.config.seed
        seed = None if seed is None else seed_for_going_on(seed, 0, self.model.num_timesteps)
        with terminating_as_ctrl_c(), global_generators_seeded(seed):
            try:
                self._learn(deadline)
                self.seconds = time.perf_counter() - started
                self._save()
            except KeyboardInterrupt:
                self.seconds, self.is_interrupted = time.perf_counter() - started, not self.seconds
                self._save()
        return self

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
            self._save()
            self._saved_at = time.monotonic() + 20 * (time.monotonic() - started)

    def close(self) -> None:
        pass

    def _learn(self, deadline: Deadline | None) -> None:
        model, total, family = self.model, self.config.n_timesteps, family_of(type(self.model))
        model.set_logger(Logger(None, [self]))
        arguments = {"total_timesteps": total - model.num_timesteps, "reset_num_timesteps": False}
        if family == "planning" and total >= USUAL_STEPS["planning"]:
            del arguments["total_timesteps"]  # The usual number stands for no limit.
        # Many points at first, and then about a hundred.
        model.default_log_interval, model.thins_logs = 10 if family == "tabular" else 1, True
        model.learn(callback=deadline, progress_bar=family != "planning", **arguments)

    def _save(self) -> None:
        with ctrl_c_deferred():
            self.folder.save(self.model, self.rows, self._figure())

    def _figure(self) -> Any:
        from rlnotes_agents.views.axes import figure_of, new_axes

        measures = {
            "start_value": "the value of the start",
            "ep_rew_mean": "mean return of the latest episodes",
        }
        if self.plays_itself:  # Its results show no progress.
            measures = {
                name: name.replace("_", " ") for name in ("imitation_loss", "policy_loss", "value_loss")
            }
        ax = new_axes(7, 4)
        for name, label in measures.items():
            if points := [
                (row["timesteps"], row[name]) for row in self.rows if {name, "timesteps"} <= row.keys()
            ]:
                ax.plot(*zip(*points, strict=True), ".-" if len(points) < 30 else "-", label=label)
        ax.set_xlabel("timesteps")
        ax.set_title(f"{self.config.agent} on {self.config.env}", parse_math=False)
        if len(ax.lines) == 1:
            ax.set_ylabel(str(ax.lines[0].get_label()))
        elif ax.lines:
            ax.legend()
        return figure_of(ax)
