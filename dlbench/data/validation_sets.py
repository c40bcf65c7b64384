"""Validation data, cut from training signals, so that tuning never meets the test set."""

from __future__ import annotations

import numpy as np

from dlbench.core.datasets import Dataset, Signals
from dlbench.core.errors import NotApplicable
from dlbench.core.interfaces import Shape
from dlbench.kernels.arrays import Array

from . import copies

HELD_OUT = 0.25


class ValidationSet(Dataset):
    """Training signals, with a quarter held out. Copies and near-copies stay on one side."""

    name = "training signals"

    def __init__(
        self, signals: Array, patch_shape: Shape | None, labels: Array | None = None
    ) -> None:
        self._rows, self._patch_shape, self._labels = signals, patch_shape, labels

    def signals(
        self, n_train: int, n_test: int, patch_shape: Shape, rng: np.random.Generator
    ) -> Signals:
        groups = copies.row_groups(np.asarray(self._rows, np.float64))
        count = groups.max() + 1
        if count < 2:
            raise NotApplicable("there are too few different training signals to hold any out")
        held = rng.permutation(count)[groups] < max(round(HELD_OUT * count), 1)
        train, test = np.flatnonzero(~held)[:n_train], np.flatnonzero(held)[:n_test]
        labels = (None, None) if self._labels is None else (self._labels[train], self._labels[test])
        return Signals(self._rows[train], self._rows[test], self._patch_shape, None, *labels)
