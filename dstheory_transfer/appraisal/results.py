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
    score: str
    scores: dict[str, float]  # of "selected", "all" and "target alone"; empty if they cannot be told
    over_all: Gain | None
    over_target: Gain | None
    verdict: str  # one of `VERDICTS`
    sentence: str
    held_out: int
    folds: int
    shared: int  # sampled source rows that are copies of target rows, and left the folds that held those out
    curve: tuple[np.ndarray, np.ndarray]  # β, and the score when the source rows with no more ignorance are kept
