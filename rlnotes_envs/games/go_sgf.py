"""Go records in the Smart Game Format, version 4. sgfmill counts rows from the bottom."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from sgfmill import sgf, sgf_grammar

from rlnotes_envs.games.board_game import BoardGame
from rlnotes_envs.games.go_board import BLACK, EMPTY, WHITE
from rlnotes_envs.games.go_record import GoRecord

MOST_BYTES = 20_000_000
SETUP = {"AB": BLACK, "AW": WHITE, "AE": EMPTY}
# Programs that declare one of these write the larger set.
LARGER_CHARSETS = {"gb2312": "gb18030", "gbk": "gb18030", "shift_jis": "cp932", "euc-kr": "cp949"}


def read_sgf(path: str | os.PathLike[str], go_of_size: Callable[[int], BoardGame]) -> list[GoRecord]:
    """The main line of each game in a file."""
    with Path(path).open("rb") as file:
        data = file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise ValueError(f"{path} has more than {MOST_BYTES:,} bytes. Split it.")
    try:
        trees = sgf_grammar.parse_sgf_collection(_as_utf8(data))
    except ValueError as error:  # sgfmill counts games from 0.
        cause = re.sub(r"error parsing game (\d+)", lambda found: f"in game {int(found[1]) + 1}", str(error))
        raise ValueError(f"{path} is not SGF: {cause}.") from None
    records = []
    for number, tree in enumerate(trees, 1):
        place, record = f"{path}, game {number}" if len(trees) > 1 else path, None
        try:
            game = sgf.Sgf_game.from_coarse_game_tree(tree, override_encoding="UTF-8")
            record = _new_record(game, go_of_size)
            for node in game.main_sequence_iter():
                _apply(node, record)
        except ValueError as error:
            move = f", move {len(record.moves) + 1}" if record else ""
            raise ValueError(f"{place}{move}: {str(error).rstrip('.')}.") from None
        records.append(record)
    return records


def as_sgf(record: GoRecord) -> bytes:
    size, before = record.go.shape[0], record.go.board(record.steps[0].state)
    game = sgf.Sgf_game(size)
    root = {"HA": record.handicap, "PB": record.names[0], "PW": record.names[1], "RE": record.result}
    for name, value in root.items():
        if value:
            game.root.set(name, value)
    game.root.set("KM", record.komi)
    game.root.set("RU", "Chinese")
    node = game.root
    for index, (player, action, state) in enumerate(record.steps[1:]):
        board = record.go.board(state)
        node = node if action is None and index == 0 else node.new_child()
        if action is None:
            changed = (np.argwhere(((board != before) & (board == cell))[::-1]) for cell in SETUP.values())
            node.set_setup_stones(*({*map(tuple, points.tolist())} for points in changed))
            node.set("PL", "bw"[player])
        elif action == record.go.pass_action:
            node.set_raw("BW"[player], b"")
        else:
            node.set_move("bw"[player], (size - 1 - action // size, action % size))
        before = board
    return bytes(game.serialise())


def _as_utf8(data: bytes) -> bytes:
    """In Shift JIS, GBK and Big5, a letter's second byte can be a bracket or a backslash."""
    if declared := re.search(rb"(?<![A-Z])CA\s*\[([\w -]+)\]", data):
        charset = declared[1].decode().strip().lower()
        with suppress(LookupError):  # The moves are in ASCII all the same.
            return data.decode(LARGER_CHARSETS.get(charset, charset), "replace").encode()
    try:
        return data.decode().encode()
    except UnicodeDecodeError:
        return data.decode("latin-1").encode()


def _new_record(game: Any, go_of_size: Callable[[int], BoardGame]) -> GoRecord:
    if (kind := _value(game.root, "GM", 1)) != 1:
        raise ValueError(f"GM[{kind}] is another game than Go")
    record = GoRecord(go_of_size(game.get_size()), _value(game.root, "KM", 0.0))
    record.handicap, record.result = _value(game.root, "HA", 0), _value(game.root, "RE", "")
    record.names = [_value(game.root, name, "") for name in ("PB", "PW")]
    return record


def _apply(node: Any, record: GoRecord) -> None:
    size = record.go.shape[0]
    if node.has_setup_stones() or node.has_property("PL"):
        board = record.board
        for name, cell in SETUP.items():
            for row, column in _value(node, name, ()):
                board[size - 1 - row, column] = cell
        is_handicap = record.handicap > 1 and not record.moves and board.any()
        record.set_up(board, "bw".index(_value(node, "PL", "w" if is_handicap else "bw"[record.mover])))
    for player, name in enumerate("BW"):
        if node.has_property(name):
            point = _value(node, name, None)
            record.play(player, size * size if point is None else (size - 1 - point[0]) * size + point[1])


def _value(node: Any, name: str, default: Any) -> Any:
    if not node.has_property(name) or node.get_raw_list(name) == [b""]:
        return default
    try:
        return node.get(name)
    except ValueError:
        written = b"][".join(node.get_raw_list(name)).decode()[:40]
        raise ValueError(
            f"{name}[{written}] is not valid on this {node.get_size()}×{node.get_size()} board"
        ) from None
