"""Read a grid's map as people type and save it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rlnotes_envs.text_files import read_text

Layout = str | os.PathLike[str] | Sequence[str] | Sequence[Sequence[str]]

MAX_CELLS = 4_000_000
MAX_FILE_BYTES = 8 * MAX_CELLS
_FROZEN_LAKE_LETTERS = str.maketrans("FH", ".X")
_UNKNOWN_LETTER = re.compile(r"[^SG#.XCFHsgxcfh]")
_SPACED_OUT_ROW = re.compile(r"\S(?:[ \t]\S)*+")
_PATH_LIKE = re.compile(r"[/\\]|\.(txt|map|csv)$", re.IGNORECASE)
_LEGEND = "S start, G goal, # wall, . or F floor, X or H pit, C cliff"


def read_map(layout: Layout) -> list[str]:
    """The rows of a map, all of one length, in the letters `SG#.XC`."""
    if isinstance(layout, os.PathLike) or (isinstance(layout, str) and _names_a_file(layout)):
        return _parse(_read_file(Path(layout).expanduser()), f"The map {os.fspath(layout)}")
    if isinstance(layout, np.ndarray):
        layout = layout.astype(str).tolist()  # FrozenLake's `desc` holds bytes.
    try:
        text = layout if isinstance(layout, str) else "\n".join("".join(row).rstrip() for row in layout)
    except TypeError:
        raise TypeError(f"layout must be a string, a list of rows or a path, not {layout!r}.") from None
    return _parse(text, "The map")


def _names_a_file(layout: str) -> bool:
    line = layout.strip()
    if len(line.splitlines()) != 1 or len(line) > 4096 or not _UNKNOWN_LETTER.search(line):
        return False
    return bool(_PATH_LIKE.search(line)) or os.path.isfile(line)  # noqa: PTH113 - Path raises on long names


def _read_file(path: Path) -> str:
    if not path.is_file():
        raise FileNotFoundError(f"There is no map file {path}. Check the path, or pass the map's own text.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"The map {path} is too large: a map has at most {MAX_CELLS:,} cells.")
    return read_text(path)


def _parse(text: str, name: str) -> list[str]:
    lines = text.removeprefix("\ufeff").rstrip().splitlines()
    first = next((index for index, line in enumerate(lines) if line.strip()), None)
    if first is None:
        raise ValueError(f"{name} is empty. Draw it with {_LEGEND}.")
    typed = [line.strip() for line in lines[first:]]
    stride = 2 if all(_SPACED_OUT_ROW.fullmatch(row) for row in typed) else 1
    rows = [row[::stride] for row in typed]
    if sum(map(len, rows)) > MAX_CELLS:
        raise ValueError(f"{name} is too large: a map has at most {MAX_CELLS:,} cells.")

    def place(row: int, cell: int) -> str:
        line = lines[first + row]
        return f"{name}, line {first + row + 1}, column {len(line) - len(line.lstrip()) + cell * stride + 1}"

    width = len(rows[0])
    for index, row in enumerate(rows):
        if unknown := _UNKNOWN_LETTER.search(row):
            raise ValueError(
                f"{place(index, unknown.start())}: unknown letter {unknown[0]!r}. Use {_LEGEND}."
            )
        if len(row) != width:
            raise ValueError(
                f"{place(index, min(len(row), width))}: this row has {len(row)} cells, but the first has "
                f"{width}. Make all rows equally long."
            )
    rows = [row.upper().translate(_FROZEN_LAKE_LETTERS) for row in rows]
    if not any("S" in row for row in rows):
        raise ValueError(
            f"{name} has no start from line {first + 1}, column 1 to the end of line {len(lines)}. "
            "Mark a cell with S."
        )
    return rows
