"""Score held-out predictions, and put an interval on the difference of two scores."""

from collections.abc import Callable

import numpy as np
from scipy.special import stdtrit

from dstheory_transfer.appraisal.folds import dealt
from dstheory_transfer.appraisal.results import Gain
from dstheory_transfer.scoring import balanced_weights

_SHARED_TRAINING = 1.2  # folds train on each other's rows, so their errors are not independent


class Scores:
    """Several models' scores, with a jackknife that leaves out whole units, in at most `blocks` parts.

    `score` takes row numbers, and returns each model's score on those rows.
    """

    def __init__(
        self, score: Callable[[np.ndarray], np.ndarray], y: np.ndarray, units: np.ndarray, blocks: int
    ) -> None:
        hands = dealt(units, y, blocks)
        self.values = score(np.arange(len(y)))
        self._parts = np.array([score(np.flatnonzero(hands != hand)) for hand in np.unique(hands)])
        # One imagined unit changes sides, so that a few that happen to agree cannot look certain.
        shares = np.bincount(units, balanced_weights(y))
        self._luck = shares**2 @ shares

    def gain(self, model: int, other: int) -> Gain:
        mean, parts = self.values[model] - self.values[other], self._parts[:, model] - self._parts[:, other]
        freedom = len(parts) - 1
        margin = stdtrit(freedom, 0.975) * _SHARED_TRAINING * np.sqrt(freedom * parts.var() + self._luck)
        return Gain(float(mean), float(mean - margin), float(mean + margin))
