"""What a task found in one case, and the interface of a metric, which adds a score to that."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from dlbench.kernels.arrays import Array
from dlbench.kernels.codes import Codes

from . import docstrings, parameters
from .dictionary import Dictionary
from .errors import NotApplicable
from .interfaces import Plugin
from .measures import Measure


@dataclass
class Outcome:
    """What a task's `measure` returns. The bench adds the times, the memory and the sizes."""

    numbers: dict[str, Any] = field(default_factory=dict)
    """The values of the task's measures, by name."""
    dictionary: Dictionary | None = None
    """The dictionary that was learned. It is saved with the case."""
    truth: Array | None = None
    """What should have been found: signals as rows, or a grey image from 0 to 255."""
    estimate: Array | None = None
    """What was found. With `truth`, it gives the case its `rmse`."""
    codes: Codes | None = None
    """The codes of the test signals."""
    curve: list[dict[str, float]] = field(default_factory=list)
    """Scores during learning. Each point has `iteration`, `seconds` and any measures."""
    pictures: Mapping[str, Array] = field(default_factory=dict)
    """Small grey images for a `PictureGallery`."""


class Metric(Plugin):
    """An extra score, which becomes a column in every task that it applies to.

    It implements `score` to compare an estimate with the truth, or `evaluate` to see the whole
    outcome, with the dictionary and the codes. Either may raise `NotApplicable`. The first
    paragraph of its docstring tells readers of the report what it means.
    """

    better: ClassVar[Literal["lower", "higher"] | None] = None
    """Which way is better. Only a metric that says so can rank algorithms."""
    number_format: ClassVar[str] = ".4g"
    """How tables write it, as for Python's `format`."""
    in_terminal: ClassVar[bool] = True
    """Whether the terminal's tables show it too, and not only the report's."""

    @classmethod
    def methods(cls) -> list[str]:
        """The names of the scoring methods that this class implements."""
        return [x for x in ("score", "evaluate") if getattr(cls, x) is not getattr(Metric, x)]

    def score(self, truth: Array, estimate: Array) -> float:
        """Compare two float64 arrays: signals as rows, or grey images from 0 to 255."""
        raise NotImplementedError

    def evaluate(self, outcome: Outcome) -> float:
        """Score a case. The outcome's arrays are on the host, and any of them may be None."""
        if outcome.truth is None or outcome.estimate is None:
            raise NotApplicable("the task makes no estimate")
        return self.score(outcome.truth, outcome.estimate)

    def as_measure(self) -> Measure:
        """How the report treats the score.

        The name holds any parameters that differ from their defaults, so that each setting of a
        metric has a column of its own.
        """
        return Measure(
            parameters.label(self),
            meaning=docstrings.summary(type(self)),
            better=self.better,
            format=self.number_format,
            in_terminal=self.in_terminal,
        )
