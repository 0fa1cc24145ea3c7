"""Bring what a file of format 1 holds up to today's names and forms."""

from pathlib import Path
from typing import Any

import numpy as np

from rlnotes_agents.common.checkpoint.normalizer import NORMALIZER

RENAMED_ATTRIBUTES = {"_return_scale": "return_moments"}
RENAMED_CLASSES: dict[str, str] = {}
# Format 1 held every attribute, also those that last only for a call of `learn`.
DROPPED_ATTRIBUTES = {
    "start_time",
    "_num_timesteps_at_start",
    "exploration_rate",
    "_frequency",
    "_counts_steps",
    "_is_past_schedule",
    "_committed",
}


def upgraded_attributes(attributes: dict[str, Any]) -> dict[str, Any]:
    """Before they are decoded."""
    if "virtual_loss" in attributes:  # AlphaGo and AlphaZero saved a discount that they never used.
        attributes = attributes | {"gamma": 1.0}
    unset = {name for name in ("ep_info_buffer", "ep_success_buffer") if attributes.get(name) is None}
    return {
        RENAMED_ATTRIBUTES.get(name, name): _with_new_class_names(value)
        for name, value in attributes.items()
        if name not in DROPPED_ATTRIBUTES | unset
    }


def add_normalizer(attributes: dict[str, Any], file: Path | None) -> None:
    """The model of a normalised run folder had only a mark, and its statistics lay beside it."""
    if not attributes.pop("_needs_normalizer", False):
        return
    attributes[NORMALIZER] = None
    if file is not None and (beside := file.with_name("normalizer.npz")).is_file():
        with np.load(beside) as saved:
            names = {key.rpartition(".")[0] for key in saved}
            statistics = {
                name: [saved[f"{name}.{part}"] for part in ("mean", "var", "count")] for name in names
            }
        attributes[NORMALIZER] = {
            "settings": {"gamma": attributes["gamma"]},
            "observation_space": attributes["observation_space"],
            "statistics": statistics,
        }


def _with_new_class_names(data: Any) -> Any:
    match data:
        case {":kind:": "class", "value": ["rlnotes_agents.deep.policies", str(name)]}:
            # These were SB3's, but for a quicker one-hot encoding.
            home = "dqn" if name == "DQNPolicy" else "common"
            return data | {"value": [f"stable_baselines3.{home}.policies", name]}
        case {":kind:": "class", "value": [str(module), str(name)]} if module.startswith("rlnotes_agents."):
            return data | {"value": [module, RENAMED_CLASSES.get(name, name)]}
        case dict():
            return {key: _with_new_class_names(value) for key, value in data.items()}
    return data
