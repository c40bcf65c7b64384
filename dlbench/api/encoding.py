"""`dlbench.encode`: sparse codes by any coder, for input that is checked first."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from dlbench.core import devices, masks, validation
from dlbench.core.coders import Coder, CoderChoice, Goal, Recoded
from dlbench.core.dictionary import Dictionary
from dlbench.core.errors import InputError
from dlbench.core.structures import Dense, as_dictionary
from dlbench.kernels import dispatch, ranges
from dlbench.kernels.arrays import Array, on_gpu, precision
from dlbench.kernels.codes import Codes
from dlbench.plugin import registry

from .arguments import all_threads, checked_threads, device_for
from .tensors import like_its_data

UPLOAD_BYTES = 1 << 28
"""Host signals go to the GPU in pieces of this size, so they need not fit there."""


@like_its_data
def encode(
    signals: Any,
    dictionary: Any,
    sparsity: int | None = None,
    tolerance: float | None = None,
    *,
    coder: CoderChoice | None = None,
    penalty: float | None = None,
    positive: bool = False,
    mask: Any = None,
    device: str = "auto",
    threads: int | None = None,
) -> Codes:
    """Sparse codes for `signals`, in their precision and on their device.

    Args:
        signals: Of shape (n_signals, n_features).
        dictionary: A `Dictionary`, or atoms of shape (n_atoms, n_features) and of any norm.
            In a loop of OMP, a `Dense` is quicker, since its atoms are not prepared each time.
        sparsity: The most atoms that a signal may use.
        tolerance: The norm of the residual at which a signal needs no more atoms.
        coder: A coder's name, class or instance. By default it is "lasso" if there is a penalty,
            and otherwise "omp", or a `Dictionary`'s own method if only a limit is given.
        penalty: The weight of the l1 norm, in the objective |y - xD|^2 / 2 + penalty |x|_1.
        positive: Whether no coefficient may be negative.
        mask: True where an entry of `signals` is known. The others are ignored, and may be NaN.
            A mask of n_features stands for every signal.
        device: "cpu" or "gpu". "auto" works where the signals are.
        threads: By default `OMP_NUM_THREADS`, or else every core.
    """
    own_coder = coder is None and penalty is None and not positive and mask is None
    with checked_threads(threads) if own_coder or threads is None else all_threads(threads):
        if own_coder and _is_plain(signals, dictionary, device):
            return _plain_omp(signals, dictionary, sparsity, tolerance, device)
        signals, mask = masks.known_signals(signals, mask)
        device = device_for(signals, device)
        dictionary = as_dictionary(dictionary)
        if isinstance(dictionary, Dense) and dictionary.atoms.itemsize > signals.itemsize:
            validation.check_range(dictionary.atoms, "atoms", precision(signals))
        if penalty is not None:
            penalty = validation.magnitude(penalty, "penalty")
        limits = _limits(signals, dictionary.shape, sparsity, tolerance, penalty)
        if own_coder:
            return _on_device(lambda rows: _own_codes(dictionary, rows, *limits), signals, device)
        goal = Goal(*limits, penalty, validation.flag(positive, "positive"), mask)
        recoded = Recoded(dictionary, make_coder(goal.usual_coder if coder is None else coder))
        if mask is not None and device == "gpu":
            raise InputError('Signals with a mask are coded on the CPU only; pass device="cpu".')
        return _on_device(lambda rows: recoded.solve(rows, goal), signals, device)


def make_coder(coder: CoderChoice, **settings: Any) -> Coder:
    """A coder that is ready to use, from its name, its class or an instance, and its parameters."""
    if isinstance(coder, str) and not settings and (cls := registry.find(Coder, coder)).trusted:
        return _with_defaults(cls)
    return registry.resolve(Coder, coder, settings)


@lru_cache(maxsize=16)
def _with_defaults(cls: type[Coder]) -> Coder:
    """One instance serves every call, since making it takes as long as coding a few signals."""
    return registry.resolve(Coder, cls, {})


def _own_codes(dictionary: Dictionary, signals: Array, *limits: Any) -> Codes:
    """`dictionary.encode`, but plain atoms are prepared only once in a loop.

    The method itself keeps nothing, since benchmarks time it by calling it repeatedly.
    """
    if type(dictionary) is not Dense:
        return dictionary.encode(signals, *limits)
    centred = dictionary.without_bias(signals)
    return dispatch.omp(centred, dictionary.atoms, *limits, owner=dictionary)


def _atoms_of(dictionary: Any) -> Any:
    is_bare = type(dictionary) is Dense and dictionary.decoder_bias is None
    return dictionary.atoms if is_bare else dictionary


def _is_plain(signals: Any, dictionary: Any, device: str) -> bool:
    """Whether signals and atoms are just arrays of one type, already where they will be coded."""
    atoms, home = _atoms_of(dictionary), "gpu" if on_gpu(signals) else "cpu"
    is_array = type(signals) is np.ndarray or home == "gpu"
    alike = is_array and type(atoms) is type(signals) and atoms.dtype == signals.dtype
    return alike and signals.dtype.char in "fd" and signals.size > 0 and device in ("auto", home)


def _plain_omp(
    signals: Array, dictionary: Any, sparsity: Any, tolerance: Any, device: str
) -> Codes:
    """OMP, with the checks on values placed where they cost least.

    On the CPU, a pass over the atoms would take as long as coding a few signals. The kernel needs
    their norms anyway, and judges them by those. On the GPU, the checks queue up behind the coding,
    which bad values cannot harm, so that the host waits only once.
    """
    late, atoms = on_gpu(signals), _atoms_of(dictionary)
    validation.matrix(signals, "signals", values=not late)
    device_for(signals, device)
    limits = _limits(signals, validation.atoms(atoms, values=False).shape, sparsity, tolerance)
    try:
        codes = dispatch.omp(
            signals, atoms, *limits, owner=None if atoms is dictionary else dictionary
        )
        if late:
            ranges.check_on_gpu({"signals": signals, "atoms": atoms}, signals.dtype)
    except ranges.OutOfRange as error:
        raise InputError(str(error)) from None
    return codes


def _limits(
    signals: Array, shape: tuple[int, int], sparsity: Any, tolerance: Any, penalty: Any = None
) -> tuple[int | None, float | None]:
    """The sparsity and the tolerance, checked against the signals and the dictionary's shape."""
    validation.same_features(signals, shape)
    if sparsity is None and tolerance is None and penalty is None:
        raise InputError("Say when coding should stop: give sparsity=, tolerance= or penalty=.")
    return (
        None if sparsity is None else validation.sparsity_for(sparsity, signals, shape[0]),
        None if tolerance is None else validation.magnitude(tolerance, "tolerance"),
    )


def _on_device(code: Callable[[Array], Codes], signals: Array, device: str) -> Codes:
    """Code on `device`. Signals that lie on the other one go there a piece at a time."""
    if (device == "gpu") == on_gpu(signals):
        codes = code(signals)
        is_other_precision = isinstance(codes, Codes) and codes.values.dtype != precision(signals)
        return codes.moved_like(signals) if is_other_precision else codes
    step = max(1, UPLOAD_BYTES // (8 * signals.shape[1]))
    return Codes.stack(
        [
            code(devices.to_device(signals[start : start + step], device)).moved_like(signals)
            for start in range(0, max(len(signals), 1), step)
        ]
    )
