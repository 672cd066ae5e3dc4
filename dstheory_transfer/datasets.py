"""Two small transfer tasks that need no download."""

from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import normalize

__all__ = ["Task", "make_damaged_digits", "make_gaussians"]


class Task(NamedTuple):
    """A source, the labelled tenth of a target, and the rest of that target to test on."""

    X_source: np.ndarray
    y_source: np.ndarray
    X_target: np.ndarray
    y_target: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


def _task(source: tuple[np.ndarray, np.ndarray], X: np.ndarray, y: np.ndarray, seed: int) -> Task:
    X_target, X_test, y_target, y_test = train_test_split(X, y, train_size=0.1, stratify=y, random_state=seed)
    return Task(*source, X_target, y_target, X_test, y_test)


def make_gaussians(seed: int = 0, *, equal_spreads: bool = False) -> Task:
    """Return the paper's two-dimensional experiment (§4.1): two Gaussian classes of 500 points in each domain.

    The paper gives no means or spreads, so these are our choice. One source class is tall and the other wide, which
    curves the source's best boundary. The target lies where that curve has another slope than the best line through
    the whole source. With ``equal_spreads`` the boundary is straight, and a rule that ignores labels gains nothing.
    """
    rng, y = np.random.default_rng(seed), np.repeat([0, 1], 500)
    spreads = np.array([[2, 2], [2, 2]] if equal_spreads else [[1, 3], [3, 1]])
    X_source = rng.normal(np.array([[0, 0], [3, 0]])[y], spreads[y])
    return _task((X_source, y), rng.normal(np.array([[0.5, 2], [1.8, 0.3]])[y], 0.6), y, seed)


def make_damaged_digits(seed: int = 0) -> tuple[Task, np.ndarray]:
    """Split scikit-learn's 8 × 8 digits in two, and turn about 40% of the source images on their side.

    Returns the task, with each row scaled to unit length, and a flag for each damaged source row.
    The images are Alpaydin and Kaynak's "Optical Recognition of Handwritten Digits", from the UCI repository.
    """
    digits = load_digits()
    source, target, y_source, y = train_test_split(
        digits.images, digits.target, train_size=0.5, stratify=digits.target, random_state=seed
    )
    damaged = np.random.default_rng(seed).random(len(source)) < 0.4
    source[damaged] = np.rot90(source[damaged], axes=(1, 2))
    X_source, X = (normalize(images.reshape(-1, 64)) for images in (source, target))
    return _task((X_source, y_source), X, y, seed), damaged
