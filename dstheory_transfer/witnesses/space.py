"""A few orthogonal axes in which witnesses work, whatever the number of features."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from dstheory_transfer.evidence.search import NotFiniteError, centre_of
from dstheory_transfer.evidence.similarity import place
from dstheory_transfer.evidence.sparse import Compressed, add_times_dense, compress, floats
from dstheory_transfer.witnesses.familiarity import thinned

LEADING_AXES = 32
_SPANNED_ROWS = 256
_EXPLAINED = 0.92  # of the target's variance within the axes; the weakest are left out
_MOST_SPARSE_COLUMNS = 2**15
_FARTHEST = 1e4


class Space:
    """Spans a sample's leading principal axes and the target's own rows, and gives the sample a variance of 1.

    Principal axes alone lose what is peculiar to the target, such as its rare words, and rows that are chosen without
    it harm a model that sees every feature. `coordinates` holds the sample's, source first: its columns have a mean
    of 0, are orthogonal, and fall in variance.
    """

    def __init__(self, source: Any, target: Any, spacing: float) -> None:
        self._scale, self._columns = spacing**-0.5, None
        self._centre: Any = None if sparse.issparse(target) else centre_of(target)
        if self._centre is None:
            A = sparse.vstack([compress(source), target], format="csr", dtype=float) * self._scale
            mean = A.sum(axis=0) / A.shape[0]
            variance = A.data @ A.data / A.shape[0] - mean @ mean
            # Sparse rows cannot be centred first, so an offset would cancel in float32.
            self._precision = np.float32 if mean @ mean < 10 * variance else np.float64
            A = A.astype(self._precision)
            if A.shape[1] > _MOST_SPARSE_COLUMNS:
                self._columns = np.sort(np.argsort(-np.bincount(A.indices), kind="stable")[:_MOST_SPARSE_COLUMNS])
                A, mean = A[:, self._columns], mean[self._columns]
        else:
            A = np.empty((len(source) + len(target), target.shape[1]), np.float32)
            squares = self._place(source, A[: len(source)]) + self._place(target, A[len(source) :])
            mean = A.mean(axis=0, dtype=float)
            variance = squares / len(A) - mean @ mean
        rows = thinned(A[source.shape[0] :], _SPANNED_ROWS)
        if A.shape[1] <= LEADING_AXES + rows.shape[0]:
            B = np.eye(A.shape[1], dtype=np.float32)
        else:
            B = np.hstack([_leading_axes(A), _unit_columns((rows - mean.astype(A.dtype)).T)])
        Z = _centred(_times(A, B))
        # The jitter lets B's columns depend on each other, as those of duplicate rows do.
        gram = (B.T @ B).astype(float) + 1e-5 * np.eye(B.shape[1])
        turn = (linalg.eigh((Z.T @ Z).astype(float), gram)[1][:, ::-1] / np.sqrt(variance)).astype(np.float32)
        explained = np.cumsum(np.square(Z[source.shape[0] :] @ turn).sum(axis=0))
        turn = turn[:, : max(LEADING_AXES, 1 + np.searchsorted(explained, _EXPLAINED * explained[-1]))]
        self.coordinates, self._axes, self._turn, self._mean = Z @ turn, B, turn, mean

    def _place(self, X: np.ndarray, out: np.ndarray) -> float:
        """Return the sum of the squares."""
        norms = np.empty(len(X), np.float32)
        if not place(floats(X), self._centre, self._scale, out, norms):
            raise NotFiniteError
        return float(norms.sum(dtype=float))

    @cached_property
    def _projection(self) -> tuple[np.ndarray, np.ndarray]:
        axes = self._axes @ self._turn
        return axes, self._mean @ axes

    def __call__(self, X: Any) -> np.ndarray:
        """Return the coordinates of any rows."""
        if self._centre is None:
            A = compress(X) if self._columns is None else compress(X)[:, self._columns]
            A = A.astype(float)
            A.data = np.clip(A.data * self._scale, -1e15, 1e15).astype(self._precision)
        else:
            self._place(X, A := np.empty(X.shape, np.float32))
        axes, origin = self._projection
        return np.clip(_times(A, axes) - origin, -_FARTHEST, _FARTHEST).astype(np.float32)


def _times(A: Any, B: np.ndarray) -> np.ndarray:
    if not sparse.issparse(A):
        return A @ B
    out = np.zeros((A.shape[0], B.shape[1]), A.dtype)
    add_times_dense(Compressed.of(A), np.ascontiguousarray(B), out)
    return out


def _centred(M: np.ndarray) -> np.ndarray:
    M -= M.mean(axis=0, dtype=float).astype(M.dtype)
    return M.astype(np.float32, copy=False)


def _unit_columns(M: np.ndarray) -> np.ndarray:
    return (M / np.sqrt(np.einsum("rc,rc->c", M, M) + 1e-30)).astype(np.float32, copy=False)


def _leading_axes(A: Any) -> np.ndarray:
    """Halko, Martinsson and Tropp's range finder (2011), with one power step, on rows that are not yet centred."""
    transposed = A.T.tocsr() if sparse.issparse(A) else A.T

    def axes_for(U: np.ndarray) -> np.ndarray:
        U = U.astype(A.dtype)
        M = _times(transposed, U - U.mean(axis=0)).astype(float)
        values, vectors = np.linalg.eigh(M.T @ M)
        return _unit_columns(M @ vectors[:, values > 1e-10 * values[-1]])

    start = np.random.default_rng(0).standard_normal((A.shape[0], LEADING_AXES), np.float32)
    return axes_for(_centred(_times(A, axes_for(start))))
