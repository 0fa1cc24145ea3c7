"""An experiment's YAML file, as data that knows its lines."""

import os
import re
from pathlib import Path
from typing import Any

import yaml

from rlnotes_envs.text_files import read_text
from rlnotes_zoo.comparing.experiment import KEYS, Experiment
from rlnotes_zoo.comparing.places import ExperimentError, Place, at, table_at

MOST_BYTES, MOST_VALUES, DEEPEST = 200_000, 50_000, 20
# YAML 1.2's. In 1.1, which PyYAML follows, 1e-3 is text, 010 is 8, 1:30 is 90 and "no" is false.
_PLAIN_VALUES = {
    "null": r"~|null|Null|NULL|None|none|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?[0-9][0-9_]*",
    "float": r"[-+]?(\.[0-9]+|[0-9][0-9_]*(\.[0-9]*)?)([eE][-+]?[0-9]+)?|[-+]?\.(inf|Inf|INF)",
    "merge": r"<<",
}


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
        self._marks: dict[Place, yaml.Mark] = {}
        if not path.is_file():
            raise FileNotFoundError(f"There is no experiment file {path}.")
        if path.stat().st_size > MOST_BYTES:
            raise ExperimentError(f"{path} is too large: an experiment has at most {MOST_BYTES:,} bytes.")
        with at():
            # PyYAML stumbles over what nobody can see: a tab at a line's end, or a web page's fixed space.
            text = "\n".join(line.rstrip() for line in read_text(path).replace("\xa0", " ").splitlines())
        try:
            loader = _Loader(text)
            if (root := loader.get_single_node()) is None:
                raise ExperimentError(f"{path} is empty. It needs at least env and agents.")
            self._note_places(root, (), root.start_mark)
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
        """An error in the file gets the line of its place, or of the nearest one around it."""
        changes = table_at(changes, (), KEYS)
        try:
            return Experiment.of(_changed(self._with_maps_found(table_at(self._data, (), KEYS)), changes))
        except ExperimentError as error:
            place = error.place
            change = changes.get(str(place[0])) if place else None
            if change is not None and (
                not isinstance(change, dict) or not change.keys().isdisjoint(place[1:2])
            ):
                raise
            while place not in self._marks:
                place = place[:-1]
            raise ExperimentError(f"{self._name(self._marks[place])}: {error}", error.place) from None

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

    def _note_places(self, node: yaml.Node, place: Place, mark: Any) -> None:
        """An alias counts each time, so that a short file cannot stand for an endless one."""
        if place in self._marks:
            raise ExperimentError(f"{self._name(mark)}: {place[-1]} is there twice. Keep one.")
        self._marks[place] = mark
        if len(self._marks) > MOST_VALUES or len(place) > DEEPEST:
            raise ExperimentError(
                f"{self._name(mark)}: an experiment has at most {MOST_VALUES:,} values, {DEEPEST} deep."
            )
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self._note_places(item, (*place, index), item.start_mark)
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise ExperimentError(f"{self._name(key.start_mark)}: a key must be a name.")
                self._note_places(value, (*place, key.value), key.start_mark)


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
