"""Peak memory, as the operating system counts it, so that it covers every library alike."""

from __future__ import annotations

import ctypes
import re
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
