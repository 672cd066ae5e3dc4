"""Weigh source rows against target rows, and fit any estimator to those weights."""

from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter


class Blend(NamedTuple):
    """How much of the source goes into a model."""

    total: float  # the source's weight over the target's, all rows together; no row outweighs a target row
    misleading: float  # the weight of a misleading row over that of a kept one

    def source_weights(
        self, kept: np.ndarray, misleading: np.ndarray, y: np.ndarray, shares: np.ndarray, target_rows: int
    ) -> np.ndarray:
        """Return each source row's weight, where a target row has 1. The classes are brought towards `shares`."""
        weights = kept + self.misleading * misleading
        return weights * class_weights(self.total * target_rows, np.bincount(y, weights, len(shares)), shares)[y]


def class_weights(total: float, counts: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the weight of a row of each class, at most 1, that divides `total` among the classes by `shares`."""
    wanted = min(total, counts.sum()) * shares
    return np.divide(wanted, counts, out=np.zeros(len(shares)), where=counts > 0).clip(max=1)


def fit_weighted(estimator: Any, X: Any, y: np.ndarray, weights: np.ndarray) -> Any:
    """Fit a clone to the rows that have weight: by `sample_weight` if it takes one, or else by resampling."""
    # The weights then sum to Kish's effective sample size, so a penalty means what it would for that many plain rows.
    weights = weights * (weights.sum() / (weights @ weights))
    rows, parameters = np.flatnonzero(weights), {}
    if np.ptp(weights[rows]) > 1e-9:
        if name := _weight_parameter(estimator):
            parameters[name] = weights[rows]
        else:
            rows = _resampled(y, weights)
    # With routing on, a Pipeline would refuse weights that its last step has not asked for.
    with config_context(enable_metadata_routing=False):
        return clone(estimator).fit(_safe_indexing(X, rows), y[rows], **parameters)


def _weight_parameter(estimator: Any) -> str | None:
    if type(estimator) is Pipeline:  # a subclass may drop rows on the way
        name, last = estimator.steps[-1]
        return (inner := _weight_parameter(last)) and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def _resampled(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Systematic resampling in each class: a row comes as often as its weight, rounded up or down. No class is lost."""
    order, repeats = np.random.default_rng(0).permutation(len(y)), np.zeros(len(y), int)
    for label in np.unique(y):
        rows = order[y[order] == label]
        repeats[rows] = np.diff(np.ceil(np.cumsum(weights[rows])), prepend=0)
    return np.repeat(np.arange(len(y)), repeats)
