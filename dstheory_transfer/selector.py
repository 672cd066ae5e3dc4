"""The estimator that selects source rows."""

import math
import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dstheory.errors import listing
from dstheory.parallel import thread_count
from dstheory_transfer import _checks
from dstheory_transfer.evidence.masses import frame_of
from dstheory_transfer.evidence.search import MOST_TARGET_ROWS, EvidenceSearch, NotFiniteError
from dstheory_transfer.selection import Selection, Witnesses

MOST_EVIDENCE = 1000
_FAINT = 0.05  # a K under this moves an evidence's support by less than 0.015
_BLURRED = 0.01  # a γ‖x − e‖² under this leaves K above 0.99


class SelectionWarning(UserWarning):
    """A selection is what the parameters ask for, but is unlikely to be what the user wants."""


class ScaleWarning(SelectionWarning):
    """γ does not suit the scale of the features.

    Attributes
    ----------
    finding : str
        What was seen, without the advice.
    gamma : float
        A value at which the typical source row has K = ½ with its nearest target row.
    """

    def __init__(self, finding: str, gamma: float) -> None:
        self.finding, self.gamma = finding, gamma
        super().__init__(finding, gamma)

    def __str__(self) -> str:
        return (
            f"{self.finding}. Scale each row to unit length (sklearn.preprocessing.normalize), "
            f"or change gamma (try {self.gamma:.2g}) or beta"
        )


class ReliableInstanceSelector(BaseEstimator):
    r"""Select the source rows about which the labelled target rows have enough to say.

    This is the rule of Lv, Zhang, Yue, Denœux and Yue, "Selecting Reliable Instances Based on Evidence Theory for
    Transfer Learning"; :meth:`as_published` is the way to ask for it. With :math:`K(x, e) = \exp(-\gamma\|x-e\|^2)`,
    for each source row :math:`x`:

    1. Pick ``n_evidence`` distinct target rows, one at a time, each time the one that leaves
       :math:`1 - 2\,\mathrm{mean}\,K(x, e) + \mathrm{mean}\,K(e, e')` smallest. A tie goes to the first.
    2. Each gives its class the mass :math:`\exp(-(2 - 2K(x, e)))`, and :math:`\Omega` the rest.
    3. Combine them by Dempster's rule within each class, then across classes. Keep :math:`x` if
       :math:`m(\Omega) \le \beta`.

    Parameters
    ----------
    beta : float
        The most ignorance that a kept row may have, in [0, 1].
    gamma : float
        The kernel's scale, above 0. The paper's 0.7 suits rows of unit length.
    n_evidence : int
        The size of an evidence set, from 1 to 1,000. With fewer target rows, all of them are used.
    n_jobs : int, optional
        The most threads to use; by default, one for each core. It does not change the result.

    Attributes
    ----------
    classes_ : array
        The target's classes, sorted.
    n_features_in_ : int
    feature_names_in_ : array
        The target DataFrame's columns, if they have names.

    Examples
    --------
    >>> X_target, y_target = [[0.0], [0.1], [0.2], [3.0], [3.1], [3.2]], ["a", "a", "a", "b", "b", "b"]
    >>> selector = ReliableInstanceSelector.as_published().fit(X_target, y_target)
    >>> selector.select([[0.1], [3.3], [40.0]]).mask
    array([ True,  True, False])
    """

    def __init__(self, *, beta: float = 0.3, gamma: float = 0.7, n_evidence: int = 5, n_jobs: int | None = None):
        self.beta = beta
        self.gamma = gamma
        self.n_evidence = n_evidence
        self.n_jobs = n_jobs

    @classmethod
    def as_published(
        cls, beta: float = 0.3, gamma: float = 0.7, n_evidence: int = 5, *, n_jobs: int | None = None
    ) -> Self:
        """Return a selector that follows the paper's algorithm to the letter, with the paper's β and γ."""
        return cls(beta=beta, gamma=gamma, n_evidence=n_evidence, n_jobs=n_jobs)

    def check_parameters(self) -> None:
        """Raise a ``ValueError`` that names any bad parameter. :meth:`fit` and :meth:`select` call this."""
        rules: list[tuple[str, Any, Callable[[Any], bool], str]] = [
            ("beta", Real, lambda x: 0 <= x <= 1, "a number from 0 to 1"),
            ("gamma", Real, lambda x: 0 < x < math.inf, "a finite number above 0"),
            ("n_evidence", Integral, lambda x: 1 <= x <= MOST_EVIDENCE, f"a whole number from 1 to {MOST_EVIDENCE:,}"),
        ]
        for name, kind, holds, wanted in rules:
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, kind) or not holds(value):
                raise ValueError(f"{name} must be {wanted}, got {value!r}")
        thread_count(self.n_jobs)

    def fit(self, X: Any, y: Any) -> Self:
        """Store a copy of the labelled target rows.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, features)
            Finite numbers.
        y : array of shape (rows,)
            Class labels.
        """
        self.check_parameters()
        if y is None:
            raise ValueError("y_target is None, but the target rows need their class labels")
        rows, names = _checks.as_rows(X, "X_target"), _checks.column_names(X)
        if len(rows) > MOST_TARGET_ROWS:
            raise ValueError(f"X_target has {len(rows):,} rows, and the limit is {MOST_TARGET_ROWS:,}; fit on a sample")
        _checks.check_finite(rows, "X_target", names)
        codes, classes = _checks.as_labels(y, len(rows), "y_target")
        self._search = EvidenceSearch(rows, codes, float(self.gamma))
        self._witnesses = Witnesses(frame_of(classes), codes, _index_of(X, len(rows)))
        self.classes_ = np.array(classes) if all(map(np.isscalar, classes)) else np.fromiter(classes, object)
        self.n_features_in_ = rows.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = np.fromiter(names, object)
        return self

    def select(
        self,
        X_source: Any,
        y_source: Any = None,
        domains: Any = None,
        *,
        progress: Callable[[int], object] | None = None,
    ) -> Selection:
        """Judge each source row.

        Parameters
        ----------
        X_source : array or DataFrame of shape (rows, features)
            Finite numbers. Named columns are matched to the target's by name.
        y_source : array of shape (rows,), optional
            Class labels. The paper's rule decides without them; they serve to warn when a class is wiped out.
        domains : array of shape (rows,), optional
            The name of each row's source, for :meth:`Selection.by_domain`.
        progress : callable, optional
            Called with the number of rows in each finished block, as ``tqdm(...).update`` expects.

        Warns
        -----
        SelectionWarning
            If γ sees the rows as all far from the target or all alike, no row is kept, or a class loses all its rows.
        """
        check_is_fitted(self)
        self.check_parameters()
        if float(self.gamma) != self._search.gamma:
            raise ValueError(f"gamma has changed from {self._search.gamma} to {self.gamma} since fit; call fit again")
        names = getattr(self, "feature_names_in_", None)
        X_source = _checks.aligned(X_source, names)
        rows = _checks.as_rows(X_source, "X_source")
        if rows.shape[1] != self.n_features_in_:
            raise ValueError(f"X_source has {rows.shape[1]} features, but X_target has {self.n_features_in_}")
        labels = None if y_source is None else _checks.as_labels(y_source, len(rows), "y_source")
        groups = (
            (np.zeros(len(rows), np.int8), ["source"])
            if domains is None
            else _checks.as_codes(domains, len(rows), "domains")
        )
        try:
            evidence = self._search.run(rows, int(self.n_evidence), self.n_jobs, progress)
        except NotFiniteError:
            evidence = None
        if evidence is None:
            _checks.check_finite(rows, "X_source", _checks.column_names(X_source))
            raise ValueError("X_source contains a value too large for float64")
        mask = evidence.ignorance <= float(self.beta)
        if warning := self._misgiving(rows, evidence.similarities[:, 0], mask, labels):
            warnings.warn(warning, stacklevel=2)
        index = _index_of(X_source, len(rows))
        return Selection(evidence, mask, self._witnesses, index, pd.Categorical.from_codes(*groups))

    def _misgiving(
        self, rows: np.ndarray, nearest: np.ndarray, mask: np.ndarray, labels: tuple[np.ndarray, list[Any]] | None
    ) -> SelectionWarning | None:
        kept, beta, gamma = np.count_nonzero(mask), float(self.beta), self._search.gamma
        if (far := np.count_nonzero(nearest < _FAINT)) > 0.9 * len(mask):
            share = "every source row" if far == len(mask) else f"{far:,} of the {len(mask):,} source rows"
            return ScaleWarning(
                f"gamma = {gamma:g} sees {share} as far from all target rows, so ignorance says little "
                f"and {kept:,} of {len(mask):,} rows are kept",
                math.log(2) / max(self._search.typical_distance(rows), 1 / gamma),
            )
        blurred = self._search.spread < _BLURRED and np.mean(nearest > 1 - _BLURRED) > 0.9
        if blurred and (distance := self._search.typical_distance(rows)):
            return ScaleWarning(
                f"gamma = {gamma:g} sees the source rows as all but equal to every target row, so ignorance says "
                f"little and {kept:,} of {len(mask):,} rows are kept",
                math.log(2) / distance,
            )
        if not kept:
            return SelectionWarning(f"no source row is kept: each has more ignorance than beta = {beta:g}")
        if labels is not None:
            codes, classes = labels
            if lost := [classes[i] for i in np.flatnonzero(np.bincount(codes[mask], minlength=len(classes)) == 0)]:
                return SelectionWarning(f"beta = {beta:g} keeps no source row of class {listing(lost)}")
        return None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _index_of(X: Any, rows: int) -> pd.Index:
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(rows)
