"""PyTorch tensors at the door: they come in as arrays of the same memory, and go out as tensors."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from dlbench.core import devices
from dlbench.core.dictionary import Dictionary
from dlbench.kernels.arrays import from_tensor, is_tensor, on_gpu, to_tensor
from dlbench.kernels.codes import Codes


class TensorView(Dictionary):
    """A dictionary that was learned from a tensor, and so shows its arrays as tensors."""

    def __init__(self, inner: Dictionary) -> None:
        self.inner = inner
        self.decoder_bias = _outward(inner.decoder_bias)

    @property
    def atoms(self) -> Any:
        return to_tensor(self.inner.atoms)

    @property
    def n_parameters(self) -> int:
        return self.inner.n_parameters

    def __getattr__(self, name: str) -> Any:
        """The members of the dictionary's own structure, such as `bases`."""
        if name == "inner" or name.startswith("_"):
            raise AttributeError(name)
        return _outward(getattr(self.inner, name))

    def encode(self, signals: Any, sparsity: int | None, tolerance: float | None = None) -> Codes:
        codes = self.inner.encode(from_tensor(signals), sparsity, tolerance)
        return _outward(codes) if is_tensor(signals) else codes

    def decode(self, codes: Codes) -> Any:
        return self.inner.decode(codes)

    def validate(self) -> None:
        self.inner.validate()

    def save(self, path: str | os.PathLike[str]) -> None:
        self.inner.save(path)

    def __repr__(self) -> str:
        return f"TensorView({self.inner!r})"


def _inward(value: Any) -> Any:
    return value.inner if isinstance(value, TensorView) else from_tensor(value)


def _outward(value: Any) -> Any:
    if isinstance(value, Codes):
        return value.converted(to_tensor)
    if isinstance(value, Dictionary):
        return TensorView(value)
    return to_tensor(value) if isinstance(value, np.ndarray) or on_gpu(value) else value


def like_its_data[**Parameters, Result](
    function: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """Let a function take tensors. Its first argument decides the result's kind, and the card."""
    data_name = function.__code__.co_varnames[0]

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        if "torch" not in sys.modules and "cupy" not in sys.modules:
            return function(*arguments, **options)
        gives_tensors = is_tensor(arguments[0] if arguments else options.get(data_name))
        arguments = tuple([_inward(value) for value in arguments])
        options = {name: _inward(value) for name, value in options.items()}
        with devices.card_of(arguments[0] if arguments else options.get(data_name)):
            result = function(*arguments, **options)
            return _outward(result) if gives_tensors else result

    return call
