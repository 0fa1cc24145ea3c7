"""Version 2 of the Go Text Protocol, from the engine's side. Each `do_` method is a command."""

import inspect
import math
import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any, NoReturn

import numpy as np

from rlnotes_envs.checks import number
from rlnotes_envs.games import Go
from rlnotes_envs.games.go_count import judge, regions
from rlnotes_envs.games.go_record import GoRecord, fixed_handicap, handicap_stones, result_of
from rlnotes_envs.games.go_sgf import as_sgf
from rlnotes_zoo.errors import in_words
from rlnotes_zoo.gtp.agents import GoAgents
from rlnotes_zoo.gtp.clock import Clock

LONGEST_LINE = 10_000
PLAYERS = {"b": 0, "black": 0, "w": 1, "white": 1}


class GTPServer:
    """:param resign_below: It resigns when its search gives it less than this chance of winning."""

    def __init__(self, agents: GoAgents, resign_below: float = 0) -> None:
        self._agents, self._resign_below = agents, number("resign_below", resign_below, 0, 1)
        self._time_settings, self.has_quit = Clock(), False
        self._begin(agents.usual_rules, agents.usual_rules.komi)

    def answer(self, line: str) -> str:
        """The whole response, which is empty for a line with no command."""
        command = line.partition("#")[0]
        words = re.sub(r"[\x00-\x08\x0a-\x1f\x7f]", "", command).split()
        if not words and len(command) <= LONGEST_LINE:
            return ""
        identity = words.pop(0) if words and words[0].isdecimal() else ""
        try:
            if len(command) > LONGEST_LINE:
                raise ValueError(f"a command has at most {LONGEST_LINE:,} bytes")
            return f"={identity} {self._run(*words) or ''}\n\n"
        except Exception as error:
            if error.__cause__:  # Controllers compare some messages whole, so the cause goes to the log.
                print(f"{error}: {in_words(error.__cause__)}", file=sys.stderr)
            return f"?{identity} {in_words(error)}\n\n"

    def _run(self, name: str = "", *arguments: str) -> Any:
        if (command := getattr(self, f"do_{name.lower()}", None)) is None:
            raise ValueError("unknown command")
        try:
            inspect.signature(command).bind(*arguments)
        except TypeError as error:
            raise ValueError(f"syntax error: {error}") from None
        return command(*arguments)

    def do_protocol_version(self) -> str:
        return "2"

    def do_name(self) -> str:
        return "rlnotes"

    def do_version(self) -> str:
        return version("rlnotes")

    def do_known_command(self, name: str) -> str:
        return str(hasattr(self, f"do_{name.lower()}")).lower()

    def do_list_commands(self) -> str:
        return "\n".join(name.removeprefix("do_") for name in dir(self) if name.startswith("do_"))

    def do_quit(self) -> None:
        self.has_quit = True

    def do_boardsize(self, size: str) -> None:
        whole = _whole(size)
        try:
            go = Go(whole)
            self._agents.check_size(whole)
        except ValueError as error:
            raise ValueError("unacceptable size") from error
        self._begin(go, self.record.komi)

    def do_clear_board(self) -> None:
        self._begin(self.go, self.record.komi)

    def do_komi(self, komi: str) -> None:
        self.record.komi = _real(komi)

    def do_fixed_handicap(self, count: str) -> str:
        self._check_handicap(_whole(count), 1 + len(fixed_handicap(self.go.size)))
        return self.do_place_free_handicap(count)

    def do_place_free_handicap(self, count: str) -> str:
        self._check_handicap(_whole(count), self.go.n_cells - 1)
        self.record.give_handicap(stones := handicap_stones(self.go.size, int(count)))
        return " ".join(map(self.go.action_name, stones))

    def do_set_free_handicap(self, *vertices: str) -> None:
        stones = list(map(self._action, vertices))
        if len(set(stones) - {self.go.pass_action}) < len(stones) or not 2 <= len(stones) < self.go.n_cells:
            raise ValueError("bad vertex list")
        self._check_handicap(len(stones), self.go.n_cells - 1)
        self.record.give_handicap(stones)

    def do_play(self, colour: str, vertex: str) -> None:
        player, action = _player(colour), self._action(vertex)
        try:
            self.record.play(player, action, superko=True)
        except ValueError as error:
            raise ValueError("illegal move") from error

    def do_genmove(self, colour: str) -> str:
        player, started = _player(colour), time.monotonic()
        if (vertex := self.do_reg_genmove(colour)) != "resign":
            self.do_play(colour, vertex)
        self._clocks[player].spend(time.monotonic() - started)
        return vertex

    def do_reg_genmove(self, colour: str) -> str:
        player = _player(colour)
        seconds = self._clocks[player].seconds_for_a_move(int((self.record.board == 0).sum()))
        choice = self._agents.move(self.record, player, seconds)
        return "resign" if choice.chance < self._resign_below else self.go.action_name(choice.action)

    def do_undo(self) -> None:
        if not self.record.undo():
            raise ValueError("cannot undo")

    def do_time_settings(self, main_time: str, period: str, stones: str) -> None:
        self._time_settings = Clock(_real(main_time), _real(period), _whole(stones))
        self._clocks = [replace(self._time_settings) for _ in range(2)]

    def do_time_left(self, colour: str, seconds: str, stones: str) -> None:
        clock = self._clocks[_player(colour)]
        clock.seconds, clock.stones = _real(seconds), _whole(stones)

    def do_final_score(self) -> str:
        return result_of(judge(self.go, self.record.board).lead - self.record.komi)

    def do_final_status_list(self, status: str) -> str:
        """A line for each group."""
        if status.lower() not in ("alive", "seki", "dead"):
            raise ValueError("syntax error: a status is alive, seki or dead")
        count, board = judge(self.go, self.record.board), self.record.board
        statuses = np.select([count.is_dead, count.is_in_seki], ["dead", "seki"], "alive")
        groups = (
            group for cell in (1, 2) for group in regions((board == cell) & (statuses == status.lower()))
        )
        return "\n".join(
            " ".join(map(self.go.action_name, np.flatnonzero(group).tolist())) for group in groups
        )

    def do_loadsgf(self, path: str, move_number: str | None = None) -> str:
        """The position before that move of the file's first game. It answers with the colour to move."""
        n_moves = math.inf if move_number is None else max(_whole(move_number) - 1, 0)
        try:
            record = Go.read_sgf(path)[0]
            self._agents.check_size(size := record.go.shape[0])
        except (OSError, ValueError) as error:
            raise ValueError(f"cannot load file: {error}") from None
        moves = [index for index, step in enumerate(record.steps) if step.action is not None]
        mover = record.mover
        if n_moves < len(moves):
            mover, record.result = record.steps[moves[int(n_moves)]].player, ""
            del record.steps[moves[int(n_moves)] :]
        self._begin(Go(size), record.komi)
        self.record = record
        return ("black", "white")[mover]

    def do_printsgf(self, path: str | None = None) -> str | None:
        """GNU Go's command for saving the game."""
        if path is None:
            return re.sub(r"\n+", "\n", as_sgf(self.record).decode().strip())
        Path(path).write_bytes(as_sgf(self.record))
        return None

    def do_showboard(self) -> str:
        return "\n" + self.go.text(self.record.steps[-1].state)

    def _begin(self, go: Go, komi: float) -> None:
        self.go, self.record = go, GoRecord(go, komi)
        self._clocks = [replace(self._time_settings) for _ in range(2)]

    def _check_handicap(self, count: int, most: int) -> None:
        if self.record.board.any():
            raise ValueError("board not empty")
        if not 2 <= count <= most:
            raise ValueError("invalid number of stones")

    def _action(self, vertex: str) -> int:
        if (action := self.go.action_named(vertex)) is None:
            raise ValueError(f"syntax error: {vertex} is not on the board")
        return action


def _player(colour: str) -> int:
    if colour.lower() not in PLAYERS:
        raise ValueError(f"syntax error: {colour} is no colour")
    return PLAYERS[colour.lower()]


def _whole(word: str) -> int:
    if not re.fullmatch(r"[0-9]{1,10}", word):
        raise ValueError(f"syntax error: {word} is no whole number")
    return int(word)


def _real(word: str) -> float:
    try:
        return number("", float(word))
    except ValueError:
        raise ValueError(f"syntax error: {word} is no number") from None


def lines_of(stream: IO[bytes]) -> Iterator[str]:
    """Of a line that is too long, only enough is kept to show that."""
    while line := stream.readline(LONGEST_LINE + 1):
        part = line
        while part and not part.endswith(b"\n"):
            part = stream.readline(LONGEST_LINE)
        yield os.fsdecode(line.removesuffix(b"\n"))


def serve(who: str | None, settings: dict[str, Any]) -> NoReturn:
    """On standard input and output. What anything else prints goes to standard error."""
    responses = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    sys.stdout, resign_below = sys.stderr, settings.pop("resign_below", 0)
    server, warming = GTPServer(agents := GoAgents(who, settings), resign_below), None
    for line in lines_of(sys.stdin.buffer):
        responses.write((response := server.answer(line)).encode(errors="replace"))
        if server.has_quit:
            break
        if response and not warming:
            (warming := threading.Thread(target=agents.warm_up, args=[server.go.size], daemon=True)).start()
    sys.stderr.flush()
    os._exit(0)  # Python's own exit can crash beside a thread that is still loading torch.
