"""Sound in .wav files, in the file's own units: 16-bit samples run to 32767."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from dlbench.kernels.arrays import Array

from . import channels

TYPES = {"FLOAT": "float32", "DOUBLE": "float64", "PCM_24": "int32", "PCM_32": "int32"}
"""What libsndfile reads each kind of sample as. Any other is read as int16."""
SHORT_BY = {"PCM_U8": 8, "PCM_24": 8}
"""The bits by which a sample is narrower than that. libsndfile shifts it up by those."""
FRAMES = 1 << 20


@dataclass(frozen=True)
class Sound:
    samples: Array
    """(frames, channels)."""
    kind: dict[str, Any]
    """Its rate and its type of sample, as arguments for soundfile."""
    tags: dict[str, str]

    @property
    def limits(self) -> tuple[int, int] | None:
        """The range of whole-numbered samples."""
        if self.samples.dtype.kind == "f":
            return None
        half = 1 << (8 * self.samples.itemsize - SHORT_BY.get(self.kind["subtype"], 0) - 1)
        return -half, half - 1

    def write(self, samples: Array, path: Path) -> None:
        shift = SHORT_BY.get(self.kind["subtype"], 0)
        with path.open("wb") as raw, soundfile.SoundFile(raw, "w", **self.kind) as file:
            for name, text in self.tags.items():
                setattr(file, name, text)
            for part in np.split(samples, range(FRAMES, len(samples), FRAMES)):
                file.write(part << shift if shift else part)


def read(path: Path) -> Sound:
    with path.open("rb") as raw, soundfile.SoundFile(raw) as file:
        channels.settled((file.frames, file.channels), -1)  # refuses a size before it is read
        samples = file.read(dtype=TYPES.get(file.subtype, "int16"), always_2d=True)
        if shift := SHORT_BY.get(file.subtype):
            samples >>= shift
        names = "samplerate", "channels", "subtype", "endian", "format"
        return Sound(samples, {name: getattr(file, name) for name in names}, file.copy_metadata())
