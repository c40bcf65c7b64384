"""`dlbench.check`: whether a plugin keeps the promises that fair results rest on."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from dlbench.core import learner_loop, parameters, validation
from dlbench.core.coders import Coder, Goal
from dlbench.core.datasets import Dataset
from dlbench.core.dictionary import Dictionary, flattened, named_class
from dlbench.core.errors import BadOutput, NotApplicable, describe
from dlbench.core.interfaces import Context, Denoiser, Learner, Plugin
from dlbench.core.outcome import Metric, Outcome
from dlbench.core.outputs import checked_codes, checked_estimate
from dlbench.core.rebuilding import rebuild
from dlbench.core.structures import Dense
from dlbench.core.task import Task
from dlbench.kernels.arrays import Array, unit_rows

from . import registry
from .declarations import check_class

SHAPE, SPARSITY = (6, 6), 3
SMALL = {"n_atoms": 64, "sparsity": SPARSITY, "iterations": 3}
GOALS = {"sparsity": Goal(SPARSITY), "tolerance": Goal(tolerance=5.0), "penalty": Goal(penalty=1.0)}
"""A coder is checked on the first of these that it takes."""

REMEDIES = {
    "shapes": (
        "Signals and atoms are rows. A learner yields a Dictionary whose atoms have shape "
        "(n_atoms, n_features), and a denoiser returns an array shaped like its input."
    ),
    "unit atoms": "Normalise before you yield: dlbench.primitives.unit_rows(atoms)[0].",
    "sparsity": ("`encode` may use at most `sparsity` atoms a signal, and returns dlbench.Codes."),
    "saving": "`to_arrays` must give all that `from_arrays` needs to make the same dictionary.",
    "seeding": (
        "Draw all randomness from the generator that you are given (context.rng), and keep no"
        " state between calls."
    ),
    "untouched input": "Copy an array before you write to it.",
    "precision": (
        'Compute in the type of the input, or declare the one that you use: dtypes = ("float64",).'
    ),
    "degenerate data": (
        "Zero signals, repeated signals and unused atoms all occur. Guard each division and "
        "solve, and keep the old atom where there is no new one."
    ),
}


@dataclass(frozen=True)
class Finding:
    """The result of one check."""

    check: str
    problem: str = ""
    """Empty if the check passed."""

    def __str__(self) -> str:
        if not self.problem:
            return f"ok      {self.check}"
        return f"FAILED  {self.check}: {self.problem}\n        To mend it: {REMEDIES[self.check]}"


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise BadOutput(problem)


def _signals(dtype: str) -> Array:
    rng = np.random.default_rng(0)
    weights = rng.standard_normal((600, 48)) * (rng.random((600, 48)) < 0.08)
    return (weights @ rng.standard_normal((48, 36)) + 0.05 * rng.standard_normal((600, 36))).astype(
        dtype
    )


def _degenerate(signals: Array) -> dict[str, Array]:
    rows = np.arange(len(signals))[:, None]
    return {
        "half of it is zero": signals * (rows % 2 == 0),
        "it holds multiples of two vectors": signals[rows[:, 0] % 2]
        * (1 + rows % 5).astype(signals.dtype),
    }


def _context(dtype: str) -> Context:
    return learner_loop.with_external(
        Context(np.random.default_rng(0), SHAPE), _signals(dtype)[::-1].copy(), 0
    )


def _common(
    run: Callable[[Array], Array],
    data: Array,
    dtypes: tuple[str, ...],
    sound: Callable[[Array], None],
) -> dict[str, Callable[[], None]]:
    """Return the checks that learners, coders and denoisers share, by name.

    `run` turns `data` into an array, and `sound` raises if a result on degenerate data is wrong.
    """

    def seeding() -> None:
        first = run(data.copy())
        same = np.allclose(first, run(data.copy()), atol=1e-3 * abs(first).max(), equal_nan=True)
        _require(same, "two runs with the same seed differ")

    def untouched() -> None:
        given = data.copy()
        run(given)
        _require(np.array_equal(given, data), "the input changed")

    def precision() -> None:
        for dtype in dtypes:
            found = run(data.astype(dtype)).dtype
            _require(found == dtype, f"{dtype} input gave a {found} result")

    def degenerate() -> None:
        for what, hard in _degenerate(data).items():
            try:
                with np.errstate(all="ignore"):
                    result = run(hard)
                _require(np.isfinite(result).all(), "the result holds NaN or infinite values")
                sound(result)
            except Exception as error:
                raise BadOutput(f"on data where {what}, {describe(error)}") from None

    return {
        "seeding": seeding,
        "untouched input": untouched,
        "precision": precision,
        "degenerate data": degenerate,
    }


def _unit(atoms: Array) -> None:
    norms = np.linalg.norm(atoms, axis=1)
    worst = int(np.argmax(abs(norms - 1)))
    _require(abs(norms[worst] - 1) < 1e-3, f"atom {worst} has norm {norms[worst]:.4g}")


def _learner(learner: Learner) -> dict[str, Callable[[], None]]:
    data = _signals(learner.dtypes[0])

    def learn(signals: Array) -> Dictionary:
        steps = learner_loop.snapshots(
            learner, signals, _context(signals.dtype.name), protect=False
        )
        return list(islice(steps, 3))[-1]

    def shapes() -> None:
        learner_loop.checked(learner, learn(data.copy()), data)

    def sparsity() -> None:
        dictionary = learn(data.copy())
        for limit in (1, SPARSITY):
            codes = dictionary.encode(data, limit)
            checked_codes(codes, (len(data), dictionary.shape[0]), limit)

    def saving() -> None:
        dictionary = learn(data.copy())
        loaded = rebuild(flattened(dictionary))
        _require(
            np.array_equal(loaded.atoms, dictionary.atoms), "its atoms change when it is saved"
        )
        if named_class(dictionary) is type(dictionary):
            before, after = (x.decode(x.encode(data, SPARSITY)) for x in (dictionary, loaded))
            _require(np.allclose(before, after, atol=1e-4), "it codes differently once it is saved")

    own = {
        "shapes": shapes,
        "unit atoms": lambda: _unit(learn(data.copy()).atoms),
        "sparsity": sparsity,
        "saving": saving,
    }
    if "sparsity" not in learner.goals:
        del own["sparsity"]
    return own | _common(lambda signals: learn(signals).atoms, data, learner.dtypes, _unit)


def _coder(coder: Coder) -> dict[str, Callable[[], None]]:
    data = _signals(coder.dtypes[0])
    first = next(name for name in GOALS if name in coder.goals or name == "penalty")
    goal = GOALS[first]

    def encode(signals: Array, limit: int | None = None) -> Array:
        atoms = unit_rows(_signals(signals.dtype.name)[-50:])[0]
        codes = coder.solve(signals, atoms, goal, _context(signals.dtype.name))
        return checked_codes(codes, (len(signals), 50), limit).to_scipy().toarray()

    own: dict[str, Any] = {
        "shapes": lambda: encode(data.copy()),
        "sparsity": lambda: encode(data.copy(), goal.sparsity),
    }
    return own | _common(encode, data, coder.dtypes, lambda _: None)


def _denoiser(denoiser: Denoiser, method: str) -> dict[str, Callable[[], None]]:
    data = _signals(denoiser.dtypes[0])[:50]  # as patches or as an image
    if method == "denoise_image" and 2 not in denoiser.dimensions:
        data = data.reshape((-1,) if 1 in denoiser.dimensions else (10, 10, -1))

    def denoise(noisy: Array) -> Array:
        context = replace(_context(noisy.dtype.name), peak=float(np.ptp(noisy)))
        return getattr(denoiser, method)(noisy, 0.5, context)

    own: dict[str, Any] = {"shapes": lambda: checked_estimate(denoise(data.copy()), data)}
    return own | _common(denoise, data, denoiser.dtypes, lambda _: None)


def _dataset(dataset: Dataset) -> dict[str, Callable[[], None]]:
    def draw() -> tuple[Array, Array]:
        shape = tuple(map(int, dataset.usual_patch.split("x"))) if dataset.usual_patch else SHAPE
        found = dataset.signals(200, 50, shape, np.random.default_rng(0))
        return validation.matrix(found.train, "train"), validation.matrix(found.test, "test")

    def shapes() -> None:
        train, test = draw()
        validation.same_features(test, train.shape, "train")

    def seeding() -> None:
        _require(all(map(np.array_equal, draw(), draw())), "two draws with the same seed differ")

    return {"shapes": shapes, "seeding": seeding}


def _metric(metric: Metric) -> dict[str, Callable[[], None]]:
    def shapes() -> None:
        truth = _signals("float64")
        dictionary = Dense.from_samples(truth, 50, np.random.default_rng(0))
        codes = dictionary.encode(truth, SPARSITY)
        outcome = Outcome({}, dictionary, truth, dictionary.decode(codes), codes)
        _require(math.isfinite(metric.evaluate(outcome)), "the score is not a finite number")

    return {"shapes": shapes}


def _task(task: Task) -> dict[str, Callable[[], None]]:
    dataset = registry.resolve(Dataset, task.default_dataset, {})
    part = replace(task, patch=dataset.usual_patch or task.patch).split(dataset)[0]

    def shapes() -> None:
        validation.matrix(part.prepare(dataset, 0).test, "test")

    def seeding() -> None:
        first, second = (part.prepare(dataset, 0).digest() for _ in range(2))
        _require(first == second, "`prepare` made other data for the same seed")

    return {"shapes": shapes, "seeding": seeding}


def findings(plugin: Any) -> Iterator[Finding]:
    """Each check's result, for a plugin's name, class or instance. It runs on the CPU."""
    cls = registry.find(Plugin, plugin)
    check_class(cls if isinstance(cls, type) else type(cls))
    shrink = isinstance(cls, type) and issubclass(cls, Learner)
    plugin = registry.resolve(Plugin, cls, parameters.accepted(cls, SMALL) if shrink else {})
    if "cpu" not in getattr(plugin, "devices", ["cpu"]):
        raise NotApplicable(f"{plugin.name} runs only on the GPU, and the checks run on the CPU.")
    if isinstance(plugin, Denoiser):
        suites = [_denoiser(plugin, method) for method in plugin.methods()]
    else:
        kinds: dict[Any, Any] = {
            Learner: _learner,
            Coder: _coder,
            Dataset: _dataset,
            Metric: _metric,
            Task: _task,
        }
        suites = [build(plugin) for kind, build in kinds.items() if isinstance(plugin, kind)]
    for suite in suites:
        for name, run in suite.items():
            try:
                run()
                yield Finding(name)
            except Exception as error:
                yield Finding(name, describe(error))
                if name == "shapes":  # the other checks would only repeat this
                    return


def check(plugin: Any) -> None:
    """Raise `AssertionError`, with the remedies, unless the plugin passes every check."""
    __tracebackhide__ = True
    if failed := [str(finding) for finding in findings(plugin) if finding.problem]:
        raise AssertionError("\n".join(failed))
