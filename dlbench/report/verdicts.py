"""Saying in a sentence who wins a comparison, or why nobody does."""

from __future__ import annotations

import json
from collections.abc import Sequence

from dlbench.core.measures import TIME

from . import captions
from .comparisons import Comparison
from .digits import PERCENT, in_prose
from .sizes import SIZE, asked_size
from .statistics import LEVEL, holm

SAME_QUALITY = 0.01
"""Where time ranks, rivals whose quality is within this share of the best do the same job."""


def verdicts(group: Sequence[Comparison]) -> dict[Comparison, str]:
    """For each comparison of a run: who wins, by how much, and at what cost in time.

    Where no rivals really differ, the chance that any of them names a winner is at most 5%.
    """
    tested = [each for each in group if len(each.contenders) > 1 and each.n_cases > 1]
    leads = [
        max(each.p_better(each.contenders[0], x) for x in each.contenders[1:]) for each in tested
    ]
    corrected = dict(zip(tested, holm(leads), strict=True))
    found = {}
    for each in group:
        asked = each.rows["rank_by"].max()
        sentences = [
            _obstacle(each) or _result(each, corrected[each], len(tested)),
            f"It has no {asked} to rank by." if asked and asked != each.measure.name else "",
            f"Based on {captions.sample(each.rows)}.",
            captions.caveats([each]),
        ]
        found[each] = " ".join(filter(None, sentences))
    return found


def _obstacle(comparison: Comparison) -> str:
    """Why no test can name a winner. Empty if one can."""
    measure = comparison.measure
    if not comparison.contenders:
        return f"No winner: no algorithm has a value of {measure.heading}."
    best, *rest = comparison.contenders
    if not rest:
        alone = len(comparison.ranking) == 1
        return f"Only {best} ran." if alone else f"Only {best} has a value of {measure.heading}."
    if comparison.n_cases < 2:
        return f"No winner: {best} leads, but a single case cannot show the noise."
    if not comparison.is_complete(best):
        return "No winner: no algorithm finished every case."
    if best in comparison.labels_where(comparison.rows["on_grid"]):
        return (
            f"No winner: {best} leads, but it is the best of a grid by its test score, which "
            "flatters it. --tune chooses on validation data."
        )
    return _trade_off(comparison) if measure.kind == "seconds" else _unequal_size(comparison)


def _result(comparison: Comparison, p_value: float, n_tests: int) -> str:
    measure, (best, second, *_) = comparison.measure, comparison.contenders
    timed = measure.name if measure.kind == "seconds" else TIME.name
    seconds = {label: comparison.estimate(label, timed).mean for label in comparison.contenders}
    is_timed = TIME.name in comparison.measures
    if len(comparison.leaders) > 1:
        quickest = min(comparison.leaders, key=lambda label: seconds[label])
        tie = (
            f"{best} leads, but is within the noise of {captions.listing(comparison.leaders[1:])}."
        )
        speed = f" The fastest of them is {quickest}, at {TIME.text(seconds[quickest])}."
        return f"No winner: {tie}{speed if is_timed else ''}"
    if p_value >= LEVEL:
        return (
            f"No winner: {best} leads, but among the run's {n_tests} comparisons a lead like that "
            "can be chance. More seeds would tell."
        )
    times = f"{TIME.text(seconds[best])} against {TIME.text(seconds[second])}"
    if measure.kind == "seconds":
        ratio = seconds[second] / seconds[best]
        return f"{best} wins: {ratio:.1f} times as fast as {second}, {times}."
    gap, level = comparison.difference(best, second), comparison.estimate(second, measure.name).mean
    size = in_prose(measure, abs(gap.mean), gap.margin)
    if measure.kind == "error":
        size = in_prose(PERCENT, abs(gap.mean) / level, gap.margin / level)
    cost = f", taking {times}" if is_timed else ""
    own, theirs = (comparison.estimate(label, SIZE).mean for label in (best, second))
    larger = f" It has {own:,.0f} atoms against {theirs:,.0f}." if own > theirs else ""
    return f"{best} wins: better than {second} by {size} in {measure.heading}{cost}.{larger}"


def _unequal_size(comparison: Comparison) -> str:
    """The verdict where the leader was given more atoms than a rival. Empty if it was not.

    A structure with no `n_atoms` has the size that it has, and counts only in a sweep over sizes.
    """
    rows, best = comparison.rows, comparison.contenders[0]
    sized = comparison.labels_where(rows["params"].map(lambda text: SIZE in json.loads(text)))
    if comparison.measure.kind == "size" or not (best in sized or SIZE in comparison.asked):
        return ""
    atoms = {label: comparison.estimate(label, SIZE).mean for label in [best, *sized]}
    given = rows.groupby("label")["params"].first().map(asked_size)
    smaller = [x for x in sized if atoms[x] < atoms[best] and given[x] != given[best]]
    if not smaller:
        return ""
    return (
        f"No winner: {best} leads, but has {atoms[best]:,.0f} atoms against the "
        f"{atoms[smaller[0]]:,.0f} of {smaller[0]}."
    )


def _trade_off(comparison: Comparison) -> str:
    """The verdict where the fastest rival pays for its speed in quality. Empty if it does not."""
    quality, complete = comparison.quality, filter(comparison.is_complete, comparison.ranking)
    if quality.kind == "seconds":
        return ""
    costs = {x: quality.sign * comparison.estimate(x, quality.name).mean for x in complete}
    allowed = min(costs.values()) + SAME_QUALITY * abs(min(costs.values()))
    if quality.kind == "error":
        allowed = max(allowed, comparison.floor)
    fastest, careful = comparison.ranking[0], next(x for x in costs if not costs[x] > allowed)
    if fastest == careful:
        return ""
    quick, slow = (comparison.estimate(x, comparison.measure.name).mean for x in (fastest, careful))
    poor, good = (quality.text(quality.sign * costs[x]) for x in (fastest, careful))
    return (
        f"No winner: {fastest} is {slow / quick:.1f} times as fast as {careful}, but has a "
        f"{'higher' if quality.better == 'lower' else 'lower'} {quality.heading}, {poor} against "
        f"{good}."
    )
