"""Running a learner, and checking what it yields. The harness and `dlbench.learn` share this."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from dlbench.kernels.arrays import Array, like, precision, read_only

from . import validation
from .dictionary import Dictionary
from .errors import BadOutput, InputError, NotApplicable
from .file_rows import FileRows
from .interfaces import Context, Learner


def has_penalty(learner: Learner) -> bool:
    """Whether the learner is set to learn for an l1 penalty, and not for a number of atoms."""
    return "penalty" in learner.goals and getattr(learner, "penalty", None) is not None


def check_sizes(learner: Learner, signals: Array) -> None:
    """Refuse the conventional parameters, `n_atoms` and `sparsity`, where they cannot fit."""
    n_atoms = getattr(learner, "n_atoms", None)
    if n_atoms is not None:
        validation.count(n_atoms, "n_atoms", high=validation.MAX_ATOMS)
    if getattr(learner, "sparsity", None) is not None and not has_penalty(learner):
        validation.sparsity_for(learner.sparsity, signals, n_atoms)  # type: ignore[attr-defined]


def check_memory(learner: Learner, signals: Array) -> None:
    """Raise `NotApplicable` if the learner would need too much memory, before it allocates any."""
    for part in [learner, *learner.parts()]:
        needed = part.working_values(*signals.shape) if isinstance(part, Learner) else 0
        if needed > validation.MAX_WORKING_VALUES:
            raise NotApplicable(
                f"{part.name} would hold {needed:.2g} numbers for signals of {signals.shape[1]:,} "
                f"features, and the limit is {validation.MAX_WORKING_VALUES:.2g}. Use fewer "
                "features, a smaller dictionary, or a learner such as mini-batch."
            )


def in_own_precision(learner: Learner, signals: Array) -> Array:
    """The signals, converted if the learner does not compute in their precision."""
    dtype = np.dtype(learner.dtype_for(precision(signals).name))
    if dtype == precision(signals):
        return signals
    if not isinstance(signals, FileRows):
        validation.check_range(signals, "signals", dtype)
    return signals.astype(dtype)


def snapshots(
    learner: Learner, signals: Array, context: Context, protect: bool = True
) -> Iterator[Dictionary]:
    """The dictionaries that the learner yields, of which there is at least one.

    With `protect`, the learner is given a read-only view of the signals.
    """
    check_sizes(learner, signals)
    check_memory(learner, signals)
    signals = in_own_precision(learner, signals)
    if context.init is not None:
        context = replace(context, init=like(context.init, signals[:0]))
    if protect and not isinstance(signals, FileRows):
        signals = read_only(signals)
    steps, dictionary = learner.learn(signals, context), None
    if not isinstance(steps, Iterator):
        raise BadOutput(f"{learner.name}.learn must `yield` its dictionaries, not return them.")
    for dictionary in steps:
        if not isinstance(dictionary, Dictionary):
            raise BadOutput(
                f"{learner.name}.learn yielded {type(dictionary).__name__}, not a Dictionary. "
                "Wrap plain atoms in dlbench.Dense."
            )
        yield dictionary
    if dictionary is None:
        raise BadOutput(f"{learner.name}.learn yielded no dictionary.")


def checked(learner: Learner, dictionary: Dictionary, signals: Array) -> Dictionary:
    """Return `dictionary`, or raise `BadOutput` if it is invalid or does not fit the signals."""
    try:
        dictionary.validate()
        validation.same_features(signals, dictionary.shape)
    except InputError as error:
        raise BadOutput(f"{learner.name} learned an unusable dictionary: {error}") from None
    return dictionary


def train(
    learner: Learner,
    signals: Array,
    context: Context,
    progress: Callable[[], object] = lambda: None,
) -> Dictionary:
    """Run the learner to its end, calling `progress` at each step; return its last dictionary."""
    for dictionary in snapshots(learner, signals, context):  # noqa: B007
        progress()
    return checked(learner, dictionary, signals)


def with_external(context: Context, signals: Array, seed: int | None) -> Context:
    """Return `context` with an `external` that trains any given learner on `signals`."""

    def external(learner: Learner) -> Dictionary:
        return train(learner, signals, Context(np.random.default_rng(seed), context.patch_shape))

    return replace(context, external=external)
