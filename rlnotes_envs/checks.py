"""Checks of the arguments that users pass, with errors that name the argument."""

import difflib
import inspect
import math
import operator
import sys
from annotationlib import Format
from collections.abc import Callable, Collection, Iterable
from numbers import Real
from typing import Any

import numpy as np


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """`value` as a finite float from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    result = math.inf if isinstance(value, int) and abs(value) > sys.float_info.max else float(value)
    if not (math.isfinite(result) and low <= result <= high):
        raise ValueError(f"{name} must be {_describe_range(low, high)}, not {value}.")
    return result


def whole_number(name: str, value: object, low: float = 0, high: float = math.inf) -> int:
    """`value` as an int from `low` to `high`. A whole float, such as 1e6, will do."""
    if not number(name, value, low, high).is_integer():
        raise ValueError(f"{name} must be a whole number, not {value}.")
    return int(value)  # type: ignore[call-overload, no-any-return]


def as_action(action: Any, n_actions: int) -> int:
    try:
        index = operator.index(action)
    except TypeError:
        index = -1
    if not 0 <= index < n_actions:
        raise ValueError(f"The action must be an integer from 0 to {n_actions - 1}, not {action!r}.")
    return index


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def one_of(name: str, value: object, choices: Collection[str], besides: str = "") -> str:
    """`value`, if it is among the choices. `besides` names what else the argument may be."""
    if not (isinstance(value, str) and value in choices):
        allowed = " or ".join(filter(None, [besides, *map(repr, choices)]))
        raise ValueError(f"{name} must be {allowed}, not {value!r}.")
    return value


def refuse_unknown(owner: str, given: Iterable[str], known: Collection[str], kind: str = "argument") -> None:
    for name in given:
        if name not in known:
            public = [each for each in known if not each.startswith("_")]
            meant = _OTHER_NAMES.get(name)
            close = [meant] if meant in public else difflib.get_close_matches(name, public, n=1)
            remedy = f"Did you mean {close[0]!r}?" if close else f"It takes {', '.join(public)}."
            raise TypeError(f"{owner} has no {kind} {name!r}. {remedy}")


_OTHER_NAMES = {
    **dict.fromkeys(("slippery", "is_slippery"), "slip"),
    **dict.fromkeys(("desc", "map", "map_name"), "layout"),
    **dict.fromkeys(("alpha", "lr", "step_size"), "learning_rate"),
    **dict.fromkeys(("lam", "lambda", "lambda_", "lambd", "lmbda"), "trace_decay"),
    **dict.fromkeys(("eps", "exploration_rate"), "epsilon"),
    **dict.fromkeys(("discount", "discount_factor"), "gamma"),
}


def _describe_range(low: float, high: float) -> str:
    if high < math.inf:
        return f"from {low:,} to {high:,}"
    return f"finite and at least {low:,}" if low > -math.inf else "finite"


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """Of a user's function, whose annotations may name what is imported only for a type checker."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)
