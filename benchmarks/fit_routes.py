"""Fit the cost model that chooses a route for dense OMP, and judge the present one.

    python benchmarks/fit_routes.py [SIZES]

It times every route at random sizes, and prints constants for `kernels/cpu/pursuit/route_costs.py`.
Changing those changes which route rounds a result, so stored errors move in their last digits.
"""

import sys
import timeit
from functools import partial
from unittest.mock import patch

import numpy as np
from scipy.optimize import nnls

from dlbench import primitives
from dlbench.kernels.cpu.pursuit import route_costs

MOST_WORK = 3e9


def draw_size(rng):
    """(n_signals, n_atoms, n_features, itemsize, steps), spread evenly on a log scale."""
    while True:
        m, n, p, s = np.exp(rng.uniform(0, np.log([20_000, 8192, 1024, 64]))).astype(int).tolist()
        if n >= 16 and p >= 8 and s <= min(n, p) / 2 and n * p * (m * s + n) < MOST_WORK:
            return m, n, p, int(rng.choice([4, 8])), s


def nanoseconds(route, size, rng):
    m, n, p, itemsize, steps = size
    signals, atoms = (rng.standard_normal((k, p)).astype(f"f{itemsize}") for k in (m, n))
    counts = route_costs.work_counts(*size[1:])
    each = sum(cost * counts[kind] for kind, cost in route_costs.CODING[route].items())
    with patch.object(route_costs, "cheapest", lambda *_: (route, route_costs.RATE * each)):
        call = partial(primitives.omp, signals, atoms, steps)
        return 1e9 * min(timeit.repeat(call, number=1, repeat=4))


def terms(route, size):
    counts = route_costs.work_counts(*size[1:])
    once = [counts[kind] for kind in route_costs.PREPARING[route]]
    return once + [size[0] * counts[kind] for kind in route_costs.CODING[route]]


def main(count):
    rng, routes = np.random.default_rng(0), list(route_costs.CODING)
    sizes = [draw_size(rng) for _ in range(count)]
    times = np.array([[nanoseconds(route, size, rng) for route in routes] for size in sizes])
    fitted = np.empty_like(times)
    for column, route in enumerate(routes):
        # Every route pays the same for the call from Python, so the last term has no say.
        matrix = np.array([[*terms(route, size), 1] for size in sizes])
        costs = nnls(matrix / times[:, [column]], np.ones(count))[0]  # the least relative error
        fitted[:, column] = matrix @ costs
        rounded = (float(f"{cost:.2g}") for cost in costs)
        for name in ("PREPARING", "CODING"):
            print(name, route, dict(zip(getattr(route_costs, name)[route], rounded, strict=False)))
    present = [routes.index(route_costs.cheapest(*size)[0]) for size in sizes]
    for name, choices in (("present", present), ("fitted", fitted.argmin(axis=1))):
        loss = times[np.arange(count), choices] / times.min(axis=1)
        print(
            f"{name} model: {loss.mean():.2f}x the best route on average, {loss.max():.2f}x at "
            "worst"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
