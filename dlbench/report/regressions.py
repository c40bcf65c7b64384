"""Which commit made what slower or worse: each result beside that of its nearest ancestor."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from dlbench.core.measures import TIME

from .asv_results import SERIES, label

TOLERANCES = {"seconds": 0.2, "peak bytes": 0.2, "RMSE": 0.01, "1 - SSIM": 0.01}
"""A measure that rises by more than this share is flagged."""
SLIGHT = 0.001
"""Errors have no noise, so a rise of more than this is mentioned, though not flagged."""


@dataclass(frozen=True)
class Commit:
    parent: str
    """The hash of its first parent. It is empty for the first commit."""
    subject: str


@dataclass(frozen=True)
class Step:
    """A row of `read_results`, and the row of the nearest ancestor that has its benchmark."""

    new: Any
    old: Any | None
    distance: int
    """The number of commits from the old to the new."""

    @property
    def ratio(self) -> float:
        if self.old is None or self.new.value == self.old.value:
            return 1.0
        return self.new.value / self.old.value if self.old.value else math.inf

    @property
    def is_worse(self) -> bool:
        if self.old is None:
            return self.new.failed
        if math.isnan(self.new.value):
            return not math.isnan(self.old.value) or (self.new.failed and not self.old.failed)
        return _clearly_above(self.new, self.old)

    @property
    def is_notable(self) -> bool:
        if self.is_worse or self.old is None:
            return self.is_worse
        is_error = self.new.measure not in ("seconds", "peak bytes")
        return _clearly_above(self.old, self.new) or (is_error and self.ratio > 1 + SLIGHT)

    def sentence(self) -> str:
        new, ratio = self.new, self.ratio
        name = label(new.algorithm, new.device)
        if math.isnan(new.value):
            return f"FAILED  {name} gives no result"
        assert self.old is not None
        word = "WORSE" if self.is_worse else "better" if ratio < 1 else "slight"
        if new.measure == "seconds":
            word = "SLOWER" if self.is_worse else "faster"
            change = f"takes {ratio:.2f} times as long"
        else:
            what = "peak memory" if new.measure == "peak bytes" else new.measure
            change = f"has a {abs(ratio - 1):.1%} {'higher' if ratio > 1 else 'lower'} {what}"
        return f"{word:<8}{name} {change}: {_amount(new)} against {_amount(self.old)}"


def _clearly_above(first: Any, second: Any) -> bool:
    """A busy machine only adds time, so lower quartiles are compared. The bars must not overlap."""
    return first.low > max((1 + TOLERANCES[first.measure]) * second.low, second.high)


def _amount(row: Any) -> str:
    if row.measure == "seconds":
        return TIME.text(row.value)
    return f"{row.value / 1e6:,.0f} MB" if row.measure == "peak bytes" else f"{row.value:.5g}"


def steps(results: pd.DataFrame, commits: Mapping[str, Commit]) -> list[Step]:
    """A step for each result of these commits."""
    found = []
    # A skip on the CPU means that the algorithm is missing. On the GPU, it may be the card that is.
    counted = results["value"].notna() | results["failed"] | (results["device"] == "cpu")
    for _, series in results[counted].groupby(SERIES):
        rows = {row.hash: row for row in series.itertuples()}
        working = {commit: row for commit, row in rows.items() if not math.isnan(row.value)}
        for commit in rows.keys() & commits.keys():
            earlier = working if commit in working else rows  # a mend looks past what was broken
            ancestor, distance = commits[commit].parent, 1
            while ancestor in commits and ancestor not in earlier:
                ancestor, distance = commits[ancestor].parent, distance + 1
            found.append(Step(rows[commit], earlier.get(ancestor), distance))
    return found


def verdict(found: list[Step], commits: Mapping[str, Commit]) -> Iterator[str]:
    """Lines about the commits that these steps are of, in the order of `commits`."""
    by_commit: dict[str, dict[str, list[Step]]] = {}
    for step in found:
        by_commit.setdefault(step.new.hash, {}).setdefault(step.new.machine, []).append(step)
    machines = {step.new.machine for step in found}
    for commit in filter(by_commit.__contains__, commits):
        for machine, own in by_commit[commit].items():
            where = f" (on {machine})" if len(machines) > 1 else ""
            yield f"{commit[:8]} {commits[commit].subject}{where}"
            yield from (f"  {line}" for line in _about_commit(own))


def _about_commit(own: list[Step]) -> Iterator[str]:
    notable = sorted((x for x in own if x.is_notable), key=lambda step: not step.is_worse)
    yield from dict.fromkeys(step.sentence() for step in notable)
    compared = [step for step in own if step.old is not None and not math.isnan(step.old.value)]
    if failing := [step for step in own if step.new.failed and not step.is_worse]:
        names = dict.fromkeys(step.new.algorithm for step in failing)
        yield f"Still without a result: {', '.join(names)}."
    elif not any(step.is_worse for step in own):
        yield "Nothing is slower or worse." if compared else "No earlier result to compare with."
    distant = [step for step in compared if step.is_worse and step.distance > 1]
    for step in sorted(distant, key=lambda step: -step.distance)[:1]:
        assert step.old is not None
        yield (
            f"The cause is among {step.distance} commits. To find it: "
            f"dlbench history {step.old.commit}..{step.new.commit}"
        )
