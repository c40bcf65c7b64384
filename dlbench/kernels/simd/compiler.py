"""How CPU kernels are compiled."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba

from .cache import KernelCache

# The vector types extend Numba itself, so a kernel depends on them without naming them. The stamp
# therefore covers every file under kernels/.
_SOURCES = sorted(Path(__file__).parents[1].rglob("*.py"))
_STAMP = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:8]
if numba.core.config.BOUNDSCHECK:
    _STAMP += "_checked"


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    function.__qualname__ += f"_{_STAMP}"  # Numba names the cache's files after this
    compiled = numba.njit(function, nogil=True, error_model="numpy", fastmath={"contract"})
    with suppress(RuntimeError):  # nowhere to write: compile in each process
        compiled._cache = KernelCache(function)  # as `enable_caching` does with Numba's own
    return cast(F, compiled)


def routine[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call, and that is inlined into them.

    It may not allocate arrays, because it is compiled without reference counting.
    """
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "forceinline": True}
    return cast(F, numba.njit(function, error_model="numpy", fastmath={"contract"}, **options))
