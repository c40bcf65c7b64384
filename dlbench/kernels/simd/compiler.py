"""How CPU kernels are compiled."""

from __future__ import annotations

import gc
import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba

from .cache import KernelCache
from .inlining import OPTIONS, KernelLibrary, inlined

# The vector types extend Numba itself, so a kernel depends on them without naming them. The stamp
# therefore covers every file under kernels/.
_SOURCES = sorted(Path(__file__).parents[1].rglob("*.py"))
_STAMP = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:8]
if numba.core.config.BOUNDSCHECK:
    _STAMP += "_checked"


class _Pipeline(numba.core.compiler.Compiler):
    """Numba's usual steps for a kernel, with the garbage collector paused."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = KernelLibrary(function.__qualname__)
        self.state.library.enable_object_caching()
        collecting = gc.isenabled()
        gc.disable()  # it would walk the compiler's millions of objects again and again
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    function.__qualname__ += f"_{_STAMP}"  # Numba names the cache's files after this
    compiled = numba.njit(function, nogil=True, pipeline_class=_Pipeline, **OPTIONS)
    with suppress(RuntimeError):  # nowhere to write: compile in each process
        compiled._cache = KernelCache(function)  # as `enable_caching` does with Numba's own
    return cast(F, compiled)


def routine[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call, and that is inlined into them.

    It may not allocate arrays, because it is compiled without reference counting.
    """
    return cast(F, inlined(function, allocates=False))


def allocator[F: Callable[..., Any]](function: F) -> F:
    """As `routine`, for a function that allocates arrays. Only kernels and allocators call it."""
    return cast(F, inlined(function, allocates=True))
