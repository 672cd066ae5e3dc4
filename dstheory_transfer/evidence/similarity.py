"""The Gaussian kernel K(x, e) = exp(−γ‖x − e‖²) (Eq. 6): fast in float32 with a known error, and exact in float64."""

import math
from typing import NamedTuple

import numpy as np

from dstheory.kernels import jit

f4 = np.float32

FAR = 42.0  # exp(−42) is lost beside the 1 of Eq. 5 even in float64, so from here on K is 0
_EXP_ERROR = 1e-5
_WORST_ERROR = 1e-3  # a row whose float32 product is worse than this gets exact distances
_CLIP = 1e15  # squares stay finite in float32, and clipping only ever shortens a distance


class Target(NamedTuple):
    """The labelled target rows, as kernels see them. A *placed* row is centred and multiplied by √γ, in float32."""

    rows: np.ndarray
    norms: np.ndarray  # squared lengths of the placed rows
    padding: np.ndarray  # 0 for a row, and infinite (as is its norm) for a filler that rounds up to whole vectors
    tickets: np.ndarray  # each row's number plus their count, so that one ticket is less than the sum of any two
    largest_norm: float
    gamma: float
    rounding: float  # the error of a float32 squared distance, for each unit of squared length


def product_rounding(features: int) -> float:
    return float(np.finfo(f4).eps) * (8 + math.sqrt(features))


@jit(reorder=True)
def place(X: np.ndarray, centre: np.ndarray, scale: float, placed: np.ndarray, norms: np.ndarray) -> bool:
    """Fill `placed` and `norms`, and return whether X is finite.

    Centring comes before the cast: with a large offset, ‖x‖² + ‖e‖² − 2x·e would cancel in float32.
    """
    finite = True
    for r in range(len(X)):
        norm = 0.0
        for c in range(X.shape[1]):
            value = (X[r, c] - centre[c]) * scale
            placed[r, c] = value
            norm += value * value
        if not norm < _CLIP**2:
            norm = 0.0
            for c in range(X.shape[1]):
                finite &= math.isfinite(X[r, c])
                value = min(max((X[r, c] - centre[c]) * scale, -_CLIP), _CLIP)
                placed[r, c] = value
                norm += value * value
        norms[r] = norm
    return finite


@jit(reorder=True, inline=True)
def exponent(X: np.ndarray, r: int, target: Target, j: int) -> float:
    """Return γ‖x − e‖² in float64, from the rows as they were given."""
    total, rows = 0.0, target.rows
    for c in range(X.shape[1]):
        difference = np.float64(X[r, c]) - rows[j, c]
        total += difference * difference
    return target.gamma * total


@jit(reorder=True, inline=True)
def _decay(a: np.float32) -> np.float32:
    """exp(−a), in a form that the compiler vectorises: a power of two, times a Taylor series for the rest."""
    bounded = min(max(a, f4(0)), f4(FAR))
    halvings = np.int32(bounded * f4(1 / math.log(2)) + f4(0.5))
    x = f4(halvings) * f4(math.log(2)) - bounded
    series = f4(1 / 24) + x * (f4(1 / 120) + x * f4(1 / 720))
    series = f4(1) + x * (f4(1) + x * (f4(1 / 2) + x * (f4(1 / 6) + x * series)))
    return series * np.int32((127 - halvings) << 23).view(f4) if a < f4(FAR) else f4(0)


@jit(inline=True)
def _product_error(norm: float | np.float32, target: Target) -> float:
    """Only target rows within reach count, so one far outlier does not slow every row."""
    return target.rounding * (float(norm) + min(target.largest_norm, 2 * (float(norm) + FAR)))


@jit(inline=True)
def relative_error(norm: float, target: Target) -> float:
    """Bound the relative error that `to_similarities` leaves for a row of this squared length, or a shorter one."""
    return _EXP_ERROR + min(_product_error(norm, target), _WORST_ERROR)


@jit(reorder=True, inline=True)
def to_similarities(products: np.ndarray, X: np.ndarray, r: int, norm: np.float32, target: Target) -> np.float32:
    """Turn row r of `products`, placed x · placed e, into K(x, e), and return the largest."""
    norms, top = target.norms, np.int32(0)  # the bits of positive floats compare as integers, which is vectorised
    if _product_error(norm, target) <= _WORST_ERROR:
        for j in range(len(norms)):
            products[r, j] = similarity = _decay(norm + norms[j] - f4(2) * products[r, j])
            top = max(top, f4(similarity).view(np.int32))
    else:
        shrink = f4(1 - target.rounding)
        for j in range(len(norms)):
            within_reach = (norm + norms[j]) * shrink - f4(2) * products[r, j] < FAR
            products[r, j] = _decay(f4(min(exponent(X, r, target, j), FAR))) if within_reach else f4(0)
            top = max(top, f4(products[r, j]).view(np.int32))
    return np.int32(top).view(f4)


@jit(reorder=True)
def to_similarity_rows(products: np.ndarray, X: np.ndarray, norms: np.ndarray, target: Target) -> None:
    for r in range(len(X)):
        to_similarities(products, X, r, norms[r], target)
