"""The masses that an evidence set gives: fused for scoring, and as a tree for explaining."""

import enum
import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numba.extending import register_jitable

import dstheory as ds
from dstheory.kernels import dempster_singletons, jit, singleton_conflict

# Support stops just under 1: a row that equals target rows of two classes would be in total conflict.
LEAST_DOUBT = 1e-12
NEAREST_SUPPORT = 0.95  # α of Denœux's evidential k-NN rule (1995)
_LEAST_CLASS_DOUBT = 1e-150  # no product of two underflows
_EXPM1 = tuple(1 / math.factorial(n) for n in range(10, 0, -1))


@register_jitable
def fading_doubt(similarity: Any) -> Any:
    """Return an evidence's m(Ω) = 1 − αK in the default rule, which goes to 1 with distance."""
    return 1 - NEAREST_SUPPORT * similarity


@jit(reorder=True, inline=True)
def doubt_of(similarity: float) -> float:
    """Return an evidence's m(Ω) = 1 − exp(−(2 − 2K)) in the paper's rule (Eqs. 11–13).

    A call to exp would not be vectorised. This is the series of eˣ − 1 at a sixteenth of the argument, doubled back.
    """
    x, series = (similarity - 1) / 8, 0.0
    for coefficient in _EXPM1:
        series = (series + coefficient) * x
    for _ in range(4):
        series *= series + 2
    return max(-series, LEAST_DOUBT)


@jit(reorder=True, allocates=True)
def fuse(
    classes: np.ndarray,
    picks: np.ndarray,
    similarities: np.ndarray,
    fading: bool,
    ignorance: np.ndarray,
    conflict: np.ndarray,
) -> None:
    """Write each evidence set's m(Ω), and the conflict among its class subsets (Eqs. 14–18).

    A new class conflicts with all earlier ones alike, so a mass needs three entries: those, the new one, and Ω.
    Rows are the inner loop, since each row's steps wait for each other.
    """
    rows, size = picks.shape
    labels, doubts = np.empty((size, rows), np.int64), np.empty((size, rows))
    for r in range(rows):
        for i in range(size):
            labels[i, r], doubts[i, r] = classes[np.uint32(picks[r, i])], similarities[r, i]
    for i in range(size):
        for r in range(rows):
            doubts[i, r] = fading_doubt(doubts[i, r]) if fading else doubt_of(doubts[i, r])
    fused, subset, class_doubts, surviving = np.zeros((rows, 3)), np.zeros((rows, 3)), np.empty(rows), np.ones(rows)
    fused[:, 2], conflict[:] = 1, 0
    for first in range(size):
        _class_doubts(labels, doubts, first, class_doubts)
        for r in range(rows):
            subset[r, 1], subset[r, 2] = 1 - class_doubts[r], max(class_doubts[r], _LEAST_CLASS_DOUBT)
        for r in range(rows):
            a, b = fused[r], subset[r]
            conflict[r] += surviving[r] * singleton_conflict(a, b)
            surviving[r] *= dempster_singletons(a, b, a)
            a[0], a[1] = a[0] + a[1], 0.0
    for r in range(rows):
        ignorance[r], conflict[r] = fused[r, 2], min(conflict[r], 1.0)


@jit()
def _class_doubts(labels: np.ndarray, doubts: np.ndarray, first: int, out: np.ndarray) -> None:
    """Write m(Ω) of the class subset that starts at this evidence (Eq. 15), or 1 if its class came earlier."""
    for r in range(len(out)):
        out[r] = doubts[first, r]
    for later in range(first + 1, len(labels)):
        for r in range(len(out)):
            doubt = doubts[later, r]
            out[r] *= doubt if labels[later, r] == labels[first, r] else 1.0
    for earlier in range(first):
        for r in range(len(out)):
            out[r] = max(out[r], 1.0 if labels[earlier, r] == labels[first, r] else 0.0)


class _Unseen(enum.Enum):
    CLASS = "any other class"

    def __str__(self) -> str:
        return self.value


def frame_of(classes: Sequence[Hashable]) -> ds.Frame:
    """A lone class would be Ω itself, and support for it would count as ignorance, so it gets a rival."""
    return ds.Frame(classes if len(classes) > 1 else [*classes, _Unseen.CLASS])


def evidence_tree(frame: ds.Frame, name: str, evidences: Sequence[tuple[str, Hashable, float]]) -> ds.EvidenceTree:
    """Build set → class subsets → evidences (Eq. 10), from each evidence's name, class and doubt."""
    subsets: dict[Hashable, list[ds.EvidenceTree]] = {}
    for row, label, doubt in evidences:
        mass = ds.MassFunction(frame, {label: 1 - doubt, ...: doubt})
        subsets.setdefault(label, []).append(ds.EvidenceTree(mass, name=row))
    return ds.EvidenceTree([ds.EvidenceTree(rows, name=f"class {label}") for label, rows in subsets.items()], name=name)
