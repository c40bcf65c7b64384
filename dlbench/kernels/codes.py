"""Sparse codes, in the layout that every kernel reads and writes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .arrays import Array, like, namespace, on_gpu, precision, to_host

if TYPE_CHECKING:
    import scipy.sparse


@dataclass(frozen=True, eq=False)
class Codes:
    """Sparse codes: signal i is the sum over k of `values[i, k] * atoms[indices[i, k]]`.

    Both arrays have shape (n_signals, width). A slot whose value is zero is empty.
    """

    indices: Array
    """The atom in each slot, as int32."""
    values: Array
    """The coefficient in each slot."""
    n_atoms: int
    """How many atoms the dictionary has."""

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """The dense codes, of shape (n_signals, n_atoms), on the host."""
        if copy is False:
            raise ValueError("Sparse codes cannot become a dense array without a copy.")
        return np.asarray(self.to_scipy().toarray(), dtype)

    @property
    def shape(self) -> tuple[int, int]:
        """(n_signals, n_atoms), the shape of the matrix that the codes stand for."""
        return len(self), self.n_atoms

    @property
    def counts(self) -> Array:
        """The number of atoms that each signal uses."""
        return (self.values != 0).sum(axis=1)

    def to_scipy(self) -> scipy.sparse.csr_array[Any, Any]:
        """The codes as a CSR array of shape (n_signals, n_atoms), on the host."""
        import scipy.sparse

        indices, values = to_host(self.indices), to_host(self.values)
        used = values != 0
        starts = np.concatenate([[0], np.cumsum(used.sum(axis=1))])
        # scikit-learn refuses 64-bit indices, and SciPy keeps the wider type that it is given.
        starts = starts.astype(np.int32 if starts[-1] < 2**31 else np.int64)
        matrix = scipy.sparse.csr_array((values[used], indices[used], starts), shape=self.shape)
        matrix.sum_duplicates()
        return matrix

    def moved_like(self, model: Array) -> Codes:
        """The same codes on the device of `model`, and in its working precision."""
        indices = namespace(model).asarray(self.indices) if on_gpu(model) else to_host(self.indices)
        return Codes(indices, like(self.values, model), self.n_atoms)

    def converted(self, convert: Callable[[Any], Any]) -> Codes:
        """The codes with `convert` applied to both arrays."""
        return Codes(convert(self.indices), convert(self.values), self.n_atoms)

    def trimmed(self) -> Codes:
        """A copy without the trailing slots that no signal uses."""
        used = to_host((self.values != 0).any(axis=0))
        width = int(np.flatnonzero(used).max(initial=0)) + 1
        return Codes(self.indices[:, :width].copy(), self.values[:, :width].copy(), self.n_atoms)

    def padded(self, width: int) -> Codes:
        """The same codes, with empty slots added until there are `width`."""
        if width == self.values.shape[1]:
            return self
        xp, extra = namespace(self.values), ((0, 0), (0, width - self.values.shape[1]))
        return Codes(xp.pad(self.indices, extra), xp.pad(self.values, extra), self.n_atoms)

    @staticmethod
    def empty(signals: Array, width: int, n_atoms: int) -> Codes:
        """Codes for `signals`, on their device, with every slot empty."""
        xp, shape = namespace(signals), (len(signals), width)
        return Codes(xp.zeros(shape, np.int32), xp.zeros(shape, precision(signals)), n_atoms)

    @staticmethod
    def from_matrix(matrix: Any) -> Codes:
        """Codes from a dense or SciPy sparse matrix of shape (n_signals, n_atoms)."""
        import scipy.sparse

        rows = scipy.sparse.csr_array(matrix)
        counts = np.diff(rows.indptr)
        used = np.arange(counts.max(initial=1)) < counts[:, None]
        indices, values = np.zeros(used.shape, np.int32), np.zeros(used.shape, precision(rows.data))
        indices[used], values[used] = rows.indices, rows.data
        return Codes(indices, values, rows.shape[1])

    @staticmethod
    def stack(parts: list[Codes]) -> Codes:
        """The codes of several batches of signals, in order."""
        if len(parts) == 1:
            return parts[0]
        xp = namespace(parts[0].values)
        shape = sum(map(len, parts)), max(part.values.shape[1] for part in parts)
        indices, values = xp.zeros(shape, np.int32), xp.zeros(shape, parts[0].values.dtype)
        start = 0
        for part in parts:
            block = np.s_[start : start + len(part), : part.values.shape[1]]
            indices[block], values[block] = part.indices, part.values
            start += len(part)
        return Codes(indices, values, parts[0].n_atoms)
