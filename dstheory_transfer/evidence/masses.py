"""The masses that an evidence set gives: fused for scoring, and as a tree for explaining."""

import enum
from collections.abc import Hashable, Sequence

import numpy as np

import dstheory as ds
from dstheory.kernels import dempster_singletons, jit, singleton_conflict

# Support stops just under 1: a row that equals target rows of two classes would be in total conflict.
LEAST_DOUBT = 1e-12
_LEAST_CLASS_DOUBT = 1e-150  # no product of two underflows


def doubts_of(similarities: np.ndarray) -> np.ndarray:
    """Return each evidence's m(Ω) = 1 − exp(−(2 − 2K)) (Eqs. 11–13)."""
    return np.maximum(1 - np.exp(2 * similarities - 2), LEAST_DOUBT)


@jit(allocates=True)
def fuse(labels: np.ndarray, doubts: np.ndarray, ignorance: np.ndarray, conflict: np.ndarray) -> None:
    """Write each evidence set's m(Ω), and the conflict among its class subsets (Eqs. 14–18)."""
    scratch = np.zeros((2, labels.shape[1] + 1))
    for r in range(len(labels)):
        ignorance[r], conflict[r] = _fuse_row(labels, doubts, r, scratch)


@jit(inline=True)
def _fuse_row(labels: np.ndarray, doubts: np.ndarray, r: int, scratch: np.ndarray) -> tuple[float, float]:
    """`scratch` holds two masses. Ω has the last place in each, and the set's classes fill the others backwards."""
    size = start = labels.shape[1]
    conflict, surviving = 0.0, 1.0
    for first in range(size):
        doubt, earliest = 1.0, first
        for i in range(size):
            same = labels[r, i] == labels[r, first]
            doubt *= doubts[r, i] if same else 1.0
            earliest = min(earliest, i if same else size)
        if earliest == first:
            start -= 1
            fused, subset = scratch[0, start:], scratch[1, start:]
            fused[0], subset[0], subset[-1] = 0.0, 1 - doubt, max(doubt, _LEAST_CLASS_DOUBT)
            if first == 0:
                fused[0], fused[1] = subset[0], subset[1]
            else:
                conflict += surviving * singleton_conflict(fused, subset)
                surviving *= dempster_singletons(fused, subset, fused)
            subset[0] = 0.0
    return scratch[0, size], min(conflict, 1.0)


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
