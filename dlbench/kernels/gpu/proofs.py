"""A small case of each GPU primitive, and its comparison with the CPU's result in float64."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import cupy as cp
import numpy as np

from dlbench.kernels import gpu
from dlbench.kernels.arrays import Array, to_host, unit_rows
from dlbench.kernels.backend import cpu_kernels
from dlbench.kernels.codes import Codes

NAMES = tuple(gpu.__all__)
TOLERANCE = {"float32": 2e-4, "float64": 1e-9}
"""The largest difference from the CPU that passes, as a share of the result's largest magnitude."""


def _cases(name: str) -> list[tuple[Any, ...]]:
    """The arguments of each case of a primitive. The sizes lead to each of its kernels."""
    rng = np.random.RandomState(0)  # a frozen stream, in which no two choices are nearly tied

    def normal(*shape: int) -> Array:
        return rng.standard_normal(shape)

    def bases(count: int, size: int) -> Array:
        return np.linalg.qr(normal(count, size, size))[0]

    signals, atoms, image = normal(9, 37), unit_rows(normal(12, 37))[0], normal(6, 7)
    indices = np.array([rng.permutation(11)[:3] for _ in signals], np.int32)
    codes = Codes(indices, normal(9, 3), len(atoms))
    patches = np.array([0, 9, 10]), np.array([0, 7])
    cases: dict[str, list[tuple[Any, ...]]] = {
        "omp": [
            (signals, normal(70, 37), 5, None),  # in registers
            (signals[:2], normal(300, 37), 6, None, "block"),
            (signals[:2], normal(150, 37), 4, None, "screened"),
            (normal(2, 112), normal(120, 112), 112, 9.0),  # past shared memory
            (100 + signals[:3], 100 + normal(20, 37), 3, None),  # coded again in float64
        ],
        "select": [(signals[:, :6], bases(3, 6), 2, None), (normal(3, 66), bases(2, 66), 9, 7.0)],
        "select_assigned": [(signals, bases(2, 37), np.arange(9) % 2, 4)],
        "polar": [(bases(2, size) * rng.uniform(1, 9, size), bases(2, size)) for size in (7, 65)],
        "decode": [(codes, atoms, None), (codes, atoms, signals)],
        "correlate": [(codes, signals)],
        "usage": [(codes,)],
        "sweep": [(signals, atoms, codes, group) for group in (5, 12)],
        "energies": [(signals,)],
        "total_energies": [(signals, normal(5000))],
        "replace_atoms": [(atoms, np.arange(12) % 5 == 0, signals, np.arange(9) // 2 + 1.0)],
        "cut": [(image, *patches, 3)],
        "paste": [(image, *patches, normal(3, 6), normal(3))],
    }
    return cases[name]


def _converted(value: Any, convert: Callable[[Array], Array]) -> Any:
    if isinstance(value, Codes):
        return value.converted(convert)
    return convert(value) if isinstance(value, np.ndarray) else value


def _cast(arguments: Any, dtype: Any) -> list[Any]:
    def convert(array: Array) -> Array:
        return array.astype(dtype if array.dtype.kind == "f" else array.dtype, order="C")

    return [_converted(value, convert) for value in arguments]


def _arrays(result: Any) -> Iterator[Array]:
    for part in result if isinstance(result, tuple) else [result]:
        yield np.asarray(part) if isinstance(part, Codes) else to_host(part)


def _run(name: str, backend: Any, arguments: list[Any]) -> Iterator[Array]:
    if name == "total_energies" and backend is not gpu:
        return _arrays(np.array([np.vdot(x, x) for x in arguments]))
    if name == "omp" and backend is not gpu:
        arguments = arguments[:4]  # without the GPU's route
    result = getattr(backend, name)(*arguments)
    return _arrays(arguments[0] if result is None else result)


def difference(name: str, dtype: str) -> float:
    """The worst relative difference between the two devices over a primitive's cases, or NaN."""
    shares = []
    for case in _cases(name):
        given = _cast(case, dtype)
        found = _run(name, gpu, [_converted(value, cp.asarray) for value in given])
        expected = _run(name, cpu_kernels(), _cast(given, np.float64))
        for ours, theirs in zip(found, expected, strict=True):
            shares.append(abs(ours - theirs).max() / abs(theirs).max())
    return float(np.max(shares))
