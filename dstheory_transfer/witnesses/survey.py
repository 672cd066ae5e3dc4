"""The target's layout: its distinct rows, its middle, and the distances that set every scale."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from dstheory_transfer.evidence.search import centre_of
from dstheory_transfer.witnesses.sample import stratified

_ROWS, _NEAREST = 2000, 5
_COPY = 1e-3  # of the usual squared distance within a class


def squared_distances(A: Any, B: Any) -> np.ndarray:
    """Return all of them, in float64. What rounding cannot tell from 0 is 0."""
    if sparse.issparse(B):
        A, B = sparse.csr_array(A, dtype=float), B.astype(float)
    else:
        centre = centre_of(B)
        A, B = A - centre, B - centre
    lengths = row_norms(A, squared=True)[:, None] + row_norms(B, squared=True)
    distances = lengths - 2 * safe_sparse_dot(A, B.T, dense_output=True)
    return np.where(distances > 1e-13 * lengths, distances, 0)


def thinned(X: Any, most: int) -> Any:
    return X[:: -(-X.shape[0] // most)]


class Survey(NamedTuple):
    """Made on a sample of a large target. Distances are squared."""

    rows: np.ndarray  # positions, without copies, which would vouch for each other in every test
    weights: np.ndarray  # how many rows each stands for, relative to the others
    usual: float  # to the five nearest rows: the median of their mean
    wide: float  # to the nearest row: the 98th percentile, and never the largest of several
    middle: int  # the position of a central row
    radius: float  # from that row: the upper quartile

    @classmethod
    def of(cls, X: Any, y: np.ndarray) -> Self:
        rows, weights = stratified(y, _ROWS)
        with np.errstate(over="ignore", invalid="ignore"):
            distances = squared_distances(X[rows], X[rows])
        same, apart = y[rows, None] == y[rows], distances > 0
        copies = distances <= (_COPY * np.median(distances[same & apart]) if (same & apart).any() else 0)
        np.fill_diagonal(copies, True)
        weights = np.bincount((copies & same).argmax(axis=1), weights, len(rows))
        distinct = np.flatnonzero(weights)
        distances = np.where(copies | ~apart, np.inf, distances)[np.ix_(distinct, distinct)]
        nearest = np.sort(distances, axis=1)
        found = np.isfinite(nearest)
        if not (some := found[:, 0]).any():
            raise ValueError(
                "X_target needs at least two different rows, since the scale is taken from the distances between "
                f"them; got {len(y)} sample(s) that float64 cannot tell apart"
            )
        usual = np.median(np.mean(nearest[some, :_NEAREST], axis=1, where=found[some, :_NEAREST]))
        radii = nearest[np.arange(len(nearest)), (found.sum(axis=1) - 1).clip(0) * 3 // 4]
        middle = int(np.argmax(radii <= radii.min() * (1 + 1e-9)))  # rounding must not break a tie
        rows, weights = rows[distinct], (weights[distinct] / weights[distinct].mean()).astype(np.float32)
        wide = np.quantile(nearest[some, 0], 0.98, method="lower")
        return cls(rows, weights, float(usual), float(wide), int(rows[middle]), float(radii[middle]))
