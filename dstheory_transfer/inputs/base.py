"""What every kind of input file offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Rows(NamedTuple):
    X: np.ndarray
    y: np.ndarray | None


class InputFile(ABC):
    """A file that has been read."""

    features: list[str] | None = None  # the names of the feature columns, if the format has names
    label: str | None = None  # the name under which the labels stand, if there are any

    @abstractmethod
    def __init__(self, path: Path, label: str | None, ignore: Sequence[str]) -> None: ...

    @abstractmethod
    def rows(self, features: Sequence[str] | None = None) -> Rows:
        """Return finite numbers and valid labels. A format with names gives the columns `features`, in that order."""

    @abstractmethod
    def write(self, mask: np.ndarray, path: Path) -> None:
        """Write the flagged rows, whole and with their values as they were."""
