"""Four programs written for scikit-learn, run with its classes and with `dlbench.sklearn`.

Run `python benchmarks/migration.py [denoising | faces | waves | digits]...` in a clone. Each takes
the module to import from, and nothing else differs. A row has our score over
scikit-learn's, where lower is better, and how many times as fast we were.
"""

import time
import warnings
from functools import wraps

import numpy as np
import sklearn.decomposition
from common import main, reference
from skimage import data
from sklearn.datasets import load_digits
from sklearn.feature_extraction.image import extract_patches_2d, reconstruct_from_patches_2d

import dlbench
import dlbench.sklearn


def both(program):
    """Print what a program yields, as (name, score) pairs, for each of the two modules."""

    @wraps(program)
    def compare():
        def run(module):
            start = time.perf_counter()
            for name, score in program(module):
                yield name, score, time.perf_counter() - start
                start = time.perf_counter()

        list(run(dlbench.sklearn))  # compiles
        with warnings.catch_warnings(action="ignore"):
            pairs = zip(list(run(sklearn.decomposition)), run(dlbench.sklearn), strict=True)
            for (name, theirs, slow), (_, ours, quick) in pairs:
                cells = [
                    f"{program.__name__}: {name}",
                    f"{ours / theirs:.4f}",
                    f"{slow / quick:.1f}x",
                ]
                print("|", " | ".join(cells), "|", flush=True)

    return compare


def objective(signals, model):
    options = {"penalty": model.alpha, "positive": model.positive_code}
    codes = dlbench.encode(signals, model.components_, **options)
    return reference.l1_objective(signals, model.components_, codes, model.alpha)


@both
def denoising(module):
    """Learn on the clean half of a photograph, and denoise the other half in four ways."""
    image = data.camera()[64:320:2, 128:384:2] / 255
    noisy = image[:, 64:] + 0.075 * np.random.default_rng(0).standard_normal((128, 64))
    train = extract_patches_2d(image[:, :64], (7, 7)).reshape(-1, 49)
    train = (train - train.mean(axis=0)) / train.std(axis=0)
    model = module.MiniBatchDictionaryLearning(50, batch_size=200, max_iter=10, random_state=0)
    yield "objective", objective(train, model.fit(train))
    patches = extract_patches_2d(noisy, (7, 7)).reshape(-1, 49)
    mean = patches.mean(axis=0)
    for algorithm, count in (("omp", 1), ("omp", 2), ("lars", 4)):
        model.set_params(transform_algorithm=algorithm, transform_n_nonzero_coefs=count)
        restored = (model.transform(patches - mean) @ model.components_ + mean).reshape(-1, 7, 7)
        found = reconstruct_from_patches_2d(restored, noisy.shape)
        yield f"RMSE by {algorithm}, {count}", reference.rmse(image[:, 64:], found)


@both
def faces(module):
    """Six atoms of 100 small faces, with each kind of positivity."""
    signals = data.lfw_subset()[:100].reshape(100, -1)
    signals = signals - signals.mean(axis=0)
    signals -= signals.mean(axis=1, keepdims=True)
    for atoms, codes in ((False, False), (True, False), (False, True), (True, True)):
        signs = {"positive_dict": atoms, "positive_code": codes, "fit_algorithm": "cd"}
        scores = [
            objective(signals, model.fit(signals))
            for seed in range(3)
            for model in [
                module.MiniBatchDictionaryLearning(
                    6, alpha=0.1, max_iter=50, batch_size=3, random_state=seed, **signs
                )
            ]
        ]
        yield f"positive atoms {atoms}, codes {codes}", np.mean(scores)


@both
def waves(module):
    """Code a step over Ricker wavelets of several widths, which are very coherent."""
    places = np.arange(1024.0)
    offsets = [(places - places[::15, None]) / width for width in (10, 50, 100, 500, 1000)]
    atoms = reference.unit(np.concatenate([(1 - x**2) * np.exp(-(x**2) / 2) for x in offsets]))
    step = np.where(places < 256, 3.0, -1.0)[None]
    greedy = module.SparseCoder(atoms, transform_n_nonzero_coefs=15).transform(step)
    yield "RMSE by omp", reference.rmse(step, greedy @ atoms)
    lasso = module.SparseCoder(atoms, transform_algorithm="lasso_lars", transform_alpha=2)
    yield "lasso objective", reference.l1_objective(step, atoms, lasso.transform(step), 2)


@both
def digits(module):
    """The batch learner."""
    signals = load_digits().data[:600] / 16
    for count in (12, 80):
        model = module.DictionaryLearning(count, alpha=0.3, max_iter=15, random_state=0)
        yield f"{count} atoms", objective(signals, model.fit(signals))


if __name__ == "__main__":
    main(denoising, faces, waves, digits)
