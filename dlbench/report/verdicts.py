"""Saying in a sentence who wins a comparison, or why nobody does."""

from __future__ import annotations

from dlbench.core.measures import TIME

from .comparisons import Comparison

SAME_QUALITY = 0.01
"""Where time ranks, rivals whose quality is within this share of the best do the same job."""


def verdict(comparison: Comparison) -> str:
    """Who wins, by how much, and at what cost in time."""
    asked = comparison.rows["rank_by"].max()
    if asked and asked != comparison.measure.name:
        return f"{_by_measure(comparison)} It has no {asked} to rank by."
    return _by_measure(comparison)


def _by_measure(comparison: Comparison) -> str:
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
    if measure.kind == "seconds" and (trade := _trade_off(comparison)):
        return trade
    timed = measure.name if measure.kind == "seconds" else TIME.name
    seconds = {label: comparison.estimate(label, timed).mean for label in comparison.contenders}
    is_timed = TIME.name in comparison.measures
    if len(comparison.leaders) > 1:
        quickest = min(comparison.leaders, key=lambda label: seconds[label])
        tie = f"{best} leads, but is within the noise of {', '.join(comparison.leaders[1:])}."
        speed = f" The fastest of them is {quickest}, at {TIME.text(seconds[quickest])}."
        return f"No winner: {tie}{speed if is_timed else ''}"
    second = rest[0]
    times = f"{TIME.text(seconds[best])} against {TIME.text(seconds[second])}"
    if measure.kind == "seconds":
        ratio = seconds[second] / seconds[best]
        return f"{best} wins: {ratio:.1f} times as fast as {second}, {times}."
    gap, level = comparison.difference(best, second), comparison.estimate(second, measure.name).mean
    size = f"{measure.text(abs(gap.mean))} ± {measure.text(gap.margin)}"
    if measure.kind == "error":
        size = f"{abs(gap.mean) / level:.1%} ± {gap.margin / level:.1%}"
    cost = f", taking {times}" if is_timed else ""
    return f"{best} wins: better than {second} by {size} in {measure.heading}{cost}."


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
