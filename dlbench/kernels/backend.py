"""What a device must provide. `cpu` and `gpu` both do, and `dispatch` documents each function."""

from __future__ import annotations

from functools import cache
from typing import Protocol

from .arrays import Array, on_gpu
from .codes import Codes


class Backend(Protocol):
    """The primitives of one device. `sparsity` is always a number that the shapes allow."""

    def omp(
        self, signals: Array, atoms: Array, sparsity: int, tolerance: float | None
    ) -> Codes: ...

    def omp_separable(
        self, signals: Array, left: Array, right: Array, sparsity: int, tolerance: float | None
    ) -> Codes: ...

    def omp_composite(
        self, signals: Array, first: Array, second: Array, sparsity: int, tolerance: float | None
    ) -> Codes: ...

    def select(
        self, signals: Array, bases: Array, sparsity: int, tolerance: float | None
    ) -> Codes: ...

    def select_assigned(
        self, signals: Array, bases: Array, assignment: Array, sparsity: int
    ) -> Codes: ...

    def decode(self, codes: Codes, atoms: Array, minuend: Array | None) -> Array:
        """Codes times atoms; or, given a `minuend`, that minus this product."""

    def correlate(self, codes: Codes, signals: Array) -> Array: ...

    def sweep(
        self, residual: Array, atoms: Array, codes: Codes, group: int
    ) -> tuple[Array, Codes]: ...

    def polar(self, matrices: Array, anchors: Array) -> Array: ...

    def cut(
        self, image: Array, shape: tuple[int, int], tops: Array, lefts: Array
    ) -> tuple[Array, Array]: ...

    def paste(
        self,
        image: Array,
        shape: tuple[int, int],
        tops: Array,
        lefts: Array,
        patches: Array,
        means: Array,
    ) -> None: ...


def backend_for(array: Array) -> Backend:
    """The back end of the device that holds `array`."""
    return _backend(on_gpu(array))


@cache
def _backend(use_gpu: bool) -> Backend:
    """Numba and CuPy take long to import, so each back end is imported on first use."""
    if use_gpu:
        from . import gpu

        return gpu
    from . import cpu

    return cpu
