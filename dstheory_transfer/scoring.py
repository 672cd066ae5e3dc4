"""Split the labelled target rows into folds, and judge predictions for them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names

from dstheory_transfer._checks import in_order

_RESAMPLES = 30


def check_scoring(scoring: Any) -> None:
    if not (scoring is None or callable(scoring) or (isinstance(scoring, str) and scoring in get_scorer_names())):
        raise ValueError(
            f"scoring must be None, a scorer, or one of sklearn.metrics.get_scorer_names(), got {scoring!r}"
        )


def folds_of(y: np.ndarray, count: int) -> np.ndarray:
    """Deal each class's rows out in turn, whatever its name. Unlike ``StratifiedKFold``, one row will do."""
    folds = np.empty(len(y), int)
    folds[np.argsort(pd.factorize(y)[0], kind="stable")] = np.arange(len(y)) % count
    return folds


def balanced_weights(y: np.ndarray) -> np.ndarray:
    """Return weights that sum to 1, with the same total for each class."""
    weights = 1 / np.bincount(y)[y]
    return weights / weights.sum()


def soft_choices(scores: np.ndarray) -> np.ndarray:
    """Turn scores, rows by classes, into probabilities on a fixed scale: a model gains nothing by being surer."""
    scores = scores - scores.mean(axis=1, keepdims=True)
    return softmax(3 * scores / (scores.std() + 1e-12), axis=1)


class _Recorded(ClassifierMixin, BaseEstimator):
    """Shows held-out predictions to a scorer, which wants a classifier. Its X holds row numbers."""

    def __init__(self, probabilities: np.ndarray, classes: np.ndarray) -> None:
        self.probabilities, self.classes, self.classes_ = probabilities, classes, classes

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.probabilities[X[:, 0]]

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes[self.predict_proba(X).argmax(axis=1)]


def scored(scoring: Any, probabilities: np.ndarray, y: np.ndarray, classes: np.ndarray) -> float:
    """Apply a scikit-learn scorer to probabilities of the `classes`. `y` holds column numbers.

    Scorers want exactly the classes that occur, sorted. One that is given by name gets numbers for labels that are
    not, so that the later of two classes is the positive one.
    """
    places = {classes[column]: column for column in np.unique(y)}
    columns = np.array([places[label] for label in in_order(list(places))])
    numbered = isinstance(scoring, str) and not (classes.dtype.kind in "iuf" and 1 in places)
    names = np.arange(len(columns)) if numbered else classes[columns]
    shown = probabilities[:, columns].astype(float) + 1e-300
    recorded, truth = _Recorded(shown / shown.sum(axis=1, keepdims=True), names), (y[:, None] == columns).argmax(axis=1)
    return float(get_scorer(scoring)(recorded, np.arange(len(y))[:, None], names[truth]))


def gain(
    scoring: Any,
    before: np.ndarray,
    after: np.ndarray,
    y: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray | None = None,
) -> float:
    """Return how much better `after` is than `before`, in standard errors. The arguments are those of `scored`.

    By default a row scores the probability of its own class, and each class counts alike unless `weights`, which sum
    to 1, are given. The error includes one imagined row that changes by ½, so that a few rows cannot be sure by luck.
    """
    weights, rows = balanced_weights(y) if weights is None else weights, np.arange(len(y))
    if scoring is None:
        changes = after[rows, y] - before[rows, y]
        mean = weights @ changes
        variance = weights**2 @ (changes - mean) ** 2
    else:

        def change(rows: np.ndarray) -> float:
            return scored(scoring, after[rows], y[rows], classes) - scored(scoring, before[rows], y[rows], classes)

        # A bootstrap within each class, since many scorers need them all.
        order, counts, rng = np.argsort(y, kind="stable"), np.bincount(y), np.random.default_rng(0)
        draws = order[(np.cumsum(counts) - counts)[y] + rng.integers(counts[y], size=(_RESAMPLES, len(y)))]
        mean, variance = change(rows), np.var([change(draw) for draw in draws])
    return float(mean / np.sqrt(variance + (weights.max() / 2) ** 2))
