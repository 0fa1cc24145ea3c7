"""Write a file so that it is there whole, or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft's path to write to. If all goes well, the draft takes the place of `path`."""
    path = path.resolve() if path.is_symlink() else path
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{secrets.token_hex(6)}{path.suffix[:10]}")
    try:
        yield draft
        if path.exists():
            # A power cut must not leave an empty file where a good one was. A new file risks nothing.
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
