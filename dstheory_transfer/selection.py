"""The result of selecting: a verdict on each source row, and the evidence behind it."""

import operator
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

import dstheory as ds
from dstheory_transfer._checks import in_order
from dstheory_transfer.evidence.masses import doubt_of, evidence_tree, fading_doubt, frame_of
from dstheory_transfer.evidence.search import Evidence
from dstheory_transfer.witnesses.jury import KEPT, REASONS
from dstheory_transfer.witnesses.trees import witness_trees
from dstheory_transfer.witnesses.trial import Trial


class Setting(NamedTuple):
    """What a selection was made from, without the features."""

    fading: bool  # whether evidence fades with distance, as in the default rule
    gamma: float
    beta: float | None  # None where each class has its own
    classes: list[Any]  # the target's come first
    y_target: np.ndarray
    target_index: pd.Index
    index: pd.Index
    domains: pd.Categorical


class Verdicts(NamedTuple):
    reasons: np.ndarray  # positions in `REASONS`
    reliability: np.ndarray | None = None  # None for 1 − m(Ω)
    trial: Trial | None = None

    @classmethod
    def by_ignorance(cls, ignorance: np.ndarray, beta: float) -> Self:
        return cls((ignorance > beta).view(np.int8))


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
    gamma : float
        The kernel's scale.
    beta : float or None
        The most ignorance that a kept row may have; None where each class has its own (see :meth:`by_class`).
    shift : float
        By how many standard errors the target differs from the source. Above 3, dropping misleading rows is tried.
    gain : float
        By how many standard errors that helped on held-out target rows. Both are NaN where they were not measured.
    """

    def __init__(self, evidence: Evidence, verdicts: Verdicts, setting: Setting) -> None:
        self.mask = _frozen(verdicts.reasons == KEPT)
        self.ignorance = _frozen(evidence.ignorance)
        self.conflict = _frozen(evidence.conflict)
        self.gamma, self.beta, trial = setting.gamma, setting.beta, verdicts.trial
        self.shift, self.gain = (trial.terms.shift, trial.terms.gain) if trial else (np.nan, np.nan)
        self._evidence, self._verdicts, self._setting = evidence, verdicts, setting
        self._index, self._domains = setting.index, setting.domains

    @cached_property
    def indices(self) -> np.ndarray:
        """The positions of the kept rows, ascending."""
        return _frozen(np.flatnonzero(self.mask))

    @cached_property
    def reliability(self) -> np.ndarray:
        """A score from 0 to 1 that ranks the rows, higher is better.

        Where ignorance alone decides, it is 1 − m(Ω). Otherwise it is chiefly the probability that the label is right,
        lowered for a row that is unfamiliar or atypical; the manual has the formula. It is not what ``mask`` cuts on:
        a sound row may still be misleading for this target.
        """
        return _frozen(1 - self.ignorance if self._verdicts.reliability is None else self._verdicts.reliability)

    @cached_property
    def reason(self) -> np.ndarray:
        """``"kept"``, or why the row was dropped.

        That is ``"unfamiliar"`` (too much ignorance), ``"contradicted"`` (the evidence is against its label) or
        ``"misleading"`` (it, or its whole domain, pulls a model away from the target).
        """
        return _frozen(np.array(REASONS, object)[self._verdicts.reasons])

    def __reduce__(self) -> tuple[Any, ...]:
        return Selection, (self._evidence, self._verdicts, self._setting)

    def __len__(self) -> int:
        return len(self.mask)

    def explain(self, row: int) -> ds.EvidenceTree:
        """Build the evidence tree of the source row at this position: set → class subsets → target rows.

        The root's m(Ω) is ``ignorance[row]``, and its conflict is ``conflict[row]``.
        Rows are named by their DataFrame's index, or else by position.
        """
        row, setting = self._position(row), self._setting
        frame = frame_of(in_order(setting.classes[: setting.y_target.max() + 1]))
        return evidence_tree(frame, f"source row {self._index[row]}", self._evidences(row))

    def witnesses(self, row: int) -> dict[str, ds.EvidenceTree]:
        """Build the trees of the other witnesses to the source row at this position; none if ignorance alone decided.

        ``"label"``
            On the classes. Its mass on the row's label is the probability that the label is right.
        ``"influence"``
            On *useful* and *misleading*. The row is misleading if that has the larger mass.
        ``"resemblance"``
            On *typical* and *atypical*. It ranks rows, and is one term of their influence.
        ``"domain"``
            Only for a row of a useless domain, which is dropped as misleading.
        ``"last of its class"``
            Only for a row that stays, against the others' word, so that its class does.
        """
        row, trial = self._position(row), self._verdicts.trial
        if trial is None:
            return {}
        return witness_trees(
            trial, self._setting.classes, row, self._domains.codes[row], self._index, self._evidences(row)
        )

    def _position(self, row: int) -> int:
        row = operator.index(row)
        if not -len(self) <= row < len(self):
            raise IndexError(f"there is no row {row}: the source has {len(self):,} rows")
        return row % len(self)

    def _evidences(self, row: int) -> list[tuple[str, Any, float]]:
        setting, doubt = self._setting, fading_doubt if self._setting.fading else doubt_of
        return [
            (f"target row {setting.target_index[pick]}", setting.classes[setting.y_target[pick]], doubt(similarity))
            for pick, similarity in zip(self._evidence.picks[row], self._evidence.similarities[row], strict=True)
        ]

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

        The columns are ``rows``, ``kept``, ``share_kept``, the rows dropped for each reason, and the means of
        ``ignorance``, ``conflict`` and ``reliability``.
        """
        table = self._summary(self._domains.codes, self._domains.categories.rename("domain"))
        return table.sort_values("reliability", ascending=False, kind="stable")

    def by_class(self) -> pd.DataFrame:
        """Return a line for each class of the source, if the default rule had its labels.

        The columns are those of :meth:`by_domain`, and what was calibrated: ``beta``; ``noise``, the estimated share
        of the class's true members that carry another label; and ``least_right``, the probability under which a label
        is contradicted.
        """
        if (trial := self._verdicts.trial) is None:
            raise ValueError("ignorance alone decided this selection, so it knows no source classes")
        classes, terms = self._setting.classes, trial.terms
        table = self._summary(trial.y, pd.Index(classes, name="class", tupleize_cols=False))
        table = table.assign(beta=terms.betas, noise=terms.labels.wrong, least_right=terms.least_right)
        places = {label: place for place, label in enumerate(classes)}
        return table.iloc[[places[label] for label in in_order(classes)]].query("rows > 0")

    def _summary(self, codes: np.ndarray, groups: pd.Index) -> pd.DataFrame:
        table = pd.DataFrame({"rows": np.bincount(codes, minlength=len(groups))}, index=groups)
        for number, reason in enumerate(REASONS):
            table[reason] = np.bincount(codes[self._verdicts.reasons == number], minlength=len(groups))
        table.insert(2, "share_kept", table["kept"] / table["rows"])
        for name in ("ignorance", "conflict", "reliability"):
            table[name] = np.bincount(codes, getattr(self, name), len(groups)) / table["rows"]
        return table

    def __repr__(self) -> str:
        kept = np.count_nonzero(self.mask)
        return f"Selection({kept:,} of {len(self):,} source rows kept, {kept / len(self):.1%})"
