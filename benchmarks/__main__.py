"""`python -m benchmarks [WORD ...]` runs the cases whose names hold a word; by default, all short ones."""

import importlib
import pkgutil
import sys
from pathlib import Path

from rich.console import Console
from rich.table import Table

from benchmarks.measuring import CASES


def main(words):
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if module.name.endswith(("_speed", "_scores")):
            importlib.import_module(f"benchmarks.{module.name}")
    chosen = [
        name
        for name, case in CASES.items()
        if (any(word in name for word in words) if words else not case.is_long)
    ]
    if not chosen:
        return f"No case matches. The cases are: {', '.join(CASES)}."
    console, missed = Console(markup=False, width=None if sys.stdout.isatty() else 160), 0
    for name in chosen:
        table = Table(
            "Work", "rlnotes", "Peer", "Result", "Target", "", title=name, title_justify="left", box=None
        )
        for result in CASES[name].run():
            if isinstance(result, Table):
                table, table.title = result, name
                continue
            *cells, is_met = result
            table.add_row(*cells, "" if is_met is None else "met" if is_met else "MISSED")
            missed += is_met is not None and not is_met
        console.print(table, "")
    if not words:
        console.print("Left out, as long:", ", ".join(name for name in CASES if name not in chosen))
    return f"{missed} targets missed." if missed else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
