"""`dlbench.learn`: any learner, on signals that are checked first."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dlbench.core import devices, learner_loop, masks, parameters, validation
from dlbench.core.dictionary import Dictionary
from dlbench.core.errors import InputError
from dlbench.core.file_rows import FileRows
from dlbench.core.interfaces import Context, Learner, Shape
from dlbench.core.rebuilding import converted
from dlbench.kernels.arrays import Array, like, on_gpu, to_host, unit_rows
from dlbench.plugin import registry

from .arguments import all_threads, device_for, patch_shape_for
from .checkpoints import Checkpoint
from .tensors import like_its_data

DEFAULT_LEARNER = "mini-batch"


@like_its_data
def learn(
    signals: Any,
    algorithm: str | Learner | type[Learner] = DEFAULT_LEARNER,
    *,
    seed: int | None = 0,
    init: Any = None,
    patch_shape: Shape | None = None,
    external: Any = None,
    mask: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Callable[[], object] = lambda: None,
    **settings: Any,
) -> Dictionary:
    """Learn a dictionary from `signals`, of shape (n_signals, n_features).

    Args:
        signals: One signal to a row. float32 stays float32, and all else becomes float64. What
            `open_rows` returns is streamed from its files.
        algorithm: A learner's name, class or instance.
        seed: Decides all randomness. None gives another result each time.
        init: Atoms, or a dictionary, to start from.
        patch_shape: The sides of a patch, which separable learners need. By default a square.
        external: The clean signals that a composite also learns from.
        mask: True where an entry of `signals` is known. The others are ignored, and may be NaN.
        checkpoint: A file in which the learner's state is saved every 30 seconds. If it exists, the
            run goes on from there, and ends as an unbroken one would. Delete it afterwards.
        device: "cpu" or "gpu". "auto" works where the signals are.
        threads: By default `OMP_NUM_THREADS`, or else every core.
        progress: Called after each iteration.
        settings: The learner's parameters, such as `n_atoms`, `sparsity`, `penalty` and `coder`.
    """
    with all_threads(threads):
        if not isinstance(signals, FileRows) or mask is not None:
            signals, mask = masks.known_signals(signals, mask)
            _check_not_blank(signals)
        if init is not None:
            init = validation.matrix(getattr(init, "atoms", init), "init")
            validation.same_features(signals, init.shape, "init")
            settings = _sized_by(init, algorithm, settings)
        if settings.get("sparsity") == 0:  # with the shapes, which the parameter's own check lacks
            validation.sparsity_for(0, signals, settings.get("n_atoms"))
        _check_modes(registry.find(Learner, algorithm), settings, mask is not None)
        learner = registry.resolve(Learner, algorithm, settings)
        device = device_for(signals, device)
        if device not in learner.devices:
            raise InputError(
                f'{learner.name} does not run on the {device.upper()}; use device="cpu".'
            )
        if isinstance(signals, FileRows) and not (learner.takes_file_rows and device == "cpu"):
            signals = np.asarray(signals)
        working: Any = (
            signals if isinstance(signals, FileRows) else devices.to_device(signals, device)
        )
        working = working if learner.streams or learner.takes_file_rows else like(working, working)
        context = Context(
            np.random.default_rng(None if seed is None else validation.count(seed, "seed", low=0)),
            patch_shape_for(patch_shape, signals.shape),
            None if init is None else _start(init, working, learner),
            mask=mask,
        )
        if external is not None:
            external = validation.matrix(external, "external")
            validation.same_features(signals, external.shape, "external")
            context = learner_loop.with_external(context, like(external, working), seed)
        if checkpoint is not None:
            saved = Checkpoint(Path(checkpoint).expanduser(), learner, seed, working, context)
            context, progress = saved.context(), saved.counting(progress)
        dictionary = learner_loop.train(learner, working, context, progress)
        if on_gpu(working) == on_gpu(signals):
            return dictionary
        return converted(dictionary, lambda array: like(array, signals))


def make_learner(name: str, offered: Mapping[str, Any] | None = None, **settings: Any) -> Learner:
    """A configured learner, by its name. A plugin uses this to run another.

    `settings` must all be parameters of the learner. Of `offered`, it takes only those that it has.
    """
    cls = registry.find(Learner, name)
    return registry.resolve(Learner, cls, parameters.accepted(cls, offered or {}) | settings)


def _check_not_blank(signals: Array) -> None:
    if not any(signals[start : start + 4096].any() for start in range(0, len(signals), 4096)):
        what = "every value is zero" if len(signals) else "it is empty"
        raise InputError(f"signals, of shape {signals.shape}, has nothing to learn from: {what}.")


def _check_modes(cls: Any, settings: dict[str, Any], has_mask: bool) -> None:
    """Point to the default learner where another lacks one of its ways to learn."""
    lacking = sorted(
        settings.keys()
        & {"penalty", "positive", "positive_atoms", "bias"} - {*parameters.names(cls)}
    )
    if has_mask and "mask" not in cls.goals:
        lacking.append("mask")
    if lacking:
        raise InputError(f"{cls.name} does not take {lacking[0]}=; {DEFAULT_LEARNER} does.")


def _sized_by(init: Array, algorithm: Any, settings: dict[str, Any]) -> dict[str, Any]:
    """`settings`, with the number of atoms taken from `init` unless it is given."""
    cls = registry.find(Learner, algorithm)
    return parameters.accepted(cls, {"n_atoms": len(init)}) | settings


def _start(init: Array, signals: Array, learner: Learner) -> Array:
    if not learner.takes_init:
        raise InputError(f"{learner.name} does not take init=.")
    if len(init) != getattr(learner, "n_atoms", len(init)):
        raise InputError(f"init has shape {init.shape}, but n_atoms is {learner.n_atoms}.")  # type: ignore[attr-defined]
    atoms, factors = unit_rows(like(init, signals))
    if not factors.all():
        raise InputError(f"init[{int(to_host(factors).argmin())}] is a zero atom.")
    return atoms
