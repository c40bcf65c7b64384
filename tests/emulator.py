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
from collections import Counter
from contextlib import nullcontext
from functools import cache, partial
from types import SimpleNamespace

import cupy
import greenlet
import numpy as np
import pytest
from cupy._core import core
from cupy.cuda import compiler
from cupyx.jit import _interface

from dlbench.kernels.gpu import dialect, newton_schulz, proven, pursuit

COUNTS = Counter()
"""How often the host has waited for the device, and how many kernels it has launched."""
WAITING = {"bool", "int", "float", "item", "tolist", "nonzero", "flatnonzero", "unique", "bincount"}
"""CuPy must read the device for these, if only for the size of the result."""


def _count(name, arguments, result):
    """Count a call. Launches of CuPy's own are estimated as one for each new array."""
    first, key = (*arguments, None, None)[:2]
    keys = key if isinstance(key, tuple) else (key,)
    by_mask = name.endswith("etitem") and any(getattr(x, "dtype", None) == bool for x in keys)  # noqa: E721
    uploads = name == "asarray" and not isinstance(first, DeviceArray)
    COUNTS["waits"] += name in WAITING or by_mask or uploads
    is_new = isinstance(result, np.ndarray | np.generic) and not uploads
    is_new = is_new and not np.may_share_memory(getattr(first, "_data", 0), result)
    COUNTS["launches"] += is_new or name in ("setitem", "at", "iadd", "isub", "imul", "ior")


def _unwrap(value, host_allowed=False):
    if isinstance(value, list | tuple):
        return type(value)(_unwrap(item, host_allowed) for item in value)
    if isinstance(value, np.ndarray) and not host_allowed:
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return value._data if isinstance(value, DeviceArray) else value


def _wrap(value):
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(map(_wrap, value))
    return DeviceArray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def _uploaded(key):
    if isinstance(key, tuple):
        return tuple(map(_uploaded, key))
    return _asarray(key) if isinstance(key, np.ndarray) else key


def _lifted(function, host_allowed=False):
    def call(*arguments, **options):
        options = {name: _unwrap(value) for name, value in options.items()}
        if function.__name__.endswith("etitem__"):  # CuPy uploads indices that are on the host
            arguments = arguments[0], _uploaded(arguments[1]), *arguments[2:]
        with np.errstate(all="ignore"):  # a card raises no warning
            result = function(*_unwrap(arguments, host_allowed), **options)
        _count(function.__name__.strip("_"), arguments, result)
        return _wrap(result)

    return call


class Card(nullcontext):
    def __init__(self, *_):
        super().__init__()
        self.mem_info = 1 << 33, 1 << 33

    def synchronize(self):
        COUNTS["waits"] += 1


class DeviceArray:
    __array_ufunc__ = None
    device = Card()

    def __init__(self, data):
        self._data = data

    def get(self):
        COUNTS["waits"] += 1
        return self._data.copy()

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __getattr__(self, name):
        getattr(cupy.ndarray, name)
        member = getattr(self._data, name)
        return (
            partial(_lifted(getattr(np.ndarray, name)), self) if callable(member) else _wrap(member)
        )

    def __deepcopy__(self, _):
        return self.copy()


for _name in "add sub mul truediv floordiv mod pow matmul and or".split():  # noqa: SIM905
    for _form in ("", "r", "i"):
        _method = f"__{_form}{_name}__"
        setattr(DeviceArray, _method, _lifted(getattr(np.ndarray, _method)))
for _name in "lt le gt ge eq ne neg abs invert len bool int float getitem setitem".split():  # noqa: SIM905
    setattr(DeviceArray, f"__{_name}__", _lifted(getattr(np.ndarray, f"__{_name}__")))


def _asarray(array, dtype=None):
    return _lifted(np.asarray, host_allowed=True)(
        array if isinstance(array, DeviceArray) else np.array(array), dtype
    )


class FakeCupy(types.ModuleType):
    """NumPy's functions, on `DeviceArray`s, under the names that the real CuPy has."""

    ndarray = DeviceArray
    asarray = staticmethod(_asarray)
    add = SimpleNamespace(at=_lifted(np.add.at))
    linalg = SimpleNamespace(**{x: _lifted(getattr(np.linalg, x)) for x in ("eigh", "qr", "svd")})
    cuda = SimpleNamespace(
        Device=Card,
        nvrtc=cupy.cuda.nvrtc,
        runtime=SimpleNamespace(
            getDevice=int,
            driverGetVersion=int,
            runtimeGetVersion=int,
            getDeviceProperties=lambda _: {"name": b"none", "major": 9, "minor": 0, "uuid": b""},
        ),
    )

    def get_default_memory_pool(self):
        """A pool that grows by a byte for each launch."""
        return SimpleNamespace(free_all_blocks=int, total_bytes=lambda: COUNTS["launches"])

    def empty(self, shape, dtype):
        return DeviceArray(np.full(shape, np.nan if np.dtype(dtype).kind == "f" else -1, dtype))

    def __getattr__(self, name):
        real = getattr(cupy, name)
        return _lifted(getattr(np, name)) if callable(real) and hasattr(np, name) else real


class Memory:
    """An array as a kernel sees it: one whole index at a time, and none negative."""

    def __init__(self, data):
        self.data, self.shape, self.size = data, data.shape, data.size

    def __len__(self):
        return len(self.data)

    def __getitem__(self, index):
        assert operator.index(index) >= 0
        return self.data[index] if len(self.shape) == 1 else Memory(self.data[index])

    def __setitem__(self, index, value):
        assert operator.index(index) >= 0 and len(self.shape) == 1
        self.data[index] = value

    def __add__(self, offset):
        assert 0 <= offset <= len(self)
        return Memory(self.data[offset:])


def _uninitialised(dtype, size):
    return Memory(np.full(size, np.nan, dtype))


class Block:
    """One block's threads, and the `jit` that they see."""

    range = staticmethod(lambda *bounds, unroll: range(*bounds))

    def __init__(self, index, blocks, size, shared_bytes):
        self.blockIdx, self.gridDim, self.blockDim, self.threadIdx = (
            SimpleNamespace(x=x) for x in (index, blocks, size, 0)
        )
        self.shared, self.shared_bytes, self.offered, self.bound = None, shared_bytes, {}, {}

    def shared_memory(self, dtype, size, alignment=None):
        if self.shared is None:
            self.shared = _uninitialised(dtype, size or self.shared_bytes // dtype().itemsize)
            assert self.shared.data.nbytes <= 48 << 10
        return self.shared

    def syncwarp(self):
        self.scheduler.switch("warp")

    def syncthreads(self):
        self.scheduler.switch("block")

    def exchange(self, value):
        """What each lane of this warp offers."""
        self.offered[self.threadIdx.x % 32] = value
        self.scheduler.switch("shuffle")
        return self.taken

    def shfl_sync(self, mask, value, lane):
        return self.exchange(value)[lane]

    def shfl_xor_sync(self, mask, value, bits):
        return self.exchange(value)[self.threadIdx.x % 32 ^ bits]

    def warp_max(self, value):
        assert not (isinstance(value, np.floating) and value < 0)
        return np.max(list(self.exchange(value).values()))

    def atomic_add(self, array, index, value):
        old = array[index]
        array[index] = old + value
        return old

    def bind(self, function):
        """A copy of a kernel's function that calls this block, in place of the translator."""
        if function not in self.bound:
            own = {"jit": self, "cp": np, "registers": _uninitialised, "warp_max": self.warp_max}
            names = (
                function.__globals__
                | own
                | {"pointer": lambda row: row, "rsqrt": lambda x: 1 / np.sqrt(x)}
            )
            names |= {x: self.device(names[x]) for x in function.__code__.co_names if x in names}
            cells = [
                types.CellType(self.device(x.cell_contents)) for x in function.__closure__ or ()
            ]
            self.bound[function] = types.FunctionType(
                function.__code__, names, closure=tuple(cells)
            )
        return self.bound[function]

    def device(self, value):
        return self.bind(value._func) if isinstance(value, _interface._JitRawKernel) else value

    def run_warp(self, threads):
        """Run a warp until it ends or meets a barrier of the block, and say whether it met one."""
        while True:
            self.taken, self.offered, waits = self.offered, {}, set()
            for self.threadIdx.x, thread in threads:
                waits.add(thread.switch())
            assert len(waits) == 1, "a warp's lanes diverged"
            if waits <= {"block", None}:
                return waits == {"block"}

    def run(self, function, arguments, backwards):
        self.scheduler, body = greenlet.getcurrent(), np.errstate(all="ignore")(self.bind(function))
        order = range(self.blockDim.x)[:: -1 if backwards else 1]
        threads = [(i, greenlet.greenlet(lambda: body(*arguments))) for i in order]
        warps = [threads[first : first + 32] for first in range(0, len(threads), 32)]
        while any(at_barrier := [self.run_warp(warp) for warp in warps]):
            assert all(at_barrier), "a block's threads diverged"


_compiled = set()
_USERS_OF_CUPY = [
    module
    for name, module in sys.modules.items()
    if name.startswith("dlbench.kernels.gpu") and hasattr(module, "cp")
]


@cache
def _compile_for_h100(kernel, argument_types):
    with pytest.MonkeyPatch.context() as patch:
        for module in _USERS_OF_CUPY:
            patch.setattr(module, "cp", cupy)
        patch.setitem(sys.modules, "cupy", cupy)
        source = kernel.translate(argument_types)
    options = core.assemble_cupy_compiler_options(source.options)
    options = core.add_cupy_include_dirs(core.add_runtime_include_dirs(options))
    # Sizes appear in the source as numbers, and one size of each kernel is enough to compile.
    if (form := re.sub(r"(?<![\w.])\d[\d.e+-]*", "", source.code)) not in _compiled:
        compiler.compile_using_nvrtc(source.code, options, arch="90")
        _compiled.add(form)


def _launch(kernel, blocks, threads, *arguments, shared_bytes=0):
    assert 0 <= blocks < 1 << 31 and 0 < threads <= 1024 and threads % 32 == 0
    assert all(isinstance(x, np.generic) or (type(x) is DeviceArray and x.ndim) for x in arguments)
    COUNTS["launches"] += 1
    _compile_for_h100(kernel, dialect.argument_types(arguments))
    arguments = [Memory(a._data) if isinstance(a, DeviceArray) else a for a in arguments]
    for index in range(blocks):
        # Threads take turns in both orders, so that a missing barrier changes the result.
        Block(index, blocks, threads, shared_bytes).run(kernel.function, arguments, index % 2)


def install(monkeypatch):
    """Put the emulator in place of CuPy. Every primitive counts as proved, which saves time."""
    fake = FakeCupy("cupy")
    monkeypatch.setattr(cupy._core, "_get_warpsize", lambda: 32)  # these would ask the driver
    monkeypatch.setattr(cupy._core, "_full_mask", lambda: 0xFFFFFFFF)
    monkeypatch.setattr(
        compiler, "_get_arch_for_options_for_nvrtc", lambda _: ("-arch=sm_90", "cubin")
    )
    for module in _USERS_OF_CUPY:
        monkeypatch.setattr(module, "cp", fake)
    monkeypatch.setitem(sys.modules, "cupy", fake)
    monkeypatch.setattr(dialect.Kernel, "__call__", _launch)
    monkeypatch.setattr("dlbench.core.devices.setup_problem", lambda: "")
    monkeypatch.setattr(pursuit, "CODING_BLOCKS", 2)
    monkeypatch.setattr(pursuit, "RECODING_BLOCKS", 2)
    trusting = SimpleNamespace(require=lambda *_: None, fault=str)
    monkeypatch.setattr(proven, "_verdicts", lambda _: trusting)
    monkeypatch.setattr(newton_schulz, "_scales", cache(newton_schulz._scales.__wrapped__))
