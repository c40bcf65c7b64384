"""Which BLAS kernels a process should use, and which it has.

A library may bundle an OpenBLAS that is older than the processor. That one falls back to SSE, and
the library then looks half as fast as it is.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import threadpool_info

_VARIABLE = "OPENBLAS_CORETYPE"
_NEEDS = {
    "SkylakeX": ("avx512f", "avx512cd", "avx512bw", "avx512dq", "avx512vl"),
    "Haswell": ("avx2", "fma"),
}
"""OpenBLAS's names for its x86 kernels, best first, with the instructions that each needs."""
_lock = threading.RLock()


@cache
def best_environment() -> dict[str, str]:
    """The variable that gives any OpenBLAS the widest instructions here. Empty off x86."""
    from llvmlite.binding import get_host_cpu_features

    try:
        features = get_host_cpu_features()
    except RuntimeError:  # LLVM cannot tell on some processors, none of them x86
        return {}
    usable = [name for name, needs in _NEEDS.items() if all(map(features.get, needs))]
    return {_VARIABLE: usable[0]} if usable else {}


@contextmanager
def best_blas() -> Iterator[None]:
    """A context in which any OpenBLAS that an import loads uses this processor's best kernels."""
    with _lock:
        before = os.environ.get(_VARIABLE)
        os.environ.update(best_environment())
        try:
            yield
        finally:
            os.environ.pop(_VARIABLE, None)
            if before is not None:
                os.environ[_VARIABLE] = before


def loaded() -> str:
    """Every BLAS in this process, with its version and the kernels that it chose."""
    found = {
        " ".join(str(each[x]) for x in ("internal_api", "version", "architecture") if each.get(x))
        for each in threadpool_info()
        if each["user_api"] == "blas"
    }
    return "; ".join(sorted(found))
