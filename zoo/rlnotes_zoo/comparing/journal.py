"""The finished runs of a comparison, a line of JSON each. It only grows, so a kill loses no earlier line."""

import contextlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from rlnotes_zoo.comparing.runs import Run
from rlnotes_zoo.run_folder import is_taken

NAME = "finished.jsonl"


class Journal:
    def __init__(self, folder: Path) -> None:
        self._path = folder / NAME
        if is_taken(folder) and not self._path.is_file():
            raise FileExistsError(f"{folder} is already there, and holds no comparison. Name another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        self._path.touch()

    def runs(self, keys: set[str]) -> dict[tuple[str, int], Run]:
        """By their variant's key and their seed."""
        found = {}
        with self._path.open("rb") as lines:
            for line in lines:
                with contextlib.suppress(ValueError, TypeError, KeyError):  # A line that was cut off.
                    fields = dict(json.loads(line))
                    if (key := fields.pop("key")) in keys:
                        curves: Any = {
                            name: np.array(fields[name], np.float64) for name in ("returns", "lengths")
                        }
                        found[key, fields["seed"]] = Run(**fields | curves)
        return found

    def add(self, key: str, run: Run) -> None:
        line = json.dumps({"key": key, **run._asdict()}, default=np.ndarray.tolist, separators=(",", ":"))
        # The break comes first, to end any line that was cut off.
        with self._path.open("ab") as file:
            file.write(f"\n{line}".encode())
