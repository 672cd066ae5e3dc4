"""Read the target and the sources of one run, so that their features and classes match."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from dstheory.errors import listing
from dstheory_transfer.inputs import InputFile, open_input
from dstheory_transfer.inputs.cells import folded
from dstheory_transfer.inputs.classes import ClassNames

_LARGE_FILE = 50e6  # bytes, from which reading is announced


class Source(NamedTuple):
    domain: str
    path: Path
    file: InputFile
    X: np.ndarray
    y: np.ndarray | None


class Reader:
    """Reads the target into `X` and `y`, then sources to match it. `notes` gathers what the user should know."""

    def __init__(self, target: Path, label: str | None, ignore: Sequence[str], normalize: bool) -> None:
        self._label, self._ignore, self._normalize = label, ignore, normalize
        self.notes: list[str] = []
        with _reading(target):
            file = open_input(target, label, ignore)
            if file.label is None and file.features is None:
                raise ValueError(f"there is no array {label or 'y'!r}, and the target needs labels")
            if file.label is None:
                wanted = f"there is no label column {label!r}" if label else "name the label column with --label"
                raise ValueError(f"{wanted}; the columns are {listing(file.features or [])}")
            self.X, self._classes = self._scaled(file.numbers()), ClassNames(file.labels(file.label))
        self.y, self.features, self.label = self._classes.y_target, file.features, file.label
        self._seen = set(map(folded, file.names))

    def source(self, domain: str, path: Path, *, read_labels: bool, labels_decide: bool) -> Source:
        with _reading(path):
            file = open_input(path, self.label if self.features else self._label, self._ignore)
            X = file.numbers(self.features)
            if X.shape[1] != self.X.shape[1]:
                raise ValueError(f"it has {X.shape[1]:,} features, but the target has {self.X.shape[1]:,}")
            y = self._labels(domain, file, labels_decide) if read_labels else None
        self._seen.update(map(folded, file.names))
        if self.features and file.features:
            used = set(map(folded, self.features))
            if unused := [name for name in file.features if folded(name) not in used]:
                self.notes.append(
                    f"{domain}: the target has no column {listing(unused)}, so it is carried along but not scored"
                )
        return Source(domain, path, file, self._scaled(X), y)

    def check_names(self) -> None:
        """Once all files are read, refuse a column name that none of them has."""
        if unknown := [name for name in (self._label, *self._ignore) if name and folded(name) not in self._seen]:
            raise ValueError(f"no file has {listing(unknown)}; check --label and --ignore")

    def _labels(self, domain: str, file: InputFile, decide: bool) -> np.ndarray | None:
        if file.label is None:
            if decide:
                self.notes.append(f"{domain}: it has no labels under {self.label!r}, so ignorance alone judges it")
            return None
        try:
            y = self._classes.of_source(file.labels(file.label)) if decide else file.labels(file.label)
        except ValueError as error:
            if decide:
                raise ValueError(
                    f"{error}; correct the labels, or pass --no-source-labels to judge by ignorance alone"
                ) from None
            self.notes.append(f"{domain}: every row is scored, but the labels are not used: {error}")
            return None
        if decide and (unknown := sorted(set(y) - set(self.y))):
            self.notes.append(f"{domain}: the target has no class {listing(unknown)}; check the spelling")
        return y

    def _scaled(self, X: np.ndarray) -> np.ndarray:
        return _unit_length(X) if self._normalize else X


@contextmanager
def blaming(*paths: Path) -> Iterator[None]:
    """Put the files' names before any error that they cause."""
    try:
        yield
    except (ValueError, OSError) as error:
        raise ValueError(f"{', '.join(map(str, paths))}: {error}") from None


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    if path.stat().st_size > _LARGE_FILE:
        click.echo(f"reading {path}", err=True)
    with blaming(path):
        yield


def domain_names(paths: Sequence[Path]) -> list[str]:
    """Name each source after its file, with as many of its folders as it takes to tell it from the others."""
    if twice := [path for path, uses in Counter(map(Path.resolve, paths)).items() if uses > 1]:
        raise ValueError(f"{twice[0]} is given as a source twice")
    parts = [Path(os.path.abspath(path)).parts[1:] for path in paths]
    names = [path.stem for path in paths]
    for depth in range(1, max(map(len, parts)) + 2):
        uses = Counter(name.casefold() for name in names)  # some file systems ignore case
        if len(uses) == len(names):
            return names
        for i, name in enumerate(names):
            if uses[name.casefold()] > 1:
                folders = parts[i][-depth:-1] if depth > 1 else ()
                same_kind = len({p.suffix for p in paths if p.stem == paths[i].stem}) == 1
                names[i] = "-".join([*folders, paths[i].stem if same_kind else paths[i].name])
    return [f"{path.stem}-{number}" for number, path in enumerate(paths, 1)]


def row_lengths(X: np.ndarray) -> np.ndarray:
    """Summed in float64, where rows of float16 or of small integers cannot overflow."""
    return np.sqrt(np.einsum("rc,rc->r", X, X, dtype=float))


def _unit_length(X: np.ndarray) -> np.ndarray:
    """A row of zeros stays as it is."""
    if X.dtype == float:  # squares could leave float64's range
        X = np.ldexp(X, -np.frexp(np.maximum(X.max(axis=1), -X.min(axis=1)))[1][:, None])
    lengths = row_lengths(X)
    return np.divide(X, np.where(lengths, lengths, 1)[:, None], out=np.empty(X.shape, np.result_type(X, np.float32)))
