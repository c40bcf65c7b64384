"""One dictionary of the mini-batch learner, which may train several and keep the best."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dlbench import Array, Codes, Dense, primitives
from dlbench.primitives import namespace, to_host
from dlbench.steps import FAIR_SHARES, energies, positive_parts, squared_sines, worst_rows

from .gpu_update import descend_on_gpu
from .stream import Batch

OPTIMISM = 4
"""The factor on a new atom's measured gain, which grows once the other atoms have adapted to it."""

EXPLAINED = 0.25
"""Any direction explains a little of every residual. Only a share above this counts as a gain."""

TRACE = 1e-3
"""A signal whose error is below this share of its energy is not made into a new atom."""

PENALISED = 0.01
"""Most of the lasso's error is the penalty's doing, so only this share counts in what is spare."""

LASSO_OPTIMISM = 3
"""A further factor on the lasso's gains, since a new atom also takes over from the old ones."""

BLAMED = 2.5
"""An atom is suspect if the mean error of its signals is this many times the median atom's."""

_STATE = (
    "atoms",
    "axes",
    "sums",
    "sparsity",
    "resists_outliers",
    "levels_off",
    "error",
    "batches",
    "score",
)


@dataclass(frozen=True)
class Rules:
    """What all the candidates of one run keep to."""

    code: Callable[[Batch, Array, int], Codes]
    """Codes a batch over atoms, with at most this many of them unless there is a penalty."""
    penalty: float | None
    positive_atoms: bool

    def allowed(self, directions: Array) -> Array:
        """The nearest directions that atoms may have."""
        return positive_parts(directions) if self.positive_atoms else directions

    def __deepcopy__(self, memo: object) -> "Rules":
        return self


class Candidate:
    """A dictionary in training, with sums of each atom's use that decay from batch to batch.

    A signal's cap is the most energy that it may count for; see `stream.Batch`. No array here has
    size n_atoms x n_atoms. Signals and atoms stay on their device, and the choice of which atoms to
    replace is made on the host.
    """

    def __init__(self, atoms: Array, axes: Array, sparsity: int, rules: Rules) -> None:
        self.atoms, self._rules = atoms, rules
        if rules.positive_atoms:
            self.atoms = primitives.unit_rows(positive_parts(atoms))[0]
        self.axes = axes
        """Orthonormal directions that have atoms of their own, and that new atoms leave out."""
        self.sparsity = sparsity
        """The length of the codes that it trains on."""
        self.resists_outliers = rules.penalty is None
        """Whether signals count only up to their caps."""
        self.levels_off = False
        """Whether longer codes than the usual ones would only fit noise."""
        self.sums = namespace(atoms).zeros((2, len(atoms)))
        """Each atom's sum of squared coefficients: plain in row 0, and capped in row 1."""
        self.error: Any = 0.0
        """The decaying sum of the signals' squared errors, each limited to its cap."""
        self.batches = 0.0
        """How many batches the sums hold, after fading."""
        self.score = 0.0
        """A decaying sum of its uncapped error on the signals that all candidates are ranked on."""
        self._recent = namespace(atoms).zeros_like(atoms)

    @classmethod
    def from_samples(
        cls,
        signals: Array,
        axes: Array,
        n_atoms: int,
        sparsity: int,
        rules: Rules,
        rng: np.random.Generator,
    ) -> "Candidate":
        """Start with `axes` as atoms, and fill up with random signals made orthogonal to them."""
        others = Dense.from_samples(_apart(signals, axes), n_atoms - len(axes), rng).atoms
        return cls(namespace(axes).concatenate([axes, others]), axes, sparsity, rules)

    def state(self) -> dict[str, Any]:
        """All that there is to know of it between two iterations."""
        return {name: getattr(self, name) for name in _STATE}

    @classmethod
    def restored(cls, state: Mapping[str, Array], model: Array, rules: Rules) -> "Candidate":
        """The candidate whose `state` this was, on the device of `model`."""
        fit = cls(primitives.like(state["atoms"], model), model[:0], 0, rules)
        for name in _STATE:
            value = state[name]
            setattr(fit, name, namespace(model).asarray(value) if value.ndim else value.item())
        return fit

    def counting_outliers(self) -> "Candidate":
        """A copy in which huge signals count in full."""
        rival = copy.deepcopy(self)
        rival.resists_outliers = False
        return rival

    def _caps(self, batch: Batch) -> Array:
        return (
            batch.caps
            if self.resists_outliers
            else namespace(batch.caps).full_like(batch.caps, np.inf)
        )

    def residual(self, batch: Batch, sparsity: int) -> Array:
        """What coding leaves of a batch, with zeros where it is unknown."""
        return self._left_by(self._rules.code(batch, self.atoms, sparsity), batch)

    def _left_by(self, codes: Codes, batch: Batch) -> Array:
        residual = primitives.residual(batch.signals, self.atoms, codes)
        return residual if batch.mask is None else residual * batch.mask

    def cost_on(self, batch: Batch, sparsity: int) -> float:
        """The squared error on a batch, plus twice any penalty on its codes."""
        codes = self._rules.code(batch, self.atoms, sparsity)
        charge = 2 * self._rules.penalty * abs(codes.values).sum() if self._rules.penalty else 0
        return float(energies(self._left_by(codes, batch)).sum() + charge)

    def error_on(self, batch: Batch, sparsity: int) -> float:
        errors = energies(self.residual(batch, sparsity))
        return float(namespace(errors).minimum(errors, self._caps(batch)).sum())

    def step(self, batch: Batch, kept: float) -> Array:
        """Multiply the running sums by `kept`, code the batch, and move the atoms.

        Returns each signal's squared error, up to its cap.
        """
        codes = self._rules.code(batch, self.atoms, self.sparsity)
        self.sums *= kept
        self.atoms, errors = self._descend(batch, codes)
        errors = namespace(errors).minimum(errors, self._caps(batch))
        self._recent += self.atoms
        self.error, self.batches = kept * self.error + errors.sum(), kept * self.batches + 1
        return errors

    def _descend(self, batch: Batch, codes: Codes) -> tuple[Array, Array]:
        caps, positive = self._caps(batch), self._rules.positive_atoms
        if namespace(self.atoms) is not np:
            return descend_on_gpu(self.atoms, self.sums, batch.signals, caps, codes, positive)
        from .damped_update import descend

        known = np.empty((0, 0)) if batch.mask is None else batch.mask
        given = batch.signals, known.astype(self.atoms.dtype), caps
        return descend(self.atoms, self.sums, *given, codes.indices, codes.values, positive)

    def average(self) -> Array:
        """The mean of the atoms since the last call, in which their overshoots cancel."""
        atoms = primitives.unit_rows(self._recent)[0]
        self._recent = namespace(atoms).zeros_like(atoms)
        return atoms

    def choose_length(self, batch: Batch, usual: int, longer: int) -> None:
        """Set the training sparsity to `longer`, or to `usual` if the error levels off there.

        Longer codes teach the atoms more from each signal, unless they only fit its noise.
        """
        short, middle, long = (
            self.error_on(batch, length) for length in (max(2 * usual - longer, 1), usual, longer)
        )
        self.levels_off = long == 0 or (middle / long) ** 2 < short / middle
        self.sparsity = usual if self.levels_off else longer

    def shaken(self, batch: Batch) -> "Candidate | None":
        """Return a copy with new atoms in place of those whose signals have the most error.

        Returns None if there are no such atoms. A few atoms that mix the same true ones hold each
        other in place, and each is worth too much for `exchange` to replace it alone.
        """
        codes = self._rules.code(batch, self.atoms, self.sparsity)
        residual = self._left_by(codes, batch)
        errors = np.minimum(to_host(energies(residual)), to_host(self._caps(batch)))
        rows, slots = np.nonzero(to_host(codes.values))
        atoms, size = to_host(codes.indices)[rows, slots], len(self.atoms)
        blame = np.bincount(atoms, errors[rows], size) / np.bincount(atoms, minlength=size).clip(1)
        places = np.argsort(-blame)[: _few(size)]
        rows = worst_rows(errors, int(np.sum(blame[places] > BLAMED * np.median(blame))))
        if not len(rows):
            return None
        rival = copy.deepcopy(self)
        rival._put(places[: len(rows)], _apart(batch.signals[rows], self.axes))
        return rival

    def exchange(self, batch: Batch, bold: bool, from_residuals: bool, spans: int = 1) -> None:
        """Replace the atoms that are worth least, where new ones promise more.

        Worth is the error that losing an atom would add, so it has no scale and no preferred angle.
        Unless `bold`, only atoms that are worth next to nothing go. New atoms are the signals that
        are represented worst or, `from_residuals`, the directions that residuals share. The batch
        may hold the worst signals of several, whose number is `spans`.
        """
        residual = self.residual(batch, self.sparsity)
        errors, caps = to_host(energies(residual)), to_host(self._caps(batch))
        rows = worst_rows(errors, _few(len(self.atoms)))
        if not len(rows):
            return
        use, capped_use = self.sums
        worth = np.minimum(to_host(use * squared_sines(self.atoms, use)), to_host(capped_use))
        spare = FAIR_SHARES * float(self.error) / len(self.atoms)
        if (penalty := self._rules.penalty) is None:
            directions, gains = _shared_directions(residual, errors, rows, caps)
        else:
            directions = self._rules.allowed(batch.signals[rows])
            gains, spare = _lasso_gains(residual, directions, rows, penalty), PENALISED * spare
        limits = np.maximum(OPTIMISM * self.batches / spans * gains, spare) if bold else 0.1 * spare
        if not from_residuals and penalty is None:
            signals = _apart(batch.signals[rows], self.axes)
            # A huge signal of which only a trace is missed would just repeat its own atom.
            new = errors[rows] > TRACE * to_host(energies(signals))
            directions[new] = signals[new]
        # The best candidate meets the weakest atom, the second best the next, and so on.
        places = np.empty(len(rows), np.intp)
        places[np.argsort(-gains, kind="stable")] = np.argsort(worth, kind="stable")[: len(rows)]
        beaten = worth[places] <= limits
        self._put(places[beaten], directions[beaten])

    def _put(self, places: Array, directions: Array) -> None:
        """Start new atoms in these places. A direction that is zero leaves the old atom."""
        atoms, factors = primitives.unit_rows(self._rules.allowed(directions))
        self.atoms, usable = self.atoms.copy(), to_host(factors) > 0
        self.atoms[places[usable]] = atoms[usable]
        self.sums[:, places[usable]] = 0


def _few(n_atoms: int) -> int:
    """The most atoms that are replaced at once."""
    return max(n_atoms // 10, min(n_atoms // 3, 4), 1)


def _apart(signals: Array, axes: Array) -> Array:
    """The signals, without their parts along the axes."""
    xp = namespace(signals)
    return signals - xp.einsum("ik,kj->ij", xp.einsum("ij,kj->ik", signals, axes), axes)


def _shared_directions(
    residual: Array, errors: Array, rows: Array, caps: Array
) -> tuple[Array, Array]:
    """Return directions for new atoms, and the error that each would remove from other signals.

    They start as `residual[rows]`, and two AK-SVD sweeps fit them to all the residuals.
    """
    directions = primitives.unit_rows(residual[rows])[0]
    for _ in range(2):
        codes = primitives.omp(residual, directions, 1)
        left = primitives.residual(residual, directions, codes)
        directions, codes = primitives.sweep(left, directions, codes)
    owners, squares = (
        to_host(codes.indices)[:, 0],
        to_host(codes.values)[:, 0].astype(np.float64) ** 2,
    )
    removed = np.minimum(squares, caps) * (squares > EXPLAINED * errors)
    # Each direction fits the residual that it came from, which proves nothing.
    own = np.zeros(len(rows))
    np.maximum.at(own, owners, removed)
    return directions, np.bincount(owners, removed, len(rows)) - own


def _lasso_gains(residual: Array, directions: Array, rows: Array, penalty: float) -> Array:
    """The error that each direction, made from one of these rows, would remove from the others.

    The lasso uses a new atom only as far as its correlation with a residual exceeds the penalty.
    """
    codes = primitives.omp(residual, primitives.unit_rows(directions)[0], 1)
    excess = (abs(codes.values[:, 0].astype(np.float64)) - penalty).clip(0) ** 2
    excess[rows] = 0
    return LASSO_OPTIMISM * np.bincount(codes.indices[:, 0], excess, len(rows))
