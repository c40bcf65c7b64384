"""Telling a person at a terminal why dlbench has gone quiet."""

from __future__ import annotations

import sys
from functools import cache

EVENT = "dlbench:compile"
"""The Numba event that spans the compiling of a kernel, and not its loading from the cache."""


@cache
def announce() -> None:
    """Say that kernels are being compiled: once in a process, and never into a pipe or a log."""
    if sys.stderr is not None and sys.stderr.isatty():
        print(
            "dlbench is compiling kernels for this machine, and will keep them for next time. "
            "`dlbench compile` does all of them ahead.",
            file=sys.stderr,
            flush=True,
        )
