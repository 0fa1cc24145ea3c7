"""Settings as people type them: the command line's `key=value`, and words for true and false."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from rlnotes_envs.checks import flag, signature_of

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_BOOLEANS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)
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


def with_booleans(settings: dict[str, Any], target: Callable[..., Any] | None = None) -> dict[str, Any]:
    """Yes, no, on and off become booleans, unless `target` takes text there. Any text would count as true."""
    has_text = any(isinstance(value, str) for value in settings.values())
    parameters = signature_of(target).parameters if target and has_text else {}
    found = dict(settings)
    for name, value in settings.items():
        own = parameters.get(name)
        takes_text = own is not None and re.search(
            r"\b(str|Literal)\b", f"{own.annotation} {type(own.default)}"
        )
        is_flag = own is not None and isinstance(own.default, bool)
        if isinstance(value, dict):
            found[name] = with_booleans(value)
        elif isinstance(value, str) and (is_flag or not takes_text):
            found[name] = _BOOLEANS.get(value.strip().lower(), value)
            if is_flag and not takes_text:
                flag(name, found[name])
    return found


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
        return ast.literal_eval(text and f"({text})")  # The bracket keeps a wall from being a comment.
    except ValueError, SyntaxError:
        if text.startswith("[") and text.endswith("]"):  # The shell has taken the quotes from its items.
            return list(map(_value_of, _items(text[1:-1])))
        return _WORDS.get(text.lower(), text)
