"""What a device must provide. `cpu` and `gpu` both do, and `dispatch` documents each function."""

from __future__ import annotations

from functools import cache
from typing import Protocol, cast

from .arrays import Array, on_gpu
from .codes import Codes


class Backend(Protocol):
    """The primitives of one device. `sparsity` is always a number that the shapes allow."""

    def omp(
        self, signals: Array, atoms: Array, sparsity: int, tolerance: float | None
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

    def usage(self, codes: Codes) -> Array: ...

    def energies(self, rows: Array) -> Array: ...

    def replace_atoms(
        self, atoms: Array, wasted: Array, signals: Array, errors: Array
    ) -> Array: ...

    def sweep(
        self, residual: Array, atoms: Array, codes: Codes, group: int
    ) -> tuple[Array, Codes]: ...

    def polar(self, matrices: Array, anchors: Array) -> Array: ...

    def cut(
        self, image: Array, corners: Array, lines: Array, width: int
    ) -> tuple[Array, Array]: ...

    def paste(
        self, image: Array, corners: Array, lines: Array, patches: Array, means: Array
    ) -> None: ...


class CpuBackend(Backend, Protocol):
    """The CPU also has primitives that the GPU lacks."""

    def omp(
        self,
        signals: Array,
        atoms: Array,
        sparsity: int,
        tolerance: float | None,
        owner: object = None,
    ) -> Codes: ...

    def shortlist_omp(
        self, signals: Array, atoms: Array, sparsity: int, positive: bool
    ) -> tuple[Codes, Array]:
        """The codes, and the rows of the signals that exact OMP must code again."""

    def code(
        self,
        signals: Array,
        atoms: Array,
        rule: str,
        sparsity: int | None,
        tolerance: float | None,
        penalty: float,
        positive: bool,
        mask: Array | None,
        ridge: float,
    ) -> Codes:
        """Any pursuit, or the lasso."""

    def omp_separable(
        self, signals: Array, left: Array, right: Array, sparsity: int, tolerance: float | None
    ) -> Codes: ...

    def omp_composite(
        self, signals: Array, first: Array, second: Array, sparsity: int, tolerance: float | None
    ) -> Codes: ...

    def refit_atoms(self, gram: Array, cross: Array, atoms: Array, positive: bool) -> Array: ...

    def usage_gram(self, codes: Codes) -> Array: ...


class GpuBackend(Backend, Protocol):
    def total_energies(self, *arrays: Array) -> Array:
        """Each contiguous array's sum of squares, on the host, for one round trip in all."""


def backend_for(array: Array) -> Backend:
    """The back end of the device that holds `array`."""
    return gpu_kernels() if on_gpu(array) else cpu_kernels()


# Numba and CuPy take long to import, so each back end is imported on first use.
@cache
def cpu_kernels() -> CpuBackend:
    from . import cpu

    return cpu


@cache
def gpu_kernels() -> GpuBackend:
    from .gpu.proven import ProvenKernels

    return cast(GpuBackend, ProvenKernels())
