"""A stand-in for a GPU, so that GPU code is checked where there is none.

Each launch is translated by the real `cupyx.jit` and compiled by the real NVRTC. The kernel's
Python then runs on the CPU, one greenlet a thread, with bounds checked and uninitialised memory
set to NaN. Arrays refuse to mix with NumPy's, as CuPy's do. This checks logic, and nothing about
speed, the memory model or cuBLAS.
"""

import operator
import re
import sys
import types
from functools import cache
from types import SimpleNamespace

import cupy
import greenlet
import numpy as np
from cupy._core import core
from cupy.cuda import compiler
from cupyx.jit import _compile, _cuda_typerules, _cuda_types, _interface


def _unwrap(value, host_allowed=False):
    if isinstance(value, list | tuple):
        return type(value)(_unwrap(item, host_allowed) for item in value)
    if isinstance(value, np.ndarray) and not host_allowed:
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return value._data if isinstance(value, DeviceArray) else value


def _wrap(value):
    if isinstance(value, tuple):
        return tuple(map(_wrap, value))
    return DeviceArray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def _lifted(function, host_allowed=False):
    def call(*arguments, **options):
        options = {name: _unwrap(value) for name, value in options.items()}
        return _wrap(function(*_unwrap(arguments, host_allowed), **options))

    return call


class DeviceArray:
    __array_ufunc__ = None

    def __init__(self, data):
        self._data = data

    def get(self):
        return self._data.copy()

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __getattr__(self, name):
        getattr(cupy.ndarray, name)
        member = getattr(self._data, name)
        return _lifted(member) if callable(member) else _wrap(member)

    def __deepcopy__(self, _):
        return self.copy()


for _name in "add sub mul truediv floordiv mod pow matmul and or".split():  # noqa: SIM905
    for _form in ("", "r", "i"):
        _method = f"__{_form}{_name}__"
        setattr(DeviceArray, _method, _lifted(getattr(np.ndarray, _method)))
for _name in "lt le gt ge eq ne neg abs invert len bool int float getitem setitem".split():  # noqa: SIM905
    setattr(DeviceArray, f"__{_name}__", _lifted(getattr(np.ndarray, f"__{_name}__")))


class FakeCupy(types.ModuleType):
    """NumPy's functions, on `DeviceArray`s, under the names that the real CuPy has."""

    ndarray = DeviceArray
    asarray = staticmethod(_lifted(np.array, host_allowed=True))
    add = SimpleNamespace(at=_lifted(np.add.at))
    linalg = SimpleNamespace(eigh=_lifted(np.linalg.eigh))
    cuda = SimpleNamespace(runtime=SimpleNamespace(getDevice=int, deviceSynchronize=int))

    def empty(self, shape, dtype):
        return DeviceArray(np.full(shape, np.nan if np.dtype(dtype).kind == "f" else -1, dtype))

    def __getattr__(self, name):
        real = getattr(cupy, name)
        return _lifted(getattr(np, name)) if callable(real) and hasattr(np, name) else real


class Memory:
    """An array as a kernel sees it: whole indices only, and none negative."""

    def __init__(self, data):
        self.data, self.shape, self.size = data, data.shape, data.size

    def _checked(self, index):
        index = index if isinstance(index, tuple) else (index,)
        assert len(index) == len(self.shape) and min(map(operator.index, index)) >= 0
        return index

    def __len__(self):
        return len(self.data)

    def __getitem__(self, index):
        return self.data[self._checked(index)]

    def __setitem__(self, index, value):
        self.data[self._checked(index)] = value


class Block:
    """One block's threads, and the `jit` that they see."""

    range = staticmethod(lambda count, unroll: range(count))

    def __init__(self, index, size):
        self.blockIdx, self.blockDim = (
            SimpleNamespace(x=index[0], y=index[1]),
            SimpleNamespace(x=size),
        )
        self.threadIdx, self.shared, self.offered = SimpleNamespace(x=0), None, {}

    def shared_memory(self, dtype, size):
        if self.shared is None:
            self.shared = Memory(np.full(size, np.nan, dtype))
        return self.shared

    def syncwarp(self):
        self.scheduler.switch("warp")

    def syncthreads(self):
        self.scheduler.switch("block")

    def shfl_xor_sync(self, mask, value, bits):
        self.offered[self.threadIdx.x] = value
        self.scheduler.switch("shuffle")
        return self.taken[self.threadIdx.x ^ bits]

    def atomic_add(self, array, index, value):
        array[index] += value

    def bind(self, function):
        names = function.__globals__ | {"jit": self, "cp": np}
        for name in function.__code__.co_names:
            if isinstance(names.get(name), _interface._JitRawKernel):
                names[name] = self.bind(names[name]._func)
        return types.FunctionType(function.__code__, names, closure=function.__closure__)

    def run(self, function, arguments, backwards):
        self.scheduler, body = greenlet.getcurrent(), self.bind(function)
        order = range(self.blockDim.x)[:: -1 if backwards else 1]
        threads = {i: greenlet.greenlet(lambda: body(*arguments)) for i in order}
        while threads:
            waits = {}
            self.taken, self.offered = self.offered, {}
            for self.threadIdx.x, thread in threads.items():
                waits.setdefault(self.threadIdx.x // 32, set()).add(thread.switch())
            assert all(len(kinds) == 1 for kinds in waits.values()), "a warp's lanes diverged"
            kinds = set().union(*waits.values())
            assert "block" not in kinds or len(kinds) == 1, "a block's threads diverged"
            threads = {i: thread for i, thread in threads.items() if not thread.dead}


def _signature(argument):
    if isinstance(argument, DeviceArray):
        return _cuda_types.CArray(argument.dtype, argument.ndim, argument.flags.c_contiguous, True)
    assert np.isscalar(argument)
    return _cuda_typerules.get_ctype_from_scalar("cuda", argument)


_compiled = set()


@cache
def _compile_for_h100(function, signature):
    source = _compile.transpile(
        function, ['extern "C"', "__global__"], "cuda", signature, _cuda_types.void
    )
    options = core.assemble_cupy_compiler_options(source.options)
    options = core.add_cupy_include_dirs(core.add_runtime_include_dirs(options))
    # Sizes appear in the source as numbers, and one size of each kernel is enough to compile.
    if (form := re.sub(r"(?<![\w.])\d[\d.e+-]*", "", source.code)) not in _compiled:
        compiler.compile_using_nvrtc(source.code, options, arch="90")
        _compiled.add(form)


def _launch(kernel, grid, block, arguments):
    assert min(grid) > 0 and 0 < block[0] <= 1024
    _compile_for_h100(kernel._func, tuple(map(_signature, arguments)))
    arguments = [Memory(a._data) if isinstance(a, DeviceArray) else a for a in arguments]
    for count, index in enumerate(np.ndindex(*(*grid, 1)[:2])):
        # Threads take turns in both orders, so that a missing barrier changes the result.
        Block(index, block[0]).run(kernel._func, arguments, backwards=count % 2)


def install(monkeypatch):
    from dlbench.kernels.gpu import launch

    fake = FakeCupy("cupy")
    monkeypatch.setattr(cupy._core, "_get_warpsize", lambda: 32)  # these would ask the driver
    monkeypatch.setattr(cupy._core, "_full_mask", lambda: 0xFFFFFFFF)
    monkeypatch.setattr(
        compiler, "_get_arch_for_options_for_nvrtc", lambda _: ("-arch=sm_90", "cubin")
    )
    monkeypatch.setattr(launch, "cp", fake)
    monkeypatch.setitem(sys.modules, "cupy", fake)
    monkeypatch.setattr(_interface._JitRawKernel, "__call__", _launch)
    monkeypatch.setattr("dlbench.core.devices.gpu_problem", lambda: "")
    launch._scales.cache_clear()
