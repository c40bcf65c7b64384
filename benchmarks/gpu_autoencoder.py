"""How soon the default learner reaches the error of a top-k autoencoder, on one GPU.

Run `python benchmarks/gpu_autoencoder.py TRAIN.txt TEST.txt` in a clone with a `cuda` extra,
PyTorch and `sae-lens`. The signals are the residual stream of Pythia-70m after its fourth block, in
contexts of 128 tokens, without each context's first. The error is the held-out FVU, as the mean of
each token's ratio, so that a few huge tokens do not decide it.
"""

import itertools
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cupy as cp
import numpy as np
import torch
from sae_lens import TopKTrainingSAE, TopKTrainingSAEConfig
from sae_lens.config import SAETrainerConfig
from sae_lens.training.sae_trainer import SAETrainer
from transformers import AutoModel, AutoTokenizer

import dlbench

MODEL, LAYER, CONTEXT = "EleutherAI/pythia-70m-deduped", 4, 128
N_ATOMS, SPARSITY, HELD_OUT = 4096, 20, 32768
STEPS = 300, 1500
TRIALS = list(itertools.product((1024, 4096), (1e-3, 3e-3, 1e-2)))
"""Batch sizes and learning rates. The best on the held-out signals counts, in the peer's favour."""


@torch.no_grad()
def activations(model: Any, tokens: Any) -> Any:
    contexts = torch.as_tensor(tokens[: len(tokens) // CONTEXT * CONTEXT]).view(-1, CONTEXT).cuda()
    states = (model(x, output_hidden_states=True).hidden_states[LAYER] for x in contexts.split(256))
    return torch.cat([x[:, 1:].flatten(0, 1) for x in states])


def now() -> float:
    torch.cuda.synchronize()
    return time.perf_counter()


def fvu(test: Any, estimate: Any) -> float:
    return float((((test - estimate) ** 2).sum(1) / ((test - test.mean(0)) ** 2).sum(1)).mean())


def fvu_by_omp(test: Any, dictionary: Any) -> float:
    codes = dlbench.encode(cp.from_dlpack(test), dictionary, SPARSITY)
    return fvu(test, torch.from_dlpack(dictionary.decode(codes)))


def autoencoder(train: Any, test: Any, steps: int, size: int, rate: float) -> dict[str, float]:
    """Train one, with TF32 products and a rate that falls to zero over the last fifth."""

    def batches() -> Iterator[Any]:
        while True:
            yield from (
                train[x] for x in torch.randperm(len(train), device="cuda").split(size)[:-1]
            )

    torch.manual_seed(0)
    shape = {"d_in": train.shape[1], "d_sae": N_ATOMS, "k": SPARSITY}
    sae = TopKTrainingSAE(TopKTrainingSAEConfig(**shape, device="cuda"))
    sae.b_dec.data[:] = train.median(0).values
    schedule = {"lr": rate, "lr_end": 0.0, "lr_decay_steps": steps // 5}
    trainer = SAETrainer(
        SAETrainerConfig(steps * size, size, **schedule, device="cuda"), sae, batches()
    )
    torch.backends.cuda.matmul.allow_tf32, start = True, now()
    trainer.fit()
    torch.backends.cuda.matmul.allow_tf32, seconds = False, now() - start
    with torch.no_grad():
        learned = dlbench.Dense(*(cp.from_dlpack(x.detach()) for x in (sae.W_dec, sae.b_dec)))
        errors = {"its encoder": fvu(test, sae(test)), "OMP": fvu_by_omp(test, learned)}
    print(f"{steps} batches of {size} at {rate}: {seconds:.2f} s, {errors}")
    return {"seconds": seconds} | errors


def our_curve(train: Any, test: Any, iterations: int) -> list[tuple[float, float]]:
    """The time and the error after each of the default learner's first iterations."""
    learner = dlbench.make_learner("mini-batch", n_atoms=N_ATOMS, sparsity=SPARSITY)
    steps = learner.learn(cp.from_dlpack(train), dlbench.Context(np.random.default_rng(0)))
    start = now()
    found = [(now() - start, x) for x in itertools.islice(steps, iterations)]
    return [(seconds, fvu_by_omp(test, dictionary)) for seconds, dictionary in found]


def compare(train: Any, test: Any) -> None:
    test = test[:: len(test) // HELD_OUT].contiguous()
    autoencoder(train, test, 20, *TRIALS[0])  # both sides are warm
    our_curve(train, test, 9)
    curve = our_curve(train, test, 24)
    print("mini-batch:", ", ".join(f"{error:.4f} at {seconds:.2f} s" for seconds, error in curve))
    for steps in STEPS:
        runs = [autoencoder(train, test, steps, *trial) for trial in TRIALS]
        for coder in ("its encoder", "OMP"):
            best = min(runs, key=lambda run, coder=coder: run[coder])
            ours = next((seconds for seconds, error in curve if error <= best[coder]), np.nan)
            cells = f"{best[coder]:.4f} | {best['seconds']:.2f} s | {ours:.2f} s"
            print(f"| {steps} | {coder} | {cells} | {best['seconds'] / ours:.1f} |")


if __name__ == "__main__":
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    network = AutoModel.from_pretrained(MODEL, dtype=torch.float32).cuda()
    texts = (Path(name).read_text("utf-8") for name in sys.argv[1:])
    compare(*(activations(network, tokenizer(text)["input_ids"]) for text in texts))
