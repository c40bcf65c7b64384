"""Learning with an l1 penalty beside SPAMS and scikit-learn, and inpainting beside scikit-image.

Run `python benchmarks/l1_and_inpainting.py [learning | inpainting]...` in a clone with the `peers`
extra. Nothing was tuned on the images that it uses.
"""

import time
import warnings

import numpy as np
import spams
from common import main, reference
from skimage.restoration import inpaint_biharmonic
from sklearn.decomposition import MiniBatchDictionaryLearning

import dlbench
from dlbench.kernels.threads import thread_count
from dlbench_datasets.research import Bsd68, Set12

PENALTY, N_ATOMS = 0.15, 256


def learning() -> None:
    """When `mini-batch` reaches the held-out objective that each peer has at its best settings."""
    found = Bsd68().signals(100_000, 8192, (8, 8), np.random.default_rng(0))
    train, test = (np.float32(reference.unit(x[x.any(axis=1)])) for x in (found.train, found.test))

    def objective(atoms):
        codes = dlbench.encode(test, atoms, penalty=PENALTY)
        return reference.l1_objective(test, atoms, codes, PENALTY)

    def by_spams(seconds, batch):
        options = {"K": N_ATOMS, "lambda1": PENALTY, "mode": 2, "numThreads": thread_count()}
        return spams.trainDL(train.T, iter=-seconds, batchsize=batch, verbose=False, **options).T

    def by_sklearn(seconds, solver):
        model = MiniBatchDictionaryLearning(
            N_ATOMS,
            alpha=PENALTY,
            fit_algorithm=solver,
            dict_init=train[:N_ATOMS].copy(),
            n_jobs=thread_count(),
        )
        end, rng = time.perf_counter() + seconds, np.random.default_rng(0)
        with warnings.catch_warnings(action="ignore"):
            while time.perf_counter() < end:
                model.partial_fit(train[rng.integers(len(train), size=256)])
        return model.components_

    # Each point is a whole call of `learn`, so nothing is left off the clock.
    dlbench.learn(train, penalty=PENALTY, iterations=30)
    curve = []
    for iterations in (1, 2, 3, 4, 6, 8, 10, 13, 16, 20, 25, 30, 40, 50, 70, 100):
        start = time.perf_counter()
        atoms = dlbench.learn(train, penalty=PENALTY, n_atoms=N_ATOMS, iterations=iterations).atoms
        curve.append((time.perf_counter() - start, objective(atoms)))
    print("| peer | seconds | objective | ours reaches it in | sooner |\n|---|--:|--:|--:|--:|")
    for name, learn, seconds, settings in [
        ("SPAMS", by_spams, 1, (64, 256, 512)),
        ("SPAMS", by_spams, 5, (64, 256, 512)),
        ("scikit-learn", by_sklearn, 15, ("cd", "lars")),
    ]:
        best = min(objective(learn(seconds, setting)) for setting in settings)
        ours = min((taken for taken, reached in curve if reached <= best), default=np.inf)
        print(
            f"| {name} | {seconds} | {best:.4f} | {ours:.2f} s | {seconds / ours:.0f}x |",
            flush=True,
        )


def inpainting() -> None:
    """Mean PSNR over Set12, of results clipped to the images' range, and seconds for an image."""
    images = list(Set12().images().values())
    methods = {
        "inpaint": dlbench.inpaint,
        "biharmonic": lambda image, known: inpaint_biharmonic(image, ~known),
    }
    dlbench.inpaint(images[0], images[0] > 0.5)
    print(f"| missing | {' | '.join(methods)} | gain | least gain |\n|--:|--:|--:|--:|--:|")
    for share in (0.5, 0.8):
        scores = np.empty((len(methods), len(images), 2))
        for place, clean in enumerate(images):
            known = np.random.default_rng(place).random(clean.shape) >= share
            for row, method in zip(scores, methods.values(), strict=True):
                start = time.perf_counter()
                error = reference.rmse(clean, method(clean * known, known).clip(0, 1))
                row[place] = -20 * np.log10(error), time.perf_counter() - start
        cells = [f"{psnr:.2f} dB, {seconds:.1f} s" for psnr, seconds in scores.mean(axis=1)]
        gains = scores[0, :, 0] - scores[1, :, 0]
        print(
            f"| {share:.0%} | {' | '.join(cells)} | {gains.mean():+.2f} dB | {gains.min():+.2f} dB "
            "|"
        )


if __name__ == "__main__":
    main(learning, inpainting)
