"""A dictionary class with its own encoder and a bias, which is saved and loaded as itself.

Run this file, or: dlbench run --task representation --plugin own_structure.py
"""

from dataclasses import dataclass

import numpy as np

import dlbench


class Autoencoder(dlbench.Dictionary):
    """Codes are the largest outputs of a linear encoder."""

    structure = "top-k-autoencoder"
    coder = "top-k"

    def __init__(self, encoder, decoder, bias):
        self.encoder, self.decoder, self.decoder_bias = encoder, decoder, bias

    @property
    def atoms(self):
        return self.decoder

    def encode(self, signals, sparsity, tolerance=None):
        outputs = self.without_bias(signals) @ self.encoder.T
        np.put_along_axis(outputs, np.argsort(-abs(outputs))[:, sparsity:], 0, axis=1)
        return dlbench.Codes.from_matrix(outputs)

    def to_arrays(self):  # `from_arrays` passes these to the constructor
        return {"encoder": self.encoder, "decoder": self.decoder, "bias": self.decoder_bias}


@dataclass(frozen=True)
class ShrunkAxes(dlbench.Learner):
    """The principal axes around the mean, with an encoder that shrinks the coefficients."""

    name = "shrunk-axes"
    shrinkage: dlbench.Share = 0.95
    """What the encoder multiplies each coefficient by."""

    def learn(self, signals, context):
        mean = signals.mean(axis=0)
        axes = dlbench.primitives.principal_axes(signals - mean)
        yield Autoencoder(self.shrinkage * axes, axes, mean)


if __name__ == "__main__":
    signals = 100 + np.random.default_rng(0).laplace(size=(2000, 16))
    dlbench.learn(signals, ShrunkAxes).save("autoencoder.npz")
    loaded = dlbench.load_dictionary("autoencoder.npz")
    estimate = loaded.decode(dlbench.encode(signals, loaded, sparsity=8))
    print(f"{loaded}: RMSE {np.sqrt(np.mean((signals - estimate) ** 2)):.3f}")
