"""The finished runs of a comparison, a line of JSON each. It only grows, so a kill loses no earlier line."""

import contextlib
import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from rlnotes_agents.common.files import blaming
from rlnotes_zoo.comparing.run_hash import file_hash
from rlnotes_zoo.comparing.runs import RunResult
from rlnotes_zoo.run_folder import is_taken

NAME = "finished.jsonl"


class Journal:
    def __init__(self, folder: Path) -> None:
        self._path = folder / NAME
        if is_taken(folder) and not self._path.is_file():
            raise FileExistsError(f"{folder} is already there, and holds no comparison. Name another folder.")
        folder.mkdir(parents=True, exist_ok=True)

    def runs(self, keys: set[str]) -> dict[tuple[str, int], RunResult]:
        """By their run hash and their seed. One that has read a file that has changed since is left out."""
        found, hash_now = {}, cache(file_hash)
        self._path.touch()
        with self._path.open("rb") as lines:
            for line in lines:
                with contextlib.suppress(ValueError, TypeError, KeyError):  # A line that was cut off.
                    fields = dict(json.loads(line))
                    key = fields.pop("key")
                    if key in keys and all(hash_now(name) == then for name, then in fields["files"].items()):
                        curves: Any = {
                            name: np.array(fields[name], np.float64) for name in ("returns", "lengths")
                        }
                        found[key, fields["seed"]] = RunResult(**fields | curves)
        return found

    def add(self, key: str, run: RunResult) -> None:
        line = json.dumps({"key": key, **run._asdict()}, default=np.ndarray.tolist, separators=(",", ":"))
        # The break comes first, to end any line that was cut off.
        with blaming(self._path), self._path.open("ab") as file:
            file.write(f"\n{line}".encode())
