"""Errors in an experiment, each with the place of the key or value that is to blame."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rlnotes_envs.checks import refuse_unknown
from rlnotes_zoo.errors import in_words

Place = tuple[str | int, ...]
"""The keys and list indices that lead to a value."""


class ExperimentError(ValueError):
    """A key or a value of an experiment is wrong."""

    def __init__(self, message: str, place: Place = ()) -> None:
        super().__init__(message)
        self.place = place


@contextmanager
def at(*place: str | int) -> Iterator[None]:
    """Blame an error within on this place."""
    try:
        yield
    except ExperimentError:
        raise
    except Exception as error:
        raise ExperimentError(in_words(error), place) from error


def table_at(given: Mapping[str, Any], place: Place, keys: tuple[str, ...] | None = None) -> dict[str, Any]:
    """`given`, if it has names for keys, and only known ones."""
    if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
        name = next((key for key in reversed(place) if isinstance(key, str)), "An experiment")
        raise ExperimentError(f"{name} must be names with values, not {given!r:.80}.", place)
    for key in given if keys else ():
        with at(*place, key):
            refuse_unknown("An agent's entry" if place else "An experiment", [key], keys or (), "key")
    return {key: value for key, value in given.items() if value is not None or keys is None}


def blame(
    build: Callable[[dict[str, Any]], object],
    settings: dict[str, Any],
    place_of: Callable[[str | None], Place],
) -> None:
    """Try the settings. An error is that of the first one without which it goes away or changes."""

    def error_with(settings: dict[str, Any]) -> str | None:
        try:
            build(settings)
        except Exception as error:
            return in_words(error)
        return None

    if (message := error_with(settings)) is None:
        return
    for name in settings:
        if error_with({key: value for key, value in settings.items() if key != name}) != message:
            raise ExperimentError(message if name in message else f"{name}: {message}", place_of(name))
    raise ExperimentError(message, place_of(None))
