"""Peak memory. On the host the operating system counts it, so it covers every library alike."""

from __future__ import annotations

import ctypes
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def _kilobytes(name: str) -> int:
    return int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def watch() -> Callable[[], float | None]:
    """Return a function that gives the peak growth of memory since this call, in MB.

    The function gives None where that cannot be measured, as on systems other than Linux.
    """
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return lambda: None
    with suppress(AttributeError):  # freed memory that the C library kept would hide new use
        ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    start = _kilobytes("VmRSS")
    return lambda: max(_kilobytes("VmHWM") - start, 0) * 1024 / 1e6


def watch_card() -> Callable[[], float | None]:
    """As `watch`, for the memory that CuPy and PyTorch take from the current card.

    Each keeps a pool that only grows, so once its idle blocks are freed, its size marks the peak.
    """
    pool, torch = sys.modules["cupy"].get_default_memory_pool(), sys.modules.get("torch")

    def taken() -> int:
        return pool.total_bytes() + (torch.cuda.memory_reserved() if torch else 0)

    pool.free_all_blocks()
    if torch:
        torch.cuda.empty_cache()
    start = taken()
    return lambda: max(taken() - start, 0) / 1e6
