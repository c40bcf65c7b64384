"""How CPU kernels are compiled."""

from __future__ import annotations

import gc
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import event

from dlbench.kernels import compiling

from .cache import KernelCache
from .inlining import OPTIONS, KernelLibrary, Pipeline, Routine


class _KernelPipeline(Pipeline):
    """The steps for a kernel, announced, and with the garbage collector paused."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = KernelLibrary(function.__qualname__)
        self.state.library.enable_object_caching()
        collecting = gc.isenabled()
        gc.disable()  # it would walk the compiler's millions of objects again and again
        compiling.announce()
        try:
            with event.trigger_event(compiling.EVENT):
                return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(function, nogil=True, pipeline_class=_KernelPipeline, **OPTIONS)
    compiled._cache = KernelCache(function)  # as `enable_caching` does with Numba's own
    return cast(F, compiled)


def routine[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call, and that is inlined into them.

    It may not allocate arrays, because it is compiled without reference counting.
    """
    return cast(F, Routine(function, allocates=False))


def allocator[F: Callable[..., Any]](function: F) -> F:
    """As `routine`, for a function that allocates arrays. Only kernels and allocators call it."""
    return cast(F, Routine(function, allocates=True))
