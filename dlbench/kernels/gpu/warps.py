"""What the GPU kernels share: reductions across a warp, and the choice of scratch memory.

Kernels are Python that `cupyx.jit` translates. There, a bare float literal is a float32, `and` and
`or` may evaluate both sides, and an `if` on a constant is decided at translation.
"""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from cupyx import jit

# dlbench's optional dependencies limit CuPy's version, so this warning does not concern users.
warnings.filterwarnings("ignore", r"cupyx\.jit\.rawkernel is experimental", FutureWarning)

WARP = 32
ALL_LANES = 0xFFFFFFFF
SHARED_BYTES = 48 << 10
"""The static shared memory that every CUDA device gives a block."""


def fits_shared(items: int, real: Any) -> bool:
    """Whether a block's scratch fits in shared memory. If not, it spills to global memory."""
    return items * np.dtype(real).itemsize <= SHARED_BYTES


@jit.rawkernel(device=True)
def warp_sum(value: Any) -> Any:
    for bit in jit.range(5, unroll=True):
        value += jit.shfl_xor_sync(ALL_LANES, value, 1 << bit)
    return value


@jit.rawkernel(device=True)
def warp_argmax(value: Any, position: Any) -> Any:
    """The position that goes with the largest value in the warp. Ties go to the lowest."""
    for bit in jit.range(5, unroll=True):
        other = jit.shfl_xor_sync(ALL_LANES, value, 1 << bit)
        other_position = jit.shfl_xor_sync(ALL_LANES, position, 1 << bit)
        if other > value or (other == value and other_position < position):
            value = other
            position = other_position
    return position
