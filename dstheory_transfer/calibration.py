"""Turn a classifier's outputs into probabilities for the target, given few target rows."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import gammaln, log_softmax, softmax

_TRUST = 2.0 * 4.0 ** np.arange(6)  # how many target rows the source's class shares may be worth
_LEAST_RATIO = 1e-3  # a tree's or a k-NN's zero is not a certainty
_SPREAD_OF_LOG_SLOPE, _SPREAD_OF_BIAS = 1.0, 0.3


def target_shares(target_counts: np.ndarray, source_counts: np.ndarray) -> np.ndarray:
    """Estimate the target's class shares, leaning on the source's as far as the two agree.

    This is the posterior mean under a Dirichlet prior around the pooled shares, whose strength is itself unknown.
    """
    pooled = target_counts + source_counts + 0.5
    priors, rows = np.outer(_TRUST, pooled / pooled.sum()), target_counts.sum()
    fits = gammaln(_TRUST) - gammaln(_TRUST + rows) + (gammaln(priors + target_counts) - gammaln(priors)).sum(axis=1)
    return softmax(fits) @ ((priors + target_counts) / (_TRUST + rows)[:, None])


def _is_pairwise(model: Any) -> bool:
    """Such margins are for pairs of classes."""
    return any(name.endswith("decision_function_shape") and kind == "ovo" for name, kind in model.get_params().items())


def log_ratios(model: Any, X: Any, classes: np.ndarray, trained_shares: np.ndarray) -> np.ndarray:
    """Return log p(class | x) / p(class) by the model: what it says of each row, without its class shares."""
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(X)
    elif hasattr(model, "decision_function") and not _is_pairwise(model):
        # A margin of ±1 is about ±2 in log-odds.
        margins = np.asarray(model.decision_function(X), float)
        probabilities = softmax(np.c_[-margins, margins] if margins.ndim == 1 else 2 * margins, axis=1)
    else:
        probabilities = model.predict(X)[:, None] == model.classes_
    whole = np.zeros((len(probabilities), len(classes)))
    whole[:, np.searchsorted(classes, model.classes_)] = probabilities
    return without_shares(whole, trained_shares)


def without_shares(probabilities: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return log p(class | x) / p(class). A class without a share is all but ruled out."""
    return np.log(np.divide(probabilities, shares, out=np.zeros(probabilities.shape), where=shares > 0) + _LEAST_RATIO)


class Calibration(NamedTuple):
    """softmax(slope · log ratios + biases): bias-corrected temperature scaling (Alexandari et al. 2020)."""

    slope: float
    biases: np.ndarray

    @classmethod
    def fit(cls, ratios: np.ndarray, y: np.ndarray, shares: np.ndarray, weights: np.ndarray | float = 1.0) -> Self:
        """Fit to held-out rows, shrunk towards slope 1 and the log of `shares`, which is Bayes' rule."""
        truth = np.eye(len(shares))[y] * np.reshape(weights, (-1, 1))
        precisions = np.r_[_SPREAD_OF_LOG_SLOPE, np.full(len(shares), _SPREAD_OF_BIAS)] ** -2

        def unpacked(theta: np.ndarray) -> tuple[float, np.ndarray]:
            return float(np.exp(theta[0])), np.log(shares) + theta[1:]

        def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
            slope, biases = unpacked(theta)
            logs = log_softmax(slope * ratios + biases, axis=1)
            errors = np.exp(logs) * truth.sum(axis=1, keepdims=True) - truth
            gradient = np.r_[slope * np.sum(errors * ratios), errors.sum(axis=0)]
            return precisions @ theta**2 / 2 - np.sum(truth * logs), precisions * theta + gradient

        start = np.zeros(len(precisions))
        return cls(*unpacked(minimize(loss, start, jac=True, bounds=[(-10, 10)] * len(start)).x))

    def __call__(self, ratios: np.ndarray) -> np.ndarray:
        return softmax(self.slope * ratios + self.biases, axis=1)
