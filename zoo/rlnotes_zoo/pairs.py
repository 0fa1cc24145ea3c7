"""Settings from the command line's `key=value` words."""

import ast
from collections.abc import Iterable, Iterator
from typing import Any

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


def read_pairs(option: str, pairs: Iterable[str] | None) -> dict[str, Any]:
    """A value is a Python literal, true, false or none, or else text."""
    return {key: _value_of(text) for key, text in _split(option, pairs)}


def read_lists(option: str, pairs: Iterable[str] | None) -> dict[str, list[Any]]:
    """Such values, with commas between them."""
    lists: dict[str, list[Any]] = {}
    for key, text in _split(option, pairs):
        is_bracketed = text.startswith("[") and len(list(_items(text))) == 1
        lists.setdefault(key, []).extend(map(_value_of, _items(text[1:-1] if is_bracketed else text)))
    return lists


def _split(option: str, pairs: Iterable[str] | None) -> Iterator[tuple[str, str]]:
    for pair in pairs or ():
        key, sign, text = (part.strip() for part in pair.partition("="))
        if not (key and sign):
            raise ValueError(f"{option} takes key=value, not {pair!r}.")
        yield key.replace("-", "_"), text


def _items(text: str) -> Iterator[str]:
    """Cut at the commas outside all brackets."""
    depth, start = 0, 0
    for index, letter in enumerate(f"{text.rstrip(', ')},"):
        depth += _DEPTH.get(letter, 0)
        if letter == "," and depth == 0:
            yield text[start:index].strip()
            start = index + 1


def _value_of(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return _WORDS.get(text.lower(), text)
