"""A coder of your own, which `encode`, learners and tasks can then use.

Run this file, or: dlbench run --task representation --plugin own_coder.py --set coder=refitted
"""

from dataclasses import dataclass

import numpy as np

import dlbench


@dataclass(frozen=True)
class Refitted(dlbench.Coder):
    """Take the atoms most correlated with each signal, and fit them by ridge regression."""

    name = "refitted"
    ridge: dlbench.Share = 1e-4
    """Added to the diagonal, so that repeated atoms do no harm."""

    def encode(self, signals, atoms, sparsity, context):
        products = signals @ atoms.T
        chosen = np.argsort(-abs(products))[:, :sparsity]
        gram = atoms[chosen] @ atoms[chosen].mT + self.ridge * np.eye(sparsity, dtype=atoms.dtype)
        values = np.linalg.solve(gram, np.take_along_axis(products, chosen, axis=1)[..., None])
        return dlbench.Codes(chosen, values[..., 0], len(atoms))


if __name__ == "__main__":
    signals = np.random.default_rng(0).laplace(size=(2000, 16))
    for learner in ("ak-svd", "mini-batch"):
        found = dlbench.learn(
            signals, learner, coder=Refitted, n_atoms=32, sparsity=3, iterations=10
        )
        codes = dlbench.encode(signals, found, sparsity=3, coder=Refitted(ridge=1e-3))
        print(f"{learner}: RMSE {np.sqrt(np.mean((signals - found.decode(codes)) ** 2)):.3f}")
