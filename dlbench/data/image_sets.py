"""The interface of a source of images."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping

import numpy as np

from dlbench.core.datasets import Dataset, Signals
from dlbench.core.interfaces import Shape
from dlbench.kernels.arrays import Array

from .sampling import centred, split_patches


class ImageSet(Dataset):
    """A source of images, whose signals are patches with their means removed."""

    @abstractmethod
    def images(self) -> Mapping[str, Array]:
        """Grey images by name, with 0 for black and 1 for white."""

    def signals(
        self, n_train: int, n_test: int, patch_shape: Shape, rng: np.random.Generator
    ) -> Signals:
        train, test = split_patches(list(self.images().values()), patch_shape, n_train, n_test, rng)
        return Signals(centred(train), centred(test), patch_shape)
