"""The `orthogonal-matching-pursuit-gpu` package: batched OMP on PyTorch."""

from typing import Any, ClassVar

import dlbench
from dlbench import Array, Context, primitives

PIECE_BYTES = 1 << 32
"""The package holds sparsity x n_atoms numbers for each signal, so it gets this much at a time."""


class TorchOmp(dlbench.Coder):
    """Batched OMP on PyTorch, with dense codes.

    The package divides by zero once a signal has no residual, as a flat patch has none from the
    start. Coefficients that are not finite are taken as zero.
    """

    name = "torch-omp"
    reference = "the orthogonal-matching-pursuit-gpu package"
    licence = "BSD-3-Clause"
    requires: ClassVar[Any] = {"orthogonal_matching_pursuit_gpu": "orthogonal-matching-pursuit-gpu"}
    devices = ("gpu",)

    def encode(self, signals: Array, atoms: Array, sparsity: int, context: Context) -> Any:
        import torch
        from orthogonal_matching_pursuit_gpu import run_omp

        step = max(PIECE_BYTES // (sparsity * len(atoms) * atoms.itemsize), 1)
        columns = torch.from_dlpack(atoms).T
        # By default it would centre the data, and so solve another problem.
        parts = [
            run_omp(columns, rows, sparsity, normalize=False, fit_intercept=False)
            for rows in torch.from_dlpack(signals).split(step)
        ]
        codes = parts[0] if len(parts) == 1 else torch.cat(parts)
        return primitives.namespace(signals).from_dlpack(codes.nan_to_num_(0, 0, 0))


@dlbench.hookimpl
def dlbench_coders() -> list[type[dlbench.Coder]]:
    return [TorchOmp]
