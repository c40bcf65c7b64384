"""Which route to dense OMP is cheapest at given sizes.

The time of a route is a sum of terms, each a count of some kind of work times the nanoseconds that
one unit of it takes. `benchmarks/fit_routes.py` fits those times; the ones here come from 400 sizes
on two AVX2 cores. They ignore the number of threads, because the route decides the rounding, and
a result must not depend on that number.
"""

from __future__ import annotations

from functools import lru_cache

MAX_GRAM_BYTES = 1 << 30
RATE = 85
"""Multiply-adds in a nanosecond, on the machine that the costs were measured on."""
CACHED_GRAM_BYTES, UNCACHED_ROW = 1 << 22, 0.15
"""A larger Gram matrix's rows come from far memory, at this many nanoseconds a word."""

PREPARING = {
    "residuals": {"atom_words": 0.11, "atom_words_each_step": 0.057},
    "int16": {"call": 24000, "atoms": 14, "atom_words": 0.31, "atom_values_each_step": 0.033},
    "gram": {"call": 29000, "atom_words": 0.72, "gram_words": 0.33, "gram_products": 0.007},
    "int16 gram": {"call": 39000, "atom_words": 0.71, "gram_words": 0.57, "gram_products": 0.0071},
}
"""For each route, the nanoseconds of each kind of work that is done once a call."""

CODING = {
    "residuals": {
        "steps": 69,
        "atoms_each_step": 0.99,
        "atom_words_each_step": 0.019,
        "residual_words": 0.04,
    },
    "int16": {
        "steps": 63,
        "atoms_each_step": 0.13,
        "atom_values_each_step": 0.0083,
        "residual_words": 0.045,
        "signal_words_each_step": 0.3,
    },
    "gram": {
        "steps": 33,
        "atom_words": 0.015,
        "row_words_each_step": 0.014,
        "scanned_words": 0.014,
    },
    "int16 gram": {
        "steps": 40,
        "atom_words": 0.014,
        "atoms_each_step": 0.076,
        "scanned_values": 0.0071,
        "squared_steps": 1.5,
    },
}
"""For each route, the nanoseconds of each kind of work that is done once a signal."""


def work_counts(n_atoms: int, n_features: int, itemsize: int, steps: float) -> dict[str, float]:
    """How much there is of each kind of work. A word is four bytes, so a float64 is two."""
    words, needs_gram = itemsize // 4, steps > 1
    return {
        "call": 1,
        "steps": steps,
        "atoms": n_atoms,
        "atoms_each_step": n_atoms * steps,
        "atom_words": n_atoms * n_features * words,
        "atom_words_each_step": n_atoms * n_features * words * steps,
        "atom_values_each_step": n_atoms * n_features * steps,
        "signal_words_each_step": n_features * words * steps,
        "residual_words": n_features * words * steps**2,
        "gram_words": needs_gram * n_atoms**2 * words,
        "gram_products": needs_gram * n_atoms**2 * n_features * words,
        "row_words_each_step": n_atoms * words * steps,
        "squared_steps": steps**2,
        "scanned_values": n_atoms * steps**2,
        "scanned_words": n_atoms * words * steps**2,
    }


@lru_cache(maxsize=64)
def cheapest(
    n_signals: int, n_atoms: int, n_features: int, itemsize: int, steps: float
) -> tuple[str, float]:
    """Return the fastest route for signals that take `steps` atoms each, and its cost.

    The cost is in multiply-adds for each signal, and is used to size batches.
    """
    counts = work_counts(n_atoms, n_features, itemsize, steps)

    def nanoseconds(costs: dict[str, float]) -> float:
        return sum(cost * counts[kind] for kind, cost in costs.items())

    routes = list(CODING)
    if steps > 1 and n_atoms**2 * itemsize > MAX_GRAM_BYTES:
        routes.remove("gram")
    if steps <= 4 or n_atoms**2 * (itemsize + 2) > MAX_GRAM_BYTES:
        routes.remove("int16 gram")
    best = min(routes, key=lambda x: nanoseconds(PREPARING[x]) + n_signals * nanoseconds(CODING[x]))
    return best, RATE * nanoseconds(CODING[best])


@lru_cache(maxsize=64)
def for_active_sets(
    n_signals: int,
    n_atoms: int,
    n_features: int,
    itemsize: int,
    steps: float,
    products: float,
    masked: bool,
) -> tuple[bool, float]:
    """Whether `block_loop` is quicker with a Gram matrix, and its multiply-adds a signal.

    Without one, `products` of a signal's `steps` each multiply the atoms by a vector, which costs
    what the first product does on the Gram route.
    """
    counts, costs = work_counts(n_atoms, n_features, itemsize, max(steps, 2)), CODING["gram"]
    forming = sum(cost * counts[kind] for kind, cost in PREPARING["gram"].items() if "gram" in kind)
    by_gram = sum(cost * counts[kind] for kind, cost in costs.items())
    if n_atoms**2 * itemsize > CACHED_GRAM_BYTES:
        forming += n_signals * UNCACHED_ROW * n_atoms * itemsize / 4 * products
    scanning = costs["scanned_words"] * counts["scanned_words"] / 2
    combining = CODING["residuals"]["residual_words"] * counts["residual_words"]
    by_products = (
        by_gram - scanning + products * costs["atom_words"] * counts["atom_words"] + combining
    )
    fits = products > 0 and not masked and n_atoms**2 * itemsize <= MAX_GRAM_BYTES
    if fits and forming + n_signals * by_gram < n_signals * by_products:
        return True, RATE * by_gram
    return False, RATE * by_products
