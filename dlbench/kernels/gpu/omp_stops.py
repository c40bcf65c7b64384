"""When OMP stops, for both of its kernels. `dlbench.kernels.rounding` explains the thresholds.

`total` is the signal's energy, `energy` is the residual's, and `epsilon` is that of their type.
"""

from __future__ import annotations

from typing import Any

import cupy as cp
from cupyx import jit

from dlbench.kernels.rounding import DEPENDENT, NOISE_FLOOR, PARALLEL, RESOLUTION


@jit.rawkernel(device=True)
def is_within(limit: Any, energy: Any, total: Any, epsilon: Any) -> Any:
    """Whether the residual has reached a tolerance that rounding lets it be compared with."""
    return energy <= limit and limit > RESOLUTION * epsilon * total


@jit.rawkernel(device=True)
def is_unresolved(energy: Any, total: Any, epsilon: Any) -> Any:
    """Whether the residual is too small for another atom to be chosen in this precision."""
    return energy < RESOLUTION * epsilon * total


@jit.rawkernel(device=True)
def is_parallel(energy: Any, total: Any, epsilon: Any) -> Any:
    """Whether the first atom left so little that another may have been better."""
    return energy < PARALLEL * epsilon * total


@jit.rawkernel(device=True)
def adds_nothing(correlation: Any, pivot: Any, squares: Any, total: Any, epsilon: Any) -> Any:
    """Whether the best atom only fits rounding, or lies in the span of those chosen. NaN does.

    `pivot` is its squared distance from that span, and `squares` the squared norm of the
    combination of atoms that spans the distance.
    """
    is_signal = cp.abs(correlation) > NOISE_FLOOR * epsilon * cp.sqrt(total)
    return not (is_signal and pivot > DEPENDENT * epsilon * squares)


@jit.rawkernel(device=True)
def enlist(doubtful: Any, signal: Any) -> None:
    """Add a signal to those that are coded again in float64. Item 0 of the list is its length."""
    doubtful[1 + jit.atomic_add(doubtful, 0, 1)] = signal
