"""Checks on what a plugin returns, made before anything is computed from it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dlbench.kernels.arrays import Array, on_gpu, to_host
from dlbench.kernels.codes import Codes

from .errors import BadOutput


def checked_codes(codes: Any, shape: tuple[int, int], sparsity: int | None) -> Codes:
    """`codes` as `Codes`, if they have this shape, are finite, and are no denser than allowed."""
    if tuple(getattr(codes, "shape", ())) != shape:
        found = getattr(codes, "shape", type(codes).__name__)
        raise BadOutput(f"its codes must have shape {shape}, not {found}")
    if not isinstance(codes, Codes):
        codes = Codes.from_matrix(to_host(codes) if on_gpu(codes) else codes)
    if not codes.values.size:
        return Codes.empty(codes.values, 1, shape[1])
    if codes.indices.shape != codes.values.shape or not (
        0 <= int(codes.indices.min()) <= int(codes.indices.max()) < shape[1]
    ):
        raise BadOutput(f"its codes name atoms outside the dictionary's {shape[1]}")
    if not math.isfinite(float(codes.values.max()) - float(codes.values.min())):
        raise BadOutput("its codes hold NaN or infinite values")
    if (
        sparsity
        and codes.values.shape[1] > sparsity
        and (densest := int(codes.counts.max())) > sparsity
    ):
        raise BadOutput(
            f"a code has {densest} non-zeros, and the limit is {sparsity}. If it codes with an l1 "
            'penalty, give it `goals = ("penalty",)`'
        )
    return codes


def checked_estimate(estimate: Any, truth: Array) -> Array:
    """`estimate` on the host, if it is real, finite and of the same shape as `truth`."""
    array = to_host(estimate)
    if array.shape != truth.shape or array.dtype.kind not in "fiu":
        found = f"{type(estimate).__name__} of shape {array.shape} and type {array.dtype}"
        raise BadOutput(f"it returned {found}, not real numbers of shape {truth.shape}")
    if not np.isfinite(array).all():
        raise BadOutput("it returned NaN or infinite values")
    return array
