"""γ and β, taken from the data."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from dstheory_transfer.evidence.masses import fading_doubt
from dstheory_transfer.evidence.search import Evidence, EvidenceSearch, centre_of, search_in
from dstheory_transfer.scoring import folds_of
from dstheory_transfer.witnesses.sample import sparing

_ASKED, _COMPARED, _NEAREST = 256, 4096, 5
_REACH = 4  # in squared distance: a labelled row within twice the usual distance is never unfamiliar
_ALL_BUT_VACUOUS = 0.99


class Spacing(NamedTuple):
    """Squared distances between target rows, with duplicates left out."""

    usual: float  # to the five nearest rows: the median of their mean
    wide: float  # to the nearest row: the ninth decile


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


def spacing_of(X: Any) -> Spacing:
    compared = thinned(X, _COMPARED)
    with np.errstate(over="ignore", invalid="ignore"):
        distances = squared_distances(thinned(compared, _ASKED), compared)
    nearest = np.sort(np.where(distances > 0, distances, np.inf), axis=1)[:, :_NEAREST]
    found = np.isfinite(nearest)
    if not (some := found[:, 0]).any():
        raise ValueError(
            "X_target needs at least two different rows, since the scale is taken from the distances between them; "
            f"got {X.shape[0]} sample(s) that float64 cannot tell apart"
        )
    means = np.mean(nearest[some], axis=1, where=found[some])
    return Spacing(float(np.median(means)), float(np.quantile(nearest[some, 0], 0.9)))


def labelled_betas(evidence: Evidence, y: np.ndarray, weights: np.ndarray, rare: np.ndarray, wide: float) -> np.ndarray:
    """Return a β for each class, which drops only rows far beyond both the target's own spacing and their class.

    Other witnesses can tell whether a row helps, so this one errs on the side of keeping. `wide` is γ times
    `Spacing.wide`. A class that lies far away as a whole gets a β of 1.
    """
    nearest, usual = evidence.similarities[:, 0], np.full(len(rare), np.exp(-wide))
    order, counts = np.lexsort((-nearest, y)), np.bincount(y, minlength=len(rare))
    quartiles = nearest[order[(np.cumsum(counts) - counts + counts // 4)[counts > 0]]]
    usual[counts > 0] = np.minimum(usual[counts > 0], quartiles)
    betas = fading_doubt(usual**_REACH)
    spared = -sparing(-betas, -evidence.ignorance, y, weights, rare)
    return np.maximum(betas, np.minimum(spared, np.nextafter(1, 0)))


def unlabelled_beta(search: EvidenceSearch, size: int, ignorance: np.ndarray) -> float:
    """Return the β that 95% of held-out target rows would pass, or else the one that a quarter of the source passes."""
    X, y = thinned(search.X, _COMPARED), thinned(search.classes, _COMPARED)
    folds, held_out = folds_of(y, 5), []
    for fold in np.unique(folds):
        others = search_in(X[folds != fold], y[folds != fold], search.gamma)
        held_out.append(others.run(thinned(X[folds == fold], _ASKED), size, True, 1).ignorance)
    return min(max(np.quantile(np.concatenate(held_out), 0.95), np.quantile(ignorance, 0.25)), _ALL_BUT_VACUOUS)
