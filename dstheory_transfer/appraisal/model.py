"""The model that an appraisal trains: logistic regression on a few axes, for many sets of row weights at once."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.utils.extmath import randomized_svd, row_norms

from dstheory_transfer.calibration import without_shares

_AXES, _MOST_SPARSE_COLUMNS = 192, 2**14
_FARTHEST = 5  # in median distances from the middle
_RIDGE = 0.1  # 1/C for rows of total variance 1; scikit-learn's default on ten standardised columns
_STEPS = 25


def coordinates(X: Any, target_rows: int) -> np.ndarray:
    """Return the rows, target first, on orthogonal axes with a total variance of 1, and a column of ones."""
    if sparse.issparse(X):
        used, uses = np.unique(X.indices, return_counts=True)
        X = X[:, used[np.argsort(-uses, kind="stable")[:_MOST_SPARSE_COLUMNS]]]
        X = X.toarray() if X.shape[1] <= _AXES else X
    X = X.astype(float)
    if not sparse.issparse(X):
        X -= np.median(X[:: 1 + len(X) // 100], axis=0)
    if not X.size or not (largest := abs(X).max()):
        return np.ones((X.shape[0], 1), np.float32)
    # Far rows are drawn in, so that a few cannot set the scale.
    lengths = row_norms(X := X / largest)
    X = (sparse.diags_array(1 / lengths.clip(min=_FARTHEST * np.median(lengths[lengths > 0]))) @ X).astype(np.float32)
    Z = X
    if X.shape[1] > _AXES:  # the two sides count alike, or the axes would miss what is peculiar to the target
        sides = np.array([target_rows, X.shape[0] - target_rows])
        even = sparse.diags_array(np.repeat(sides**-0.5, sides).astype(np.float32))
        Z = X @ randomized_svd(even @ X, _AXES, n_oversamples=0, n_iter=1, random_state=0)[2].T
    middle = Z.mean(axis=0)
    variance = row_norms(X, squared=True).mean(dtype=float) - middle @ middle
    Z = (Z - middle) / np.sqrt(max(variance, 1e-6))
    return np.c_[Z @ np.linalg.eigh(Z.T @ Z)[1], np.ones(len(Z))].astype(np.float32)


def log_ratios_of(Z: np.ndarray, y: np.ndarray, count: int, weights: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Fit a model for each line of `weights`. Return log p(class | x) / p(class), by model, row of `new` and class."""
    lines = [line.tobytes() for line in weights]
    distinct, models = np.unique([lines.index(line) for line in lines], return_inverse=True)
    weights = weights[distinct]
    # A row that stands for many is still only one, so the weights sum to no more than Kish's effective sample size.
    weights = weights * np.minimum(1, weights.sum(axis=1) / np.square(weights).sum(axis=1))[:, None]
    w, Y, columns = weights.astype(np.float32), np.eye(count, dtype=np.float32)[y], Z.T.copy()
    shares = weights @ Y / weights.sum(axis=1, keepdims=True)
    pulls = np.stack([(Y.T * line) @ Z for line in w])
    ridge = np.r_[np.full(Z.shape[1] - 1, _RIDGE), _RIDGE / 100]
    # Scaled by a guess at the Hessian's diagonal, all the models converge in the same few steps.
    scale = ((shares * (1 - shares) / 2)[:, :, None] * (w @ np.square(Z))[:, None] + ridge) ** -0.5

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        W = theta.reshape(scale.shape) * scale
        P = (W.reshape(-1, len(columns)).astype(np.float32) @ columns).reshape(len(w), count, -1)
        top = P.max(axis=1)
        P -= top[:, None]
        sums = np.exp(P.clip(min=-30, out=P), out=P).sum(axis=1)  # the clip keeps slow subnormal numbers out
        P *= (w / sums)[:, None]
        slope = (P.reshape(-1, len(Z)) @ Z).reshape(W.shape) - pulls + ridge * W
        return np.vdot(weights, top + np.log(sums)) + np.vdot(W, ridge * W / 2 - pulls), (slope * scale).ravel()

    start = np.zeros(scale.shape)
    start[:, :, -1] = np.log(shares * count + 1e-3)
    options = {"maxiter": _STEPS, "maxcor": 5, "ftol": 1e-6}
    W = minimize(loss, (start / scale).ravel(), jac=True, method="L-BFGS-B", options=options).x.reshape(scale.shape)
    return without_shares(softmax(new @ (W * scale).swapaxes(1, 2), axis=2), shares[:, None])[models]
