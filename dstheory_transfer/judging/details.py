"""Where a selection gets the findings behind a row's trees: from memory, or by reading the row again."""

from abc import ABC, abstractmethod
from copy import copy
from typing import Any

import numpy as np

from dstheory_transfer.judging.batches import Source
from dstheory_transfer.judging.census import Census
from dstheory_transfer.judging.judge import Judge, Rows
from dstheory_transfer.judging.verdicts import Findings, Verdicts, at, joined


class Details(ABC):
    @abstractmethod
    def of_row(self, row: int) -> Findings: ...

    @abstractmethod
    def of_worst(self) -> tuple[np.ndarray, Findings | None, Any]:
        """Return the worst rows' positions, findings and features; None for what is not at hand."""

    @abstractmethod
    def without_features(self) -> "Details": ...


class Held(Details):
    """For a source in memory, which may change later."""

    def __init__(self, source: Source, batches: list[Findings], verdicts: Verdicts) -> None:
        self._size, self._worst = len(source.spans[0]), verdicts.worst()
        self._X = source.take(self._worst).copy()
        # Views of the whole source's verdicts, so that none is held twice.
        self._batches = [
            found._replace(verdicts=at(verdicts, slice(span.start, span.stop)))
            for found, span in zip(batches, source.spans, strict=True)
        ]

    def of_row(self, row: int) -> Findings:
        return at(self._batches[row // self._size], row % self._size)

    def of_worst(self) -> tuple[np.ndarray, Findings, Any]:
        found = joined(*(at(self._batches[row // self._size], [row % self._size]) for row in self._worst))
        return self._worst, found, self._X

    def without_features(self) -> "Held":
        bare = copy(self)
        bare._X = None
        return bare


class Reread(Details):
    """For a source that is larger than memory, as the findings about all of its rows would be."""

    def __init__(self, source: Source, judge: Judge, census: Census, verdicts: Verdicts) -> None:
        self._source, self._judge, self._census, self._verdicts = source, judge, census, verdicts
        self._latest: tuple[range, Findings] | None = None

    def _judged(self, positions: np.ndarray) -> tuple[Findings, Any]:
        X, verdicts = self._source.take(positions), at(self._verdicts, positions)
        found = self._judge(Rows.of(self._census, positions, X), None)
        if not np.allclose(found.verdicts.ignorance, verdicts.ignorance, atol=1e-3):
            raise ValueError("X_source has changed since its rows were selected, so they cannot be explained")
        return found._replace(verdicts=verdicts), X

    def of_row(self, row: int) -> Findings:
        """The row's whole batch is judged again, so that it is rounded as it was."""
        span, latest = self._source.spans[row // len(self._source.spans[0])], self._latest
        if latest is None or latest[0] != span:
            self._latest = latest = span, self._judged(np.arange(span.start, span.stop))[0]
        return at(latest[1], row - span.start)

    def of_worst(self) -> tuple[np.ndarray, Findings, Any]:
        worst = self._verdicts.worst()
        return worst, *self._judged(worst)

    def without_features(self) -> Details:
        return _Lost()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle would copy the whole source."""
        return _Lost, ()


class _Lost(Details):
    def of_row(self, row: int) -> Findings:
        raise ValueError(
            "a row of a memory-mapped or Dask source is read again to explain it, and a selection that was pickled or "
            "stripped of its features no longer has that source"
        )

    def of_worst(self) -> tuple[np.ndarray, None, None]:
        return np.arange(0), None, None

    def without_features(self) -> Details:
        return self
