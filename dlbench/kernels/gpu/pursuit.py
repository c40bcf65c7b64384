"""OMP on the GPU: the choice of a kernel, and the products and memory that it needs."""

from __future__ import annotations

from functools import cache
from typing import Any

import cupy as cp
import numpy as np

from dlbench.kernels.arrays import Array, like
from dlbench.kernels.codes import Codes

from . import batches, block_omp, warp_omp
from .rows import normalised
from .warps import MAX_WARPS, WARP, blocks_for, fits_shared, spill

GRAM_SHARE = 0.25
"""The Gram matrix is formed only if it takes at most this share of the card's memory."""
MAX_BLOCKS = {"gram": 1 << 16, "residual": 1 << 12, "recode": 1 << 9}
"""Blocks take signals in turn. Few signals need recoding, and even an idle block takes time."""


@cache
def _card_bytes(device: int) -> int:
    return cp.cuda.Device(device).mem_info[1]


def _rounded_up(count: int, multiple: int) -> int:
    return blocks_for(count, multiple) * multiple


def omp(signals: Array, atoms: Array, sparsity: int, tolerance: float | None) -> Codes:
    atoms, real = like(atoms, signals), batches.real_of(signals)
    n_atoms, n_features = atoms.shape
    padded = _rounded_up(n_atoms, warp_omp.ALIGNMENT)
    if not (in_registers := warp_omp.fits(padded, sparsity, real)):
        padded = _rounded_up(n_atoms, block_omp.ALIGNMENT)
    unit, factors = normalised(atoms, padded, np.finfo(real).tiny)
    gram_bytes = padded**2 * atoms.itemsize if sparsity > 1 else 0
    has_gram = in_registers or gram_bytes <= GRAM_SHARE * _card_bytes(cp.cuda.runtime.getDevice())
    gram = unit.dot(unit.T) if has_gram and sparsity > 1 else unit

    def code(batch: Array) -> Codes:
        correlations = batch.dot(unit.T) if has_gram else unit
        codes, doubtful = batches.unfilled(batch, sparsity, n_atoms), cp.zeros(len(batch) + 1, "i")
        outputs = doubtful, codes.indices, codes.values
        if in_registers:
            inputs = batch, correlations, gram, factors, batches.squared_limit(tolerance, real)
            kernel, warps = warp_omp.kernel_for(padded, sparsity, real), warp_omp.WARPS
            kernel(blocks_for(len(batch), warps), warps * WARP, *inputs, *outputs)
        elif has_gram:
            _by_blocks("gram", (batch, unit, correlations, gram, factors), tolerance, outputs)
        else:
            _by_blocks("residual", (batch, atoms, unit, unit, factors), tolerance, outputs)
        if real is np.float32:
            _by_blocks("recode", (batch, atoms, unit, unit, factors), tolerance, outputs)
        return codes

    items = padded * has_gram + n_features + 2 * sparsity
    return batches.in_batches(code, signals, items, trim=tolerance is not None)


def _by_blocks(
    route: block_omp.Route, inputs: tuple[Array, ...], tolerance: float | None, outputs: Any
) -> None:
    """Launch `block_omp`. A route ignores the inputs that only the others need."""
    (count, n_features), n_atoms = inputs[0].shape, len(inputs[1])
    real: Any = np.float64 if route == "recode" else batches.real_of(inputs[0])
    items, itemsize = block_omp.scratch_items(outputs[-1].shape[1]), np.dtype(real).itemsize
    shared = fits_shared(items, real)
    spilt, residual = (0 if shared else items), (0 if route == "gram" else n_features)
    affordable = max(batches.BATCH_BYTES // (itemsize * max(spilt + residual, 1)), 1)
    blocks = min(count, MAX_BLOCKS[route], affordable)
    warps = min(blocks_for(n_atoms, block_omp.ALIGNMENT if route == "gram" else WARP), MAX_WARPS)
    scratch = spill(blocks, spilt, real), spill(blocks, residual, real)
    arguments = *inputs, batches.squared_limit(tolerance, real), *scratch, *outputs
    kernel = block_omp.kernel_for(route, real, shared)
    kernel(blocks, warps * WARP, *arguments, shared_bytes=items * itemsize if shared else 0)
