"""The interface of a source of signals."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dlbench.kernels.arrays import Array

from .interfaces import Plugin, Shape


def data_rng(seed: int | None, *purpose: int) -> np.random.Generator:
    """Random numbers for data or noise, independent of those that an algorithm gets for `seed`.

    Each `purpose`, which is any whole numbers, gives another independent stream.
    """
    return np.random.default_rng(None if seed is None else [seed, 1, *purpose])


@dataclass(frozen=True)
class Signals:
    """Training and held-out signals, which share no data."""

    train: Array
    """The signals to learn from, one to a row."""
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
