"""OMP on the GPU: the choice of a kernel, and the products and memory that it needs."""

from __future__ import annotations

from functools import cache
from typing import Any, Literal, TypeAlias

import cupy as cp
import numpy as np

from dlbench.kernels.arrays import Array, like
from dlbench.kernels.codes import Codes

from . import batches, block_omp, screened_omp, warp_omp
from .block_steps import scratch_items
from .rows import normalised
from .warps import ARGMAX_ITEMS, MAX_WARPS, WARP, blocks_for, fits_shared, spill

Route: TypeAlias = Literal["warp", "block", "screened"]

ALIGNMENTS = {
    "warp": warp_omp.ALIGNMENT,
    "block": block_omp.ALIGNMENT,
    "screened": screened_omp.ALIGNMENT,
}
GRAM_SHARE = 0.25
"""The Gram matrix is formed only if it takes at most this share of the card's memory."""
CODING_BLOCKS, RECODING_BLOCKS = 1 << 16, 1 << 9
"""The most blocks of `block_omp`. Few signals need recoding, and even an idle block takes time."""

# The costs that decide between two routes, in seconds, estimated from an H100's data sheet and not
# measured. Either route gives the same codes.
BYTE, PRODUCT, HALF_PRODUCT = 2e-13, 4e-14, 3.5e-15
"""Reading a byte through the cache, and a multiply-add in float32 and in float16."""
SCREENED_STEP, SCREENED_LAUNCHES = 6e-9, 4.5e-5
"""The fixed cost of a screened step for each signal, and the least that a step takes for all."""


@cache
def _card_bytes(device: int) -> int:
    return cp.cuda.Device(device).mem_info[1]


def _padded(n_atoms: int, route: Route) -> int:
    return blocks_for(n_atoms, ALIGNMENTS[route]) * ALIGNMENTS[route]


def choose_route(count: int, atoms: Array, sparsity: int, has_tolerance: bool) -> Route:
    (n, p), s, itemsize = atoms.shape, sparsity, atoms.itemsize
    if warp_omp.fits(_padded(n, "warp"), s, atoms.dtype):
        return "warp"
    gram = n * n if s > 1 else 0
    if gram * itemsize > GRAM_SHARE * _card_bytes(cp.cuda.runtime.getDevice()):
        return "screened"
    by_gram = BYTE * count * n * s * s / 2 * itemsize + PRODUCT * p * (gram + count * n)
    step = SCREENED_STEP + BYTE * (s * p * itemsize + 6 * n) + HALF_PRODUCT * n * p
    # Under a tolerance, most signals stop long before `sparsity`, and the screen waits for all.
    is_cheaper = not has_tolerance and s * max(count * step, SCREENED_LAUNCHES) < by_gram
    return "screened" if is_cheaper else "block"


def omp(
    signals: Array, atoms: Array, sparsity: int, tolerance: float | None, route: Route | None = None
) -> Codes:
    atoms, real = like(atoms, signals), batches.real_of(signals)
    route = route or choose_route(len(signals), atoms, sparsity, bool(tolerance))
    n_atoms, n_features = atoms.shape
    padded, limit = _padded(n_atoms, route), batches.squared_limit(tolerance, real)
    screened = route == "screened"
    unit, factors = normalised(atoms, padded, np.finfo(real).tiny, np.float16 if screened else real)
    gram = unit if screened or sparsity == 1 else unit.dot(unit.T)

    def code(batch: Array) -> Codes:
        codes = (Codes.empty if screened else batches.unfilled)(batch, sparsity, n_atoms)
        doubtful = cp.zeros(len(batch) + 1, np.int32)
        outputs = doubtful, codes.indices, codes.values
        if screened:
            screened_omp.code(batch, atoms, unit, factors, limit, doubtful, codes)
        elif route == "block":
            _by_blocks(False, (batch, atoms, factors, batch.dot(unit.T), gram), tolerance, outputs)
        else:
            kernel, warps = warp_omp.kernel_for(padded, sparsity, real), warp_omp.WARPS
            inputs = batch, batch.dot(unit.T), gram, factors, limit
            kernel(blocks_for(len(batch), warps), warps * WARP, *inputs, *outputs)
        if real is np.float32:  # recoding reads no correlations and no Gram matrix
            _by_blocks(True, (batch, atoms, factors, atoms, atoms), tolerance, outputs)
        return codes

    items = padded // 2 + scratch_items(sparsity) + 2 * n_features if screened else padded
    items += n_features + 2 * sparsity
    return batches.in_batches(code, signals, items, trim=tolerance is not None)


def _by_blocks(
    recoding: bool, inputs: tuple[Array, ...], tolerance: float | None, outputs: tuple[Array, ...]
) -> None:
    (count, n_features), n_atoms = inputs[0].shape, len(inputs[1])
    real: Any = np.float64 if recoding else batches.real_of(inputs[0])
    items, itemsize = scratch_items(outputs[-1].shape[1]), np.dtype(real).itemsize
    shared = fits_shared(ARGMAX_ITEMS + items, real)
    spilt, residual = (0 if shared else items), (n_features if recoding else 0)
    affordable = max(batches.BATCH_BYTES // (itemsize * max(spilt + residual, 1)), 1)
    blocks = min(count, RECODING_BLOCKS if recoding else CODING_BLOCKS, affordable)
    warps = min(blocks_for(n_atoms, WARP if recoding else block_omp.ALIGNMENT), MAX_WARPS)
    scratch = spill(blocks, spilt, real), spill(blocks, residual, real)
    arguments = *inputs, batches.squared_limit(tolerance, real), *scratch, *outputs
    kernel = block_omp.kernel_for(recoding, real, shared)
    kernel(blocks, warps * WARP, *arguments, shared_bytes=(ARGMAX_ITEMS + items - spilt) * itemsize)
