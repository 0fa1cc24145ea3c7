"""The text of a file that somebody has typed."""

import json
from pathlib import Path


def read_text(path: Path) -> str:
    """In UTF-8, or in the UTF-16 that Notepad and PowerShell also write."""
    content = path.read_bytes()
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as plain text, in UTF-8.") from None
