"""Elad and Aharon's denoiser: a dictionary learned on the noisy image, coded to the noise level."""

import math
from dataclasses import dataclass

import dlbench
from dlbench import Amount, Array, Context, Count, patches


@dataclass(frozen=True)
class EladAharon(dlbench.Denoiser):
    """The K-SVD denoiser, with AK-SVD's update: the fast choice.

    It learns a dictionary on the noisy image's patches, codes every patch until its residual is at
    the level of the noise, and averages the patches where they overlap.
    """

    name = "elad-aharon"
    reference = "Elad and Aharon, Image denoising via sparse and redundant representations, 2006"
    dimensions = (1, 2, 3)
    n_atoms: Count = 256
    """How many atoms to learn."""
    iterations: Count = 10
    """How many times to code the signals and update the atoms."""
    n_patches: Count = 40000
    """How many patches of the noisy image it learns from."""
    gain: Amount = patches.GAIN
    """A patch is coded until its residual is this multiple of the norm of its noise."""
    blend: Amount = 0.1
    """The noisy image is averaged in with weight `blend * peak / sigma`, and each patch with 1.

    A recording or a volume has no white to measure its noise by, and is not averaged in.
    """

    def denoise_image(self, noisy: Array, sigma: float, context: Context) -> Array:
        if sigma == 0:
            return noisy.copy()
        shape = tuple(
            map(min, context.patch_shape or patches.usual_shape(noisy.shape), noisy.shape)
        )
        tolerance, most = (
            patches.tolerance_for(sigma, shape, self.gain),
            max(math.prod(shape) // 2, 1),
        )
        signals = patches.sample(noisy, shape, self.n_patches, context.rng)
        # A patch that is within the tolerance already uses no atom, so it cannot change one.
        signals = signals[(signals * signals).sum(axis=1) > tolerance**2]
        learner = dlbench.make_learner(
            "ak-svd",
            n_atoms=self.n_atoms,
            sparsity=most,
            iterations=self.iterations,
            start="dct",
            tolerance=tolerance,
        )
        *_, dictionary = learner.learn(signals, Context(context.rng, shape))
        weight = self.blend * context.peak / sigma if noisy.ndim == 2 else 0
        return patches.restore(noisy, dictionary, shape, tolerance, noisy_weight=weight)


@dlbench.hookimpl
def dlbench_denoisers() -> list[type[dlbench.Denoiser]]:
    return [EladAharon]
