"""Refuse at once what the system would grant, only to kill the process when it is used."""

import contextlib
from pathlib import Path

import psutil

NEGLIGIBLE_BYTES = 10_000_000
# A container's cap, of which psutil knows nothing.
CAP_FILE = Path("/sys/fs/cgroup/memory.max")


def check_memory(what: str, n_bytes: int, remedy: str) -> None:
    if n_bytes > NEGLIGIBLE_BYTES and n_bytes > (free := free_bytes()):
        needed = f"{n_bytes / 1e9:,.1f} GB" if n_bytes < 1e18 else "over a billion GB"
        raise MemoryError(f"{what} needs {needed}, and {free / 1e9:,.1f} GB are free. {remedy}")


def free_bytes() -> int:
    process, limits = psutil.Process(), [psutil.virtual_memory().available]
    with contextlib.suppress(OSError, ValueError):
        limits.append(int(CAP_FILE.read_text()) - process.memory_info().rss)
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        limits.append(cap - process.memory_info().vms)
    return max(min(limits), 0)
