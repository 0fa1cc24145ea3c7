"""Another Go program as a player, through version 2 of the Go Text Protocol (GTP)."""

import os
import shlex
import signal
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any, Self

from rlnotes_envs.checks import number
from rlnotes_envs.games.go import Go
from rlnotes_envs.games.playthrough import RESIGN

MOST_BYTES, SECONDS_TO_QUIT = 1_000_000, 2


class GTPError(RuntimeError):
    """An engine has refused a command, died, hung, or broken the protocol."""


class GTPEngine:
    """It starts at its first command. It ends at `close`, with its last reference, or with Python.

    :param command: Such as "gnugo --mode gtp", or a list of those words. No shell reads it.
    :param timeout: The seconds that an answer may take.
    """

    def __init__(self, command: str | Sequence[Any], timeout: float = 60) -> None:
        words = shlex.split(command, posix=os.name != "nt") if isinstance(command, str) else command
        self.command, self.timeout = list(map(str, words)), number("timeout", timeout, 0, 1e6)
        if not self.command:
            raise ValueError('GTPEngine needs a command, such as "gnugo --mode gtp".')
        self._process: subprocess.Popen[bytes] | None = None
        self._game: tuple[Go, list[int]] | None = None
        """What the engine has on its board, if known."""

    def ask(self, command: str) -> str:
        """Send one command, and return the answer without its `=`."""
        if not command.partition("#")[0].strip() or "\n" in command:
            raise ValueError(f"A command is one line, and not {command!r}.")
        self._game = None
        try:
            answer = self._exchange(self._process or self._start(), command)
        except BaseException:  # Also after Ctrl-C, the next answer would be this command's.
            self._end(0)
            raise
        words = answer[1:].lstrip("0123456789").strip()
        if answer[0] == "?":
            raise GTPError(f"{self} refused {command!r}: {words}")
        return words

    def move(self, go: Go, moves: Sequence[int]) -> int:
        """Its action after these, which Black began. Or RESIGN."""
        if self._game and self._game[0] == go and self._game[1] == moves[: len(self._game[1])]:
            n_known = len(self._game[1])
        else:
            for command in (f"boardsize {go.size}", "clear_board", f"komi {go.komi:g}"):
                self.ask(command)
            # Our rules count every stone as alive, and with this command an engine captures the dead ones.
            knows_cleanup, n_known = self.ask("known_command kgs-genmove_cleanup") == "true", 0
            self._genmove = "kgs-genmove_cleanup" if knows_cleanup else "genmove"
        for index in range(n_known, len(moves)):
            self.ask(f"play {'bw'[index % 2]} {go.action_name(moves[index])}")
        if (answer := self.ask(f"{self._genmove} {'bw'[len(moves) % 2]}")).lower() == "resign":
            return RESIGN
        if (action := go.action_named(answer)) is None:
            raise GTPError(f"{self} played {answer[:40]!r}, which is no move on {go.size}×{go.size}.")
        self._game = go, [*moves, action]
        return action

    def close(self) -> None:
        """A later command starts it again."""
        self._end(SECONDS_TO_QUIT)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy gets a process of its own."""
        return type(self), (self.command, self.timeout)

    def __repr__(self) -> str:
        return f"GTPEngine({shlex.join(self.command)!r})"

    def _start(self) -> subprocess.Popen[bytes]:
        self._log = log = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = process = subprocess.Popen(
                self.command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        except OSError as error:
            log.close()
            raise GTPError(f"{self} cannot be started: {error.strerror}.") from None
        self._finalizer = weakref.finalize(self, _stop, process, log, SECONDS_TO_QUIT)
        return process

    def _end(self, seconds: float) -> None:
        if self._process and self._finalizer.detach():
            _stop(self._process, self._log, seconds)
        self._process = self._game = None

    def _exchange(self, process: Any, command: str) -> str:
        """An answer ends with an empty line. Killing the engine ends the wait for it."""
        timer, lines, room = threading.Timer(self.timeout, _kill, [process]), list[str](), MOST_BYTES
        timer.start()
        try:
            with suppress(OSError):  # It has died, which reading will show.
                process.stdin.write(f"{command}\n".encode())
                process.stdin.flush()
            while data := process.stdout.readline(room):
                room -= len(data)
                if line := data.decode(errors="replace").rstrip():
                    if not (lines or line[0] in "=?"):
                        raise GTPError(f"{self} answered {command!r} with {line[:80]!r}, which is not GTP.")
                    lines.append(line)
                elif lines:
                    return "\n".join(lines)
            if not room:
                raise GTPError(f"{self} answered {command!r} with more than {MOST_BYTES:,} bytes.")
            with suppress(subprocess.TimeoutExpired):
                process.wait(SECONDS_TO_QUIT)
            timer.join(0.05)
            if timer.finished.is_set():
                raise GTPError(f"{self} did not answer {command!r} within {self.timeout:g} s.")
            self._log.seek(max(self._log.seek(0, os.SEEK_END) - 300, 0))
            last_words = " ".join(self._log.read().decode(errors="replace").split())
            raise GTPError(
                f"{self} ended at {command!r}, with status {process.returncode}. {last_words}".strip()
            )
        finally:
            timer.cancel()


def _stop(process: Any, log: IO[bytes], seconds: float) -> None:
    with suppress(OSError, ValueError):
        process.stdin.write(b"quit\n")
    with suppress(OSError):
        process.stdin.close()
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    _kill(process)
    process.wait()
    process.stdout.close()
    log.close()


def _kill(process: subprocess.Popen[bytes]) -> None:
    """With whatever it has started, since an engine is often run by a script."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
