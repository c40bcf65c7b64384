"""The task of removing noise from whole images."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import msgspec
import numpy as np

from dlbench.core.bench import Bench
from dlbench.core.datasets import Dataset, data_rng
from dlbench.core.errors import NotApplicable
from dlbench.core.figures import Frontier, Grid, PictureGallery, Sweep
from dlbench.core.interfaces import Algorithm, Denoiser, Learner
from dlbench.core.measures import RMSE, Measure
from dlbench.core.outcome import Outcome
from dlbench.core.parameters import Amount, Count
from dlbench.core.task import Cut, Problem, SignalCount, Task
from dlbench.data import planes, restoring, sampling
from dlbench.data.image_sets import ImageSet
from dlbench.kernels.arrays import Array, to_host
from dlbench.plugin import registry

from . import scoring
from .noise_removal import PEAK, can_denoise, grey_image, learn_and_restore, time_denoiser

SHOWN = 128
"""The side of the crop that is kept for the report."""

PSNR = Measure(
    "psnr",
    "PSNR (dB)",
    "The peak signal-to-noise ratio of the image.",
    "higher",
    ".2f",
    tolerance=0.4,
)
SSIM = Measure(
    "ssim", "SSIM", "The structural similarity to the clean image.", "higher", ".4f", tolerance=0.02
)


@dataclass(frozen=True)
class ImageDenoising(Task):
    """Learn on a noisy image's patches, code them all to a tolerance, and average the overlaps.

    It runs the code of `dlbench.denoise`. Pixels run from 0 to 255, and neither the noise nor the
    results are clipped or rounded.
    """

    name = "image-denoising"
    measures = (PSNR, SSIM, RMSE)
    figures = (
        Frontier(),
        PictureGallery(
            "crops",
            "denoised",
            "The centre of the first image, for the first seed. PSNR is of the whole image.",
        ),
        Sweep("noise", "sigma", "psnr"),
    )
    grid = Grid(("sigma", "algorithm"), "image", {"psnr": ".2f", "ssim": ".3f"})
    columns = ("sparsity", "sigma")
    setting_labels: ClassVar[Any] = {
        "n_patches": "training patches",
        "n_external": "external patches",
        "n_images": "images",
        "max_atoms": "most atoms in a patch",
    }
    sparsity: Count = 6
    """The most atoms that a patch may use while the dictionary is learned."""
    sigma: Annotated[float, msgspec.Meta(ge=0, le=1e6)] = 20.0
    """The deviation of the noise, where white is 255."""
    n_patches: SignalCount = restoring.N_PATCHES
    """How many patches of the noisy image a learner is given."""
    gain: Amount = restoring.GAIN
    """A patch is coded until its residual is this multiple of the norm of its noise."""
    max_atoms: Count | None = None
    """The most atoms that a patch may use when it is denoised. By default there is no limit."""
    n_external: SignalCount = restoring.N_EXTERNAL
    """How many clean patches of other photographs a composite is given."""
    n_images: Count | None = None
    """Use only this many of the dataset's images, from the first."""
    crop: Annotated[int, msgspec.Meta(ge=11)] | None = None
    """Use only a square with this side, from the centre of each image."""
    image: str | None = None
    """Use only the image of this name."""

    @classmethod
    def accepts(cls, algorithm: type[Algorithm]) -> bool:
        return can_denoise(algorithm, "denoise_image") and 2 in getattr(
            algorithm, "dimensions", [2]
        )

    def split(self, dataset: Dataset) -> list[Task]:
        if self.image is not None or not isinstance(dataset, ImageSet):
            return [self]
        return [replace(self, image=name) for name in self._tested(dataset)]

    def prepare(self, dataset: Dataset, seed: int) -> Problem:
        if not isinstance(dataset, ImageSet) or self.image is None:
            raise NotApplicable(f"the dataset {dataset.name} holds no images")
        clean = _centre(grey_image(dataset, self.image), self.crop)
        return self._problem(clean, self.image, self._external(dataset), seed)

    def validation(self, dataset: Dataset, seed: int, cut: Cut) -> Problem:
        """An image of the dataset that is not tested on, or else such a bundled photograph."""
        if not isinstance(dataset, ImageSet):
            raise NotApplicable(f"the dataset {dataset.name} holds no images")
        images, tested = dataset.images(), [self.image] if self.image else self._tested(dataset)
        photos = self._photos_besides(tested, dataset)
        spare = {x: grey_image(dataset, x) for x in images if x not in tested} | photos
        for name, image in spare.items():
            if others := [x for x in photos.values() if not _same_picture(x, image)]:
                return self._problem(_centre(image, self.crop), name, others, seed)
        raise NotApplicable("no image is left to tune on; test on fewer, with the setting n_images")

    def _tested(self, dataset: ImageSet) -> list[str]:
        return list(dataset.images())[: self.n_images]

    def _external(self, dataset: ImageSet) -> list[Array]:
        """The bundled photographs that are not test images. If all are, those but this one."""
        photos = self._photos_besides([self.image, *self._tested(dataset)], dataset)
        return list((photos or self._photos_besides([self.image], dataset)).values())

    def _photos_besides(self, names: list[Any], dataset: ImageSet) -> dict[str, Array]:
        """The bundled photographs that show none of these images of the dataset."""
        images = dataset.images()
        return {
            title: photo
            for title, photo in registry.find(Dataset, "photos")().images().items()
            if not any(_same_picture(photo, images[name]) for name in names)
        }

    def _problem(self, image: Array, name: str, others: list[Array], seed: int) -> Problem:
        """The image with its noise, and the external set that comes from the `others`."""
        if min(image.shape) < 11:
            raise NotApplicable(f"SSIM needs 11x11 pixels, and the image has shape {image.shape}")
        sampling.positions(image.shape, self.patch_shape)
        noise = data_rng(seed, 1, zlib.crc32(name.encode())).standard_normal(image.shape)
        clean, shape = PEAK * image, self.patch_shape
        external = restoring.external_set(others, shape, seed, self.n_external)
        return Problem(external, clean + self.sigma * noise, shape, clean, self.sigma)

    def measure(self, algorithm: Learner | Denoiser, problem: Problem, bench: Bench) -> Outcome:
        assert problem.clean is not None
        estimate, outcome = problem.test.copy(), Outcome()

        def change(plane: planes.Plane) -> Array:
            nonlocal outcome
            given = replace(plane, noisy=bench.give(plane.noisy))
            outcome = self._denoise(algorithm, given, problem, bench)
            return to_host(outcome.estimate) - to_host(given.noisy)

        planes.denoise_in_place(estimate[..., None], self.sigma, bench.dtype, change)
        numbers = outcome.numbers | {
            PSNR.name: scoring.psnr(problem.clean, estimate, PEAK),
            SSIM.name: scoring.ssim(problem.clean, estimate, PEAK),
        }
        shown = {"clean": problem.clean, "noisy": problem.test, "denoised": estimate}
        pictures = {
            name: _centre(x, SHOWN).clip(0, PEAK).round().astype(np.uint8)
            for name, x in shown.items()
        }
        return Outcome(numbers, outcome.dictionary, problem.clean, estimate, pictures=pictures)

    def _denoise(
        self, algorithm: Learner | Denoiser, plane: planes.Plane, problem: Problem, bench: Bench
    ) -> Outcome:
        if isinstance(algorithm, Denoiser):
            sample = plane.noisy[:64, :64]
            return time_denoiser(algorithm, "denoise_image", plane, sample, problem, bench)
        terms = self.n_patches, self.gain, self.max_atoms
        return learn_and_restore(algorithm, plane, problem, bench, *terms)


def _same_picture(first: Array, second: Array) -> bool:
    """Whether two images show the same picture. A user's copy may be grey by another formula."""
    if first.shape != second.shape or not np.ptp(second[::4, ::4]):
        return False
    return np.corrcoef(first[::4, ::4].ravel(), second[::4, ::4].ravel())[0, 1] > 0.95


def _centre(image: Array, side: int | None) -> Array:
    """The square with this side in the middle of the image. None gives the whole image."""
    top, left = (max(length - (side or length), 0) // 2 for length in image.shape)
    return image[top:, left:][:side, :side]
