"""Split the target into folds, so that no held-out row has a copy or a row of its group among the training rows."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from dstheory_transfer.appraisal.results import Rows
from dstheory_transfer.copies import copies_of
from dstheory_transfer.scoring import folds_of
from dstheory_transfer.witnesses.sample import rare_classes

FOLDS = 4
_RARE_SHARE, _RARE_UNITS = 0.15, 30  # of the mean class size; and in all


def ties_of(target: Rows, source: Rows, X: Any) -> np.ndarray:
    """Return two numbers for each row of X, target first: one that its copies share, and one that its group does."""
    named = [np.full(len(side.y), None) if side.groups is None else side.groups for side in (target, source)]
    groups, count = pd.factorize(np.concatenate(named, dtype=object))[0], X.shape[0]
    return np.c_[
        copies_of(X, np.arange(len(target.y))), 2 * count + np.where(groups < 0, count + np.arange(count), groups)
    ]


def dealt(units: np.ndarray, y: np.ndarray, count: int) -> np.ndarray:
    """Deal whole units out to `count` hands, each class's in turn and the largest first. Return each row's hand."""
    _, first, units, sizes = np.unique(units, return_index=True, return_inverse=True, return_counts=True)
    order, hands = np.argsort(-sizes, kind="stable"), np.empty(len(sizes), int)
    hands[order] = folds_of(y[first[order]], count)
    return hands[units]


class Folds:
    """A unit is a set of target rows that groups and copies tie together. `held` lists the rows that get scored."""

    def __init__(self, ties: np.ndarray, y: np.ndarray) -> None:
        self._ties, ours = ties, ties[: len(y)]
        links = sparse.coo_array((np.ones(len(y)), tuple(ours.T)), shape=(ours.max() + 1,) * 2)
        units = connected_components(links, directed=False)[1][ours[:, 0]]
        # A class in one unit is not scored, since the model that met it would never have seen it in the target.
        spread = np.bincount(np.unique(np.c_[y, units], axis=0)[:, 0])
        # Nor is a rare class of a few rows, if two others remain: its luck would drown a balanced score.
        rare = rare_classes(np.bincount(y), _RARE_SHARE) & (spread < _RARE_UNITS)
        common = (spread > 1) & ~rare
        self.held = np.flatnonzero((common if common.sum() > 1 else spread > 1)[y])
        self.units = pd.factorize(units[self.held])[0]
        self.numbers = dealt(self.units, y[self.held], FOLDS)
        self._of_row = pd.Series(self.numbers).groupby(units[self.held]).first().reindex(units).to_numpy()

    def training(self, folds: tuple[int, ...]) -> np.ndarray:
        """Flag the rows of both sides that may be trained on while these folds are held out."""
        out = self._ties[np.flatnonzero(np.isin(self._of_row, folds))]
        return np.isin(self._ties, out).sum(axis=1) == 0
