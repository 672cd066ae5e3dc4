"""Score source rows block by block: one float32 matrix product, then picks and Dempster's rule while it is in cache."""

import math
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist

from dstheory.parallel import map_blocks, serial_blas
from dstheory_transfer.evidence.greedy import pick_evidence
from dstheory_transfer.evidence.lanes import LANES
from dstheory_transfer.evidence.masses import fuse
from dstheory_transfer.evidence.similarity import FILLER, Target, place, product_rounding, to_similarity_rows

# K among the target rows is quadratic in their number. Past this (549 MiB), each pick's row is computed when needed.
MOST_PAIRED_ROWS = 12_000
MOST_TARGET_ROWS = 8_000_000  # tickets must be exact in float32
_GROUP_CELLS = 2**12  # fits the first-level cache
_CACHE_CELLS = 2**19
_MOST_CELLS = 2**23


class Evidence(NamedTuple):
    """For each source row: the target rows picked, K(x, e) for each, and what they say together."""

    picks: np.ndarray
    similarities: np.ndarray
    ignorance: np.ndarray
    conflict: np.ndarray

    @classmethod
    def empty(cls, rows: int, size: int) -> Self:
        """The two wide arrays share one allocation, which takes fewer page faults than two."""
        room = np.empty((3, rows * size), np.int32)
        picks, similarities = room[2].reshape(rows, size), room[:2].ravel().view(float).reshape(rows, size)
        return cls(picks, similarities, np.empty(rows), np.empty(rows))


class NotFiniteError(ValueError):
    """A block holds NaN or an infinity. Scoring notices in passing, which saves a pass over the source."""


def _floats(X: np.ndarray) -> np.ndarray:
    """Give kernels one of only two array types, so that few versions are compiled, and lose no digit."""
    view = np.ascontiguousarray(X, np.float32 if np.can_cast(X.dtype, np.float32) else np.float64).view()
    view.flags.writeable = False
    return view


def _aligned(*shape: int) -> np.ndarray:
    """Return empty float32 that starts on a cache line: a vector that straddles two is twice as slow to move."""
    room = np.empty(math.prod(shape) + LANES, np.float32)
    start = -room.ctypes.data // 4 % LANES
    return room[start : start + math.prod(shape)].reshape(shape)


class EvidenceSearch:
    """Finds each source row's evidence set among fixed, finite target rows."""

    def __init__(self, X: np.ndarray, classes: np.ndarray, gamma: float) -> None:
        rows, count = _floats(X.copy()), len(X)
        self.gamma, self._scale, self._classes = gamma, math.sqrt(gamma), classes
        # A median, because one outlier would drag a mean away from all the other rows.
        self._centre = np.quantile(rows[:: 1 + count // 256], 0.5, axis=0, method="lower").astype(float)
        width = count + -count % LANES
        self._placed, (norms, padding, tickets) = np.zeros((width, rows.shape[1]), np.float32), _aligned(3, width)
        padding[:count], padding[count:], norms[count:], tickets[:] = 0, FILLER, FILLER, np.arange(width, 2 * width)
        place(rows, self._centre, self._scale, self._placed, norms)
        rounding = product_rounding(rows.shape[1])
        self._target = Target(rows, norms, padding, tickets, float(norms[:count].max()), float(gamma), rounding)
        self._between: np.ndarray | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_between": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _target=state["_target"]._replace(rows=_floats(state["_target"].rows)))

    def _block_rows(self, rows: int) -> int:
        """Products stay in cache while features are few. With many, BLAS's repacking of the target costs more.

        Threads have no say in this, since BLAS may round a row differently in another block.
        """
        width, features = self._placed.shape
        block = min(max(_CACHE_CELLS // width, 2 * features), _MOST_CELLS // max(width, features), 2048)
        blocks = math.ceil(rows / max(block, 1))
        if rows >= 512:
            blocks += blocks % 2
        return math.ceil(rows / blocks)

    @property
    def spread(self) -> float:
        """γ times the largest squared distance from a target row to the target's centre."""
        return self._target.largest_norm

    def typical_distance(self, X: np.ndarray) -> float:
        """Return the median squared distance from a row to its nearest target row, in an even sample of each side."""
        some, targets = (
            np.asarray(A[:: 1 + len(A) // most], float) for A, most in ((X, 50), (self._target.rows, 1000))
        )
        return float(np.median(cdist(some, targets, "sqeuclidean").min(axis=1)))

    def _similarities(self, index: slice | np.ndarray, out: np.ndarray) -> None:
        """Write K between some target rows and all of them. K(e, e) is infinite, so that no row is picked twice."""
        np.matmul(self._placed[index], self._placed.T, out=out)
        to_similarity_rows(out, _floats(self._target.rows[index]), self._target.norms[index], self._target)
        out[np.arange(len(out)), np.r_[index]] = np.inf

    def _pair_up(self, lookups: int, n_jobs: int | None) -> np.ndarray | None:
        """Return K among the target rows, unless it is too large or costs more than this many of its rows."""
        count = len(self._classes)
        if self._between is None and count <= min(lookups, MOST_PAIRED_ROWS):
            between, block = _aligned(count, len(self._placed)), self._block_rows(count)
            list(map_blocks(lambda rows: self._similarities(rows, between[rows]), count, block, n_jobs))
            self._between = between
        return self._between

    def run(self, X: np.ndarray, size: int, n_jobs: int | None, progress: Callable[[int], object] | None) -> Evidence:
        """Pick `size` evidences for each row, or every target row if there are fewer."""
        width, size = len(self._placed), min(size, len(self._classes))
        out = Evidence.empty(len(X), size)
        block, local = self._block_rows(len(X)), threading.local()

        def work(rows: slice) -> int:
            if not hasattr(local, "scratch"):
                group, latest = (block, block) if paired is None else (max(1, _GROUP_CELLS // width), 0)
                shapes = (block, X.shape[1]), (block,), (block, width), (group, width), (latest, width)
                local.scratch, local.gains = [_aligned(*shape) for shape in shapes], _aligned(width)
            x, picks, near = _floats(X[rows]), out.picks[rows], out.similarities[rows]
            placed, norms, K, crowding, latest = (array[: len(x)] for array in local.scratch)
            if not place(x, self._centre, self._scale, placed, norms):
                raise NotFiniteError
            np.matmul(placed, self._placed.T, out=K)
            between, stride = (latest, 1) if paired is None else (paired, size)
            for step in range(0, size, stride):
                if step:
                    self._similarities(picks[:, step - 1], latest)
                steps = step, step + stride
                pick_evidence(x, norms, K, self._target, between, steps, crowding, local.gains, picks, near)
            fuse(self._classes, picks, near, out.ignorance[rows], out.conflict[rows])
            return len(x)

        with serial_blas():
            paired = self._pair_up(len(X) * (size - 1), n_jobs)
            for done in map_blocks(work, len(X), block, n_jobs):
                if progress is not None:
                    progress(done)
        return out
