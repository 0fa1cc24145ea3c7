"""Write a file so that it is there whole, or not at all, and several so that all are of one moment."""

import os
import platform
import secrets
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

# A draft's name says who writes it. That of another machine can only be judged by its age.
_DRAFT, _DRAFT_FROM_HERE = ".draft-", f".draft-{zlib.crc32(platform.node().encode()):08x}-"
_SECONDS_UNTIL_ABANDONED = 24 * 3600
_BEING_WRITTEN, _WRITTEN = ".saving", ".saved"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft's path to write to. If all goes well, the draft takes the place of `path`."""
    path = path.resolve() if path.is_symlink() else path
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_drafts(path.parent)
    draft = path.with_name(f"{_DRAFT_FROM_HERE}{os.getpid()}-{secrets.token_hex(6)}{path.suffix[:10]}")
    try:
        with blaming(path, draft):
            yield draft
            _secure(draft, path)
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing_together(folder: Path) -> Iterator[Path]:
    """Gives an empty folder to write to. If all goes well, its files take their places in `folder`.

    The caller is the folder's only writer, and calls `finish_replacing` before it reads there.
    """
    finish_replacing(folder)
    drafts = folder / _BEING_WRITTEN
    drafts.mkdir()
    try:
        yield drafts
        for draft in drafts.iterdir():
            with blaming(draft):
                _secure(draft, folder / draft.name)
        drafts.rename(folder / _WRITTEN)
    except OSError as error:
        if error.filename and Path(error.filename).parent == drafts:
            error.filename = str(folder / Path(error.filename).name)
        raise
    finally:
        finish_replacing(folder)


def finish_replacing(folder: Path) -> None:
    """After a kill: a complete set of files moves into place, and an incomplete one goes."""
    shutil.rmtree(folder / _BEING_WRITTEN, ignore_errors=True)
    if (written := folder / _WRITTEN).is_dir():
        for file in sorted(written.iterdir()):
            file.replace(folder / file.name)
        written.rmdir()


@contextmanager
def blaming(path: Path, draft: Path | None = None) -> Iterator[None]:
    """The system's error for a full disk names no file, and a draft's name means nothing to a user."""
    try:
        yield
    except OSError as error:
        if error.errno and str(error.filename) in ("None", str(draft)):
            error.filename = str(path)
            del error.filename2
        raise


def _secure(draft: Path, path: Path) -> None:
    """A power cut must not leave an empty file where a good one was. A new file risks nothing."""
    if path.exists():
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        shutil.copymode(path, draft)


def _remove_abandoned_drafts(folder: Path) -> None:
    for draft in folder.glob(f"{_DRAFT}*"):
        writer = draft.name.removeprefix(_DRAFT_FROM_HERE).partition("-")[0]
        with suppress(OSError):
            is_dead = writer.isdecimal() and not psutil.pid_exists(int(writer))
            if is_dead or time.time() > draft.stat().st_mtime + _SECONDS_UNTIL_ABANDONED:
                draft.unlink()
