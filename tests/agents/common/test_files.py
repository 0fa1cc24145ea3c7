import errno
import os
import signal
import time
from pathlib import Path

import pytest

from rlnotes_agents.common import files
from rlnotes_agents.common.files import finish_replacing, replacing, replacing_together
from rlnotes_agents.common.interrupts import ctrl_c_deferred, terminating_as_ctrl_c


def contents():
    return {path.name: path.read_text() for path in Path().iterdir()}


def write(path, text):
    with replacing(path) as draft:
        draft.write_text(text)


def test_a_draft_goes_once_its_writer_is_dead_and_no_sooner(monkeypatch):
    unfinished = replacing(Path("a"))
    (draft := unfinished.__enter__()).write_text("half")
    write(Path("b"), "whole")
    assert draft.exists()
    monkeypatch.setattr(files.psutil, "pid_exists", lambda pid: pid != os.getpid())
    for name, age in ((".draft-elsewhere-1-a", 60), (".draft-elsewhere-1-b", 2 * 24 * 3600)):
        Path(name).touch()
        os.utime(name, (time.time() - age,) * 2)
    write(Path("b"), "whole")
    assert contents() == {"b": "whole", ".draft-elsewhere-1-a": ""}


def test_a_full_disk_names_the_file_and_changes_none():
    def save(text):
        with replacing_together(Path()) as drafts:
            write(drafts / "a", text)
            with replacing(drafts / "b") as draft:
                draft.write_text(text)
                if text == "new":
                    raise OSError(errno.ENOSPC, "No space left on device")

    save("old")
    with pytest.raises(OSError, match=r"No space left on device: 'b'$"):
        save("new")
    assert contents() == {"a": "old", "b": "old"}


@pytest.mark.parametrize(("left", "expected"), [(".saving", "old"), (".saved", "new")])
def test_after_a_kill_the_files_are_all_old_or_all_new(left, expected):
    Path(left).mkdir()
    for name, text in {"a": expected, "b": "old", f"{left}/b": "new"}.items():
        Path(name).write_text(text)
    finish_replacing(Path())
    assert contents() == {"a": expected, "b": expected}


@pytest.fixture
def ignoring():
    earlier = {}
    yield lambda number: earlier.update({number: signal.signal(number, signal.SIG_IGN)})
    for number, handler in earlier.items():
        signal.signal(number, handler)


@pytest.mark.skipif(os.name != "posix", reason="needs SIGHUP")
def test_an_ending_waits_for_the_work_and_needs_no_ctrl_c_but_nohup_holds(ignoring):
    ignoring(signal.SIGINT)  # As a script does for what it starts with &.
    ignoring(signal.SIGHUP)
    done = []

    def work(number):
        with ctrl_c_deferred():
            signal.raise_signal(number)
            done.append(number)

    with terminating_as_ctrl_c():
        work(signal.SIGHUP)
        with pytest.raises(KeyboardInterrupt):
            work(signal.SIGTERM)
        work(signal.SIGTERM)
    assert done == [signal.SIGHUP, signal.SIGTERM, signal.SIGTERM]
