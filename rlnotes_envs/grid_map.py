"""Read a grid's map as people type and save it."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from rlnotes_envs.mdp import LARGEST_REWARD
from rlnotes_envs.text_files import read_text

Layout = str | os.PathLike[str] | Sequence[str] | Sequence[Sequence[str | float]]
Place = Callable[[int, int], str]
"""Says where a row's cell was typed."""

MAX_CELLS = 4_000_000
MAX_FILE_BYTES = 8 * MAX_CELLS
_LETTERS = frozenset("SG#.XCFHsgxcfh")
_FROZEN_LAKE_LETTERS = str.maketrans("FH", ".X")
_NUMBER = re.compile(r"[-+−]?([0-9]++\.?[0-9]*+|\.[0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)
_GAP = re.compile(r"\s+")
_PATH_LIKE = re.compile(r"[/\\]|\.(txt|map|csv)$", re.IGNORECASE)
_LEGEND = "S start, G goal, # wall, . or F floor, X or H pit, C cliff, or a number"


def read_map(layout: Layout) -> list[str]:
    """The rows of a map, in the letters `SG#.XC`. If any cell is a number, spaces set the cells apart."""
    if isinstance(layout, os.PathLike) or (isinstance(layout, str) and _names_a_file(layout)):
        return _parse_text(_read_file(Path(layout).expanduser()), f"The map {os.fspath(layout)}")
    if isinstance(layout, str):
        return _parse_text(layout, "The map")
    if isinstance(layout, np.ndarray):
        layout = layout.astype(str).tolist()  # FrozenLake's `desc` holds bytes.
    is_list = isinstance(layout, Iterable) and not isinstance(layout, bytes | dict)
    rows: list[Any] = list(layout) if is_list else [None]
    if all(isinstance(row, str | Real) for row in rows):
        return _parse_text("\n".join(map(str, rows)), "The map")
    if not all(isinstance(row, str | list | tuple | np.ndarray) for row in rows):
        raise TypeError(f"layout must be a string, a list of rows or a path, not {layout!r}.")
    cells = [[str(cell).strip() or "." for cell in row] for row in rows]
    return _checked(cells, "The map", lambda row, cell: f"The map, row {row + 1}, cell {cell + 1}")


def letters_and_numbers(rows: Sequence[str]) -> tuple[tuple[str, ...], dict[int, float]]:
    """A letter for each cell of `read_map`'s rows, and each numbered state's number.

    A number ends the episode, so its letter is a goal's, or below 0 a pit's.
    """
    if all(map(_LETTERS.issuperset, rows)):
        return tuple(rows), {}
    cells, width = " ".join(rows).split(), len(rows[0].split())
    numbers = {state: float(cell) for state, cell in enumerate(cells) if cell not in _LETTERS}
    for state, number in numbers.items():
        cells[state] = "X" if number < 0 else "G"
    return tuple("".join(cells[first : first + width]) for first in range(0, len(cells), width)), numbers


def _names_a_file(layout: str) -> bool:
    line = layout.strip()
    if len(line.splitlines()) != 1 or len(line) > 4096 or _LETTERS.issuperset(line):
        return False
    return bool(_PATH_LIKE.search(line)) or os.path.isfile(line)  # noqa: PTH113 - Path raises on long names


def _read_file(path: Path) -> str:
    if not path.is_file():
        raise FileNotFoundError(f"There is no map file {path}. Check the path, or pass the map's own text.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"The map {path} is too large: a map has at most {MAX_CELLS:,} cells.")
    return read_text(path)


def _parse_text(text: str, name: str) -> list[str]:
    lines = text.removeprefix("\ufeff").rstrip().splitlines()
    first = next((index for index, line in enumerate(lines) if line.strip()), None)
    if first is None:
        raise ValueError(f"{name} is empty. Draw it with {_LEGEND}.")
    lines = lines[first:]
    words = [line.split() for line in lines]
    is_spaced = any(len(row) > 1 for row in words) or all(row and _is_cell(row[0]) for row in words)

    def place(row: int, cell: int) -> str:
        line = lines[row]
        columns = [word.start() for word in re.finditer(r"\S+" if is_spaced else r"\S", line)]
        return f"{name}, line {first + row + 1}, column {[*columns, len(line.rstrip())][cell] + 1}"

    rows = _checked(words if is_spaced else [line.strip() for line in lines], name, place)
    _refuse_blank_cells(lines, rows, lambda row: f"{name}, line {first + row + 1}")
    return rows


def _checked(rows: Sequence[Sequence[str]], name: str, place: Place) -> list[str]:
    if sum(map(len, rows)) > MAX_CELLS:
        raise ValueError(f"{name} is too large: a map has at most {MAX_CELLS:,} cells.")
    width, has_numbers = len(rows[0]), False
    for index, row in enumerate(rows):
        if not _LETTERS.issuperset(row):
            has_numbers = True
            for column, cell in enumerate(row):
                if cell not in _LETTERS and (fault := _fault_of(cell, row, len(rows))):
                    raise ValueError(f"{place(index, column)}: {fault}")
        if len(row) != width:
            raise ValueError(
                f"{place(index, min(len(row), width))}: this row has {len(row)} cells, but the first has "
                f"{width}. Make all rows equally long."
            )
    if not any("S" in row or "s" in row for row in rows):
        raise ValueError(f"{place(0, 0)}: there is no start from here to the end. Mark a cell with S.")
    gap = " " if has_numbers else ""
    return [gap.join(row).upper().translate(_FROZEN_LAKE_LETTERS).replace("−", "-") for row in rows]


def _is_cell(word: str) -> bool:
    return word in _LETTERS or bool(_NUMBER.fullmatch(word))


def _fault_of(cell: str, row: Sequence[str], n_rows: int) -> str | None:
    """What is wrong with a cell that is no letter."""
    if isinstance(row, str) and cell in "+-−0123456789":
        return "in a map with numbers, put a space between all cells, as in '1 S . . 10'."
    if _NUMBER.fullmatch(cell):
        return (
            f"{cell} is too large a reward." if abs(float(cell.replace("−", "-"))) > LARGEST_REWARD else None
        )
    if n_rows == 1 and len(row) > 1 and all(len(word) > 1 and _LETTERS.issuperset(word) for word in row):
        return "these look like several rows on one line. Give each a line; in YAML, write 'layout: |'."
    if _LETTERS.issuperset(cell):
        return (
            f"{cell[:20]!r} is several cells. Put a space between all cells or none, and type floor as '.'."
        )
    return f"unknown {'letter' if len(cell) == 1 else 'cell'} {cell[:20]!r}. Use {_LEGEND}."


def _refuse_blank_cells(lines: Sequence[str], rows: Sequence[str], place: Callable[[int], str]) -> None:
    """Blanks may line up a map's columns. Where they could be meant as floor, nobody can tell how many."""
    letters, numbers = letters_and_numbers(rows)
    has_floor = any("." in row for row in letters)
    gaps = [set(_GAP.findall(line.strip())) for line in lines]
    is_lined_up = has_floor and (len(set().union(*gaps)) == 1 or (numbers and len(lines) > 1))
    indents = [len(line) - len(line.lstrip()) for line in lines]
    for row, own in enumerate(gaps):
        is_wide = any(len(gap) > 2 or gap.count("\t") > 1 for gap in own)
        is_shifted = indents[row] != indents[0] and not (has_floor or numbers)
        if (is_wide and not is_lined_up) or is_shifted:
            raise ValueError(f"{place(row)}: these blanks could be cells. Type floor as '.', or remove them.")
