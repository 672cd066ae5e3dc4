"""Appraise the rows that a selection has kept on hand."""

from typing import Any

import numpy as np

from dstheory_transfer._checks import label_array
from dstheory_transfer.appraisal.results import Appraisal, Rows
from dstheory_transfer.appraisal.study import appraise
from dstheory_transfer.judging.dossier import Exhibit
from dstheory_transfer.judging.verdicts import Verdicts
from dstheory_transfer.witnesses.jury import KEPT


def appraise_exhibit(
    selector: Any,
    exhibit: Exhibit,
    verdicts: Verdicts,
    classes: list[Any],
    groups: tuple[np.ndarray, np.ndarray] | None,
) -> Appraisal:
    """Source rows without a label cannot be trained on, so they are left out."""
    rows = np.flatnonzero(exhibit.y >= 0)
    target = Rows(exhibit.X_target, exhibit.y_target, groups and groups[0])
    source = Rows(
        exhibit.X[rows],
        exhibit.y[rows].astype(int),
        groups and groups[1][rows],
        exhibit.domains[rows],
        exhibit.weights[rows],
    )
    return appraise(selector, target, source, verdicts.reasons[rows] == KEPT, label_array(classes))
