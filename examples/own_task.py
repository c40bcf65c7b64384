"""A task of your own. Run this file, or: dlbench run --task compression --plugin own_task.py"""

from dataclasses import dataclass

import numpy as np

import dlbench
from dlbench import Frontier, Measure, Outcome, Problem, Sweep


@dataclass(frozen=True)
class Compression(dlbench.Task):
    """Round each coefficient to a few bits, and see how much of the signals is left."""

    name = "compression"
    measures = (Measure("snr", "SNR (dB)", "Signal over error, after rounding.", "higher", ".2f"),)
    figures = (Frontier(), Sweep("bits", setting="bits", measure="snr"))
    bits: dlbench.Count = 5
    """The bits of each coefficient."""

    def prepare(self, dataset, seed):
        found = self.draw(dataset, n_train=4000, n_test=2000, seed=seed)
        return Problem(found.train, found.test, found.patch_shape)

    def measure(self, algorithm, problem, bench):
        dictionary = bench.learn(
            algorithm, bench.give(problem.train), problem.patch_shape
        ).dictionary
        coded = bench.code(dictionary, bench.give(problem.test), self.sparsity)
        codes = np.asarray(coded.codes, np.float64)
        step = 2 * abs(codes).max() / 2**self.bits
        rounding = np.round(codes / step) * step - codes
        estimate = coded.estimate + rounding @ dlbench.primitives.to_host(dictionary.atoms)
        snr = 10 * np.log10(np.sum(problem.test**2) / np.sum((problem.test - estimate) ** 2))
        return Outcome({"snr": snr}, dictionary, truth=problem.test, estimate=estimate)


if __name__ == "__main__":
    table = dlbench.run(
        tasks=Compression,
        algorithms=["dct", "mini-batch"],
        settings={"bits": [4, 6, 8]},
        seeds=2,
        device="cpu",
    )
    assert (table["status"] == "ok").all(), table["reason"]
    print(table.groupby(["settings", "algorithm"])["snr"].mean())
