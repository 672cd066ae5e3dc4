"""CSV and Parquet files: a label column, and a column of numbers for each feature."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dstheory.errors import listing
from dstheory_transfer import _checks
from dstheory_transfer.inputs import cells
from dstheory_transfer.inputs.base import InputFile
from dstheory_transfer.inputs.cells import folded
from dstheory_transfer.inputs.delimited import read_csv, write_csv

_LABEL_NAMES = ("label", "class", "target")
_INDEX = re.compile(r"|unnamed: \d+|__index_level_\d+__")  # how pandas heads a row index


class TableFile(InputFile):
    def _assign_roles(self, table: pa.Table, label: str | None, ignore: Sequence[str]) -> None:
        if not table.num_rows:
            raise ValueError("there is a header but no rows")
        self._table, self.names, self._columns = table, table.column_names, dict[str, int]()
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
        found = self._columns.get(names[0])
        self.label = None if found is None else self.names[found]
        self.features = [self.names[i] for i in self._columns.values() if i != found]

    def _column(self, name: str) -> pa.ChunkedArray:
        return self._table.column(self._columns[folded(name)])

    def numbers(self, features: Sequence[str] | None = None) -> np.ndarray:
        features = self.features if features is None else features
        if not features:
            raise ValueError("there is no feature column")
        if lacks := [name for name in features if folded(name) not in self._columns]:
            raise ValueError(f"the target's feature {listing(lacks)} is missing from [{listing(self.features or [])}]")
        columns = {name: self._column(name) for name in features}
        decimal_comma = cells.has_decimal_commas(columns)
        return np.column_stack([cells.to_numbers(name, column, decimal_comma) for name, column in columns.items()])

    def labels(self, label: str) -> np.ndarray:
        y = cells.to_labels(label, self._column(label))
        _checks.as_labels(y, len(y), f"column {label!r}")
        return y


class ParquetFile(TableFile):
    def __init__(self, path: Path, label: str | None, ignore: Sequence[str]) -> None:
        try:
            with path.open("rb") as stream:
                table = pq.ParquetFile(stream).read()
        except pa.ArrowException as error:
            raise ValueError(f"this is no Parquet file, or it is cut short or damaged ({error})") from None
        table = _with_stored_index(_without_views(table))
        index = (table.schema.pandas_metadata or {}).get("index_columns", [])
        self._assign_roles(table, label, [*ignore, *(name for name in index if isinstance(name, str))])

    def write(self, mask: np.ndarray, path: Path) -> None:
        pq.write_table(self._table.filter(mask), path)


def _without_views(table: pa.Table) -> pa.Table:
    """Arrow cannot filter these types."""
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    fields = [field.with_type(plain.get(field.type, field.type)) for field in table.schema]
    return table.cast(pa.schema(fields, table.schema.metadata))


def _with_stored_index(table: pa.Table) -> pa.Table:
    """pandas stores evenly spaced ids as a range and not as a column, so dropping a row would lose them all."""
    about = table.schema.pandas_metadata or {}
    match about.get("index_columns"):
        case [{"name": name, "start": start, "stop": stop, "step": step}] if (name, start, step) != (None, 0, 1):
            if len(ids := np.arange(start, stop, step)) == table.num_rows:
                field = name if isinstance(name, str) and name not in table.column_names else "__index_level_0__"
                kind = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
                about |= {
                    "index_columns": [field],
                    "columns": [*about["columns"], {"name": name, "field_name": field, **kind}],
                }
                metadata = table.schema.metadata | {b"pandas": json.dumps(about)}
                return table.append_column(field, pa.array(ids)).replace_schema_metadata(metadata)
    return table


class CsvFile(TableFile):
    """Every cell is read as text, so that none changes type in silence, and kept rows are written as they were."""

    def __init__(self, path: Path, label: str | None, ignore: Sequence[str]) -> None:
        table, self._delimiter = read_csv(path)
        self._assign_roles(table, label, ignore)

    def write(self, mask: np.ndarray, path: Path) -> None:
        write_csv(self._table.filter(mask), path, self._delimiter)
