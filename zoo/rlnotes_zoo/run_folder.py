"""A training run's folder: the model, the settings and versions, and the curve."""

import csv
import inspect
import json
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import cache
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import gymnasium as gym
from filelock import FileLock, Timeout

from rlnotes_agents.common.base_agent import BaseAgent
from rlnotes_agents.common.files import blaming, finish_replacing, replacing, replacing_together
from rlnotes_envs.games import BoardGame, Game
from rlnotes_zoo.configuration import USUAL_BINS, RunConfig, env_arguments, make_env
from rlnotes_zoo.names import GRID_WORLD, agent_named, family_of, short
from rlnotes_zoo.user_code import is_users, module_in, names_code

RUNS, LOCK, FORMAT = Path("runs"), ".lock", 2
PACKAGES = ("rlnotes", "gymnasium", "stable-baselines3", "torch", "numba", "numpy")
Row = dict[str, float]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.model_file, self.settings_file = path, path / "model.zip", path / "settings.json"
        self._curve, self._buffer = path / "curve.csv", path / "replay_buffer.zip"

    @classmethod
    def new(cls, config: RunConfig, path: Path | None) -> RunFolder:
        """Making the folder claims it, so two runs that start at once get one each."""
        if path is not None:
            cls(path).check_unused()
            path.mkdir(parents=True, exist_ok=True)
            return cls(path)
        stem = _stem(config.agent, config.env)
        RUNS.mkdir(exist_ok=True)
        for number in count(max(map(_number_of, RUNS.glob(f"{stem}-*")), default=0) + 1):
            with suppress(FileExistsError):
                (path := RUNS / f"{stem}-{number}").mkdir()
                return cls(path)
        raise AssertionError

    @classmethod
    def latest(
        cls, agent: str, env_id: str, env_settings: dict[str, Any], must_have_model: bool = True
    ) -> RunFolder | None:
        """Of this agent on this environment, with just these settings of it."""
        wanted = agent, env_id, json.loads(json.dumps(env_settings))
        for folder in map(cls, sorted(RUNS.glob(f"{_stem(agent, env_id)}-*"), key=_number_of, reverse=True)):
            if (folder.model_file if must_have_model else folder.settings_file).exists():
                config = folder.config()
                if (config.agent, config.env, config.env_settings) == wanted:
                    return folder
        return None

    def check_unused(self) -> None:
        if is_taken(self.path):
            raise FileExistsError(
                f"{self.path} is already there. Name another folder, or go on with --resume."
            )

    def config(self) -> RunConfig:
        """Reading it imports nothing."""
        return self._read_settings()[0]

    def runnable_config(self, env_id: str | None = None) -> RunConfig:
        """:param env_id: An environment that a person has named, in place of the run's."""
        config, its_format = self._read_settings()
        for name in filter(names_code, (config.agent, None if env_id else config.env)):
            self._check_safe(str(name))
        if env_id not in (None, config.env):
            config = replace(config, env=env_id, env_settings={})
        if its_format == 1 and family_of(config.agent_class) == "tabular":
            space = make_env(config.env, config.env_settings).observation_space
            bins = {"bins": USUAL_BINS} if isinstance(space, gym.spaces.Box) else {}  # Also of whole numbers.
            config = replace(config, settings=bins | config.settings)
        return config

    def _check_safe(self, name: str) -> None:
        """A folder may come from anybody: it must neither bring code nor call a library's function."""
        source = name.rpartition(":")[0]
        files = (
            [source] if source.endswith(".py") else [source.replace(".", "/") + end for end in ("", ".py")]
        )
        paths = [Path(file).expanduser().resolve() for file in files]
        if any(path.exists() and path.is_relative_to(self.path.resolve()) for path in paths):
            raise ValueError(f"{self.settings_file} names {name}, and code in a run's folder is never run.")
        found = getattr(*module_in(name), None)
        is_plain = isinstance(found, type) and issubclass(found, gym.Env | Game | BoardGame | BaseAgent)
        if (isinstance(found, type) or inspect.isroutine(found)) and not (is_plain or is_users(found)):
            raise ValueError(
                f"{self.settings_file} would call {name}. If you trust it, name it in the command."
            )

    def _read_settings(self) -> tuple[RunConfig, int]:
        if not self.settings_file.is_file():
            raise FileNotFoundError(f"{self.path} is no run: it has no {self.settings_file.name}.")
        try:
            data = json.loads(self.settings_file.read_text("utf-8-sig"))
            its_format, _ = data.pop("format", 1), data.pop("versions", None)
            config = RunConfig(agent_named(str(data.pop("agent"))), data.pop("env_id"), **data)
            if not (
                isinstance(config.env, str) and isinstance(config.env_settings, dict) and config.n_timesteps
            ):
                raise TypeError("env_id must be text, and env_settings a table")
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{self.settings_file} cannot be read: {cause}") from None
        if config.env == GRID_WORLD:
            with suppress(OSError, TypeError, ValueError):  # Format 1 could hold a map's path.
                config = replace(config, env_settings=env_arguments(config.env, config.env_settings))
        return config, its_format

    def write_config(self, config: RunConfig) -> None:
        data = {"env_id" if key == "env" else key: value for key, value in asdict(config).items()}
        text = json.dumps(data | {"format": FORMAT, "versions": versions()}, indent=2)
        with replacing(self.settings_file) as draft:
            draft.write_text(f"{text}\n", "utf-8")

    def save(self, model: Any, rows: list[Row], figure: Any) -> None:
        with replacing_together(self.path) as drafts:
            model.save(drafts / self.model_file.name)
            if hasattr(model, "save_replay_buffer"):
                model.save_replay_buffer(drafts / self._buffer.name)
            with (
                blaming(path := drafts / self._curve.name),
                path.open("w", newline="", encoding="utf-8") as file,
            ):
                writer = csv.DictWriter(
                    file, list({"timesteps": 0} | {name: 0 for row in rows for name in row})
                )
                writer.writeheader()
                writer.writerows(rows)
            with blaming(path := drafts / "curve.png"):
                figure.savefig(path)
        for name in ("normalizer.npz", "self_play.zip"):  # Of format 1. The files above hold it all now.
            (self.path / name).unlink(missing_ok=True)

    def load(self, config: RunConfig, to_go_on: bool = False, **settings: Any) -> Any:
        file, buffer = self.model_file, self._buffer
        if to_go_on and not buffer.exists() and (self.path / "self_play.zip").exists():
            file = buffer = self.path / "self_play.zip"  # In format 1, AlphaZero with its examples.
        model = config.agent_class.load(file, config.make_vec_env(), **settings)
        if to_go_on and buffer.exists():
            model.load_replay_buffer(buffer)
        return model

    def rows(self) -> list[Row]:
        if not self._curve.exists():
            return []
        with self._curve.open(newline="", encoding="utf-8-sig") as file:
            try:
                return [
                    {
                        name: int(text) if text.isdecimal() else float(text)
                        for name, text in row.items()
                        if text
                    }
                    for row in csv.DictReader(file)
                ]
            except AttributeError, ValueError:
                raise ValueError(
                    f"{self._curve} has been changed. Move it away to go on without it."
                ) from None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """For a folder's one writer. The system frees the lock however the process ends."""
    try:
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise BlockingIOError(
            f"Another process is writing to {folder}. Stop it, or wait until it ends."
        ) from None
    with lock:
        try:
            finish_replacing(folder)
            yield
        finally:
            with suppress(OSError):  # Windows removes it on release.
                (folder / LOCK).unlink()


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}


def is_taken(path: Path) -> bool:
    """By anything but an empty folder."""
    return path.exists() and not (path.is_dir() and all(file.name == LOCK for file in path.iterdir()))


def plain_name(name: str) -> str:
    """For a folder."""
    return "".join(filter(str.isalnum, short(name)))


def _stem(agent: str, env_id: str) -> str:
    return f"{plain_name(agent)}-{plain_name(env_id)}"


def _number_of(path: Path) -> int:
    suffix = path.name.rpartition("-")[2]
    return int(suffix) if suffix.isdecimal() else 0
