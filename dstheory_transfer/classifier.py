"""The classifier that selects source rows, chooses their weight, and fits."""

import math
import warnings
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils import Tags, _safe_indexing, get_tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from dstheory_transfer import _checks
from dstheory_transfer.calibration import Calibration, log_ratios, target_shares
from dstheory_transfer.scoring import balanced_weights, check_scoring, folds_of, gain, scored
from dstheory_transfer.selection import Selection
from dstheory_transfer.selector import ReliableInstanceSelector
from dstheory_transfer.weighting import Blend, fit_weighted
from dstheory_transfer.witnesses.guard import CLEAR_SHIFT

_FOLDS = 3
_USELESS_SHARE = 0.05  # a domain that keeps no more of its rows than this has lost them as a whole
# Misleading rows harm a model of the source alone, but they help a little where the target's rows weigh enough.
_BLENDS = [Blend(math.inf, 0), Blend(3, 0.25), Blend(1, 0.25), Blend(0.3, 0.25), Blend(0, 0)]
_DOUBT_IF_SHIFTED, _DOUBT_IF_ALIKE = 6, 12  # about a gain over the first blend; see `_best`


class TransferClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Train a classifier for the target on its few labelled rows and the useful part of the source.

    It selects source rows, chooses their weight by cross-validation on the target rows, fits ``estimator``, and
    calibrates its probabilities to the target. It is deterministic if ``estimator`` is.

    Parameters
    ----------
    estimator : classifier, optional
        By default, ``LogisticRegression(max_iter=1000)``. It needs neither ``sample_weight`` nor ``predict_proba``.
    selector : ReliableInstanceSelector, optional
        By default, ``ReliableInstanceSelector()``.
    scoring : str or scorer, optional
        What the source's weight is chosen by, as in scikit-learn. By default, a smooth loss in which each class counts
        alike. A selector without a ``scoring`` of its own gets this one.
        A scorer is shown held-out predictions: its ``X`` holds row numbers, not features.

    Attributes
    ----------
    classes_ : array
        The classes of both sides, sorted.
    estimator_ : classifier
        The fitted clone. Its own predictions are not calibrated.
    selection_ : Selection or None
        The verdicts on the source rows, in their order in ``X``; None if there were none.
    source_weight_ : float
        The mean weight of a kept source row, from 0 to 1, where a target row has 1.
    n_features_in_ : int
    feature_names_in_ : array
        The DataFrame's columns, if they are strings.

    Examples
    --------
    >>> from dstheory_transfer.datasets import make_gaussians
    >>> X_source, y_source, X_target, y_target, X_test, y_test = make_gaussians()
    >>> X, y = np.r_[X_source, X_target], np.r_[y_source, y_target]
    >>> domain = np.repeat([1, -1], [len(y_source), len(y_target)])
    >>> TransferClassifier().fit(X, y, sample_domain=domain).score(X_test, y_test) > 0.9
    True
    """

    # Asked for by default, since a fit without it is seldom meant.
    __metadata_request__fit: ClassVar = {"sample_domain": True}

    def __init__(self, estimator: Any = None, *, selector: Any = None, scoring: Any = None):
        self.estimator = estimator
        self.selector = selector
        self.scoring = scoring

    def fit(self, X: Any, y: Any, sample_domain: Any = None) -> Self:
        """Fit to the source and target rows, stacked in any order.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (rows, features)
            Finite numbers.
        y : array of shape (rows,)
            Class labels. Every row has one: −1 is a class like any other.
        sample_domain : array of int of shape (rows,)
            Negative for a target row; for a source row, the number of its domain.
            Without it, there is a warning and every row is a target row.
        """
        estimator, selector = self._parts()
        X = self._rows(X, reset=True)
        self.classes_, y = _classes_of(y, X.shape[0])
        data = _Stack(X, y, _domains_of(sample_domain, len(y)), self.classes_)
        whole = _Pool(data, data.target, selector)
        blends = _BLENDS if whole.kept.any() else _BLENDS[-1:]
        held, ratios = _cross_validate(estimator, selector, data, blends)
        blend, calibration = blends[0], Calibration(1.0, np.log(whole.shares))
        if ratios:
            blend = _best(ratios, y[held], whole, self.classes_, self.scoring)
            calibration = Calibration.fit(ratios[blend], y[held], whole.shares)
        weights = whole.weights(blend)
        self._model, self._calibration = data.fit(estimator, weights), calibration
        self.estimator_, self.selection_ = self._model.estimator, whole.selection
        self.source_weight_ = float(weights[data.source][whole.kept].mean().round(12)) if whole.kept.any() else 0.0
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each of ``classes_`` for each row, calibrated to the target."""
        check_is_fitted(self, "estimator_")
        return self._calibration(self._model.log_ratios(self._rows(X, reset=False)))

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _parts(self) -> tuple[Any, ReliableInstanceSelector]:
        check_scoring(self.scoring)
        estimator = LogisticRegression(max_iter=1000) if self.estimator is None else self.estimator
        if isinstance(estimator, type) or not hasattr(estimator, "__sklearn_tags__") or not is_classifier(estimator):
            raise ValueError(f"estimator must be an instance of a scikit-learn classifier, got {estimator!r}")
        if not isinstance(self.selector, ReliableInstanceSelector | None):
            raise ValueError(f"selector must be a ReliableInstanceSelector or None, got {self.selector!r}")
        selector = ReliableInstanceSelector() if self.selector is None else clone(self.selector)
        if selector.scoring is None:
            selector.scoring = self.scoring
        selector.check_parameters()
        return estimator, selector

    def _rows(self, X: Any, reset: bool) -> Any:
        """A DataFrame stays one, since the estimator may pick its columns by name."""
        rows = validate_data(self, X, reset=reset, accept_sparse="csr")
        return X if isinstance(X, pd.DataFrame) else rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.estimator is None or get_tags(self.estimator).input_tags.sparse
        return tags


def _classes_of(y: Any, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and each row's position among them."""
    if y is None:
        raise ValueError("TransferClassifier requires y to be passed, but the target y is None")
    _checks.as_labels(y, rows, "y")
    y = column_or_1d(y, warn=True)
    # scikit-learn's classifiers refuse numbers that are held as objects.
    classes, codes = np.unique(pd.Series(y).infer_objects() if y.dtype == object else y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y must hold at least two classes, got one class: {classes.tolist()[0]!r}")
    return classes, codes


def _domains_of(sample_domain: Any, rows: int) -> np.ndarray:
    if sample_domain is None:
        warnings.warn(
            "sample_domain was not given, so every row is taken as a target row and nothing is transferred. "
            "Pass a negative number for each target row, and 0 or more for each source row",
            stacklevel=3,
        )
        return np.full(rows, -1)
    codes, names = _checks.as_codes(sample_domain, rows, "sample_domain")
    for name in names:
        if isinstance(name, bool) or not isinstance(name, int | float) or not float(name).is_integer():
            raise ValueError(
                f"sample_domain must hold whole numbers, negative for the target and 0 or more for a source; "
                f"got {name!r}"
            )
    if min(names) >= 0:
        raise ValueError("sample_domain marks no target row; give the target's rows a negative number, such as -1")
    return np.array(names, np.int64)[codes]


class _Model(NamedTuple):
    estimator: Any
    classes: np.ndarray
    trained_shares: np.ndarray

    def log_ratios(self, X: Any) -> np.ndarray:
        return log_ratios(self.estimator, X, self.classes, self.trained_shares)


class _Stack:
    """All rows. `y` holds positions in `classes`; `source` and `target` hold row numbers."""

    def __init__(self, X: Any, y: np.ndarray, domains: np.ndarray, classes: np.ndarray) -> None:
        self.X, self.y, self.domains, self.classes = X, y, domains, classes
        self.source, self.target = np.flatnonzero(domains >= 0), np.flatnonzero(domains < 0)

    def labelled(self, rows: np.ndarray) -> tuple[Any, np.ndarray]:
        return _safe_indexing(self.X, rows), self.classes[self.y[rows]]

    def counts(self, rows: np.ndarray) -> np.ndarray:
        return np.bincount(self.y[rows], minlength=len(self.classes))

    def fit(self, estimator: Any, weights: np.ndarray) -> _Model:
        fitted = fit_weighted(estimator, self.X, self.classes[self.y], weights)
        return _Model(fitted, self.classes, np.bincount(self.y, weights) / weights.sum())


class _Pool:
    """The source as some of the target rows judge it. It reads no other target row."""

    def __init__(self, data: _Stack, target: np.ndarray, selector: ReliableInstanceSelector) -> None:
        self._data, self._target, domains = data, target, data.domains[data.source]
        self.selection: Selection | None = None
        self.kept = self._misleading = np.zeros(len(domains), bool)
        if len(domains):
            selection = clone(selector).fit(*data.labelled(target)).select(*data.labelled(data.source), domains)
            useless = selection.by_domain().query(f"share_kept <= {_USELESS_SHARE}").index
            self.selection, self.kept = selection, selection.mask
            self._misleading = (selection.reason == "misleading") & ~np.isin(domains, useless)
        self.shares = target_shares(data.counts(target), data.counts(data.source[self.kept | self._misleading]))

    def weights(self, blend: Blend) -> np.ndarray:
        """Return a weight for each row of the stack."""
        data, weights = self._data, np.zeros(len(self._data.y))
        weights[self._target] = 1
        weights[data.source] = blend.source_weights(
            self.kept, self._misleading, data.y[data.source], self.shares, len(self._target)
        )
        return weights


def _cross_validate(
    estimator: Any, selector: ReliableInstanceSelector, data: _Stack, blends: list[Blend]
) -> tuple[np.ndarray, dict[Blend, np.ndarray]]:
    """Return the target rows that were held out, and their log ratios under each blend that could be fitted."""
    # A class's only row stays in, or the folds would judge models that lack a class which the final one has.
    held = data.target[data.counts(data.target)[data.y[data.target]] > 1]
    if len(np.unique(data.y[held])) < 2:
        return held, {}
    folds, ratios = folds_of(data.y[held], _FOLDS), {b: np.empty((len(held), len(data.classes))) for b in blends}
    for fold in np.unique(folds):
        test = folds == fold
        # Selected anew, because the verdicts are fitted to the target rows.
        pool = _Pool(data, np.setdiff1d(data.target, held[test]), selector)
        for blend in list(ratios):
            try:
                model = data.fit(estimator, pool.weights(blend))
                ratios[blend][test] = model.log_ratios(_safe_indexing(data.X, held[test]))
            except ValueError:  # too few rows or classes for this estimator; any other fault returns in the final fit
                del ratios[blend]
    return held, ratios


def _best(ratios: dict[Blend, np.ndarray], y: np.ndarray, pool: _Pool, classes: np.ndarray, scoring: Any) -> Blend:
    """Return the best of the blends that clearly beat the first, or else the first.

    Each is calibrated before it is judged, so that none wins by being merely bolder.
    """
    weights = balanced_weights(y)
    if scoring is None:
        even = np.full(len(classes), 1 / len(classes))
        said = {blend: Calibration.fit(r, y, even, weights * len(y))(r) for blend, r in ratios.items()}
        scores = {blend: weights @ p[np.arange(len(y)), y] for blend, p in said.items()}
    else:
        present, y = np.unique(y, return_inverse=True)  # many scorers need a row of each class that they are shown
        classes, shares = classes[present], pool.shares[present]
        said = {blend: Calibration.fit(r[:, present], y, shares)(r[:, present]) for blend, r in ratios.items()}
        scores = {blend: scored(scoring, p, y, classes) for blend, p in said.items()}
    # Under a normal prior that favours the first blend, the standard errors that it takes to move off it go as
    # 1/√(effective rows). So four rows of a rare class cannot throw a large source away.
    alike = pool.selection is not None and pool.selection.shift <= CLEAR_SHIFT
    clear = (_DOUBT_IF_ALIKE if alike else _DOUBT_IF_SHIFTED) * np.linalg.norm(weights)
    first, *others = said
    better = [blend for blend in others if gain(scoring, said[first], said[blend], y, classes) > clear]
    return max(better, key=scores.__getitem__, default=first)
