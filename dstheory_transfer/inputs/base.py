"""What every kind of input file offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np


class InputFile(ABC):
    """A file that has been read."""

    names: list[str]  # of all columns or arrays
    features: list[str] | None = None  # the names of the feature columns, if the format has names
    label: str | None = None  # the name under which the labels stand, if there are any

    @abstractmethod
    def __init__(self, path: Path, label: str | None, ignore: Sequence[str]) -> None: ...

    @abstractmethod
    def numbers(self, features: Sequence[str] | None = None) -> np.ndarray:
        """Return the finite features. A format with names gives the columns `features`, in that order."""

    @abstractmethod
    def labels(self, label: str) -> np.ndarray:
        """Return the valid class labels that stand under this name."""

    @abstractmethod
    def write(self, mask: np.ndarray, path: Path) -> None:
        """Write the flagged rows, whole and with their values as they were."""
