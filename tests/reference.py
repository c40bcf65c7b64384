"""The algorithms in plain NumPy, written from the papers. Nothing here imports dlbench."""

import numpy as np


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def rmse(truth, estimate):
    return float(np.sqrt(np.mean((np.float64(truth) - estimate) ** 2)))


def omp(signal, atoms, sparsity, tolerance=0.0):
    """One signal's dense code, by a least-squares solve at every step."""
    code, support, residual = np.zeros(len(atoms)), [], signal
    while len(support) < sparsity and np.linalg.norm(residual) > max(tolerance, 1e-10):
        support.append(np.argmax(np.abs(unit(atoms) @ residual)))
        code[support] = np.linalg.lstsq(atoms[support].T, signal)[0]
        residual = signal - code @ atoms
    return code


def keep_largest(coefficients, sparsity):
    """SELECT of equation 6, on each row."""
    threshold = np.sort(np.abs(coefficients), axis=-1)[..., -sparsity, None]
    return np.where(np.abs(coefficients) >= threshold, coefficients, 0)


def one_basis(signals, sparsity, rounds, basis=None):
    """Algorithm 1."""
    if basis is None:
        basis = np.linalg.svd(signals, full_matrices=len(signals) < signals.shape[1])[2]
    for _ in range(rounds):
        u, _, vt = np.linalg.svd(keep_largest(signals @ basis.T, sparsity).T @ signals)
        basis = u @ vt
    return basis


def best_basis(signals, bases, sparsity):
    """Equation 8, and the energy that the choice keeps."""
    kept = [np.sort((signals @ basis.T) ** 2)[:, -sparsity:].sum(axis=1) for basis in bases]
    return np.argmax(kept, axis=0), np.max(kept, axis=0)


def best_basis_to_tolerance(signal, bases, tolerance, most):
    """The basis that needs the fewest coefficients, and how many."""
    scores = []
    for basis in bases:
        left = signal @ signal - np.cumsum([0, *np.sort((basis @ signal) ** 2)[::-1][:most]])
        count = min([*np.flatnonzero(left <= tolerance**2), most])
        scores.append((count, left[count]))
    best = min(range(len(bases)), key=scores.__getitem__)
    return best, scores[best][0]


def code_in_union(signals, bases, sparsity):
    """The signals as their best bases represent them."""
    chosen = np.array(bases)[best_basis(signals, bases, sparsity)[0]]
    codes = keep_largest(np.einsum("mij,mj->mi", chosen, signals), sparsity)
    return np.einsum("mi,mij->mj", codes, chosen)


def sbo(signals, n_bases, sparsity, rounds, rng, initial_bases=5):
    m = len(signals)
    subsets = [rng.choice(m, m // 8, replace=False) for _ in range(initial_bases)]
    bases = [one_basis(signals[subset], sparsity, rounds) for subset in subsets]
    while len(bases) < n_bases:
        errors = (signals**2).sum(axis=1) - best_basis(signals, bases, sparsity)[1]
        bases.append(one_basis(signals[np.argsort(-errors)[: m // 4]], sparsity, rounds))
        assignment = best_basis(signals, bases, sparsity)[0]
        for k in np.unique(assignment):
            bases[k] = one_basis(signals[assignment == k], sparsity, rounds, bases[k])
    return np.array(bases)


def sweep(signals, atoms, codes, group):
    """The AK-SVD update on dense codes, with the residual frozen within each group."""
    atoms, codes = atoms.copy(), codes.copy()
    for j in range(len(atoms)):
        if j % group == 0:
            residual = signals - codes @ atoms
        if (users := codes[:, j] != 0).any():
            f = residual[users] + np.outer(codes[users, j], atoms[j])
            atoms[j] = unit(f.T @ codes[users, j])
            codes[users, j] = f @ atoms[j]
    return atoms, codes


def aksvd(signals, atoms, sparsity, iterations):
    for _ in range(iterations):
        codes = np.array([omp(signal, atoms, sparsity) for signal in signals])
        assert (codes != 0).any(axis=0).all(), "this version does not replace unused atoms"
        atoms = sweep(signals, atoms, codes, 1)[0]
    return atoms


def composite(signals, halves, sparsity, tolerance=0.0):
    """Steps 3 to 6 of Algorithms 2 to 4. A half is atoms, or a stack of bases."""
    codes = []
    for signal in signals:
        seen, offset = [], 0
        for half in halves:
            size = half.shape[-2]
            basis = (
                best_basis_to_tolerance(signal, half, tolerance, sparsity)[0]
                if half.ndim == 3
                else 0
            )
            seen += range(offset + basis * size, offset + (basis + 1) * size)
            offset += half.size // len(signal)
        atoms = np.concatenate([half.reshape(-1, len(signal)) for half in halves])
        codes.append(np.zeros(len(atoms)))
        codes[-1][seen] = omp(signal, atoms[seen], sparsity, tolerance)
    return np.array(codes)


def pairwise_update(patches, left, right, codes):
    """Equations 9 to 12 of the poster, on dense codes of shape (m, n_left, n_right)."""
    left, right, codes = left.copy(), right.copy(), codes.copy()
    for y, a, b, x in ((patches, left, right, codes), (patches.mT, right, left, codes.mT)):
        for i in range(len(a)):
            shares = x[:, i] @ b
            residuals = y - a.T @ x @ b + a[i][:, None] * shares[:, None]
            if shares.any():
                a[i] = unit(np.einsum("khw,kw->h", residuals, shares))
            for k in np.flatnonzero(x[:, i].any(axis=1)):
                partners = x[k, i] != 0
                x[k, i, partners] = np.linalg.lstsq(b[partners].T, a[i] @ residuals[k])[0]
    return left, right, codes


def denoise(image, atoms, shape, tolerance, most):
    total, count = np.zeros_like(image), np.zeros_like(image)
    for top, left in np.ndindex(*(np.array(image.shape) - shape + 1)):
        window = np.s_[top : top + shape[0], left : left + shape[1]]
        patch = image[window].ravel() - image[window].mean()
        total[window] += (omp(patch, atoms, most, tolerance) @ atoms).reshape(shape) + image[
            window
        ].mean()
        count[window] += 1
    return total / count


def least_squares_pursuit(signal, atoms, sparsity):
    """Orthogonal least squares by brute force: try every atom, and keep the best."""

    def fit(support):
        return np.linalg.lstsq(atoms[support].T, signal)[0]

    support = []
    for _ in range(sparsity):
        trials = [[*support, atom] for atom in range(len(atoms)) if atom not in support]
        support = min(trials, key=lambda x: np.linalg.norm(signal - fit(x) @ atoms[x]))
    code = np.zeros(len(atoms))
    code[support] = fit(support)
    return code


def lasso_violation(signals, atoms, codes, penalty, positive=False, known=True):
    """How far codes are from the lasso's optimality conditions, relative to signal and atom."""
    signals, atoms, codes = (np.asarray(x, float) for x in (signals, atoms, codes))
    slopes = np.where(known, signals - codes @ atoms, 0) @ atoms.T
    outside = np.maximum((slopes if positive else abs(slopes)) - penalty, 0)
    gaps = np.where(codes != 0, abs(slopes - penalty * np.sign(codes)), outside)
    sizes = np.outer(
        np.linalg.norm(np.where(known, signals, 0), axis=1), np.linalg.norm(atoms, axis=1)
    )
    return (gaps / np.where(sizes > 0, sizes, np.inf)).max()


def l1_objective(signals, atoms, codes, penalty):
    signals, atoms, codes = (np.asarray(x, float) for x in (signals, atoms, codes))
    return (np.square(signals - codes @ atoms).sum() / 2 + penalty * abs(codes).sum()) / len(
        signals
    )
