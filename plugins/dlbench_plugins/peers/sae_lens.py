"""The sparse autoencoders of sae-lens, trained by its own trainer."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

import dlbench
from dlbench import Amount, Array, Autoencoder, Context, Count, Dictionary, primitives

STEPS = 8
"""The batches in one iteration."""
WARM_UP, DECAY = 0.02, 0.2
"""The shares of the run in which the rate rises from zero, and in which it falls to zero again."""
EPOCH = 1 << 22
"""The most signals that are shuffled together."""


@dataclass(frozen=True)
class _SaeLens(dlbench.Learner):
    """Signals are centred, and scaled to a mean norm of sqrt(n_features), as its docs advise.

    The schedule follows the iterations or the time budget, whichever will end first.
    """

    architecture: ClassVar[str]
    options: ClassVar[dict[str, Any]]
    licence = "MIT"
    requires: ClassVar[Any] = {"sae_lens": "sae-lens"}
    goals: ClassVar[tuple[str, ...]] = ("sparsity", "positive", "bias")
    dtypes = ("float32",)
    takes_file_rows = True
    tuned_on = ("activations", "rare-features")
    n_atoms: Count = 256
    """How many latents the autoencoder has."""
    sparsity: Count = 8
    """Its k: how many latents are active for a signal."""
    iterations: Count = 250
    """How many iterations to run, each of 8 batches."""
    batch_size: Count = 512
    """The signals in a batch."""
    rate: Amount = 3e-3
    """Adam's learning rate, at its highest."""
    dead_after: Count = 100
    """A latent that has not fired for this many batches is trained by the auxiliary loss.

    The library's own default, 1000, is meant for far longer runs.
    """
    positive: bool = True
    """An autoencoder's codes are always positive, so it is skipped if this is false."""
    bias: bool = True
    """It always has a bias, so it is skipped if this is false."""

    def learn(self, signals: Any, context: Context) -> Iterator[Dictionary]:
        if not (self.positive and self.bias):
            raise dlbench.NotApplicable("an autoencoder always has positive codes and a bias")
        import torch

        torch.set_num_threads(context.threads)
        sample = signals[:: len(signals) // 4096 + 1].astype(np.float32)
        centre = np.median(sample, axis=0)
        unit = float(np.linalg.norm(sample - centre, axis=1).mean()) / len(centre) ** 0.5 or 1.0
        trainer, batches = self._trainer(signals.shape[1], context), self._batches(signals, context)
        steps = self.iterations * STEPS
        for step in range(steps):
            done = max((step + 0.5) / steps, context.spent())
            for group in trainer.optimizer.param_groups:
                group["lr"] = self.rate * max(min(done / WARM_UP, 1, (1 - done) / DECAY), 0)
            trainer.step(torch.from_numpy((next(batches) - centre) / unit))
            trainer.n_training_steps += 1
            if (step + 1) % STEPS == 0:
                yield _in_own_units(trainer.sae, centre, unit)

    def _trainer(self, n_features: int, context: Context) -> Any:
        import sae_lens
        import torch
        from sae_lens.config import SAETrainerConfig
        from sae_lens.training.sae_trainer import SAETrainer

        name = f"{self.architecture}TrainingSAE"
        sizes = {"d_in": n_features, "d_sae": self.n_atoms, "k": self.sparsity} | self.options
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(context.rng.integers(1 << 63)))
            sae = getattr(sae_lens, name)(getattr(sae_lens, f"{name}Config")(**sizes))
        total = self.iterations * STEPS * self.batch_size
        rates = {"lr": self.rate, "lr_end": self.rate}
        config = SAETrainerConfig(
            total, self.batch_size, dead_feature_window=self.dead_after, **rates
        )
        return SAETrainer(config, sae, iter(()))

    def _batches(self, signals: Any, context: Context) -> Iterator[Array]:
        while True:
            order = context.rng.choice(len(signals), min(len(signals), EPOCH), replace=False)
            for rows in np.array_split(order, max(len(order) // self.batch_size, 1)):
                yield primitives.like(signals[rows], signals[:0])


def _in_own_units(sae: Any, centre: Array, unit: float) -> Autoencoder:
    """The autoencoder with unit atoms, for signals as they were given."""
    names = "W_dec", "b_dec", "W_enc", "b_enc"
    decoder, bias, encoder, offsets = (getattr(sae, name).detach().numpy() for name in names)
    norms = np.sqrt(np.einsum("ij,ij->i", decoder, decoder))  # which multiply its activations
    return Autoencoder(
        decoder / norms[:, None],
        centre + unit * bias,
        (encoder * norms).T,
        unit * offsets * norms,
        unit * float(getattr(sae, "topk_threshold", 0)),
    )


class TopK(_SaeLens):
    """The TopK sparse autoencoder of sae-lens: each signal keeps its k largest activations."""

    name = "sae-topk"
    architecture = "TopK"
    options: ClassVar[dict[str, Any]] = {"use_sparse_activations": True}  # quicker on a CPU
    reference = "Gao and others, Scaling and evaluating sparse autoencoders, 2024"


class BatchTopK(_SaeLens):
    """The BatchTopK sparse autoencoder of sae-lens: signals keep k activations on average."""

    name = "sae-batchtopk"
    architecture = "BatchTopK"
    # At its default, the encoder's threshold would take some hundreds of batches to settle.
    options: ClassVar[dict[str, Any]] = {"topk_threshold_lr": 0.1}
    reference = "Bussmann, Leask and Nanda, BatchTopK sparse autoencoders, 2024"
    goals = ("positive", "bias")


@dlbench.hookimpl
def dlbench_learners() -> list[type[dlbench.Learner]]:
    return [TopK, BatchTopK]
