"""Take a whole labelled source through the jury, block by block."""

from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from dstheory.parallel import map_blocks, serial_blas
from dstheory_transfer.evidence.search import Evidence
from dstheory_transfer.witnesses.jury import KEPT, UNFAMILIAR, Batch, Case, Jury, Terms, Testimony, rows_at
from dstheory_transfer.witnesses.sample import stratified

MOST_CLASSES = 2000  # calibration holds arrays of classes by sampled rows
_SAMPLE_ROWS, _SAMPLE_CELLS = (4000, 16_000), 2**26  # fewer rows if they are very wide; positions fit in 16 bits
_LAST_ROWS = 3  # kept of each class that the target has, whatever the witnesses say
_CLASS_CELLS = 64  # a class costs a sampled row as much as this many features
_BLOCK_ROWS, _BLOCK_CELLS = 4096, 2**22


class Trial(NamedTuple):
    """The outcome for a whole source."""

    y: np.ndarray
    terms: Terms
    jurors: np.ndarray  # their positions in the source
    testimony: Testimony
    spared: np.ndarray  # the positions of rows that stay only so that their class does


def hold_trial(
    case: Case, source: Batch, n_jobs: int | None, progress: Callable[[int], object] | None
) -> tuple[np.ndarray, np.ndarray, Trial]:
    """Return each row's reason and reliability, and what led to them."""
    count, classes = len(source.y), len(case.classes)

    def batch(X: Any, rows: slice | np.ndarray) -> Batch:
        return Batch(X, source.y[rows], source.domains[rows], Evidence(*(array[rows] for array in source.evidence)))

    few_strata = classes * case.domains <= MOST_CLASSES
    rows, weights = stratified(
        source.y + classes * source.domains.astype(int) if few_strata else source.y,
        int(np.clip(_SAMPLE_CELLS // max(_CLASS_CELLS * classes, source.X.shape[1]), *_SAMPLE_ROWS)),
    )
    with serial_blas():
        jury = Jury(case, batch(rows_at(source.X, rows), rows), weights)
        jurors = rows[jury.terms.jurors]
        testimony = Testimony(*(np.empty((count, *array.shape[1:]), array.dtype) for array in jury.testimony))
        others = np.delete(np.arange(count), jurors)

        def write(rows: np.ndarray, said: Testimony) -> int:
            for whole, part in zip(testimony, said, strict=True):
                whole[rows] = part
            return len(rows)

        def hear(part: slice) -> int:
            return write(others[part], jury.hear(batch(source.X[others[part]], others[part])))

        width = max(8 * classes, source.X.size // count)
        blocks = map_blocks(hear, len(others), min(_BLOCK_ROWS, 1 + _BLOCK_CELLS // width), n_jobs)
        for done in chain([write(jurors, jury.testimony)], blocks):
            if progress is not None:
                progress(done)
    reasons, reliability = jury.terms.verdicts(testimony, source.y, source.domains, source.evidence.ignorance)
    spared = _last_of_their_class(case, source.y, reasons, reliability)
    reasons[spared] = KEPT
    return reasons, reliability, Trial(source.y, jury.terms, jurors, testimony, spared)


def _last_of_their_class(case: Case, y: np.ndarray, reasons: np.ndarray, reliability: np.ndarray) -> np.ndarray:
    """Return the best dropped rows of each target class that has too few left. A β that the user chose still holds."""
    missing = _LAST_ROWS - np.bincount(y[reasons == KEPT], minlength=len(case.classes))
    missing[case.y_target.max() + 1 :] = 0
    rows = np.flatnonzero((missing[y] > 0) & (reasons != KEPT) & ((reasons != UNFAMILIAR) | (case.beta is None)))
    rows = rows[np.lexsort((-reliability[rows], y[rows]))]
    return rows[np.arange(len(rows)) - np.searchsorted(y[rows], y[rows]) < missing[y[rows]]]
