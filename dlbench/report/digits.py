"""Writing a column of numbers: one unit for all of it, and digits that match each interval."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median

from dlbench.core.measures import Measure

from .comparisons import ROUNDING
from .statistics import Estimate

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
PERCENT = Measure("percent", format=".1%")


def _decimals(value: float, significant: int) -> int:
    """The decimals that leave this many significant digits of a value, once it is rounded."""
    return significant - 1 - int(f"{value:.{significant - 1}e}".partition("e")[2])


def _fixed(value: float, decimals: int) -> str:
    return f"{round(value, decimals) + 0.0:.{max(decimals, 0)}f}"


def _is_real(margin: float, mean: float) -> bool:
    return ROUNDING * abs(mean) < margin < math.inf


@dataclass(frozen=True)
class Scale:
    """How the values of one column are written."""

    measure: Measure
    factor: float
    unit: str
    decimals: int
    """The decimals of a value with no interval."""
    usual: int
    """The decimals that suit the column's typical interval."""
    least: float
    """A margin below this is far finer than the measure's own format, and is written as zero."""

    @classmethod
    def of(cls, measure: Measure, estimates: Iterable[Estimate], n_tests: int = 1) -> Scale:
        finite = [x for x in estimates if math.isfinite(x.mean)]
        sizes = [abs(x.mean) for x in finite if x.mean] or [1.0]
        factor, unit = _unit(measure, sizes)
        if declared := re.search(r"\.(\d+)[f%]$", measure.format):
            decimals = int(declared[1])
        else:
            decimals = _decimals(factor * median(sizes), 3 if measure.kind == "seconds" else 4)
        least = 0.1 ** (decimals + 3) if declared else 0.0
        margins = [x.margin_among(n_tests) for x in finite if _is_real(x.margin, x.mean)]
        margins = [margin for margin in margins if factor * margin > least]
        usual = _decimals(factor * median(margins), 2) if margins else decimals
        return cls(measure, factor, unit, max(decimals, 0), usual, least)

    def heading(self, text: str = "") -> str:
        """The measure's heading, or this text, with the unit."""
        return (text or self.measure.heading) + (f" ({self.unit})" if self.unit else "")

    def text(self, mean: float, margin: float = math.nan) -> str:
        """A mean, and any margin. That keeps one or two digits, and the mean ends where it does."""
        if not math.isfinite(mean) or self.measure.kind == "size":
            return self.measure.text(mean)
        mean, margin = self.factor * mean, self.factor * margin
        if _is_real(margin, mean) and margin > self.least:
            decimals = min(max(self.usual, _decimals(margin, 1)), _decimals(margin, 2))
        else:
            decimals = max(min(self.decimals, self.usual), 0)
            if mean and self.measure.kind != "score":  # a short time must not read as zero
                decimals = max(decimals, _decimals(mean, 2))
        values = [mean] if math.isnan(margin) else [mean, margin]
        return " ± ".join(_fixed(value, decimals) for value in values)


def _unit(measure: Measure, sizes: list[float]) -> tuple[float, str]:
    """The factor on a column's values, and the unit that they then have."""
    if measure.kind == "seconds":
        return (1000, "ms") if median(sizes) < 0.1 and max(sizes) < 10 else (1, "s")
    if measure.format.endswith("%"):
        return 100, "%"
    if measure.kind == "size" or measure.format.endswith("f") or 1e-3 <= median(sizes) < 1e5:
        return 1, ""
    power = math.floor(math.log10(median(sizes)))
    return 10.0**-power, "\N{MULTIPLICATION SIGN}10" + str(power).translate(SUPERSCRIPTS)


def in_prose(measure: Measure, mean: float, margin: float) -> str:
    """A mean and its margin for a sentence, with enough digits to show the margin."""
    scale = Scale.of(measure, [Estimate(mean, math.nan, 1)])
    mean, margin = scale.factor * mean, scale.factor * margin
    decimals = max(scale.decimals, _decimals(margin, 1) if _is_real(margin, mean) else 0)
    return " ± ".join(_fixed(value, decimals) + scale.unit for value in (mean, margin))


def p_text(p_value: float) -> str:
    """A p-value, rounded up, so that it never claims more than it shows."""
    return "< 0.001" if p_value < 0.001 else f"{math.ceil(round(p_value * 1000, 6)) / 1000:.3f}"
