"""`rlnotes compare`."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any

from rlnotes_agents.common.interrupts import terminating_as_ctrl_c
from rlnotes_zoo import comparing
from rlnotes_zoo.pairs import read_lists, read_pairs


def compare(
    names: list[str], pairs: dict[str, list[str] | None], **options: Any
) -> tuple[dict[str, Any], str]:
    """The results for scripts, and for people."""
    options = {name: value for name, value in options.items() if value is not None} | {
        "settings": read_pairs("--set", pairs["--set"]),
        "grid": read_lists("--grid", pairs["--grid"]),
        "env_settings": read_pairs("--env-set", pairs["--env-set"]),
        "progress_bar": sys.stderr.isatty(),
    }
    first, agents = names[0], [_own_class(name) if ".py" in name else name for name in names[1:]]
    is_file = first.lower().endswith((".yml", ".yaml"))
    if not (agents or is_file):
        raise ValueError(
            "Name an environment and agents, or a .yml file, as in: rlnotes compare cliffwalk qlearning sarsa"
        )
    try:
        with terminating_as_ctrl_c():
            if is_file:
                found = comparing.compare_file(first, agents=agents or None, **options)
            else:
                found = comparing.compare(first, agents, **options)
    except KeyboardInterrupt:
        return {"interrupted": True}, "Stopped. The finished runs are kept, and the same command goes on."
    results = {
        "folder": str(found.folder),
        "kept": found.n_kept,
        "failed": [
            {"label": label, "seed": seed, "error": each.message}
            for (label, seed), each in found.failures.items()
        ],
        "summary": {
            label: {"runs": len(found.runs[label])}
            | {name: each._asdict() for name, each in summary._asdict().items()}
            for label, summary in found.summary.items()
        },
    }
    kept = f" {found.n_kept:,} of the runs were there already." if found.n_kept else ""
    return results, f"{found}\nThe plot and the CSV files are in {found.folder}.{kept}"


def _own_class(name: str) -> Any:
    """The module stays out of `sys.modules`, so that its classes travel to the workers whole."""
    file, _, class_name = name.rpartition(":")
    if (spec := spec_from_file_location("own_agents", file)) is None or spec.loader is None:
        raise ValueError(f"Name the file and the class, as in my_rule.py:MyRule, not {name!r}.")
    spec.loader.exec_module(module := module_from_spec(spec))
    if not hasattr(module, class_name):
        raise ValueError(f"{file} has no class {class_name!r}.")
    return getattr(module, class_name)
