"""The interface of a source of recordings, volumes or images with bands."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from dlbench.core.datasets import Dataset, Signals
from dlbench.core.errors import NotApplicable
from dlbench.core.interfaces import Shape
from dlbench.kernels.arrays import Array

from . import sampling
from .channels import KINDS


class ArraySet(Dataset):
    """A source of arrays, whose signals are patches with their means removed.

    Each channel has patches of its own, unless the patch has one more side, which spans channels.
    Unless the arrays are images, set `usual_patch`.
    """

    has_channels: ClassVar[bool] = False
    """Whether the last axis of each array holds channels or bands."""
    peak: ClassVar[float | None] = None
    """The full scale, for PSNR. By default it is the range of each array."""

    @abstractmethod
    def arrays(self) -> Mapping[str, Array]:
        """The arrays by name, in any units. All have the same number of dimensions."""

    def signals(
        self, n_train: int, n_test: int, patch_shape: Shape, rng: np.random.Generator
    ) -> Signals:
        train, test = self.split(n_train, n_test, patch_shape, rng)
        return Signals(sampling.centred(train, 1), sampling.centred(test, 1), patch_shape)

    def split(
        self, n_train: int, n_test: int, patch_shape: Shape, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Training and held-out patches, as rows that still have their means."""
        arrays, shape, has_channels = self._source(patch_shape)
        train, test = sampling.split_patches(arrays, shape, n_train, n_test, rng, has_channels)
        return _rows(train), _rows(test)

    def draw(self, count: int, patch_shape: Shape, rng: np.random.Generator) -> Array:
        """Patches from all over the arrays, as rows with their means removed."""
        arrays, shape, _ = self._source(patch_shape)
        return sampling.centred(_rows(sampling.draw(arrays, shape, count, rng)), 1)

    def patch_sources(self) -> tuple[list[Array], bool]:
        """The arrays that patches are cut from, and whether those have channels."""
        return list(self.arrays().values()), self.has_channels

    def _source(self, patch_shape: Shape) -> tuple[list[Array], Shape, bool]:
        """The same, with the patch's side along every axis."""
        arrays, has_channels = self.patch_sources()
        dimensions = arrays[0].ndim - has_channels
        if len(patch_shape) not in (dimensions, arrays[0].ndim):
            usual = "x".join([str(sampling.USUAL_SIDES[dimensions])] * dimensions)
            raise NotApplicable(
                f"a patch of {'x'.join(map(str, patch_shape))} does not suit the "
                f"{KINDS[dimensions]}s of {self.name}, which need one like {usual}"
            )
        return arrays, (*patch_shape, 1)[: arrays[0].ndim], has_channels


def _rows(patches: Array) -> Array:
    return patches.reshape(len(patches), -1).astype(np.result_type(patches, np.float32), copy=False)
