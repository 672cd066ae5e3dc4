"""Choose the source's total weight from held-out predictions, and divide it among the classes."""

import math

import numpy as np

from dstheory_transfer.calibration import target_shares
from dstheory_transfer.scoring import balanced_weights, soft_choices
from dstheory_transfer.weighting import class_weights

TOTALS = np.array([math.inf, 5, 1.5, 0.4, 0])  # over the target's total
USUAL, LEAST, NONE = 1, 3, 4  # positions in `TOTALS`
_CLEAR = 1.5  # standard errors; a small target seldom gets that far, and then the usual total stands


def best_total(ratios: np.ndarray, y: np.ndarray, units: np.ndarray) -> int:
    """Return a position in `TOTALS`, given the log ratios of held-out rows under each."""
    weights, right = balanced_weights(y), np.array([soft_choices(r)[np.arange(len(y)), y] for r in ratios])

    def sure_gain(before: int, after: int) -> float:
        changes = right[after] - right[before]
        errors = np.bincount(units, weights * (changes - weights @ changes))
        return weights @ changes - _CLEAR * math.hypot(np.linalg.norm(errors), weights.max() / 2) * (before != after)

    best = max(range(NONE), key=lambda total: sure_gain(USUAL, total))
    # The source is given up only if even its least weight clearly harms.
    return NONE if best == LEAST and sure_gain(LEAST, NONE) > 0 else best


def weights_by_class(total: float, target_counts: np.ndarray, source_counts: np.ndarray) -> np.ndarray:
    """Return the weight of a source row of each class. A class without rows gets the mean, since these are a sample.

    The classes go halfway to the target's shares. All the way would cost a model its rare classes.
    """
    shares = np.sqrt(target_shares(target_counts, source_counts) * source_counts)
    each = class_weights(total, source_counts, shares / max(shares.sum(), 1e-30))
    return np.where(source_counts > 0, each, each @ source_counts / max(source_counts.sum(), 1))
