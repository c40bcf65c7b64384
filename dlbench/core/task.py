"""The interface of a task: its data, what it measures, and how the report shows that."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Protocol, TypeAlias

import msgspec
import numpy as np

from dlbench.kernels.arrays import Array, to_host

from . import digests, validation
from .bench import Bench
from .coders import Coder, CoderChoice
from .datasets import Dataset, Downstream, Signals, data_rng
from .errors import NotApplicable
from .figures import Figure, Frontier, Grid
from .file_rows import FileRows
from .interfaces import Algorithm, Learner, Plugin, Shape
from .measures import Measure
from .outcome import Outcome
from .parameters import Count, plain
from .patterns import PATCH

SignalCount: TypeAlias = Annotated[int, msgspec.Meta(ge=1, le=1 << 24)]
"""A setting that counts signals: from one to 2^24."""


class Cut(Protocol):
    """Makes a dataset of some training signals, with a quarter of them held out for validation."""

    def __call__(
        self, signals: Array, patch_shape: Shape | None, labels: Array | None = None
    ) -> Dataset: ...


@dataclass(frozen=True)
class Problem:
    """The data of a case, in float64. It depends on the seed and never on the algorithm."""

    train: Any
    """What the algorithm learns from: an array or `FileRows`. None if it learns nothing."""
    test: Array
    """What it codes or denoises."""
    patch_shape: Shape | None = None
    """The sides of a patch, if signals are patches."""
    clean: Array | None = None
    """`test` without its noise. Only the scoring sees it."""
    sigma: float = 0.0
    """The deviation of the noise in `test`."""
    atoms: Array | None = None
    """The planted atoms, or those that a coder is given."""
    extras: Mapping[str, Any] = field(default_factory=dict)
    """Any other arrays or numbers that the task needs, such as labels."""
    downstream: Downstream | None = None
    """The model that `test` was taken from."""

    def members(self) -> list[Any]:
        """Every value that the problem holds, with the extras taken one by one."""
        return [*(x for x in vars(self).values() if x is not self.extras), *self.extras.values()]

    def digest(self) -> str:
        """A digest of all its data."""
        return digests.digest([_digest_of(x) for x in self.members()])


def _digest_of(value: Any) -> Any:
    """Plain data that stands for an array, a handle or a number."""
    if isinstance(value, FileRows | Downstream):
        return value.digest()
    return digests.of_array(value) if isinstance(value, np.ndarray) else plain(value)


@dataclass(frozen=True)
class Task(Plugin, ABC):
    """A way to compare algorithms. Its fields are the settings that all of them share.

    `prepare` makes the data once for each seed. `measure` then runs in a worker process, once for
    each algorithm. The class attributes tell the report what to do with the numbers.
    """

    measures: ClassVar[Sequence[Measure]] = ()
    """What `measure` reports, in the order of the table. Times and memory are added to them."""
    ranks_by: ClassVar[str] = ""
    """The measure that decides who wins. By default it is the first, or else `rmse`."""
    figures: ClassVar[Sequence[Figure]] = (Frontier(),)
    """The figures that the report draws for the task."""
    grid: ClassVar[Grid | None] = None
    """How to lay out an experiment that reproduces a paper's table."""
    default_dataset: ClassVar[str] = "photos"
    """The dataset that is used when neither the suite nor the user names one."""
    columns: ClassVar[Sequence[str]] = ("sparsity",)
    """The numeric settings that results.csv repeats as columns of their own."""
    sizes: ClassVar[Mapping[str, str]] = {"n_train": "n_train", "n_test": "n_test"}
    """Settings that small data may fall short of, each with the column that has the real size."""
    setting_labels: ClassVar[Mapping[str, str]] = {
        "n_train": "training signals",
        "n_test": "held-out signals",
        "n_features": "features",
        "n_atoms": "atoms",
        "patch": "patch size",
    }
    """What captions and axes call the settings. A subclass's are added to these."""

    sparsity: Count = 8
    """The most atoms that a signal may use. Every learner that has a `sparsity` is given this."""
    patch: Annotated[str, msgspec.Meta(pattern=PATCH)] = "8x8"
    """The sides of the patches that are cut from the data, such as 64, 8x8 or 4x4x4.

    A dataset of recordings or volumes has a default of its own.
    """
    coder: CoderChoice | None = None
    """The coder that scores every dictionary, and that learners with a `coder` train with.

    By default each dictionary is scored by its own coder, which for plain atoms is OMP.
    """

    @property
    def patch_shape(self) -> Shape:
        """The setting `patch`, as numbers."""
        return tuple(map(int, self.patch.split("x")))

    def parts(self) -> Sequence[Plugin]:
        return [self.coder] if isinstance(self.coder, Coder) else []

    @classmethod
    def accepts(cls, algorithm: type[Algorithm]) -> bool:
        """Whether this class of algorithm takes part. By default, learners but not composites."""
        return issubclass(algorithm, Learner) and not algorithm.uses_external

    def split(self, dataset: Dataset) -> list[Task]:
        """The task once for each part of the dataset that is a case of its own.

        The copies differ in a field called `image`. The report averages over it, as over seeds.
        """
        return [self]

    def draw(self, dataset: Dataset, n_train: int, n_test: int, seed: int) -> Signals:
        """For `prepare`: at most this many signals of the dataset, checked and in float64."""
        return checked_signals(dataset.signals(n_train, n_test, self.patch_shape, data_rng(seed)))

    @abstractmethod
    def prepare(self, dataset: Dataset, seed: int) -> Problem:
        """The data of a case. Raise `NotApplicable` if the dataset does not suit the task."""

    def validation(self, dataset: Dataset, seed: int, cut: Cut) -> Problem:
        """The data on which `--tune` chooses parameters. It must hold nothing of the test data.

        By default it is prepared from the training signals alone, which `cut` makes a dataset.
        """
        problem = self.prepare(dataset, seed)
        if problem.train is None:
            raise NotApplicable(f"the task {self.name} has no training data to tune on")
        return self.prepare(cut(problem.train, problem.patch_shape), seed)

    @abstractmethod
    def measure(self, algorithm: Any, problem: Problem, bench: Bench) -> Outcome:
        """Run the algorithm on the bench, and score what it returns."""


def checked_signals(found: Signals) -> Signals:
    """A dataset's signals in float64, if they are finite and all equally long."""
    train, test = (
        to_host(validation.matrix(rows, "signals")).astype(np.float64, copy=False)
        for rows in (found.train, found.test)
    )
    validation.same_features(test, train.shape, "the training set")
    return replace(found, train=train, test=test)
