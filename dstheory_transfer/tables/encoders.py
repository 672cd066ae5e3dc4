"""Fit a column's features on the samples, and compute them for any rows."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dstheory_transfer.tables import cells
from dstheory_transfer.tables.columns import Column, blaming, levels
from dstheory_transfer.tables.dates import Calendar
from dstheory_transfer.tables.numbers import check_read, is_numeric
from dstheory_transfer.tables.roles import MOST_LEVELS, is_list

FARTHEST = 20  # in standard deviations


def _tame(ordered: np.ndarray) -> np.ndarray:
    """Leave out wild cells: those beyond the middle nine tenths by over three times its width."""
    for values in (ordered, None):
        values = np.unique(ordered) if values is None else values  # where nearly all cells are equal
        cut = -(-len(values) // 20)
        if len(values) >= 5 and (width := values[-1 - cut] - values[cut]):
            low, high = values[cut] - 3 * width, values[-1 - cut] + 3 * width
            return ordered[np.searchsorted(ordered, low) : np.searchsorted(ordered, high, "right")]
    return ordered


def _statistics(files: list[np.ndarray]) -> tuple[float, float]:
    """Return a mean and a standard deviation, from each file's sorted numbers."""
    files = [_tame(numbers) for numbers in files if len(numbers)] or [np.zeros(1)]
    size = max(max(-numbers[0], numbers[-1]) for numbers in files) or 1.0  # squares could leave float64's range
    files = [numbers / size for numbers in files]
    import os

    mode = os.environ.get("MODE", "within")
    var = np.array([n.var() if n[0] < n[-1] else 0 for n in files])
    w = np.array([len(n) for n in files])
    within = var @ w / w.sum()
    pooled = np.concatenate(files)
    v = {
        "target": var[0] or within,
        "within": within,
        "pooled": pooled.var(),
        "half": (var[0] + within) / 2,
        "floor": max(var[0], within / 4),
    }[mode.split("-")[0]]
    return float((pooled.mean() if "-p" in mode else files[0].mean()) * size), float(v**0.5 * size) or 1.0


class Number:
    """A missing cell gets the mean."""

    def __init__(self, columns: list[Column], standardize: bool, dated: bool = False) -> None:
        self.names, self._standardize = [columns[0].name], standardize
        self.dtype = np.float32 if standardize else np.float64
        self._readers: dict[int, Callable[[str, pa.ChunkedArray, np.ndarray], np.ndarray]] = {}
        for column in columns:
            with blaming(column.sample):
                where = column.name, column.cells, column.sample.rows
                self._readers[column.file_number] = reader = Calendar.of(*where) if dated else column.notation
                if dated:
                    column.become(reader(*where))
                else:
                    check_read(*where, column.numbers, column.unread)
        with np.errstate(over="ignore"):
            # Rounded to float32, a number is the same whether it was stored in 32 bits, in 64 or as text.
            rounded = [np.clip(c.ordered, -3e38, 3e38).astype(np.float32).astype(float) for c in columns]
            self._mean, self._deviation = _statistics(rounded)
            self._rounds = (
                standardize
                and max(1e-30, abs(self._mean) / 4096) < self._deviation < 1e30
                and any(len(r) and r[0] < r[-1] for r in rounded)
            )
            if not self._rounds:
                self._mean, self._deviation = _statistics([column.ordered for column in columns])

    def __call__(self, name: str, column: pa.ChunkedArray, file_number: int, rows: np.ndarray) -> np.ndarray:
        numbers = self._readers[file_number](name, column, rows)
        if not self._standardize:
            return np.where(np.isnan(numbers), np.float64(self._mean), numbers)[:, None]
        with np.errstate(over="ignore"):
            scores = numbers.astype(np.float32 if self._rounds else float)
            scores -= self._mean
            scores /= self._deviation
        scores[np.isnan(scores)] = 0
        return scores.clip(-FARTHEST, FARTHEST, out=scores)[:, None]


class Category:
    """An indicator for each of the commonest levels. Any other level sets none, and a missing cell gets the shares."""

    dtype = np.float32

    def __init__(self, columns: list[Column]) -> None:
        counts = sum((column.counts for column in columns), Counter())
        self.missing = cells.missing_among(counts)
        present = sorted(
            set(counts) - self.missing, key=lambda level: (-columns[0].counts[level], -counts[level], level)
        )
        self._levels = sorted(present[:MOST_LEVELS])
        self.names = [f"{columns[0].name}={level}" for level in self._levels]
        known = columns[0].counts if set(columns[0].counts) - self.missing else counts
        shares = np.array([known[level] for level in self._levels]) / max(1, sum(known[level] for level in present))
        self._codes = np.vstack([np.eye(len(shares) + 1, len(shares)), shares]).astype(self.dtype)

    def __call__(self, name: str, column: pa.ChunkedArray, file_number: int, rows: np.ndarray) -> np.ndarray:
        text, places = levels(column)
        found = pc.index_in(text, pa.array(self._levels, pa.string())).fill_null(len(self._levels))
        return self._codes[np.where(cells.among(text, self.missing), -1, found)[places]]


class Embedding:
    """Lists of numbers, used as they are. In a table, a missing list or entry gets the mean."""

    def __init__(self, columns: list[Column]) -> None:
        self._width, parts = 0, []
        for column in columns:
            with blaming(column.sample):
                lists = _lists(column.name, column.cells)
                self._width = self._width or next(iter(pc.list_value_length(lists).drop_null().to_pylist()[:1]), 0)
                if self._width:
                    parts.append(matrix(column.name, column.cells, column.sample.rows, self._width))
        self.names = [f"{columns[0].name}_{i}" for i in range(self._width)]
        self.dtype = np.float32
        values = parts[0].astype(np.float32) if parts else np.zeros((0, 0))
        self._mean = np.nansum(values, axis=0, dtype=float) / np.maximum(1, np.sum(~np.isnan(values), axis=0))

    def __call__(self, name: str, column: pa.ChunkedArray, file_number: int, rows: np.ndarray) -> np.ndarray:
        values = matrix(name, column, rows, self._width)
        return np.where(gaps, self._mean, values) if (gaps := np.isnan(values)).any() else values


def _lists(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_null(column.type):
        return column.cast(pa.list_(pa.float32()))
    if cells.is_text(column):
        text = pc.utf8_trim(column, "[] \t\r\n")
        text = pc.if_else(cells.among(pc.utf8_lower(text), cells.MISSING | cells.MAYBE_MISSING), None, text)
        return pc.split_pattern_regex(text, r"[,\s]+").cast(pa.list_(pa.float64()))
    if not is_list(column.type) or not is_numeric(column.type.value_type):
        raise ValueError(f"column {name!r} holds {column.type} values, not lists of numbers")
    return column


def matrix(name: str, column: pa.ChunkedArray, rows: np.ndarray, width: int) -> np.ndarray:
    """Return lists of numbers as rows, with NaN for what is missing. One whole chunk is not copied."""
    lists = _lists(name, column)
    lengths = pc.list_value_length(lists).fill_null(width).to_numpy()
    if (other := lengths != width).any():
        first = other.argmax()
        raise ValueError(f"column {name!r} has {lengths[first]:,} numbers in row {rows[first] + 1}, and not {width:,}")
    flat = pc.list_flatten(lists)
    flat = flat.cast(pa.float32()) if flat.null_count or pa.types.is_null(flat.type) else flat
    values = flat.to_numpy().reshape(len(lists) - lists.null_count, width)
    if lists.null_count:
        present, values = values, np.full((len(lists), width), np.nan, np.result_type(values, np.float32))
        values[np.asarray(lists.is_valid())] = present
    if values.dtype.kind == "f" and (infinite := np.isinf(values)).any():
        raise ValueError(f"column {name!r} has an infinite value in row {rows[infinite.any(axis=1).argmax()] + 1}")
    return values


Encoder = Number | Category | Embedding
