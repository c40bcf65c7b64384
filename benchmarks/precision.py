"""How much of the gap between float32 and float64 on `hard-data` is chance.

Run `python benchmarks/precision.py`. Learning is chaotic: rounding the signals is enough to send it
to another dictionary. The control rounds them to float32, and then learns and codes in float64.
"""

import numpy as np
from common import main, reference

import dlbench
from dlbench.harness import suite
from dlbench.plugin import registry
from dlbench.tasks.representation import Representation

SEEDS = 30


def gaps() -> None:
    (experiment,) = suite.load("hard-data").experiment
    task = Representation(**experiment.settings)
    print("| data | float32 over float64 | the control over float64 |\n|---|--:|--:|")
    for name in experiment.dataset:
        errors = np.empty((SEEDS, 3))
        for seed in range(SEEDS):
            problem = task.prepare(registry.find(dlbench.Dataset, name)(), seed)
            for column, convert in enumerate([np.float64, np.float32, _rounded]):
                found = dlbench.learn(
                    convert(problem.train), seed=seed, sparsity=task.sparsity, **experiment.shared
                )
                codes = dlbench.encode(convert(problem.test), found, task.sparsity).to_scipy()
                errors[seed, column] = reference.rmse(problem.test, codes @ np.float64(found.atoms))
        cells = [
            f"{other.mean() / errors[:, 0].mean():.3f}, a seed ± {np.std(other / errors[:, 0]):.3f}"
            for other in errors[:, 1:].T
        ]
        print(f"| `{name}` |", " | ".join(cells), "|", flush=True)


def _rounded(signals: np.ndarray) -> np.ndarray:
    return signals.astype(np.float32).astype(np.float64)


if __name__ == "__main__":
    main(gaps)
