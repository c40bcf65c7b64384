"""Scores, in float64, from raw output that is checked first. No algorithm scores itself."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dlbench.core.bench import Coded
from dlbench.core.coders import Goal
from dlbench.core.dictionary import Dictionary
from dlbench.core.errors import BadOutput
from dlbench.core.outputs import checked_codes
from dlbench.kernels.arrays import Array, to_host
from dlbench.kernels.codes import Codes

SIZE_COLUMNS = ("n_train", "n_test", "n_signals", "n_features")
"""The sizes that a task may report beside its measures, to say what the data really had."""


def wide(array: Any) -> Array:
    """The array on the host, in float64."""
    return to_host(array).astype(np.float64, copy=False)


def rmse(truth: Array, estimate: Array) -> float:
    difference = (wide(truth) - wide(estimate)).ravel()
    return math.sqrt(np.einsum("i,i", difference, difference) / difference.size)


def unexplained(truth: Array, estimate: Array) -> tuple[float, float]:
    """The FVU of signals in rows: as the mean of each one's ratio, and as a ratio of sums."""
    errors, spreads = (np.square(truth - x).sum(axis=1) for x in (estimate, truth.mean(axis=0)))
    ratios = errors[spreads > 0] / spreads[spreads > 0]
    return float(ratios.mean()), float(errors.sum() / spreads.sum())


def psnr(truth: Array, estimate: Array, peak: float) -> float:
    error = rmse(truth, estimate)
    return 20 * math.log10(peak / error) if error else math.inf


def ssim(truth: Array, estimate: Array, peak: float) -> float:
    """The structural similarity, with an 11x11 Gaussian window and population moments.

    It is the mean of the whole map, with its borders.
    """
    from skimage.metrics import structural_similarity

    options = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    pair = wide(truth), wide(estimate)
    return float(structural_similarity(*pair, data_range=peak, full=True, **options)[1].mean())


def decoded(codes: Any, dictionary: Dictionary, n_signals: int, goal: Goal) -> Coded:
    """The checked codes, and what they stand for.

    SciPy does the product, so that no score rests on a dictionary's `decode` or on our kernels.
    """
    atoms = wide(dictionary.atoms)
    checked = checked_codes(codes, (n_signals, len(atoms)), goal.sparsity)
    if goal.positive and checked.values.min() < 0:
        raise BadOutput("its codes hold negative coefficients")
    estimate = checked.to_scipy().astype(np.float64) @ atoms
    if dictionary.decoder_bias is not None:
        estimate += wide(dictionary.decoder_bias)
    return Coded(Codes(to_host(checked.indices), to_host(checked.values), len(atoms)), estimate)
