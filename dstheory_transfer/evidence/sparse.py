"""Kernels for sparse rows. None of them makes a row dense."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from dstheory.kernels import jit


def floats(X: np.ndarray) -> np.ndarray:
    """Give kernels one of only two array types, so that few versions are compiled, and lose no digit."""
    view = np.ascontiguousarray(X, np.float32 if np.can_cast(X.dtype, np.float32) else np.float64).view()
    view.flags.writeable = False
    return view


class Compressed(NamedTuple):
    """A CSR matrix with sorted columns, as kernels see it."""

    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, X: Any) -> Self:
        X = compress(X)
        return cls(X.data.astype(float), X.indices.astype(np.uint32), X.indptr.astype(np.uint64))


def is_thin(X: Any) -> bool:
    """Say whether dense rows are so empty that a compressed copy is faster, and so few that it is affordable."""
    if sparse.issparse(X) or X.shape[1] < 1000 or X.size > 2**28:
        return False
    some = X[:: 1 + len(X) // 32]
    return np.count_nonzero(some) < some.size / 20


def compress(X: Any) -> sparse.csr_array:
    """Return CSR. From dense rows, this is several times faster than SciPy's conversion."""
    if sparse.issparse(X):
        return X
    cells = np.flatnonzero(X != 0)
    rows, columns = np.divmod(cells, X.shape[1])
    starts = np.searchsorted(rows, np.arange(len(X) + 1))
    return sparse.csr_array((floats(X[rows, columns]).copy(), columns, starts), shape=X.shape)


def stacked(parts: Sequence[Any]) -> Any:
    """Put rows under each other, as CSR if any part is sparse. A lone part is not copied."""
    if len(parts) == 1:
        return parts[0]
    return (
        sparse.vstack(list(map(compress, parts)), format="csr")
        if any(map(sparse.issparse, parts))
        else np.vstack(parts)
    )


@jit(inline=True)
def sparse_distance(A: Compressed, r: int, B: Compressed, j: int) -> float:
    """Return the squared distance between row r of A and row j of B."""
    total, a, b = 0.0, np.int64(A.starts[r]), np.int64(B.starts[j])
    while a < A.starts[r + 1] or b < B.starts[j + 1]:
        in_a = a < A.starts[r + 1] and (b == B.starts[j + 1] or A.columns[a] <= B.columns[b])
        in_b = b < B.starts[j + 1] and (a == A.starts[r + 1] or B.columns[b] <= A.columns[a])
        total += ((A.values[a] if in_a else 0.0) - (B.values[b] if in_b else 0.0)) ** 2
        a, b = a + in_a, b + in_b
    return total


@jit(reorder=True)
def times_sparse(X: Compressed, B: Compressed, out: np.ndarray) -> None:
    """Write X B."""
    out[:] = 0
    for r in range(len(out)):
        row = out[r]
        for a in range(X.starts[r], X.starts[r + 1]):
            value, c = X.values[a], X.columns[a]
            for b in range(B.starts[c], B.starts[c + 1]):
                row[B.columns[b]] += value * B.values[b]


@jit(reorder=True)
def add_times_dense(X: Compressed, B: np.ndarray, out: np.ndarray) -> None:
    """Add X B to `out`."""
    for r in range(len(out)):
        row = out[r]
        for a in range(X.starts[r], X.starts[r + 1]):
            value, other = out.dtype.type(X.values[a]), B[X.columns[a]]
            for j in range(len(row)):
                row[j] += value * other[j]
