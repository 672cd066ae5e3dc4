"""The classifier that selects source rows, chooses their weight, and fits."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from dstheory_transfer import _checks
from dstheory_transfer.blending import BLENDS, Pool, Stack, best_blend, cross_validate
from dstheory_transfer.calibration import Calibration
from dstheory_transfer.scoring import check_scoring
from dstheory_transfer.selector import ReliableInstanceSelector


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
        data = Stack(X, y, _domains_of(sample_domain, len(y)), self.classes_)
        whole = Pool(data, data.target, selector)
        blends = BLENDS if whole.kept.any() else BLENDS[-1:]
        held, ratios = cross_validate(estimator, selector, data, blends)
        blend, calibration = blends[0], Calibration(1.0, np.log(whole.shares))
        if ratios:
            blend = best_blend(ratios, y[held], whole, self.classes_, self.scoring)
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
