"""The interface of a source of images."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping

from dlbench.kernels.arrays import Array

from .array_sets import ArraySet


class ImageSet(ArraySet):
    """A source of images, whose signals are grey patches with their means removed.

    One that also has them in colour returns those from `arrays`, and sets `has_channels`.
    """

    @abstractmethod
    def images(self) -> Mapping[str, Array]:
        """Grey images by name, with 0 for black and 1 for white."""

    def arrays(self) -> Mapping[str, Array]:
        return self.images()

    def patch_sources(self) -> tuple[list[Array], bool]:
        return list(self.images().values()), False
