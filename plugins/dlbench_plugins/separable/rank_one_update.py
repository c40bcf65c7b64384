"""The compiled update of 2DNS: a rank-one CP fit for each atom in turn."""

from dlbench import Array, Codes, primitives
from dlbench.simd import Users, add_scaled, dot, fetch_ahead, index_users, kernel, zeros

from .rank_one import RankOne
from .tksvd_update import alternate


def update(
    signals: Array, dictionary: RankOne, codes: Codes, steps: int, tolerance: float
) -> tuple[RankOne, Codes]:
    """The new dictionary and codes, whose error is no larger."""
    lefts, rights, values = dictionary.lefts.copy(), dictionary.rights.copy(), codes.values.copy()
    residuals = primitives.residual(signals, dictionary.atoms, codes)
    users = index_users(codes.indices, values, codes.n_atoms)
    _sweep(residuals, dictionary.atoms, lefts, rights, values, users, steps, tolerance)
    return RankOne(lefts, rights), Codes(codes.indices, values, codes.n_atoms)


@kernel
def _sweep(
    residuals: Array,
    atoms: Array,
    lefts: Array,
    rights: Array,
    values: Array,
    users: Users,
    steps: int,
    tolerance: float,
) -> None:
    size = residuals.shape[1]
    sums = zeros((1, 1, size), residuals.dtype)
    for atom in range(len(atoms)):
        entries, own = range(users.starts[atom], users.starts[atom + 1]), atoms[atom : atom + 1]
        for entry in entries:
            fetch_ahead(residuals, users, entry)
            add_scaled(residuals, users.signals[entry], users.weights[entry], own, 0, size)
        for step in range(steps):
            sums[:] = 0
            for entry in entries:
                row = users.signals[entry]
                x = dot(residuals, row, own, 0, size) if step else users.weights[entry]
                add_scaled(sums[0], 0, x, residuals, row, size)
            if alternate(sums, lefts[atom], rights[atom], own) < tolerance:
                break
        for entry in entries:
            row = users.signals[entry]
            values[row, users.slots[entry]] = x = dot(residuals, row, own, 0, size)
            add_scaled(residuals, row, -x, own, 0, size)
