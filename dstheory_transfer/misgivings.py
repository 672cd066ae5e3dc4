"""Warnings about a selection that follows the parameters, but is unlikely to be what the user wants."""

import math
from typing import Any

import numpy as np

from dstheory.errors import listing
from dstheory_transfer._checks import in_order
from dstheory_transfer.evidence.search import Evidence, EvidenceSearch
from dstheory_transfer.witnesses.survey import squared_distances, thinned

_FAINT = 0.05  # a K under this moves an evidence's support by less than 0.015
_BLURRED = 0.01  # a γ‖x − e‖² under this leaves K above 0.99


class SelectionWarning(UserWarning):
    """A selection is what the parameters ask for, but is unlikely to be what the user wants."""


class ScaleWarning(SelectionWarning):
    """γ does not suit the scale of the features.

    Attributes
    ----------
    finding : str
        What was seen, without the advice.
    gamma : float
        A value at which the typical source row has K = ½ with its nearest target row.
    """

    def __init__(self, finding: str, gamma: float) -> None:
        self.finding, self.gamma = finding, gamma
        super().__init__(finding, gamma)

    def __str__(self) -> str:
        return (
            f"{self.finding}. Scale each row to unit length (sklearn.preprocessing.normalize), "
            f"or change gamma (try {self.gamma:.2g}) or beta"
        )


def about_gamma(search: EvidenceSearch, X: Any, evidence: Evidence, mask: np.ndarray) -> ScaleWarning | None:
    nearest, gamma = evidence.similarities[:, 0], search.gamma
    far = np.count_nonzero(nearest < _FAINT)
    if far <= 0.9 * len(mask) and np.mean(nearest > 1 - _BLURRED) <= 0.9:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        distances = squared_distances(thinned(X, 50), thinned(search.X, 1000))
    typical = float(np.median(distances.min(axis=1)))
    outcome = f"so ignorance says little and {np.count_nonzero(mask):,} of {len(mask):,} rows are kept"
    if far > 0.9 * len(mask):
        share = "every source row" if far == len(mask) else f"{far:,} of the {len(mask):,} source rows"
        finding = f"gamma = {gamma:g} sees {share} as far from all target rows, {outcome}"
        return ScaleWarning(finding, math.log(2) / max(typical, 1 / gamma))
    if typical and gamma * distances.max() < 4 * _BLURRED:
        finding = f"gamma = {gamma:g} sees the source rows as all but equal to every target row, {outcome}"
        return ScaleWarning(finding, math.log(2) / typical)
    return None


def about_beta(beta: float, mask: np.ndarray, labels: tuple[np.ndarray, list[Any]] | None) -> SelectionWarning | None:
    """`mask` flags the rows that β lets pass."""
    if not mask.any():
        return SelectionWarning(f"no source row is kept: each has more ignorance than beta = {beta:g}")
    if labels is not None:
        codes, classes = labels
        if lost := [classes[i] for i in np.flatnonzero(np.bincount(codes[mask], minlength=len(classes)) == 0)]:
            return SelectionWarning(f"beta = {beta:g} keeps no source row of class {listing(in_order(lost))}")
    return None
