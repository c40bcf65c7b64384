"""The tools that dlbench's CPU kernels are written with, for plugins that need their own.

Importing this imports Numba, which is slow, so keep kernels in a module that `learn` imports.
"""

from .kernels.cpu.updates.codes_by_atom import Users, fetch_ahead, index_users, on_parts, part_size
from .kernels.simd.access import at, load, load_first, load_tile, prefetch, store
from .kernels.simd.allocation import empty, zeros
from .kernels.simd.blocks import (
    add_scaled,
    aligned,
    dot,
    multiply,
    multiply_wide,
    padded,
    readable,
    set_unit,
    transpose,
    widened,
)
from .kernels.simd.compiler import kernel, routine
from .kernels.simd.vectors import (
    TILE_BYTES,
    exceeds,
    lanes_of,
    largest,
    maximum,
    minimum,
    rolled,
    total,
    zero,
)

__all__ = [
    "TILE_BYTES",
    "Users",
    "add_scaled",
    "aligned",
    "at",
    "dot",
    "empty",
    "exceeds",
    "fetch_ahead",
    "index_users",
    "kernel",
    "lanes_of",
    "largest",
    "load",
    "load_first",
    "load_tile",
    "maximum",
    "minimum",
    "multiply",
    "multiply_wide",
    "on_parts",
    "padded",
    "part_size",
    "prefetch",
    "readable",
    "rolled",
    "routine",
    "set_unit",
    "store",
    "total",
    "transpose",
    "widened",
    "zero",
    "zeros",
]
