"""A training run's folder: the model, the settings and versions, and the curve."""

import csv
import json
import platform
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize

from rlnotes_agents.common.base_agent import BaseAgent
from rlnotes_agents.common.files import replacing
from rlnotes_zoo.names import agent_named, short
from rlnotes_zoo.recipes import Recipe

RUNS = Path("runs")
PACKAGES = ("rlnotes", "gymnasium", "stable-baselines3", "torch", "numba", "numpy")
NEEDS_NORMALIZER = "_needs_normalizer"
Row = dict[str, float]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.model_file = path, path / "model.zip"
        self.self_play_file = path / "self_play.zip"
        """AlphaZero's own checkpoint, with its examples. It is never older than the model's."""
        self._settings, self._curve = path / "settings.json", path / "curve.csv"
        self._buffer, self._normalizer = path / "replay_buffer.zip", path / "normalizer.npz"

    @classmethod
    def new(cls, recipe: Recipe, path: Path | None) -> "RunFolder":
        """Making the folder claims it, so two runs that start at once get one each."""
        if path is not None:
            if is_taken(path):
                raise FileExistsError(
                    f"{path} is already there. Name another folder, or go on with --resume."
                )
            path.mkdir(parents=True, exist_ok=True)
            return cls(path)
        first = max(map(_number_of, RUNS.glob(f"{_stem(recipe.agent, recipe.env_id)}-*")), default=0) + 1
        RUNS.mkdir(exist_ok=True)
        for number in count(first):
            try:
                (path := RUNS / f"{_stem(recipe.agent, recipe.env_id)}-{number}").mkdir()
            except FileExistsError:
                continue
            return cls(path)
        raise AssertionError

    @classmethod
    def latest(cls, agent: str, env_id: str, env_settings: dict[str, Any]) -> "RunFolder | None":
        """Of this agent on this environment, with just these settings of it."""
        for path in sorted(RUNS.glob(f"{_stem(agent, env_id)}-*"), key=_number_of, reverse=True):
            if (folder := cls(path)).model_file.exists():
                recipe = folder.recipe()
                if (recipe.env_id, recipe.env_settings) == (env_id, json.loads(json.dumps(env_settings))):
                    return folder
        return None

    def recipe(self) -> Recipe:
        if not self._settings.is_file():
            raise FileNotFoundError(f"{self.path} is no run: it has no {self._settings.name}.")
        try:
            data = json.loads(self._settings.read_text("utf-8-sig"))
            data.pop("versions", None)
            recipe = Recipe(**data | {"agent": agent_named(str(data.get("agent")))})
            if not (
                isinstance(recipe.env_id, str)
                and isinstance(recipe.env_settings, dict)
                and recipe.n_timesteps
            ):
                raise TypeError("env_id must be text, and env_settings a table")
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise ValueError(f"{self._settings} cannot be read: {error}") from None
        return recipe

    def write_recipe(self, recipe: Recipe) -> None:
        with replacing(self._settings) as draft:
            draft.write_text(json.dumps(asdict(recipe) | {"versions": versions()}, indent=2) + "\n", "utf-8")

    def save(self, model: BaseAgent, rows: list[Row]) -> None:
        if model._vec_normalize_env:
            vars(model)[NEEDS_NORMALIZER] = True
            statistics = {
                f"{name}.{part}": getattr(each, part)
                for name, each in _statistics(model.env).items()
                for part in ("mean", "var", "count")
            }
            with replacing(self._normalizer) as draft:
                np.savez(draft, **statistics)
        model.save(self.model_file)
        if hasattr(model, "save_replay_buffer"):
            model.save_replay_buffer(self._buffer)
        with replacing(self._curve) as draft, draft.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list({"timesteps": 0} | {name: 0 for row in rows for name in row}))
            writer.writeheader()
            writer.writerows(rows)

    def load(self, recipe: Recipe, to_go_on: bool = False, **settings: Any) -> BaseAgent:
        venv = recipe.blueprint.make_vec_env()
        if statistics := _statistics(venv):
            with np.load(self._normalizer) as saved:
                for key, values in saved.items():
                    name, _, part = key.rpartition(".")
                    setattr(statistics[name], part, values)
        file = self.self_play_file if to_go_on and self.self_play_file.exists() else self.model_file
        model = recipe.agent_class.load(file, venv, **settings)
        if to_go_on and self._buffer.exists():
            model.load_replay_buffer(self._buffer)
        return model  # type: ignore[no-any-return]

    def rows(self) -> list[Row]:
        if not self._curve.exists():
            return []
        with self._curve.open(newline="", encoding="utf-8-sig") as file:
            try:
                return [
                    {name: _as_number(text) for name, text in row.items() if text}
                    for row in csv.DictReader(file)
                ]
            except (TypeError, ValueError):
                raise ValueError(
                    f"{self._curve} has been changed. Move it away to go on without it."
                ) from None


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}


def is_taken(path: Path) -> bool:
    """By anything but an empty folder."""
    return path.exists() and not (path.is_dir() and not any(path.iterdir()))


def plain_name(name: str) -> str:
    """For a folder."""
    return "".join(filter(str.isalnum, short(name)))


def _stem(agent: str, env_id: str) -> str:
    return f"{short(agent)}-{plain_name(env_id)}"


def _number_of(path: Path) -> int:
    suffix = path.name.rpartition("-")[2]
    return int(suffix) if suffix.isdecimal() else 0


def _as_number(text: str) -> float:
    return int(text) if text.isdecimal() else float(text)


def _statistics(venv: VecEnv | None) -> dict[str, RunningMeanStd]:
    """VecNormalize's own file is a pickle."""
    if venv is None or (normalizer := unwrap_vec_normalize(venv)) is None:
        return {}
    parts = normalizer.obs_rms if isinstance(normalizer.obs_rms, dict) else {"": normalizer.obs_rms}
    return {"returns": normalizer.ret_rms} | {f"observations {key}": each for key, each in parts.items()}
