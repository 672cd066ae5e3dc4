"""β, taken from the data."""

import numpy as np

from dstheory_transfer.evidence.masses import fading_doubt
from dstheory_transfer.evidence.search import Evidence, EvidenceSearch, search_in
from dstheory_transfer.scoring import folds_of
from dstheory_transfer.witnesses.sample import sparing

_REACH = 4  # in squared distance: a labelled row within twice the usual distance is never unfamiliar
_WIDEST = 8  # past this, float64 would round β to 1
_ALL_BUT_VACUOUS = 0.99


def labelled_betas(evidence: Evidence, y: np.ndarray, weights: np.ndarray, rare: np.ndarray, wide: float) -> np.ndarray:
    """Return a β for each class, which drops only rows far beyond both the target's own spacing and their class.

    Other witnesses can tell whether a row helps, so this one errs on the side of keeping. `wide` is γ times
    `Survey.wide`. A class that lies far away as a whole gets a β of 1.
    """
    nearest, usual = evidence.similarities[:, 0], np.full(len(rare), np.exp(-min(wide, _WIDEST)))
    order, counts = np.lexsort((-nearest, y)), np.bincount(y, minlength=len(rare))
    deciles = nearest[order[(np.cumsum(counts) - counts + counts // 10)[counts > 0]]]
    usual[counts > 0] = np.minimum(usual[counts > 0], deciles)
    betas = fading_doubt(usual**_REACH)
    spared = -sparing(-betas, -evidence.ignorance, y, weights, rare)
    return np.maximum(betas, np.minimum(spared, np.nextafter(1, 0)))


def unlabelled_beta(search: EvidenceSearch, rows: np.ndarray, size: int, ignorance: np.ndarray) -> float:
    """Return the β that 95% of these target rows pass when held out, or one that keeps a quarter of the source."""
    X, y = search.X[rows], search.classes[rows]
    folds, held_out = folds_of(y, 5), []
    for fold in np.unique(folds):
        others = search_in(X[folds != fold], y[folds != fold], search.gamma)
        held_out.append(others.run(X[folds == fold], size, True, 1).ignorance)
    return min(max(np.quantile(np.concatenate(held_out), 0.95), np.quantile(ignorance, 0.25)), _ALL_BUT_VACUOUS)
