"""Appraise a selection: bound the work, cross-validate, and sum up."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from dstheory.parallel import serial_blas
from dstheory_transfer.appraisal import verdicts
from dstheory_transfer.appraisal.contest import ALL, ALONE, BETAS, FULL, SELECTED, Contest, Outcome
from dstheory_transfer.appraisal.folds import FOLDS, Folds, ties_of
from dstheory_transfer.appraisal.intervals import Scores
from dstheory_transfer.appraisal.results import Appraisal, Gain, Rows
from dstheory_transfer.appraisal.totals import TOTALS, USUAL, weights_by_class
from dstheory_transfer.scoring import balanced_weights, scored
from dstheory_transfer.selector import ReliableInstanceSelector
from dstheory_transfer.witnesses.sample import stratified

_LEAST_UNITS = 3 * FOLDS
_MOST_CLASSES, _CLASS_CELLS = 30, 50  # a class costs a row as much time as this many features
_TARGET_CELLS, _TARGET_ROWS = 2**20, (600, 2000)
_SOURCE_CELLS, _SOURCE_ROWS = 2**22, (1000, 5000)
_BLOCKS, _SCORER_BLOCKS = 200, 20
_SCORE = "balanced accuracy"
_GUESS = -1


def appraise(
    selector: ReliableInstanceSelector, target: Rows, source: Rows, kept: np.ndarray, classes: np.ndarray
) -> Appraisal:
    """Measure what selection gains on held-out target rows, and choose the weight of a kept row.

    Whatever reads a target label is fitted again in each fold. The result is deterministic.

    Parameters
    ----------
    selector : ReliableInstanceSelector
        It is cloned, not fitted. Its ``scoring`` is the score, by default balanced accuracy.
    target, source : Rows
        The source may be a sample.
    kept : array of bool
        The selector's verdict on each row of ``source``, given the whole target.
    classes : array
        The labels that ``y`` counts in.
    """
    stands_for = np.ones(len(kept)) if source.weights is None else np.asarray(source.weights, float)
    ours, theirs = np.bincount(target.y, minlength=len(classes)), np.bincount(source.y, stands_for * kept, len(classes))

    def unmeasured(verdict: tuple[str, str], shared: int) -> Appraisal:
        weights = weights_by_class(TOTALS[USUAL] * len(target.y), ours, theirs)
        return Appraisal(weights, _SCORE, {}, None, None, *verdict, 0, 0, shared, (np.empty(0), np.empty(0)))

    if not len(kept):
        return unmeasured(verdicts.NO_LABELS, 0)
    studied, rows, sample, extra = _bounded(target, source, len(classes), selector.scoring is None)
    part = Rows(target.X[rows], target.y[rows], None if target.groups is None else target.groups[rows])
    X, size = _stacked(part.X, source.X), len(rows)
    ties, taken = ties_of(part, source, X), np.r_[np.arange(size), size + sample]
    shared = int(np.isin(ties[size:, 0], ties[:size, 0]).sum())
    y = np.searchsorted(studied, np.concatenate([part.y, source.y[sample]]))
    folds, unit = Folds(ties[taken], y[:size]), "rows" if target.groups is None else "groups"
    held, units = y[folds.held], len(np.unique(folds.units))
    if units < _LEAST_UNITS or not np.ptp(held) or not len(sample):
        return unmeasured(verdicts.too_few(unit), shared)
    domains = None if source.domains is None else source.domains[sample]
    both = Rows(X[taken], y, None, domains, stands_for[sample] * extra)
    # The folds' selections would repeat the real one's warnings, or raise some that hold only for a fold.
    with warnings.catch_warnings(action="ignore"), serial_blas():
        outcome = Contest(selector, both, kept[sample], classes[studied], folds).run()
        plain = _balanced_accuracy(outcome, held, folds.units)
        name, scores = _by_scorer(selector.scoring, outcome, held, folds.units, classes[studied]) or (_SCORE, plain)
    dropped, none = not kept[sample].all(), Gain(0.0, 0.0, 0.0)
    over_all = scores.gain(SELECTED, ALL) if dropped else none
    over_target = scores.gain(SELECTED, ALONE) if kept[sample].any() else none
    learns = any(plain.gain(model, _GUESS).low > 0 for model in (SELECTED, ALL, ALONE))
    others = scores.gain(SELECTED, FULL), scores.gain(ALL, ALONE)
    verdict, sentence = verdicts.Findings(over_all, over_target, *others, learns, dropped, units, unit).verdict()
    if size < len(target.y):
        sentence += f" This was measured on {size:,} of the {len(target.y):,} target rows"
        sentence += f", in the {len(studied)} commonest classes." if ours[studied].sum() < len(target.y) else "."
    # The best total is set by how far the source is from the target, so it does not grow with the rows left out.
    weights = weights_by_class(outcome.total * size * len(target.y) / ours[studied].sum(), ours, theirs)
    named = dict(zip(("selected", "all", "target alone"), scores.values.tolist(), strict=False))
    curve = np.r_[outcome.betas, 1.0], np.r_[scores.values[BETAS:][: len(outcome.betas)], named["all"]]
    return Appraisal(weights, name, named, over_all, over_target, verdict, sentence, len(held), FOLDS, shared, curve)


def _bounded(target: Rows, source: Rows, count: int, balanced: bool) -> tuple[np.ndarray, ...]:
    """Return the classes to study, each side's rows, and how many source rows each of those stands for."""
    ours, theirs = np.bincount(target.y, minlength=count), np.bincount(source.y, minlength=count)
    studied = np.sort(np.lexsort((-theirs, -ours))[: min(_MOST_CLASSES, np.count_nonzero(ours + theirs))])
    width = max(side.X.size // len(side.y) for side in (target, source)) + _CLASS_CELLS * len(studied)
    rows, sample = (np.flatnonzero(np.isin(side.y, studied)) for side in (target, source))
    # Strata favour rare classes, which would change any score that depends on the class shares.
    picked, _ = stratified(target.y[rows] * balanced, int(np.clip(_TARGET_CELLS // width, *_TARGET_ROWS)))
    drawn, extra = stratified(source.y[sample], int(np.clip(_SOURCE_CELLS // width, *_SOURCE_ROWS)))
    return studied, rows[picked], sample[drawn], extra * len(sample) / max(len(drawn), 1)


def _stacked(A: Any, B: Any) -> Any:
    if sparse.issparse(A) or sparse.issparse(B):
        return sparse.vstack([sparse.csr_array(A), sparse.csr_array(B)], format="csr")
    return np.vstack([A, B])


def _balanced_accuracy(outcome: Outcome, y: np.ndarray, units: np.ndarray) -> Scores:
    """After the outcome's models comes one that always guesses the same class."""
    hits = np.vstack([outcome.ratios.argmax(axis=2) == y, y == y[0]])
    return Scores(lambda rows: hits[:, rows] @ balanced_weights(y[rows]), y, units, _BLOCKS)


def _by_scorer(
    scoring: Any, outcome: Outcome, y: np.ndarray, units: np.ndarray, classes: np.ndarray
) -> tuple[str, Scores] | None:
    """Return the scorer's name and scores, unless there is none or it cannot score these rows."""

    def score(rows: np.ndarray) -> np.ndarray:
        models = outcome.probabilities[: None if len(rows) == len(y) else BETAS]  # the curve needs no interval
        return np.asarray_chkfinite([scored(scoring, model[rows], y[rows], classes) for model in models])

    if scoring is not None:
        with suppress(ValueError):
            name = scoring.replace("_", " ") if isinstance(scoring, str) else "score"
            return name, Scores(score, y, units, _SCORER_BLOCKS)
    return None
