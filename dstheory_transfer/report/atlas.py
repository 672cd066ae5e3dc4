"""Lay sampled source rows and target rows out on a map that sets the classes apart."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from dstheory_transfer.judging.census import SampleSize
from dstheory_transfer.judging.dossier import Dossier
from dstheory_transfer.witnesses.jury import KEPT, REASONS
from dstheory_transfer.witnesses.sample import stratified
from dstheory_transfer.witnesses.space import LEADING_AXES, Space
from dstheory_transfer.witnesses.survey import Survey

GRID = 128  # places along each side
_SOURCE, _TARGET = SampleSize(2**20, 200, 1500), SampleSize(2**18, 50, 250)
_BLUR = 0.01  # of a side
_NAMED, _NAME_ROOM = 12, (0.2 * GRID, 0.07 * GRID)


class Atlas(NamedTuple):
    """Places are blurred, rounded to the grid and sorted, so that they give away no row's values."""

    places: dict[str, np.ndarray]  # for each reason that occurs, and for "target"
    names: list[tuple[str, int, int]]  # the largest classes, at the middle of their target rows


def atlas_of(dossier: Dossier) -> Atlas | None:
    """There is no map without features, or if the target's rows are all equal, which leaves no scale."""
    exhibit, rng = dossier.exhibit, np.random.default_rng(0)
    if exhibit is None or dossier.verdicts is None:
        return None
    width = exhibit.X.size // len(exhibit.y)
    theirs, _ = stratified(dossier.verdicts.reasons, _SOURCE.rows(width))
    ours = np.sort(rng.permutation(len(exhibit.y_target))[: _TARGET.rows(width)])
    T, reasons, y_target = exhibit.X_target[ours], dossier.verdicts.reasons[theirs], exhibit.y_target[ours]
    T = sparse.csr_array(T, dtype=float) if sparse.issparse(exhibit.X) else T
    try:
        survey = Survey.of(T, y_target)
    except ValueError:
        return None
    Z = Space(exhibit.X[theirs], T, T[[survey.middle]], survey.radius).coordinates[:, :LEADING_AXES].astype(float)
    flat = Z @ _discriminants(Z, np.r_[np.where(reasons == KEPT, exhibit.y[theirs], -1), y_target])
    flat = np.column_stack([_spread(axis) for axis in flat.T])
    if flat.shape[1] < 2:
        flat = np.c_[flat, rng.uniform(0.2, 0.8, len(flat))]
    source, target = np.split((GRID * rng.normal(flat, _BLUR).clip(0.01, 0.99)).round().astype(int), [len(theirs)])
    groups = {reason: source[reasons == code] for code, reason in enumerate(REASONS)} | {"target": target}
    names: list[tuple[str, int, int]] = []
    for label in np.argsort(-np.bincount(y_target), kind="stable")[: min(_NAMED, len(set(y_target)))]:
        across, up = np.median(target[y_target == label], axis=0).astype(int).tolist()
        if all(abs(across - x) > _NAME_ROOM[0] or abs(up - y) > _NAME_ROOM[1] for _, x, y in names):
            name = str(dossier.grounds.classes[label])
            names.append((name if len(name) > 3 else f"class {name}", across, up))
    return Atlas({name: np.unique(rows, axis=0) for name, rows in groups.items() if len(rows)}, names)


def _discriminants(Z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Fisher's two leading axes for the labelled rows, with a ridge. Variance fills any that classes leave."""
    total, rows, y = Z.T @ Z / len(Z), Z[y >= 0], y[y >= 0]
    sums = np.zeros((y.max() + 1, Z.shape[1]))
    np.add.at(sums, y, rows)
    means = sums[y] / np.bincount(y)[y, None]
    between, within = (M.T @ M / len(y) for M in (means - rows.mean(axis=0), rows - means))
    ridge = np.trace(total) / len(total) * (0.2 + len(total) / len(y)) * np.eye(len(total))
    return linalg.eigh(between + 0.05 * total, within + ridge)[1][:, :-3:-1]


def _spread(values: np.ndarray) -> np.ndarray:
    """Give most of a side to the bulk of the rows, and squeeze the rest into its margins."""
    low, high = np.quantile(values, [0.02, 0.98])
    return 0.5 + 0.5 * np.tanh(2.2 * (values - (low + high) / 2) / max(high - low, 1e-6))
