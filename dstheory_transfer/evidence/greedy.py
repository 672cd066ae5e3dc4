"""Pick each source row's evidence set greedily (Eq. 5), while its similarities are in cache.

Adding e to a set that then has t members lowers Eq. 5 most where the gain K(x, e) − crowding(e) / t is largest, with
crowding(e) the sum of K(e, p) over the earlier picks p. Float32 decides only where its rounding error cannot matter,
and float64 decides the rest. So picks depend neither on BLAS nor on how rows are split into blocks.
"""

import math

import numpy as np

from dstheory.kernels import jit
from dstheory_transfer.evidence.similarity import Target, exponent, f4, relative_error, to_similarities

_RESOLUTION = 4e-16  # of Eq. 5 in float64
_DOUBT_ERROR = 5e-5  # the worst relative error in 1 − K, on which an evidence's m(Ω) rests, that float32 may leave


@jit(reorder=True, inline=True)
def _gain_pass(K: np.ndarray, crowding: np.ndarray, latest: np.ndarray, size: int, gains: np.ndarray) -> np.float32:
    """Add the latest pick to `crowding`, write 1 + each gain, and return the largest.

    The 1 makes them positive, so that their bits compare as integers, whose maximum is vectorised.
    """
    share, top = f4(1 / size), np.int32(0)
    for j in range(len(K)):
        crowded = crowding[j] + latest[j]
        gain = f4(K[j] - crowded * share + f4(1))
        crowding[j], gains[j] = crowded, gain
        top = max(top, gain.view(np.int32))
    return np.int32(top).view(f4)


@jit(reorder=True, inline=True)
def _only_one_above(gains: np.ndarray, bar: np.float32, tickets: np.ndarray) -> int:
    """Return the one row that reaches the bar, or a negative number. A sum is vectorised, and an argmax is not."""
    total = f4(0)
    for j in range(len(gains)):
        ticket = tickets[j]
        total += ticket if gains[j] >= bar else f4(0)
    return int(total) - len(gains) if total < 2 * len(gains) else -1


@jit(inline=True)
def _ordered(bits: np.int32) -> np.int32:
    """Map the bits of a float of either sign to an integer of the same order, and back."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@jit(reorder=True)
def _bound_gains(
    K: np.ndarray, crowding: np.ndarray, size: int, errors: tuple[float, float], gains: np.ndarray
) -> float:
    """Write each row's highest possible gain, and return the highest gain that some row is sure of."""
    K_up, K_down = f4(1 + errors[0]), f4(1 - errors[0])
    crowding_up, crowding_down = f4((1 + errors[1]) / size), f4((1 - errors[1]) / size)
    surest = np.int32(-(2**31))
    for j in range(len(K)):
        gains[j] = K[j] * K_up - crowding[j] * crowding_down
        surest = max(surest, _ordered(f4(K[j] * K_down - crowding[j] * crowding_up).view(np.int32)))
    return float(np.int32(_ordered(surest)).view(f4)) - _RESOLUTION * size


@jit()
def _decide(X: np.ndarray, r: int, target: Target, picks: np.ndarray, gains: np.ndarray, bar: np.float32) -> int:
    """Of the rows that reach the bar, return the one with the lowest Eq. 5 in float64, and the first in a tie."""
    size, near, within = len(picks) + 1, 0.0, float(len(picks))
    for a in range(len(picks)):
        near += math.exp(-exponent(X, r, target, picks[a]))
        for b in range(a):
            within += 2 * math.exp(-exponent(target.rows, picks[a], target, picks[b]))
    # A gain of 0 is a row far from x and from every pick. All those tie, so only the first is tried.
    waiting, far_tried = int(bar <= 0), False
    for j in range(len(gains)):
        waiting += (gains[j] >= bar) & (gains[j] != 0)
    best, lowest = -1, math.inf
    for j in range(len(gains)):
        if gains[j] < bar or (gains[j] == 0 and far_tried):
            continue
        crowding = 0.0
        for a in range(len(picks)):
            crowding += math.exp(-exponent(target.rows, picks[a], target, j))
        mean_near = (near + math.exp(-exponent(X, r, target, j))) / size
        discrepancy = 1 - 2 * mean_near + (within + 2 * crowding + 1) / size**2
        if discrepancy < lowest:
            best, lowest = j, discrepancy
        far_tried |= gains[j] == 0
        waiting -= 1
        if waiting == 0:
            break
    return best


@jit()
def pick_evidence(
    X: np.ndarray,
    norms: np.ndarray,
    K: np.ndarray,
    target: Target,
    between: np.ndarray,
    steps: tuple[int, int],
    crowding: np.ndarray,
    gains: np.ndarray,
    picks: np.ndarray,
    similarities: np.ndarray,
) -> None:
    """Make the picks numbered `range(*steps)` for a block, and write K(x, e) for each.

    Before the first pick, `K` holds the block's products with the target. To make all picks in one call, `between`
    is K among the target rows. To make one, it is K for each row's latest pick, and `crowding` spans the block.
    Rows take turns in groups as large as `crowding`, so that one's search runs while another waits for its result.
    """
    at_once = steps[1] - steps[0] == picks.shape[1]
    between_error = relative_error(target.largest_norm, target) + 1e-7 * picks.shape[1]
    for start in range(0, len(X), len(crowding)):
        stop = min(start + len(crowding), len(X))
        for step in range(*steps):
            for r in range(start, stop):
                crowded, error = crowding[r - start], relative_error(norms[r], target)
                if step == 0:
                    top = to_similarities(K, X, r, norms[r], target)
                    for j in range(len(crowded)):
                        crowded[j] = target.padding[j]
                    pick = _only_one_above(K[r], f4(top * (1 - 2 * error) - _RESOLUTION), target.tickets)
                else:
                    # Both terms of a gain are at most 1, so their relative errors bound its error, if loosely.
                    top = _gain_pass(K[r], crowded, between[picks[r, step - 1] if at_once else r], step + 1, gains)
                    pick = _only_one_above(gains, f4(top - 2 * (error + between_error)), target.tickets)
                if pick < 0:
                    bar = f4(_bound_gains(K[r], crowded, step + 1, (error, between_error), gains))
                    pick = _only_one_above(gains, bar, target.tickets)
                    if pick < 0:
                        pick = _decide(X, r, target, picks[r, :step], gains, bar)
                picks[r, step], crowded[pick], similarity = pick, np.inf, K[r, pick]
                rough = error * similarity > _DOUBT_ERROR * (1 - similarity)
                similarities[r, step] = math.exp(-exponent(X, r, target, pick)) if rough else similarity
