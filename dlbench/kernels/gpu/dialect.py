"""The Python of the GPU kernels: `cupyx.jit`, with a quicker launch and a few additions.

There, a bare float literal is a float32, `and` and `or` may evaluate both sides, and an `if` on a
constant is decided at translation. `array[i][j]` is quicker than `array[i, j]`, since it knows that
rows are contiguous. Only this file uses the internals of `cupyx.jit`.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import cupy as cp
from cupyx.jit import _compile, _cuda_types
from cupyx.jit._internal_types import BuiltinFunc, Data

# dlbench's optional dependencies limit CuPy's version, so this warning does not concern users.
warnings.filterwarnings("ignore", r"cupyx\.jit\.rawkernel is experimental", FutureWarning)


class Kernel:
    """A kernel that is compiled for each set of argument types that it meets.

    Its arguments are CuPy arrays of at least one dimension, and NumPy scalars.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = function
        self._compiled: dict[tuple[Any, ...], Any] = {}

    def __call__(self, blocks: int, threads: int, *arguments: Any, shared_bytes: int = 0) -> None:
        if not blocks:
            return
        types = argument_types(arguments)
        if types not in self._compiled:
            source = self.translate(types)
            self._compiled[types] = cp.RawKernel(source.code, source.func_name, source.options)
        self._compiled[types]((blocks,), (threads,), arguments, shared_mem=shared_bytes)

    def translate(self, types: tuple[Any, ...]) -> Any:
        """The CUDA source for arguments of these types."""
        c_types = [
            _cuda_types.CArray(dtype, ndim, contiguous, index_32_bits=False)
            if ndim
            else _cuda_types.Scalar(dtype)
            for dtype, ndim, contiguous in types
        ]
        attributes = ['extern "C"', "__global__"]
        source = _compile.transpile(self.function, attributes, "cuda", c_types, _cuda_types.void)
        # Otherwise each `array[i]` would assert that the row is contiguous, at every access.
        return source._replace(options=(*source.options, "-DNDEBUG"))


def argument_types(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple([(x.dtype, x.ndim, x.flags.c_contiguous) for x in arguments])


def rawkernel(function: Callable[..., None]) -> Kernel:
    """Declare a kernel. The translator accepts only a decorator of this name."""
    return Kernel(function)


class _LocalArray(_cuda_types.SharedMem):
    def declvar(self, name: str, init: object) -> str:
        return f"{self.child_type} {name}[{self._size}]"


class _Registers(BuiltinFunc):
    def call_const(self, env: Any, dtype: Any, size: int) -> Any:
        name, item = env.get_fresh_variable_name(prefix="_local"), _cuda_types.Scalar(dtype)
        env.decls[name] = env.locals[name] = Data(name, _LocalArray(item, size))
        return Data(name, _cuda_types.Ptr(item))


registers: Any = _Registers()
"""`registers(dtype, size)` is a thread's own array. If all loops over it unroll, it has no cost."""


class _Pointer(BuiltinFunc):
    def call(self, env: Any, row: Any) -> Any:
        return Data(f"(&{row.code}[0])", _cuda_types.Ptr(row.ctype.child_type))


pointer: Any = _Pointer()
"""`pointer(row)` can be indexed and offset, as shared memory can, and so stand in for it."""

_WARP_MAX = """
template <typename T> __device__ T warp_max(T x) {
  for (int bit = 1; bit < 32; bit *= 2) x = max(x, __shfl_xor_sync(~0u, x, bit));
  return x;
}
#if __CUDA_ARCH__ >= 800
__device__ int warp_max(int x) { return __reduce_max_sync(~0u, x); }
__device__ float warp_max(float x) { return __int_as_float(warp_max(__float_as_int(x))); }
#endif
"""


class _WarpMax(BuiltinFunc):
    def call(self, env: Any, value: Any) -> Any:
        env.generated.add_code(_WARP_MAX)
        return Data(f"warp_max({value.code})", value.ctype)


warp_max: Any = _WarpMax()
"""The largest value in the warp, in one instruction on newer cards. No float may be negative."""
