"""The tuned passes of the grouped denoiser, for each kind of array.

They were tuned on `photos`, `sipi` and the photographs inside scikit-image and scikit-learn; on
speech, chimes, pulses, two other heartbeats and Donoho's test signals; and on two brain scans, the
Indian Pines scene and a panning video. None was tuned on `bsd68`, `kodak24`, `ecg` or `samson`.
"""

from typing import NamedTuple

import numpy as np


class Step(NamedTuple):
    """The tuned settings of one pass. Five of them go to a `group_pass.Pass`.

    Each share is how much of the removed noise is added back to the estimate, to make the image
    that gives the axes (guide), the one that is shrunk (input), or the one that is searched.
    """

    side: float
    group: float
    threshold: float
    sharpness: float
    guide_share: float
    input_share: float
    search_share: float
    move: float
    """How far the estimate moves toward the pass's result."""
    trust: float = 0


class Layout(NamedTuple):
    """The settings of one pass that do not depend on the noise level, as in `group_pass.Pass`."""

    window: tuple[int, ...]
    stride: int
    across: bool
    together: int = 1
    sampling: int = 1


class Schedule(NamedTuple):
    layouts: list[Layout]
    steps: dict[float, list[Step]]
    """The passes for some values of sigma, where the strongest axis has a range of 255."""

    def at(self, level: float) -> list[tuple[Layout, Step]]:
        """The passes for this noise level, interpolated between the tuned ones."""
        levels, tuned = list(self.steps), list(self.steps.values())
        steps = np.apply_along_axis(lambda values: np.interp(level, levels, values), 0, tuned)
        return [(x, Step(*row)) for x, row in zip(self.layouts, steps.tolist(), strict=True)]


WINDOWS = {1: (4096,), 2: (32, 64), 3: (9, 9, 16)}
"""The sides, in positions, of the neighbourhood that is searched, by number of dimensions."""

# The basis runs across a patch's items, then across patches, and their errors partly cancel.
GREY = Schedule(
    [Layout((32, 32), 6, False, sampling=2), Layout((48, 48), 5, True), Layout((48, 48), 6, False)],
    {
        15: [
            Step(5, 32, 1.32, -0.4, 0.19, 0.94, 0.31, 1.03, 0.16),
            Step(6, 64, 0.75, 0, -0.07, 1.03, 1, 0.87, 1.3),
            Step(8, 40, 1.06, -0.45, -0.09, 0.41, -0.39, 1.03, 0.7),
        ],
        25: [
            Step(5, 24, 0.79, -0.4, 0.01, 0.78, 0.55, 1, 0.58),
            Step(7, 56, 0.66, -0.09, -0.09, 1, 0.75, 1.02, 1.18),
            Step(7, 40, 0.76, -0.4, -0.03, 0.43, -0.2, 0.97, 0.7),
        ],
        50: [
            Step(7, 32, 1.25, -1.4, 0.09, 0.91, 0.39, 1.43, 0.7),
            Step(7, 64, 0.75, 0, -0.14, 0.81, 0.4, 1.1, 0.7),
            Step(10, 56, 0.82, -0.4, 0, 0.39, -0.3, 1.19, 0.1),
        ],
    },
)
# The last pass shrinks three axes as one small patch, and so learns how the colours vary together.
COLOUR = Schedule(
    [*(Layout(WINDOWS[2], 5, x) for x in (False, True, False)), Layout(WINDOWS[2], 3, False, 3)],
    {
        10: [
            Step(6, 32, 1.3, -0.4, 0.04, 0.9, 0.7, 1.2),
            Step(4, 32, 0.75, 0, -0.07, 1.1, 0.9, 1.0),
            Step(8, 32, 0.71, -0.4, -0.04, 0.5, -0.38, 1.17),
            Step(3, 48, 1.4, -0.7, 0.07, 0.23, 0, 0.82),
        ],
        16: [
            Step(6, 32, 1.3, -0.4, 0.04, 0.9, 0.7, 1),
            Step(4, 48, 0.75, 0, -0.07, 1.1, 0.9, 1),
            Step(8, 32, 1, -0.4, -0.04, 0.5, -0.38, 0.97),
            Step(3, 48, 1, -0.7, 0, 0.23, 0, 0.62),
        ],
        32: [
            Step(6, 32, 1.3, -0.4, 0.04, 0.9, 0.7, 1),
            Step(4, 48, 0.44, 0, -0.07, 1.1, 0.6, 1),
            Step(8, 32, 0.71, -0.4, -0.04, 0.5, -0.38, 1.17),
            Step(4, 64, 0.71, -1.2, -0.03, 0, 0, 0.82),
        ],
    },
)
# A heartbeat's likes lie far apart, so two passes search widely, and cheaply.
RECORDING = Schedule(
    [
        Layout((32768,), 106, False, sampling=3),
        Layout(WINDOWS[1], 32, True),
        Layout((16384,), 120, False, sampling=3),
    ],
    {
        0: [
            Step(128, 48, 1.3, -0.4, 0.07, 0.78, 0.26, 1.73),
            Step(32, 32, 0.28, 0, -0.05, 0.95, 2.56, 0.6),
            Step(144, 64, 1.19, -0.4, -0.33, -0.08, -1.88, 0.94),
        ]
    },
)
VOLUME = Schedule(
    [Layout(WINDOWS[3], 4, across) for across in (False, True, False)],
    {
        0: [
            Step(4, 32, 1.05, -0.4, 0.04, 0.81, 0.5, 1.24),
            Step(3, 32, 0.67, 0, -0.07, 1, 0, 0.92),
            Step(5, 64, 1, -0.4, -0.11, 0.55, -0.2, 1.05),
        ]
    },
)


def schedule_for(dimensions: int, channels: int) -> Schedule:
    return {1: RECORDING, 2: GREY if channels == 1 else COLOUR, 3: VOLUME}[dimensions]
