"""The classic research data sets. They are third parties', so they are fetched and not shipped."""

import csv
import hashlib
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

import dlbench
from dlbench import Array

MANIFEST = Path(__file__).with_name("manifest.csv")
RED, LUMA = (1.0, 0.0, 0.0), (0.299, 0.587, 0.114)
"""Ways to make an image grey. The composite paper takes the red of those that are in colour."""


def locate(name: str) -> list[Path]:
    """A set's files, from DLBENCH_DATA or else downloaded once, each checked by its SHA-256."""
    import pooch

    with MANIFEST.open(newline="") as file:
        entries = [entry for entry in csv.DictReader(file) if entry["set"] == name]
    home = os.environ.get("DLBENCH_DATA")
    cache_folder = Path(pooch.os_cache("dlbench"), name)
    folder, paths = Path(home, name).expanduser() if home else cache_folder, []
    for entry in entries:
        path = folder / entry["file"]
        if home and path.is_file():
            if hashlib.sha256(path.read_bytes()).hexdigest() != entry["sha256"]:
                raise dlbench.InputError(
                    f"{path} is not the file that {name} names: its SHA-256 should be "
                    f"{entry['sha256']}. Replace it with {entry['url']}"
                )
        else:
            try:
                path = Path(
                    pooch.retrieve(entry["url"], entry["sha256"], entry["file"], cache_folder)
                )
            except (OSError, ValueError) as error:
                missing = [
                    f"  {each['file']}  {each['url']}"
                    for each in entries
                    if not any((place / each["file"]).is_file() for place in (folder, cache_folder))
                ]
                cause = "it failed its checksum" if "hash" in str(error) else type(error).__name__
                raise dlbench.Unavailable(
                    f"{entry['file']} of the dataset {name} could not be downloaded ({cause}). "
                    f"Put these files in {folder}, or in a folder named {name} under the one that "
                    "DLBENCH_DATA names:\n" + "\n".join(missing)
                ) from None
        paths.append(path)
    return paths


@cache
def _load(name: str, home: str | None, weights: tuple[float, ...] = RED) -> dict[str, Array]:
    return {
        key: pixels @ np.array(weights) / 255 for key, pixels in _load_colours(name, home).items()
    }


@cache
def _load_colours(name: str, home: str | None) -> dict[str, Array]:
    from PIL import Image

    return {path.stem: np.asarray(Image.open(path).convert("RGB")) for path in locate(name)}


class _ResearchSet(dlbench.ImageSet):
    licence = "third parties' photographs, offered for research; downloaded on first use"

    def images(self) -> Mapping[str, Array]:
        return _load(self.name, os.environ.get("DLBENCH_DATA"))


class Sipi(_ResearchSet):
    """The ten images of Irofti (2015); the last, 5.2.10, is its test image."""

    name = "sipi"
    reference = "the USC-SIPI image database"


class Classic5(_ResearchSet):
    """Barbara, boat, house, Lena and peppers, as Irofti and Dumitrescu (2019) use them."""

    name = "classic5"
    reference = "the public script of Pairwise approximate K-SVD"


class Set12(_ResearchSet):
    """The twelve standard images of denoising papers."""

    name = "set12"
    reference = "the test sets of DnCNN"


class Bsd68(_ResearchSet):
    """Sixty-eight natural photographs, in grey."""

    name = "bsd68"
    reference = "the Berkeley Segmentation Dataset"


class Kodak24(_ResearchSet):
    """Kodak's 24 colour photographs, as the 500x500 crops of denoising papers, from 0 to 255.

    They are in colour for `array-denoising`, and grey for the other tasks.
    """

    name = "kodak24"
    reference = "the Kodak Lossless True Color Image Suite, as cropped for FFDNet"
    has_channels = True
    peak = 255.0

    def arrays(self) -> Mapping[str, Array]:
        return _load_colours(self.name, os.environ.get("DLBENCH_DATA"))

    def images(self) -> Mapping[str, Array]:
        return _load(self.name, os.environ.get("DLBENCH_DATA"), LUMA)


class Ecg(dlbench.ArraySet):
    """Five minutes of an electrocardiogram with many irregular beats, in mV at 360 Hz."""

    name = "ecg"
    reference = "record 208 of the MIT-BIH Arrhythmia Database (Moody and Mark, 2001), from SciPy"
    licence = "a third party's recording, offered for research; downloaded on first use"
    usual_patch = "64"

    def arrays(self) -> Mapping[str, Array]:
        with np.load(locate(self.name)[0]) as stored:
            return {"208": (stored["ecg"].astype(float) - 1024) / 200}


class Samson(dlbench.ArraySet):
    """A hyperspectral scene of soil, trees and water: 95x95 pixels in 156 bands, from 0 to 1."""

    name = "samson"
    reference = "the Samson scene, as in Zhu, Hyperspectral unmixing: ground truth labeling, 2017"
    licence = "a third party's scene, offered for research; downloaded on first use"
    has_channels = True
    peak = 1.0

    def arrays(self) -> Mapping[str, Array]:
        from scipy.io import loadmat

        return {"samson": loadmat(locate(self.name)[0], variable_names=["r_cube"])["r_cube"]}


@dlbench.hookimpl
def dlbench_datasets() -> list[type[dlbench.Dataset]]:
    return [Sipi, Classic5, Set12, Bsd68, Kodak24, Ecg, Samson]
