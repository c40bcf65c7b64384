"""The primitives on CuPy arrays: sizes, scratch memory and launches."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import cupy as cp
import numpy as np

from dlbench.kernels.arrays import Array, like, precision, unit_rows, unit_rows_or
from dlbench.kernels.codes import Codes
from dlbench.kernels.rounding import ANCHOR, polar_scales

from . import basis_kernels as basis_kernels
from . import omp_kernel, product_kernels
from .warps import WARP

BATCH_BYTES = 1 << 29
"""The working memory of one batch of signals."""
MAX_GRAM_BYTES = 1 << 31


def _launch(kernel: Any, items: int, per_block: int, threads: int, *arguments: Any) -> None:
    if items:
        kernel((-(-items // per_block),), (threads,), arguments)


def _real(array: Array) -> Any:
    return precision(array).type


def _spill(items: int, real: Any) -> Array:
    return cp.empty(max(items, 1), real)


def _energies(rows: Array) -> Array:
    return (rows * rows).sum(axis=1)


def _limit(tolerance: float | None, real: Any) -> Any:
    return real(min((tolerance or 0.0) ** 2, float(np.finfo(real).max)))


def _in_batches(
    code: Callable[[Array, Codes], None],
    signals: Array,
    empty: tuple[int, int],
    items: int,
    trim: bool,
) -> Codes:
    """Call `code(batch, codes)` on batches that fit in BATCH_BYTES, and return all the codes.

    `empty` is the codes' (width, n_atoms), and `items` the floats of working memory that one signal
    needs. With `trim`, trailing slots that no signal uses are dropped.
    """
    step, parts = max(1, BATCH_BYTES // (precision(signals).itemsize * items)), []
    for start in range(0, max(len(signals), 1), step):
        batch = like(signals[start : start + step], signals)
        part = Codes.empty(batch, *empty)
        if len(batch):
            code(batch, part)
        parts.append(part.trimmed() if trim else part)
    return Codes.stack(parts)


def omp(signals: Array, atoms: Array, sparsity: int, tolerance: float | None) -> Codes:
    real, (n_atoms, n_features) = _real(signals), atoms.shape
    atoms, factors = unit_rows(like(atoms, signals))
    stored = n_atoms**2 * atoms.itemsize <= MAX_GRAM_BYTES
    table = atoms @ atoms.T if stored else cp.ascontiguousarray(atoms.T)
    kernel, scratch = omp_kernel.pursuit_kernel(real, sparsity, 0 if stored else n_features, stored)

    def code(batch: Array, codes: Codes) -> None:
        inputs = batch @ atoms.T, _energies(batch), table, factors, _limit(tolerance, real)
        outputs = _spill(scratch * len(batch), real), codes.indices, codes.values
        _launch(kernel, len(batch), omp_kernel.WARPS, omp_kernel.WARPS * WARP, *inputs, *outputs)

    items = n_atoms + scratch + 2 * n_features
    return _in_batches(code, signals, (sparsity, n_atoms), items, tolerance is not None)


def omp_separable(
    signals: Array, left: Array, right: Array, sparsity: int, tolerance: float | None
) -> Codes:
    return omp(signals, cp.kron(like(left, signals), like(right, signals)), sparsity, tolerance)


def omp_composite(
    signals: Array, first: Array, second: Array, sparsity: int, tolerance: float | None
) -> Codes:
    raise NotImplementedError("Composite dictionaries are coded on the CPU only.")


def _keep(
    batch: Array, bases: Array, assignment: Array, tolerance: float | None, codes: Codes
) -> None:
    """Fill `codes` with each signal's largest coefficients in its assigned basis."""
    real, warps = _real(batch), basis_kernels.KEEP_WARPS
    kernel, scratch = basis_kernels.keep_kernel(real, codes.values.shape[1], bases.shape[1])
    inputs = batch, cp.ascontiguousarray(bases.transpose(0, 2, 1)), assignment.astype(np.int64)
    outputs = _spill(scratch * len(batch), real), codes.indices, codes.values
    _launch(kernel, len(batch), warps, warps * WARP, *inputs, _limit(tolerance, real), *outputs)


def select(signals: Array, bases: Array, sparsity: int, tolerance: float | None) -> Codes:
    bases, real = like(bases, signals), _real(signals)
    (n_bases, size, _), threads = bases.shape, basis_kernels.SCORE_THREADS
    kernel, scratch = basis_kernels.score_kernel(real, sparsity, size)

    def code(batch: Array, codes: Codes) -> None:
        counts, left = (cp.empty((n_bases, len(batch)), kind) for kind in (np.int32, real))
        inputs = bases.reshape(-1, size) @ batch.T, _energies(batch), _limit(tolerance, real)
        grid = -(-len(batch) // threads), n_bases
        kernel(grid, (threads,), (*inputs, _spill(scratch * left.size, real), counts, left))
        if tolerance is not None:
            left = cp.where(counts == counts.min(axis=0), left, np.inf)
        _keep(batch, bases, left.argmin(axis=0), tolerance, codes)

    items = n_bases * (size + scratch + 3) + 2 * size
    return _in_batches(code, signals, (sparsity, n_bases * size), items, tolerance is not None)


def select_assigned(signals: Array, bases: Array, assignment: Array, sparsity: int) -> Codes:
    codes = Codes.empty(signals, sparsity, len(bases) * bases.shape[1])
    _keep(like(signals, signals), like(bases, signals), assignment, None, codes)
    return codes


def polar(matrices: Array, anchors: Array) -> Array:
    real, (count, size, _) = _real(matrices), matrices.shape
    factors = like(anchors, matrices).reshape(count, -1).copy()
    unit, inverse_norms = unit_rows(matrices.reshape(count, -1))
    starts = unit + real(ANCHOR[factors.itemsize]) * factors
    kernel, scratch = basis_kernels.polar_kernel(real, size)
    threads = min(512, -(-size * size // WARP) * WARP)
    scales = _scales(real, cp.cuda.runtime.getDevice())
    _launch(kernel, count, 1, threads, starts, scales, _spill(scratch * count, real), factors)
    return cp.where(
        inverse_norms[:, None, None] > 0, factors.reshape(matrices.shape), like(anchors, matrices)
    )


@cache
def _scales(real: Any, device: int) -> Array:
    return cp.asarray(np.array(polar_scales(np.dtype(real).itemsize), real))


def _add_atoms(out: Array, codes: Codes, atoms: Array, sign: int) -> None:
    arguments = out, codes.indices, codes.values, like(atoms, out), out.dtype.type(sign)
    _launch(
        product_kernels.add_atoms,
        out.size,
        product_kernels.THREADS,
        product_kernels.THREADS,
        *arguments,
    )


def decode(codes: Codes, atoms: Array, minuend: Array | None) -> Array:
    if minuend is None:
        out = cp.zeros((len(codes), atoms.shape[1]), codes.values.dtype)
    else:
        out = minuend.astype(codes.values.dtype, order="C")
    _add_atoms(out, codes, atoms, 1 if minuend is None else -1)
    return out


def correlate(codes: Codes, signals: Array) -> Array:
    sums = cp.zeros(codes.n_atoms * signals.shape[1], codes.values.dtype)
    arguments = sums, codes.indices, codes.values, like(signals, sums)
    _launch(
        product_kernels.add_signals,
        signals.size,
        product_kernels.THREADS,
        product_kernels.THREADS,
        *arguments,
    )
    return sums.reshape(codes.n_atoms, -1)


def sweep(residual: Array, atoms: Array, codes: Codes, group: int) -> tuple[Array, Codes]:
    atoms, indices, n_atoms = like(atoms, residual), codes.indices, len(atoms)
    values = cp.zeros_like(codes.values)
    for first in range(0, n_atoms, group):
        part = codes
        if group < n_atoms:
            inside = (indices >= first) & (indices < first + group)
            part = Codes(indices, codes.values * inside, n_atoms)
        # No signal in `part` uses an atom outside the group, so those stay as they are.
        energies = cp.zeros(n_atoms, atoms.dtype)
        cp.add.at(energies, indices, part.values * part.values)
        fitted = unit_rows_or(correlate(part, residual) + energies[:, None] * atoms, atoms)
        arguments = residual, fitted, (fitted * atoms).sum(axis=1), indices, part.values, values
        _launch(
            product_kernels.refit_values,
            len(codes),
            product_kernels.THREADS // WARP,
            product_kernels.THREADS,
            *arguments,
        )
        if first + group < n_atoms:
            _add_atoms(residual, part, atoms, 1)
            _add_atoms(residual, Codes(indices, values * inside, n_atoms), fitted, -1)
        atoms = fitted
    return atoms, Codes(indices, values, n_atoms)


def _items(corners: Array, lines: Array, width: int) -> Array:
    """Where each patch's items lie in the flattened array."""
    offsets = (cp.asarray(lines)[:, None] + cp.arange(width)).ravel()
    return cp.asarray(corners)[:, None] + offsets


def cut(image: Array, corners: Array, lines: Array, width: int) -> tuple[Array, Array]:
    patches = like(image, image).ravel()[_items(corners, lines, width)]
    shifted = patches - patches[:, :1]
    shift = shifted.mean(axis=1)
    return shifted - shift[:, None], patches[:, 0] + shift


def paste(image: Array, corners: Array, lines: Array, patches: Array, means: Array) -> None:
    items = _items(corners, lines, patches.shape[1] // len(lines))
    cp.add.at(image.ravel(), items, patches + means[:, None])


def self_test() -> None:
    """Run a matrix product and a kernel of ours, and check the answer."""
    codes = omp(cp.asarray(np.array([[1, 3]], np.float32)), cp.eye(2, dtype=np.float32), 1, None)
    if (found := codes.to_scipy().toarray().tolist()) != [[0, 3]]:
        raise RuntimeError(f"a test kernel gave {found}")
