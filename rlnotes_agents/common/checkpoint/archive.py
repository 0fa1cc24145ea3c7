"""The checkpoint file: SB3's zip layout, with data in place of pickles."""

import io
import json
import os
import pickle
import zipfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.utils import get_system_info

from rlnotes_agents.common.checkpoint import migration
from rlnotes_agents.common.checkpoint.encoding import (
    Arrays,
    ForeignObjectError,
    decode,
    decode_state,
    encode,
    encode_state,
)
from rlnotes_agents.common.checkpoint.torch_state import LAYOUTS
from rlnotes_agents.common.files import replacing
from rlnotes_agents.common.memory import check_memory

FORMAT_VERSION = 2
HEADER = "rlnotes.json"
LEARNED = "learned_attributes"
# We compress nothing, so only a file that somebody has packed anew grows at all.
MOST_BYTES_GAINED = 10**9
# As Python objects, at worst.
JSON_GROWTH = 50
File = str | os.PathLike[str] | IO[bytes] | io.BufferedIOBase


class CheckpointError(ValueError):
    """A file cannot be loaded."""


class Checkpoint(NamedTuple):
    agent: str
    attributes: dict[str, Any]
    parameters: dict[str, Any]


def write(file: File, checkpoint: Checkpoint, suffix: str = ".zip") -> None:
    """To a path, the write is atomic. As in SB3, `suffix` is added to a name with none."""
    if not isinstance(file, str | os.PathLike):
        return _write_zip(file, checkpoint)
    with replacing(path_for_writing(Path(file), suffix)) as draft:
        return _write_zip(draft, checkpoint)


def path_for_writing(path: Path, suffix: str = ".zip") -> Path:
    path = path.expanduser()
    return path if path.suffix and not path.is_dir() else Path(f"{path}{suffix}")


def read(
    file: File, agent: str, custom_objects: Mapping[str, Any], print_info: bool = False, suffix: str = ".zip"
) -> Checkpoint:
    """A checkpoint of the agent with this name."""
    with _opened(file, suffix) as archive:
        header = _read_header(archive, file)
        if header["agent"] != agent:
            raise CheckpointError(
                f"{name_of(file)} holds a {header['agent']}, not a {agent}. Use {header['agent']}.load(), "
                "or copy its parameters into your agent with set_parameters()."
            )
        if print_info:
            print(f"Saved with:\n{archive.read('system_info.txt').decode()}\nNow:\n{_system_info()}")
        arrays = _read_arrays(archive)
        attributes = {
            name: custom_objects[name]
            if name in custom_objects
            else _decode(name, data, arrays, custom_objects)
            for name, data in _read_attributes(archive, header, file).items()
        }
        if header["format"] == 1:
            migration.add_normalizer(
                attributes, Path(archive.filename) if isinstance(archive.filename, str) else None
            )
        return Checkpoint(
            header["agent"], attributes, _read_parameters(archive, file, arrays, custom_objects)
        )


def agent_in(file: File) -> str:
    """The name of the agent that a checkpoint holds."""
    with _opened(file) as archive:
        return str(_read_header(archive, file)["agent"])


def read_parameters(file: File, learned: Collection[str] = ()) -> dict[str, Any]:
    """The state dicts, from our checkpoints or from SB3's, and under `LEARNED` any of these attributes."""
    with _opened(file) as archive:
        if HEADER not in archive.namelist():
            return _read_parameters(archive, file, {}, {})
        saved, arrays = _read_attributes(archive, _read_header(archive, file), file), _read_arrays(archive)
        parameters = _read_parameters(archive, file, arrays, {})
        parameters.pop(LAYOUTS, None)
        if names := saved.keys() & learned:
            parameters[LEARNED] = {name: _decode(name, saved[name], arrays, {}) for name in names}
        return parameters


def name_of(file: File) -> str:
    return os.fspath(file) if isinstance(file, str | os.PathLike) else str(getattr(file, "name", "The file"))


def damaged(file: File, error: Exception) -> CheckpointError:
    return CheckpointError(
        f"{name_of(file)} is damaged, cut off or no checkpoint ({type(error).__name__}: {error}). "
        "Copy it again, or load an earlier one."
    )


def needs_own(name: str, error: ForeignObjectError) -> CheckpointError:
    return CheckpointError(
        f"The saved {name} needs your own {error}, and a checkpoint holds no code. "
        f'Pass custom_objects={{"{error}": ...}}, or replace the whole "{name}" there.'
    )


def _write_zip(target: Any, checkpoint: Checkpoint) -> None:
    arrays: Arrays = {}
    data = json.dumps(encode(checkpoint.attributes, arrays))
    states = encode_state(checkpoint.parameters, arrays)
    with zipfile.ZipFile(target, "w") as archive:
        archive.writestr(HEADER, json.dumps({"format": FORMAT_VERSION, "agent": checkpoint.agent}))
        archive.writestr("data", data)
        for name, array in arrays.items():
            with archive.open(f"arrays/{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
        for name, state in states.items():
            # torch turns a full disk into an error about its own internals, so it writes to memory.
            serialized = io.BytesIO()
            torch.save(state, serialized)
            archive.writestr(f"{name}.pth", serialized.getbuffer())
        archive.writestr("_stable_baselines3_version", stable_baselines3.__version__)
        archive.writestr("system_info.txt", _system_info())


@contextmanager
def _opened(file: File, suffix: str = ".zip") -> Iterator[zipfile.ZipFile]:
    with _stream(file, suffix) as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                _check_size(archive, stream.seek(0, os.SEEK_END), file)
                yield archive
        except CheckpointError, MemoryError:
            raise
        except Exception as error:
            stream.seek(0)
            if stream.read(2) in (b"\x80\x04", b"\x80\x05"):
                raise _pickle_error(file) from None
            raise damaged(file, error) from error


def _check_size(archive: zipfile.ZipFile, n_bytes: int, file: File) -> None:
    members = archive.infolist()
    if (unpacked := sum(member.file_size for member in members)) > n_bytes + MOST_BYTES_GAINED:
        raise CheckpointError(
            f"{name_of(file)} unpacks to {unpacked / 1e9:,.1f} GB, and the limit is "
            f"{MOST_BYTES_GAINED / 1e9:g} GB "
            "more than its own size. If you have compressed it, zip it again without compression."
        )
    as_json = sum(member.file_size for member in members if member.filename in ("data", HEADER))
    check_memory(f"Unpacked, {name_of(file)}", 2 * unpacked + JSON_GROWTH * as_json, "It may be damaged.")


@contextmanager
def _stream(file: File, suffix: str) -> Iterator[Any]:
    if not isinstance(file, str | os.PathLike):
        yield file
        return
    path = Path(file).expanduser()
    # save("cliff") writes cliff.zip, which must win over an unrelated file named cliff.
    candidates = [path, Path(f"{path}{suffix}")] if path.suffix else [Path(f"{path}{suffix}"), path]
    found = next(filter(Path.is_file, candidates), None)
    if found is None:
        raise FileNotFoundError(f"There is no checkpoint at {path} or {path}{suffix}.")
    with found.open("rb") as stream:
        yield stream


def _read_header(archive: zipfile.ZipFile, file: File) -> dict[str, Any]:
    if HEADER not in archive.namelist() and "_stable_baselines3_version" in archive.namelist():
        raise CheckpointError(
            f"{name_of(file)} was saved by SB3 and holds pickled code, which load() never runs. "
            "Build the agent, and read the weights with set_parameters(path)."
        )
    header: dict[str, Any] = json.loads(archive.read(HEADER))
    if header["format"] > FORMAT_VERSION:
        raise CheckpointError(
            f"{name_of(file)} has format {header['format']}, which is newer than this release's "
            f"{FORMAT_VERSION}. Upgrade rlnotes."
        )
    return header


def _read_attributes(archive: zipfile.ZipFile, header: dict[str, Any], file: File) -> dict[str, Any]:
    def refuse_pickles(entry: dict[str, Any]) -> dict[str, Any]:
        if ":serialized:" in entry:
            raise _pickle_error(file)
        return entry

    attributes = dict(json.loads(archive.read("data"), object_hook=refuse_pickles))
    return migration.upgraded_attributes(attributes) if header["format"] == 1 else attributes


def _read_arrays(archive: zipfile.ZipFile) -> Arrays:
    return {
        Path(name).stem: np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
        for name in archive.namelist()
        if name.endswith(".npy")
    }


def _decode(name: str, data: Any, arrays: Arrays, custom_objects: Mapping[str, Any]) -> Any:
    try:
        return decode(data, arrays, custom_objects)
    except ForeignObjectError as error:
        raise needs_own(name, error) from None


def _read_parameters(
    archive: zipfile.ZipFile, file: File, arrays: Arrays, custom_objects: Mapping[str, Any]
) -> dict[str, Any]:
    try:
        states = {
            name.removesuffix(".pth"): torch.load(io.BytesIO(archive.read(name)), "cpu", weights_only=True)
            for name in archive.namelist()
            if name.endswith(".pth")
        }
        return dict(decode_state(states, arrays, custom_objects))
    except pickle.UnpicklingError:
        raise _pickle_error(file) from None
    except ForeignObjectError as error:
        raise needs_own("state", error) from None


def _pickle_error(file: File) -> CheckpointError:
    return CheckpointError(
        f"{name_of(file)} holds pickled code, which rlnotes neither writes nor runs. "
        "Get a copy that rlnotes saved."
    )


@cache
def _system_info() -> str:
    return get_system_info(print_info=False)[1]
