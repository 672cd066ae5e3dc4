"""What goes into an appraisal, and what comes out."""

from typing import Any, NamedTuple

import numpy as np

VERDICTS = ("gain", "unclear", "not worth it", "target suffices", "no signal", "too few rows", "no labels")


class Rows(NamedTuple):
    """The labelled rows of one side."""

    X: Any  # dense or CSR
    y: np.ndarray  # positions in the classes that both sides share
    groups: np.ndarray | None = None  # objects that compare across the two sides; None where missing
    domains: np.ndarray | None = None
    weights: np.ndarray | None = None  # how many rows of the whole source each stands for


class Gain(NamedTuple):
    """A difference of two scores, with its 95% interval."""

    mean: float
    low: float
    high: float


class Appraisal(NamedTuple):
    """What selection is worth on held-out target rows, and how much a kept row should weigh."""

    weights: np.ndarray  # for each class, the weight of a kept row of the whole source, where a target row has 1
    verdict: str  # one of `VERDICTS`
    sentence: str
    train_on: str | None  # the sentence's advice: "kept", "all" or "target"; None if it gives none
    shared: int  # sampled source rows that are copies of target rows, and left the folds that held those out
    score: str
    scores: dict[str, float]  # of each model; empty if they cannot be told, and then so is all that follows
    over_all: Gain | None = None  # the weighted kept rows and the target, over all rows and the target as they are
    over_target: Gain | None = None  # the same over the target alone
    source_alone: Gain | None = None  # the kept rows over all source rows, with no target rows and no weights
    over_weighted: Gain | None = None  # as `over_all`, but with all rows at their best weight
    held_out: int = 0
    folds: int = 0
    curve: tuple[np.ndarray, np.ndarray] = np.empty(0), np.empty(0)  # β, and the score of the rows that pass it
