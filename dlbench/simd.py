"""For a plugin that needs a compiled kernel of its own: the tools that ours are written with.

Importing this imports Numba, which is slow, so keep kernels in a module that `learn` imports.
"""

from .kernels.cpu.access import at, load, load_first, load_tile, prefetch, store
from .kernels.cpu.blocks import (
    add_scaled,
    aligned,
    dot,
    multiply,
    multiply_wide,
    readable,
    transpose,
    widened,
)
from .kernels.cpu.compiler import kernel, routine
from .kernels.cpu.users import Users, fetch_ahead, index_users, on_parts, part_size
from .kernels.cpu.vectors import (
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
    "part_size",
    "prefetch",
    "readable",
    "rolled",
    "routine",
    "store",
    "total",
    "transpose",
    "widened",
    "zero",
]
