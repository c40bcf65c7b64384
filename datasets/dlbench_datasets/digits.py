"""Handwritten digits, which ship with scikit-learn and so need no network."""

from typing import Any, ClassVar

import numpy as np

import dlbench
from dlbench import Signals


class Digits(dlbench.Dataset):
    """1,797 labelled 8x8 images of digits, from 0 to 1. At most a quarter of them are held out."""

    name = "digits"
    reference = "Alpaydin and Kaynak, Optical recognition of handwritten digits, 1998"
    licence = "CC BY 4.0"
    requires: ClassVar[Any] = {"sklearn": "scikit-learn"}

    def signals(
        self, n_train: int, n_test: int, patch_shape: tuple[int, ...], rng: np.random.Generator
    ) -> Signals:
        from sklearn.datasets import load_digits

        pixels, labels = load_digits(return_X_y=True)
        order, held = rng.permutation(len(labels)), min(n_test, len(labels) // 4)
        test, train = order[:held], order[held:][:n_train]
        return Signals(
            pixels[train] / 16,
            pixels[test] / 16,
            (8, 8),
            train_labels=labels[train],
            test_labels=labels[test],
        )


@dlbench.hookimpl
def dlbench_datasets() -> list[type[dlbench.Dataset]]:
    return [Digits]
