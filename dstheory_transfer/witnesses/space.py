"""A few orthogonal axes in which witnesses work, whatever the number of features."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.utils.extmath import row_norms

from dstheory_transfer.evidence.similarity import place
from dstheory_transfer.evidence.sparse import Compressed, add_times_dense, compress, floats
from dstheory_transfer.witnesses.survey import squared_distances, thinned

LEADING_AXES = 32
_SPANNED_ROWS = 256
_EXPLAINED = 0.92  # of the target's variance within the axes; the weakest are left out
_MOST_SPARSE_COLUMNS = 2**15
_JITTER = 1e-2  # rows all but depend on each other, and what little sets them apart would magnify rounding
_FARTHEST = 9  # in squared radii


class Space:
    """Spans a sample's leading principal axes and the target's own rows, and gives the sample a variance of 1.

    Principal axes alone lose what is peculiar to the target, such as its rare words, and rows that are chosen without
    it harm a model that sees every feature. `coordinates` holds the sample's, source first: its columns have a mean
    of 0, are orthogonal, and fall in variance.
    """

    def __init__(self, source: Any, target: Any, middle: Any, radius: float) -> None:
        """`middle` is one central row, and `radius` a usual squared distance from it."""
        self._scale, self._columns = radius**-0.5, None
        if sparse.issparse(middle):
            self._middle = middle.astype(float) * self._scale
            # Sparse rows cannot be centred first, so an offset would cancel in float32.
            self._precision = np.float32 if row_norms(self._middle, squared=True)[0] < 10 else np.float64
            A = self._placed(sparse.vstack([compress(source), target], format="csr", dtype=float))
        else:
            self._middle = middle[0].astype(float)
            A = np.vstack([self._placed(source), self._placed(target)])
        mean = A.sum(axis=0, dtype=float) / A.shape[0]
        variance = row_norms(A, squared=True).mean(dtype=float) - mean @ mean
        uses = np.bincount(A.indices, minlength=1) if sparse.issparse(A) else A.any(axis=0)
        few = np.count_nonzero(uses) <= LEADING_AXES + min(target.shape[0], _SPANNED_ROWS)
        if few or (sparse.issparse(A) and A.shape[1] > _MOST_SPARSE_COLUMNS):
            used = np.flatnonzero(uses)
            self._columns = np.sort(used[np.argsort(-uses[used].astype(int), kind="stable")[:_MOST_SPARSE_COLUMNS]])
            A, mean = A[:, self._columns], mean[self._columns]
        if few:
            B, jitter = np.eye(A.shape[1], dtype=np.float32), 0.0
        else:
            rows = thinned(A[source.shape[0] :], _SPANNED_ROWS)
            B, jitter = np.hstack([_leading_axes(A), _unit_columns((rows - mean.astype(A.dtype)).T)]), _JITTER
        Z = _centred(_times(A, B))
        gram = (B.T @ B).astype(float) + jitter * np.eye(B.shape[1])
        turn = (linalg.eigh((Z.T @ Z).astype(float), gram)[1][:, ::-1] / np.sqrt(variance)).astype(np.float32)
        explained = np.cumsum(np.square(Z[source.shape[0] :] @ turn).sum(axis=0))
        turn = turn[:, : max(LEADING_AXES, 1 + np.searchsorted(explained, _EXPLAINED * explained[-1]))]
        self.coordinates, self._axes, self._turn, self._mean = Z @ turn, B, turn, mean

    def _placed(self, X: Any) -> Any:
        """Scale the rows, and draw far ones in towards the middle, so that a few cannot take over the axes."""
        if not sparse.issparse(self._middle):
            A, distances = np.empty(X.shape, np.float32), np.empty(len(X), np.float32)
            place(floats(X), self._middle, self._scale, A, distances)
            far = distances > _FARTHEST
            A[far] *= np.sqrt(_FARTHEST / distances[far, None])
            return A
        A = compress(X).astype(float)
        A.data = np.clip(A.data, -1e100 / self._scale, 1e100 / self._scale) * self._scale
        shrink = np.sqrt(_FARTHEST / np.maximum(squared_distances(A, self._middle), _FARTHEST))
        if shrink.min() < 1:
            A = sparse.diags_array(shrink[:, 0]) @ A + sparse.csr_array(1 - shrink) @ self._middle
        return A.astype(self._precision)

    @cached_property
    def _projection(self) -> tuple[np.ndarray, np.ndarray]:
        axes = self._axes @ self._turn
        return axes, self._mean @ axes

    def __call__(self, X: Any) -> np.ndarray:
        """Return the coordinates of any rows."""
        A, (axes, origin) = self._placed(X), self._projection
        return (_times(A if self._columns is None else A[:, self._columns], axes) - origin).astype(np.float32)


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
