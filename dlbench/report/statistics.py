"""Means with confidence intervals, t-tests, and corrections for making many of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from dlbench.kernels.arrays import Array

LEVEL = 0.05
"""The chance of a false claim that is accepted. Intervals hold with the rest."""


@dataclass(frozen=True)
class Estimate:
    """A mean, and its standard error, which is NaN for a single value."""

    mean: float
    error: float
    count: int

    @property
    def margin(self) -> float:
        """Half the width of the mean's Student t interval."""
        return self.margin_among(1)

    def margin_among(self, n_tests: int) -> float:
        """The margin with which this many intervals all hold at once, by Bonferroni's bound."""
        return float(special.stdtrit(self.count - 1, 1 - LEVEL / n_tests / 2) * self.error)

    @property
    def p_value(self) -> float:
        """The two-sided t-test of a zero mean. It is 1 where there is nothing to test."""
        if math.isnan(self.error) or self.mean == 0:
            return 1.0
        return float(2 * special.stdtr(self.count - 1, -abs(self.mean) / max(self.error, 1e-300)))

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval lies on that side of zero, or else 0."""
        return int(np.sign(self.mean)) if self.p_value < LEVEL else 0


def estimate(values: Array) -> Estimate:
    """The mean of the values that are not NaN."""
    sample = np.asarray(values, float)
    sample = sample[~np.isnan(sample)]
    if len(sample) < 2 or not np.isfinite(sample).all():
        mean = sum(sample.tolist()) / len(sample) if len(sample) else math.nan
        return Estimate(mean, math.nan, len(sample))
    error = sample.std(ddof=1) / math.sqrt(len(sample))
    return Estimate(float(sample.mean()), float(error), len(sample))


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values corrected by Holm's method, which limits the chance of any false claim."""
    order = np.argsort(p_values, kind="stable")
    raised = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return raised.clip(max=1)[np.argsort(order)].tolist()
