"""How far to trust each witness to a row's class, and the labels themselves."""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize

_LEAST_RANDOM, _MOST_RANDOM = 1e-4, 0.95
_RIDGE = 0.1
_ALIKE = 3.0  # pulls the classes' noise rates together, in logarithms


def softmax(scores: np.ndarray) -> np.ndarray:
    """Over the last axis but one, with rows last so that each step is vectorised. SciPy's takes twice as long."""
    out = scores - scores.max(axis=-2, keepdims=True)
    np.exp(np.maximum(out, -60, out=out), out=out)  # denormal numbers are slow
    out *= 1 / out.sum(axis=-2, keepdims=True)
    return out


class LabelModel(NamedTuple):
    """A row's true class has π = softmax(Σ strength × tally + prior). Its label is that class, or else a random draw.

    So P(label = y) = π(y) (1 − Σ drawn) + drawn(y). With two classes this is any noise that depends on the class alone.
    """

    strengths: np.ndarray
    priors: np.ndarray
    drawn: np.ndarray  # for each class, the chance that a row gets it at random
    evidence: float  # how much log-likelihood the random draws add

    @classmethod
    def fit(cls, tallies: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Self:
        """Maximise the labels' likelihood.

        `tallies` has an array of classes by rows for each witness.
        """
        witnesses, count, rows = tallies.shape
        tallies = tallies - tallies.mean(axis=1, keepdims=True)
        units = np.maximum(tallies.reshape(witnesses, -1).std(axis=1), 1e-2)
        flat, own = tallies.reshape(witnesses, -1) / units[:, None], y.astype(np.intp) * rows + np.arange(rows)
        weights = weights.astype(float)
        total = weights.sum()

        def parts(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
            leaning = x[witnesses + count : -1]
            return x[:witnesses], x[witnesses : witnesses + count], leaning, np.exp(leaning) / np.exp(leaning).sum()

        def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
            strengths, priors, leaning, shares = parts(x)
            P = softmax((strengths.astype(np.float32) @ flat).reshape(count, rows) + priors.astype(np.float32)[:, None])
            true, chance = P.ravel()[own].astype(float), shares[y]
            likelihood = true * (1 - x[-1]) + x[-1] * chance
            each = weights / likelihood
            genuine = each * true * (1 - x[-1])
            P *= genuine.astype(np.float32)
            P.ravel()[own] -= genuine
            random = np.bincount(y, weights - genuine, count)
            slopes = [
                flat @ P.ravel() + _RIDGE * strengths,
                P.sum(axis=1) + _RIDGE * priors,
                random.sum() * shares - random + 2 * _ALIKE * leaning,
                [each @ (true - chance)],
            ]
            penalty = _RIDGE / 2 * (strengths @ strengths + priors @ priors) + _ALIKE * leaning @ leaning
            return (penalty - weights @ np.log(likelihood)) / total, np.concatenate(slopes) / total

        def best(start: np.ndarray, most: float) -> tuple[np.ndarray, float]:
            bounds = [(0, None)] * witnesses + [(None, None)] * count + [(-9, 9)] * count + [(_LEAST_RANDOM, most)]
            options = {"maxiter": 100, "ftol": 0.05 / total}
            found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
            return found.x, found.fun * total

        x, misfit = best(np.r_[np.full(witnesses, 0.8), np.zeros(2 * count), 0.2], _MOST_RANDOM)
        plain = best(np.r_[x[:-1] * (1 - x[-1]), _LEAST_RANDOM], _LEAST_RANDOM)[1] if x[-1] > _LEAST_RANDOM else misfit
        strengths, priors, _, shares = parts(x)
        return cls(strengths / units, priors, x[-1] * shares, plain - misfit)

    @property
    def wrong(self) -> np.ndarray:
        """For each true class, the share of its rows that carry another label."""
        return self.drawn.sum() - self.drawn

    @property
    def label_weights(self) -> np.ndarray:
        """The weight of evidence that each label gives to its own class."""
        return np.log((1 - self.wrong) / self.drawn)

    def right(self, tallies: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the probability that each row's label is its true class."""
        rows = np.arange(len(y))
        weights = np.tensordot(self.strengths, tallies, 1) + self.priors[:, None]
        weights[y, rows] += self.label_weights[y]
        return softmax(weights)[y, rows]
