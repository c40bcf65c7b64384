"""The interface of a source of signals."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from dlbench.kernels.arrays import Array

from .interfaces import Plugin, Shape

USUAL_STREAM = 1 << 18
"""How many signals `Dataset.stream` gives, where there is no end to them."""


def data_rng(seed: int | None, *purpose: int) -> np.random.Generator:
    """Random numbers for data or noise, independent of those that an algorithm gets for `seed`.

    Each `purpose`, which is any whole numbers, gives another independent stream.
    """
    return np.random.default_rng(None if seed is None else [seed, 1, *purpose])


class Downstream(ABC):
    """The rest of a model, which reads some signals. It is sent to workers, so keep it small."""

    @abstractmethod
    def loss(self, signals: Array | None) -> float:
        """The model's loss with these in place of the held-out signals, or with None, unchanged."""

    @abstractmethod
    def digest(self) -> str:
        """Text that changes whenever the loss could."""


@dataclass(frozen=True)
class Signals:
    """Training and held-out signals, which share no data."""

    train: Any
    """The signals to learn from, one to a row: an array or, from `Dataset.stream`, `FileRows`."""
    test: Array
    """The held-out signals, one to a row."""
    patch_shape: Shape | None = None
    """The sides of a patch, if each signal is one, flattened row by row."""
    planted: Array | None = None
    """The atoms that generated the signals, where they are known."""
    train_labels: Array | None = None
    """The class of each training signal, as numbers or text, where signals have classes."""
    test_labels: Array | None = None
    """The class of each held-out signal."""
    downstream: Downstream | None = None
    """The model that the held-out signals were taken from, if there is one."""


class Dataset(Plugin, ABC):
    """A source of signals."""

    synthetic: ClassVar[bool] = False
    """Whether its code, parameters and seed alone decide its signals.

    A run can then tell that a stored case still holds without making the signals again.
    """
    dtype: ClassVar[str] = "float32"
    """The precision that it is benchmarked in, unless the suite or the user names one."""
    usual_patch: ClassVar[str | None] = None
    """The patch that suits it, such as "64", in place of a task's default of 8x8."""

    @abstractmethod
    def signals(
        self, n_train: int, n_test: int, patch_shape: Shape, rng: np.random.Generator
    ) -> Signals:
        """At most this many signals. A source of plain vectors ignores `patch_shape`."""

    def stream(
        self, n_train: int | None, n_test: int, patch_shape: Shape, rng: np.random.Generator
    ) -> Signals:
        """As `signals`, but the training signals may stay in their files. None asks for all."""
        return self.signals(n_train or USUAL_STREAM, n_test, patch_shape, rng)
