"""How CPU kernels are compiled and cached."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

_SOURCES = [*sorted(Path(__file__).parent.glob("*.py")), Path(__file__).parents[1] / "limits.py"]
_STAMP = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:8]
_STAMP += "_checked" * bool(numba.core.config.BOUNDSCHECK)


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    # Numba's cache watches only the function's own file. With the stamp in the cached name,
    # a change to a routine in another file cannot leave stale machine code in use.
    function.__qualname__ += f"_{_STAMP}"
    compiled = numba.njit(function, nogil=True, error_model="numpy", fastmath={"contract"})
    with suppress(RuntimeError):  # nowhere to write: compile in each process
        compiled.enable_caching()
    return cast(F, compiled)


def routine(function: F) -> F:
    """Compile a function that kernels call. It may not allocate, and so counts no references."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "forceinline": True}
    return cast(F, numba.njit(function, error_model="numpy", fastmath={"contract"}, **options))
