"""Errors in an experiment, each with the location of the key or value that is to blame."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rlnotes_envs.checks import refuse_unknown
from rlnotes_zoo.errors import in_words

Location = tuple[str | int, ...]
"""The keys and list indices that lead to a value."""


class ExperimentError(ValueError):
    """A key or a value of an experiment is wrong."""

    def __init__(self, message: str, location: Location = ()) -> None:
        super().__init__(message)
        self.location = location


@contextmanager
def at(*location: str | int) -> Iterator[None]:
    """Blame an error within on this location."""
    try:
        yield
    except ExperimentError:
        raise
    except Exception as error:
        raise ExperimentError(in_words(error), location) from error


def table_at(
    given: Mapping[str, Any], location: Location, keys: tuple[str, ...] | None = None
) -> dict[str, Any]:
    """`given`, if it has names for keys, and only known ones."""
    if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
        name = next((key for key in reversed(location) if isinstance(key, str)), "An experiment")
        raise ExperimentError(f"{name} must be names with values, not {given!r:.80}.", location)
    for key in given if keys else ():
        with at(*location, key):
            refuse_unknown("An agent's entry" if location else "An experiment", [key], keys or (), "key")
    return {key: value for key, value in given.items() if value is not None or keys is None}


def blame(
    build: Callable[[dict[str, Any]], object],
    settings: dict[str, Any],
    location_of: Callable[[str | None], Location],
) -> Any:
    """Build with the settings. An error is that of the first one without which it goes away or changes."""

    def error_with(settings: dict[str, Any]) -> str | None:
        try:
            build(settings)
        except Exception as error:
            return in_words(error)
        return None

    try:
        return build(settings)
    except Exception as error:
        message = in_words(error)
    for name in settings:
        if error_with({key: value for key, value in settings.items() if key != name}) != message:
            raise ExperimentError(message if name in message else f"{name}: {message}", location_of(name))
    raise ExperimentError(message, location_of(None))
