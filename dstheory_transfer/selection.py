"""The result of selecting: a verdict on each source row, and the evidence behind it."""

import operator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import dstheory as ds
from dstheory_transfer.evidence.masses import doubt_of, evidence_tree
from dstheory_transfer.evidence.search import Evidence


class Witnesses(NamedTuple):
    """The labelled target rows, as explanations name them."""

    frame: ds.Frame
    classes: np.ndarray  # each row's position in the frame
    index: pd.Index


def _frozen(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


class Selection:
    """Which source rows to keep, and why. :meth:`ReliableInstanceSelector.select` returns one.

    Each array has one entry for each source row, in the input's order, and is read-only.
    A selection holds no features, so it stays valid when the inputs change.

    Attributes
    ----------
    mask : array of bool
        True for a kept row: ``X_source[selection.mask]`` is what to train on.
    ignorance : array of float
        m(Ω): the share of the row's evidence that supports no class.
    conflict : array of float
        κ among the class subsets of the row's evidence.
    """

    def __init__(
        self, evidence: Evidence, mask: np.ndarray, target: Witnesses, index: pd.Index, domains: pd.Categorical
    ) -> None:
        self.mask = _frozen(mask)
        self.ignorance = _frozen(evidence.ignorance)
        self.conflict = _frozen(evidence.conflict)
        self._evidence, self._target, self._index, self._domains = evidence, target, index, domains

    @cached_property
    def indices(self) -> np.ndarray:
        """The positions of the kept rows, ascending."""
        return _frozen(np.flatnonzero(self.mask))

    @cached_property
    def reliability(self) -> np.ndarray:
        """A score that ranks the rows, higher is better: 1 − m(Ω)."""
        return _frozen(1 - self.ignorance)

    @cached_property
    def reason(self) -> np.ndarray:
        """``"kept"``, or ``"unfamiliar"`` for a row with too much ignorance."""
        return _frozen(np.array(["unfamiliar", "kept"], object)[self.mask.view(np.uint8)])

    def __reduce__(self) -> tuple[Any, ...]:
        return Selection, (self._evidence, self.mask, self._target, self._index, self._domains)

    def __len__(self) -> int:
        return len(self.mask)

    def explain(self, row: int) -> ds.EvidenceTree:
        """Build the evidence tree of the source row at this position: set → class subsets → target rows.

        The root's m(Ω) is ``ignorance[row]``, and its conflict is ``conflict[row]``.
        Rows are named by their DataFrame's index, or else by position.
        """
        row = operator.index(row)
        if not -len(self) <= row < len(self):
            raise IndexError(f"there is no row {row}: the source has {len(self):,} rows")
        frame, classes, index = self._target
        picks, doubts = self._evidence.picks[row].tolist(), map(doubt_of, self._evidence.similarities[row])
        evidences = [
            (f"target row {index[pick]}", frame.labels[classes[pick]], doubt)
            for pick, doubt in zip(picks, doubts, strict=True)
        ]
        return evidence_tree(frame, f"source row {self._index[row]}", evidences)

    def to_frame(self) -> pd.DataFrame:
        """Return a line for each source row, under the source DataFrame's index if it had one.

        The columns are ``domain``, ``row`` (from 0 in each domain), ``keep``, ``ignorance``, ``conflict``,
        ``reliability`` and ``reason``.
        """
        codes = pd.Series(self._domains.codes)
        columns = {
            "domain": self._domains,
            "row": codes.groupby(codes).cumcount().to_numpy(),
            "keep": self.mask,
            "ignorance": self.ignorance,
            "conflict": self.conflict,
            "reliability": self.reliability,
            "reason": self.reason,
        }
        return pd.DataFrame(columns, index=self._index)

    def by_domain(self) -> pd.DataFrame:
        """Return a line for each domain, the most reliable first.

        The columns are ``rows``, ``kept``, ``share_kept``, and the means of ``ignorance``, ``conflict`` and
        ``reliability``.
        """
        codes = self._domains.codes
        rows = np.bincount(codes)
        table = pd.DataFrame({"rows": rows}, index=self._domains.categories.rename("domain"))
        table["kept"] = np.bincount(codes[self.mask], minlength=len(rows))
        table["share_kept"] = table["kept"] / rows
        for name in ("ignorance", "conflict", "reliability"):
            table[name] = np.bincount(codes, getattr(self, name)) / rows
        return table.sort_values("reliability", ascending=False, kind="stable")

    def __repr__(self) -> str:
        kept = np.count_nonzero(self.mask)
        return f"Selection({kept:,} of {len(self):,} source rows kept, {kept / len(self):.1%})"
