"""Find the copies of target rows, which must not be trained on while their original is held out."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_ROUNDING = 2e-5  # of the rows' spread: enough for a copy in float32, or with six decimals
_BY_CHANCE = 0.01  # the copies that a row may be expected to have, before its copies mean nothing
_TURNS = 12.9898, 78.233, 37.719  # sin(turn × column) stands in for a random direction, however wide the rows
_BLOCK_CELLS, _COUNTED_ROWS = 2**22, 5000


def copies_of(X: Any, target: np.ndarray) -> np.ndarray:
    """Number the rows below twice their count, so that a row at one of the positions `target` and its copies agree.

    A row whose values are so common that independent columns would repeat it has no copies.
    """
    count, shadows = X.shape[0], _shadows(X)
    order = np.argsort(shadows[:, 0], kind="stable")
    spread = np.median(np.abs(shadows - np.median(shadows, axis=0))) or np.abs(shadows).mean()
    numbers = np.empty(count, int)
    numbers[order] = np.r_[0, np.cumsum(np.abs(np.diff(shadows[order], axis=0)).max(axis=1) > _ROUNDING * spread)]
    if np.bincount(numbers)[numbers[target]].max() > 1:
        counted = np.union1d(target, np.arange(0, count, 1 + count // _COUNTED_ROWS))
        common = target[_log_chances(X[counted])[np.searchsorted(counted, target)] > np.log(_BY_CHANCE / count)]
        numbers[common] = count + common
    return numbers


def _shadows(X: Any) -> np.ndarray:
    """Project the rows on a few directions, and onto a scale at which nothing overflows."""
    scale = max(abs(float(X.max())), abs(float(X.min()))) or 1
    if sparse.issparse(X):
        cells = (X.data / np.float64(scale) * np.sin(turn * (X.indices + 1.0)) for turn in _TURNS)
        return np.transpose([sparse.csr_array((data, X.indices, X.indptr), X.shape).sum(axis=1) for data in cells])
    directions, step = np.sin(np.outer(np.arange(X.shape[1]) + 1.0, _TURNS)), 1 + _BLOCK_CELLS // X.shape[1]
    return np.vstack([X[start : start + step] / np.float64(scale) @ directions for start in range(0, len(X), step)])


def _log_chances(X: Any) -> np.ndarray:
    """Return the log of the chance of each row, were the columns independent."""
    A, count = sparse.csr_array(X.astype(float)), X.shape[0]
    A.sum_duplicates()
    A.eliminate_zeros()
    values = pd.factorize(pd.util.hash_array(pd.util.hash_array(A.data) + A.indices.astype(np.uint64)))[0]
    columns = pd.factorize(A.indices)[0]
    zeros = np.log((count - np.bincount(columns)).clip(min=1) / count)
    cells = np.log(np.bincount(values) / count)[values] - zeros[columns]
    return zeros.sum() + np.diff(np.r_[0, cells.cumsum()][A.indptr])
