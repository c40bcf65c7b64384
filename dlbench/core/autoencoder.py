"""The dictionary of a sparse autoencoder, which has an encoder of its own."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from dlbench.kernels.arrays import Array, like, to_host
from dlbench.kernels.codes import Codes
from dlbench.kernels.threads import map_batches, serial_blas

from . import validation
from .errors import InputError
from .structures import Dense

BATCH_ITEMS = 1 << 20


class Autoencoder(Dense):
    """Atoms with a bias, and the linear encoder that codes over them. It needs no PyTorch.

    A signal y has the activations `(y - decoder_bias) @ encoder.T + encoder_bias`, and its code
    keeps those above `threshold`. With a threshold of zero it is a TopK autoencoder, and keeps the
    `sparsity` largest. With a higher one it is a JumpReLU, whose codes need no limit.
    """

    structure = "autoencoder"
    coder = "encoder"

    def __init__(
        self,
        atoms: Array,
        decoder_bias: Array,
        encoder: Array,
        encoder_bias: Array,
        threshold: float = 0.0,
    ) -> None:
        super().__init__(to_host(atoms), to_host(decoder_bias))
        self.encoder, self.encoder_bias = to_host(encoder), to_host(encoder_bias)
        self.threshold = float(threshold)

    def encode(self, signals: Array, sparsity: int | None, tolerance: float | None = None) -> Codes:
        """The encoder's codes. It knows nothing of errors, so OMP codes to a tolerance."""
        if tolerance is not None:
            return super().encode(signals, sparsity, tolerance)
        rows = to_host(signals)
        encoder, n_atoms = like(self.encoder, rows), len(self.encoder)

        def code(batch: slice) -> Codes:
            found = self.without_bias(like(rows[batch], rows)) @ encoder.T
            found += self.encoder_bias
            width = sparsity or int((found > self.threshold).sum(axis=1).max(initial=1))
            width = min(width, n_atoms)
            indices = np.argpartition(found, -width)[:, -width:]
            values = np.take_along_axis(found, indices, axis=1)
            return Codes(indices.astype(np.int32), values * (values > self.threshold), n_atoms)

        with serial_blas:
            parts = map_batches(code, len(rows), max(BATCH_ITEMS // n_atoms, 64))
        return Codes.stack(parts or [code(slice(0))]).moved_like(signals)

    def validate(self) -> None:
        super().validate()
        for name, shape in ("encoder", self.shape), ("encoder_bias", self.shape[:1]):
            if (found := validation.real_array(getattr(self, name), name).shape) != shape:
                raise InputError(f"{name} must have shape {shape}, not {found}.")
        validation.magnitude(self.threshold, "threshold")

    def to_arrays(self) -> Mapping[str, Any]:
        names = "atoms", "decoder_bias", "encoder", "encoder_bias", "threshold"
        return {name: getattr(self, name) for name in names}
