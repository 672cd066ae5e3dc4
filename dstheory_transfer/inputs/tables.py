"""CSV and Parquet files: a label column, and a column of numbers for each feature."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dstheory.errors import listing
from dstheory_transfer import _checks
from dstheory_transfer.inputs import cells
from dstheory_transfer.inputs.base import InputFile, Rows
from dstheory_transfer.inputs.cells import folded
from dstheory_transfer.inputs.delimited import read_csv, write_csv

_LABEL_NAMES = ("label", "class", "target")
_INDEX = re.compile(r"|unnamed: \d+|__index_level_\d+__")  # how pandas heads a row index


class TableFile(InputFile):
    def _assign_roles(self, table: pa.Table, label: str | None, ignore: Sequence[str]) -> None:
        if not table.num_rows:
            raise ValueError("there is a header but no rows")
        self._table, self._columns = table, dict[str, int]()
        for position, name in enumerate(table.column_names):
            key = folded(name)
            if not _INDEX.fullmatch(key) and self._columns.setdefault(key, position) != position:
                raise ValueError(f"the column {name!r} stands twice in the header")
        for name in ignore:
            self._columns.pop(folded(name), None)
        # "y" is as often a coordinate as a label, so it comes last.
        names = [folded(label)] if label else [name for name in _LABEL_NAMES if name in self._columns] or ["y"]
        if len(names) > 1:
            raise ValueError(f"any of the columns {listing(names)} could hold the labels; choose with --label")
        found, header = self._columns.get(names[0]), table.column_names
        self.label = None if found is None else header[found]
        self.features = [header[i] for i in self._columns.values() if i != found]

    def _column(self, name: str) -> pa.ChunkedArray:
        return self._table.column(self._columns[folded(name)])

    def rows(self, features: Sequence[str] | None = None) -> Rows:
        features = self.features if features is None else features
        if not features:
            raise ValueError("there is no feature column")
        if lacks := [name for name in features if folded(name) not in self._columns]:
            raise ValueError(f"the target's feature {listing(lacks)} is missing from [{listing(self.features or [])}]")
        columns = {name: self._column(name) for name in features}
        decimal_comma = cells.has_decimal_commas(columns)
        X = np.column_stack([cells.to_numbers(name, column, decimal_comma) for name, column in columns.items()])
        if self.label is None:
            return Rows(X, None)
        y = cells.to_labels(self.label, self._column(self.label))
        _checks.as_labels(y, len(X), f"column {self.label!r}")
        return Rows(X, y)


class ParquetFile(TableFile):
    def __init__(self, path: Path, label: str | None, ignore: Sequence[str]) -> None:
        try:
            with path.open("rb") as stream:
                table = pq.ParquetFile(stream).read()
        except pa.ArrowException as error:
            raise ValueError(f"this is no Parquet file, or it is cut short or damaged ({error})") from None
        index = (table.schema.pandas_metadata or {}).get("index_columns", [])
        self._assign_roles(table, label, [*ignore, *(name for name in index if isinstance(name, str))])

    def write(self, mask: np.ndarray, path: Path) -> None:
        pq.write_table(self._table.filter(mask), path)


class CsvFile(TableFile):
    """Every cell is read as text, so that none changes type in silence, and kept rows are written as they were."""

    def __init__(self, path: Path, label: str | None, ignore: Sequence[str]) -> None:
        table, self._delimiter = read_csv(path)
        self._assign_roles(table, label, ignore)

    def write(self, mask: np.ndarray, path: Path) -> None:
        write_csv(self._table.filter(mask), path, self._delimiter)
