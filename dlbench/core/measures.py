"""Measures: the numbers that a case can have, each with its meaning and its format."""

from __future__ import annotations

import math
from typing import Literal

import msgspec

from .errors import InputError


class Measure(msgspec.Struct, frozen=True):
    """A number that a task or a metric gives each case, and how the report treats it."""

    name: str
    """Its column in results.csv."""
    label: str = ""
    """Its heading in tables and on axes. By default it is the name."""
    meaning: str = ""
    """A sentence that says what it is, for a reader of the report."""
    better: Literal["lower", "higher"] | None = None
    """Which way is better. Only a measure that says so can rank algorithms."""
    format: str = ".4g"
    """How a score is written, as for Python's `format`: ".2f", or ".1%" for a share."""
    kind: Literal["score", "error", "seconds", "size"] = "score"
    """How its values compare.

    A score is compared by differences. An error is in the data's units: it is compared by ratios,
    and values at the level of the data's rounding count as equal. Seconds are compared by ratios
    too. A size is shown with no interval.
    """
    notable: float | None = None
    """The change in a score that `dlbench compare` reports. By default `--worse` decides."""
    in_terminal: bool = True
    """Whether the short tables, in the terminal and in LaTeX, show it too."""
    tolerance: float | None = None
    """How far a score may be from a published one that it reproduces. The default is 5%."""

    def __post_init__(self) -> None:
        if self.better not in ("lower", "higher", None):
            raise InputError(
                f'{self.name}: better must be "lower" or "higher", not {self.better!r}.'
            )
        if self.kind not in ("score", "error", "seconds", "size"):
            raise InputError(f"{self.name}: {self.kind!r} is no kind of measure.")
        try:
            format(0.5, self.format)
        except (TypeError, ValueError):
            raise InputError(f"{self.name}: {self.format!r} is no format for a number.") from None

    @property
    def heading(self) -> str:
        """The label, or the name if there is none."""
        return self.label or self.name

    @property
    def sign(self) -> int:
        """What turns a value into a cost: 1 if lower is better, and -1 if higher is."""
        return -1 if self.better == "higher" else 1

    def text(self, value: float, beside: float | None = None) -> str:
        """The value as tables show it. A margin or a difference stands `beside` a mean."""
        if math.isnan(value):
            return ""
        if self.kind == "seconds":
            if abs(value) < 0.9995:
                return f"{value * 1000:.3g} ms"
            return f"{value:.3g} s" if abs(value) < 999 else f"{value:.0f} s"
        if self.kind == "error":
            fixed = any(0.001 <= abs(level) < 1 for level in (value, beside or 0))
            return f"{value:.5f}" if fixed else f"{value:.4g}"
        return format(value, self.format)


RMSE = Measure(
    "rmse",
    "RMSE",
    "The root mean square error of the estimate, against held-out or clean data.",
    better="lower",
    kind="error",
)
"""Any task has this measure if its outcome holds a truth and an estimate."""

COSTS = (
    Measure("learn_seconds", "learning", "The time spent learning.", "lower", kind="seconds"),
    Measure(
        "encode_seconds",
        "coding",
        "The time spent coding the test data. For a denoiser, it is all of its work.",
        "lower",
        kind="seconds",
    ),
    Measure(
        "transfer_seconds",
        "transfer",
        "The time spent copying data to the GPU, which is no part of the other times.",
        kind="seconds",
        in_terminal=False,
    ),
    Measure(
        "peak_mb",
        "peak MB",
        "The growth of memory while learning: the card's, on the GPU.",
        "lower",
        ".1f",
        "size",
    ),
    Measure(
        "n_parameters",
        "stored numbers",
        "The dictionary's size: how many numbers describe it.",
        "lower",
        ",.0f",
        "size",
    ),
)
"""What the bench measures in every task."""

TIME = Measure("seconds", "time", "Learning and coding together.", "lower", kind="seconds")
"""The report adds this up, so it is no column of results.csv."""
