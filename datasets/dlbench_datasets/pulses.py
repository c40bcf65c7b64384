"""A generated recording, which needs no network."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

import dlbench
from dlbench import Array

PERIOD = 150
"""The mean number of samples from one pulse to the next."""
KINDS = (
    ((-30, 6, 80), (-4, 1.5, -120), (0, 2, 700), (4, 1.5, -200), (40, 10, 160)),
    ((0, 7, -450), (14, 6, 250), (50, 14, 200)),
)
"""The bumps of each kind of pulse: their places, widths and heights."""


@dataclass(frozen=True)
class Pulses(dlbench.ArraySet):
    """A generated recording like a heartbeat: two kinds of pulse at uneven times, on a drift."""

    name = "pulses"
    usual_patch = "64"
    synthetic = True
    length: Annotated[int, msgspec.Meta(ge=512, le=1 << 24)] = 32768
    """The number of samples."""

    def arrays(self) -> Mapping[str, Array]:
        rng, times = np.random.default_rng(0), np.arange(self.length)
        knots = np.arange(0, self.length + 400, 400)
        recording = np.interp(times, knots, 40 * rng.standard_normal(len(knots)))
        for centre in np.cumsum(rng.uniform(0.7, 1.3, self.length // PERIOD) * PERIOD):
            near = slice(max(int(centre) - PERIOD, 0), int(centre) + PERIOD)
            since = (times[near] - centre) / rng.uniform(0.85, 1.15)
            for place, width, height in KINDS[int(rng.random() < 0.25)]:
                bump = np.exp(-0.5 * ((since - place) / width) ** 2)
                recording[near] += height * rng.uniform(0.8, 1.2) * bump
        return {"pulses": recording}


@dlbench.hookimpl
def dlbench_datasets() -> list[type[dlbench.Dataset]]:
    return [Pulses]
