"""How time and memory grow with ten times the data, for every built-in algorithm.

Run `python benchmarks/scaling.py [learners | denoisers]...`. Memory is the peak of what Python,
NumPy and Numba allocate during the call.
"""

import tracemalloc
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from common import main, patches, timed

import dlbench
from dlbench.core import parameters
from dlbench.plugin import registry
from dlbench_datasets.photos import Photos

BRIEF = {"iterations": 4, "rounds": 2, "n_bases": 7, "external_bases": 6, "internal_bases": 6}


def ours(kind: Any) -> dict[str, Any]:
    return {name: cls for name, cls in registry.built_in().all(kind).items() if not cls.requires}


def growth(name: str, call: Callable[[Any], Any], inputs: list[Any]) -> None:
    seconds, peaks = [], []
    for data in inputs:
        seconds.append(timed(partial(call, data), 9, 0.7)[1])
        tracemalloc.start()
        call(data)
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
    cells = [f"{seconds[0] * 1e3:.3g} ms", f"{peaks[0]:.1f} MB"]
    cells += [
        f"{b / a:.1f}x, {d / c:.1f}x"
        for (a, c), (b, d) in pairwise(zip(seconds, peaks, strict=True))
    ]
    print(f"| {name} |", " | ".join(cells), "|", flush=True)


def learners() -> None:
    """10,000, 100,000 and 1,000,000 patches. Each step shows the factors in time and memory."""
    signals, external = patches(500_000)
    signals = np.concatenate([signals, signals[:, ::-1]])  # the photographs hold too few
    inputs = [signals[:count] for count in (10_000, 100_000, 1_000_000)]
    atoms = dlbench.learn(external)
    growth("encode", lambda y: dlbench.encode(y, atoms, 8), inputs)
    for name, cls in ours(dlbench.Learner).items():
        settings = parameters.accepted(cls, BRIEF)
        if cls.uses_external:
            brief = {"external": external[:2000]}
            for side in ("external", "internal"):
                half = registry.find(dlbench.Learner, getattr(cls, f"{side}_learner"))
                brief[f"{side}_params"] = parameters.accepted(half, {"iterations": 4, "rounds": 2})
            settings |= brief
        growth(name, partial(dlbench.learn, algorithm=name, **settings), inputs)


def denoisers() -> None:
    """One photograph, repeated to 0.03, 0.3 and 3 megapixels, so that the content stays alike."""
    tile, rng = 255 * Photos().images()["astronaut"][::3, ::3], np.random.default_rng(0)
    images = [np.tile(tile, repeats) for repeats in ((1, 1), (2, 5), (10, 10))]
    inputs = [np.float32(x + 20 * rng.standard_normal(x.shape)) for x in images]
    for name in ours(dlbench.Denoiser) | ours(dlbench.Learner):
        growth(name, partial(dlbench.denoise, sigma=20, algorithm=name), inputs)


if __name__ == "__main__":
    main(learners, denoisers)
