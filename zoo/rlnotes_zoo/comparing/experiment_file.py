"""An experiment's YAML file, as data that knows its lines."""

import json
import os
import re
from pathlib import Path
from typing import Any

import yaml

from rlnotes_envs.text_files import read_text
from rlnotes_zoo.comparing.experiment import KEYS, Experiment
from rlnotes_zoo.comparing.source_location import ExperimentError, Location, at, table_at

MOST_BYTES, MOST_VALUES, DEEPEST = 200_000, 50_000, 20
# YAML 1.2's. In 1.1, which PyYAML follows, 1e-3 is text, 010 is 8, 1:30 is 90 and a name "no" is false.
_PLAIN_VALUES = {
    "null": r"~|null|Null|NULL|None|none|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9][0-9_]*",
    "float": r"[-+]?(\.[0-9]+|[0-9][0-9_]*(\.[0-9]*)?)([eE][-+]?[0-9]+)?|[-+]?\.(inf|Inf|INF)",
    "merge": r"<<",
}
# A map's key with the lines that belong to it; and a row, perhaps in a list, perhaps with a comment in words.
_MAP = re.compile(r"""^(( *)["']?layout["']? *:)(.*(?:\n(?:\2[- ].*| *#.*)?$)*)""", re.MULTILINE)
_CELLS = r"-+−#.SGXCFHE\d \t"
_ROW = re.compile(rf"( *(?:- +)?)([{_CELLS}]*)(?:(?<!\S)#.*[^{_CELLS}].*)?", re.IGNORECASE)


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: Any = {  # noqa: RUF012 - PyYAML's own way
        None: [
            (f"tag:yaml.org,2002:{tag}", re.compile(rf"(?:{text})\Z")) for tag, text in _PLAIN_VALUES.items()
        ]
    }

    def construct_decimal(self, node: yaml.ScalarNode) -> int:
        return int(node.value.replace("_", ""))


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_decimal)


class ExperimentFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._marks: dict[Location, yaml.Mark] = {}
        if not path.is_file():
            raise FileNotFoundError(f"There is no experiment file {path}.")
        if path.stat().st_size > MOST_BYTES:
            raise ExperimentError(f"{path} is too large: an experiment has at most {MOST_BYTES:,} bytes.")
        with at():
            # PyYAML stumbles over what nobody can see: a tab at a line's end, or a web page's fixed space.
            text = "\n".join(line.rstrip() for line in read_text(path).replace("\xa0", " ").splitlines())
        try:
            loader = _Loader(_MAP.sub(_with_rows_whole, text))
            if (root := loader.get_single_node()) is None:
                raise ExperimentError(f"{path} is empty. It needs at least env and agents.")
            self._note_locations(root, (), root.start_mark)
            self._data: Any = loader.construct_document(root)
        except ExperimentError:
            raise
        except yaml.MarkedYAMLError as error:
            cause = ", ".join(filter(None, (error.context, error.problem))).replace("'\\t'", "tab")
            raise ExperimentError(f"{self._name(error.problem_mark)}: {cause}.") from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise ExperimentError(
                f"{path}, line {line}: there is an invisible character. Type it anew."
            ) from None
        except (ValueError, LookupError, AttributeError, RecursionError) as error:
            raise ExperimentError(f"{path} holds a value that cannot be read ({error!s:.80}).") from None

    def experiment(self, changes: dict[str, Any]) -> Experiment:
        """An error in the file gets the line of its location, or of the nearest one around it."""
        changes = table_at(changes, (), KEYS)
        try:
            return Experiment.of(_changed(self._with_maps_found(table_at(self._data, (), KEYS)), changes))
        except ExperimentError as error:
            location = error.location
            change = changes.get(str(location[0])) if location else None
            if change is not None and (
                not isinstance(change, dict) or not change.keys().isdisjoint(location[1:2])
            ):
                raise
            while location not in self._marks:
                location = location[:-1]
            raise ExperimentError(f"{self._name(self._marks[location])}: {error}", error.location) from None

    def _with_maps_found(self, given: dict[str, Any]) -> dict[str, Any]:
        """A map beside the file is found from any folder."""
        for holder, key in ((given, "env"), (given.get("env_settings"), "layout")):
            if isinstance(holder, dict) and isinstance(name := holder.get(key), str):
                beside = self.path.parent / name.replace("\\", "/")
                if beside.suffix and os.path.isfile(beside):  # noqa: PTH113 - Path raises on long names
                    holder[key] = str(beside)
        return given

    def _name(self, mark: Any) -> str:
        return f"{self.path}, line {mark.line + 1}, column {mark.column + 1}"

    def _note_locations(self, node: yaml.Node, location: Location, mark: Any) -> None:
        """An alias counts each time, so that a short file cannot stand for an endless one."""
        if location in self._marks:
            raise ExperimentError(f"{self._name(mark)}: {location[-1]} is there twice. Keep one.")
        self._marks[location] = mark
        if len(self._marks) > MOST_VALUES or len(location) > DEEPEST:
            raise ExperimentError(
                f"{self._name(mark)}: an experiment has at most {MOST_VALUES:,} values, {DEEPEST} deep."
            )
        is_map = "layout" in location and isinstance(node, yaml.ScalarNode)
        if is_map and getattr(node, "style", None) != "|" and node.end_mark.line > node.start_mark.line:
            raise ExperimentError(
                f"{self._name(mark)}: YAML joins these lines into one row. Write them below `layout: |`."
            )
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self._note_locations(item, (*location, index), item.start_mark)
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise ExperimentError(f"{self._name(key.start_mark)}: a key must be a name.")
                self._note_locations(value, (*location, key.value), key.start_mark)


def _with_rows_whole(found: re.Match[str]) -> str:
    """YAML would take a wall for a comment, and join bare rows into one. The lines keep their number."""
    key, indent, (first, *rest) = found[1], found[2], found[3].split("\n")
    own = [first.lstrip(" >"), *(line for line in rest if "#" not in line[: len(indent) + 1])]
    rows = [row[2].strip() for row in map(_ROW.fullmatch, own) if row and "-" not in row[1]]
    if len(rows) == len(own) and "S" in (text := "\n".join(filter(None, rows))).upper():
        return f"{key} {json.dumps(text)}" + "\n" * len(rest)
    for index, row in enumerate(map(_ROW.fullmatch, rest)):
        if row and "-" in row[1] and "#" in row[2] and "|" not in first:
            rest[index] = row[1] + json.dumps(row[2].strip())
    return "\n".join([key + first, *rest])


def _changed(given: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """A change also replaces its alternative: steps the episodes, or a setting its line of the grid."""
    if not changes.keys().isdisjoint(("steps", "episodes")):
        given = {key: value for key, value in given.items() if key not in ("steps", "episodes")}
    merged = given | changes
    for part, rival in (("settings", "grid"), ("grid", "settings"), ("env_settings", "")):
        kept = table_at(given.get(part, {}), (part,)).items()
        merged[part] = {key: value for key, value in kept if key not in changes.get(rival, ())} | changes.get(
            part, {}
        )
    return merged
