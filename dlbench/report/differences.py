"""`--against`: every rival's paired difference from one algorithm, and what may be claimed."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from dlbench.core.measures import Measure

from . import captions, rankings
from .comparisons import Comparison
from .digits import PERCENT, Scale, p_text
from .sizes import SIZE
from .statistics import LEVEL, Estimate
from .tables import Cell, Table, from_columns

STRICTER = (
    "Intervals are at 95%, and corrected too. A verdict makes fewer tests, so it may name a winner "
    "where a difference is unclear here."
)
MOST_NAMED = 3
"""A claim names up to this many settings for a rival. With more, it counts them."""


@dataclass(frozen=True)
class Difference:
    """A rival less the reference, in one comparison."""

    comparison: Comparison
    reference: str
    rival: str
    n_tests: int

    @property
    def gap(self) -> Estimate:
        return self.comparison.tested(self.rival, self.reference)

    @property
    def p_value(self) -> float:
        return min(self.n_tests * self.comparison.p_value(self.rival, self.reference), 1)

    @property
    def surplus(self) -> float:
        """How many more atoms the reference has than the rival."""
        own, theirs = (self.comparison.estimate(x, SIZE).mean for x in (self.reference, self.rival))
        return own - theirs

    @property
    def outcome(self) -> str:
        """How the reference does beside the rival."""
        if self.p_value >= LEVEL:
            return "unclear"
        return "better" if self.comparison.measure.sign * self.gap.mean > 0 else "worse"


@dataclass(frozen=True)
class Differences:
    """The tests of one task against one reference. They are corrected together."""

    reference: str
    members: list[Difference]

    @property
    def group(self) -> list[Comparison]:
        return list(dict.fromkeys(each.comparison for each in self.members))

    @property
    def measure(self) -> Measure:
        return self.members[0].comparison.measure

    @property
    def name(self) -> str:
        ranked_by = self.group[0].value("rank_by")
        rows = self.group[0].rows  # a display name must not rename a file that a paper reads
        algorithm = rows["algorithm"][rows["label"] == self.reference].iloc[0]
        return f"{self.group[0].task} against {algorithm} {ranked_by}"

    def method(self) -> str:
        rows = pd.concat([each.rows for each in self.group])
        scope = " They hold for these images, and not for images at large."
        return (
            f"These are paired t-tests over {captions.sample(rows)}, corrected by Bonferroni's "
            f"method for {captions.counted(self.members[0].n_tests, 'comparison')}."
        ) + (scope if rows["image"].nunique() > 1 else "")

    def table(self) -> Table:
        group, heading = self.group, self.measure.heading
        names, notes = rankings.name_cells(group, [each.rival for each in self.members])
        columns = {"rival": names}
        if len(group) > 1:
            places = [Cell(captions.short_title(x.comparison)) for x in self.members]
            columns = {"where": places} | columns
        keys = len(columns)
        columns |= self._ratios() if self.measure.kind == "seconds" else self._gaps()
        meanings = dict.fromkeys(
            list(columns)[keys:],
            f"The rival's {heading} beside that of {self.reference}, case by case, with an "
            "interval that holds together with all the others.",
        )
        columns["p"] = [Cell(p_text(x.p_value), x.p_value, x.p_value < LEVEL) for x in self.members]
        meanings["p"] = "The two-sided p-value, times the number of comparisons."
        columns[f"{self.reference} is"] = [Cell(each.outcome) for each in self.members]
        meanings[f"{self.reference} is"] = "Better or worse than the rival, where p is below 0.05."
        about = f"Each rival's {heading} against that of {self.reference}."
        return Table(
            f"{group[0].task}: against {self.reference}",
            list(columns),
            from_columns(list(columns.values())),
            f"{self.method()} {STRICTER} {notes}".strip(),
            about=f"{about} {captions.setup(group)}",
            name=self.name,
            meanings=meanings,
            bold_means="Significant p-values are bold.",
            keys=keys,
        )

    def _gaps(self) -> dict[str, list[Cell]]:
        """The columns of differences. Errors also get them as shares of the reference's."""

        def column(measure: Measure, title: str, gaps: list[Estimate]) -> dict[str, list[Cell]]:
            n_tests = self.members[0].n_tests
            scale = Scale.of(measure, gaps, n_tests)
            cells = [Cell(scale.text(x.mean, x.margin_among(n_tests)), x.mean) for x in gaps]
            return {scale.heading(title): cells}

        gaps = [each.gap for each in self.members]
        columns = column(self.measure, "difference", gaps)
        levels = [x.comparison.estimate(x.reference, self.measure.name).mean for x in self.members]
        if self.measure.kind == "error" and min(levels) > 0:
            pairs = zip(gaps, levels, strict=True)
            shares = [Estimate(x.mean / level, x.error / level, x.count) for x, level in pairs]
            columns |= column(PERCENT, "relative", shares)
        return columns

    def _ratios(self) -> dict[str, list[Cell]]:
        def column(log: Callable[[Difference], float]) -> list[Cell]:
            ratios = [math.exp(min(log(each), 700)) for each in self.members]
            return [Cell("" if math.isnan(x) else f"{x:.3g}", x) for x in ratios]

        return {
            "ratio of times": column(lambda x: x.gap.mean),
            "at least": column(lambda x: x.gap.mean - x.gap.margin_among(x.n_tests)),
            "at most": column(lambda x: x.gap.mean + x.gap.margin_among(x.n_tests)),
        }

    def claim(self) -> str:
        """The sentences that a paper can quote."""
        measure, better = self.measure, self.measure.better
        worse = "higher" if better == "lower" else "lower"
        what = f"{measure.heading} time" if measure.name.endswith("_seconds") else measure.heading
        openings = {
            "better": f"{self.reference} has a significantly {better} {what} than",
            "worse": f"{self.reference} has a significantly {worse} {what} than",
            "unclear": f"{self.reference} shows no significant difference in {what} from",
        }
        sentences = [
            f"{opening} {captions.listing(rivals)}."
            for outcome, opening in openings.items()
            if (rivals := list(self._rivals(outcome)))
        ]
        datasets = captions.listing(dict.fromkeys(x.value("dataset") for x in self.group))
        sentences[0] = f"In {self.group[0].task} on {datasets}, {sentences[0]}"
        sentences += [self.method(), captions.caveats(self.group), *self._advantages()]
        return " ".join(filter(None, sentences))

    def _rivals(self, outcome: str) -> Iterator[str]:
        """The rivals with this outcome, each with where it holds and its largest p-value."""
        for rival in dict.fromkeys(each.rival for each in self.members):
            own = [each for each in self.members if each.rival == rival]
            if not (found := [each for each in own if each.outcome == outcome]):
                continue
            details = [captions.short_title(each.comparison) for each in found]
            if (count := len(found)) == len(self.group):
                details = {1: [], 2: ["in both settings"]}.get(count, [f"in all {count} settings"])
            elif count > MOST_NAMED:
                details = [f"in {count} of the {len(self.group)} settings"]
            if outcome != "unclear":
                largest = p_text(max(each.p_value for each in found))
                sign = "" if largest.startswith("<") else "= " if len(found) == 1 else "≤ "
                details.append(f"p {sign}{largest}")
            yield f"{rival} ({'; '.join(details)})" if details else rival

    def _advantages(self) -> Iterator[str]:
        """What makes a win or a loss less than it seems."""
        if any(self.reference in x.labels_where(x.rows["on_grid"]) for x in self.group):
            yield f"{self.reference} is one of a grid of settings, all scored on the test data."
        for outcome, word, sign in (("better", "more", 1), ("worse", "fewer", -1)):
            unequal = [
                x.rival for x in self.members if x.outcome == outcome and sign * x.surplus > 0
            ]
            if unequal:
                rivals = captions.listing(dict.fromkeys(unequal))
                yield f"{self.reference} has {word} atoms than {rivals}."


def differences(group: Sequence[Comparison]) -> tuple[list[Differences], list[str]]:
    """The tests that one task's rows ask for, and a note for any that cannot be made."""
    pairs: dict[tuple[str, str], list[tuple[Comparison, str]]] = {}
    notes = []
    for each in group:
        asked = each.rows["against"].max()
        named = each.labels_where(each.rows["algorithm"] == asked)
        match [asked] if asked in each.ranking else named:
            case [reference] if reference in each.contenders:
                rivals = [(each, label) for label in each.contenders if label != reference]
                pairs.setdefault((reference, each.measure.name), []).extend(rivals)
            case [first, _, *_]:
                notes.append(
                    f"Nothing is tested against {asked} in {each.task}, where it has several "
                    f"settings. Choose one by --tune, or name one, as in --against '{first}'."
                )
    failed = {name for each in group for x in each.failed for name in (x, x.partition(" (")[0])}
    if asked in failed and not pairs and not notes:
        notes.append(f"Nothing is tested in {group[0].task}, since {asked} failed there.")
    n_tests = sum(map(len, pairs.values()))
    found = [
        Differences(reference, [Difference(each, reference, x, n_tests) for each, x in rivals])
        for (reference, _), rivals in pairs.items()
        if rivals
    ]
    return found, list(dict.fromkeys(notes))
