"""CSV and Parquet files: a label column, and a column of numbers for each feature."""

import glob
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dstheory.errors import listing
from dstheory_transfer import _checks
from dstheory_transfer.inputs import cells
from dstheory_transfer.inputs.base import InputFile, Rows

_LABEL_NAMES = ("label", "class", "target")
_INDEX = re.compile(r"|unnamed: \d+|__index_level_\d+__")  # how pandas heads a row index
_MOST_TITLE_ROWS = 20


def column_key(name: str) -> str:
    """Names that differ only in letter case, in spacing or in Unicode form mean the same column."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class TableFile(InputFile):
    def _assign_roles(self, table: pa.Table, label: str | None, ignore: Sequence[str]) -> None:
        if not table.num_rows:
            raise ValueError("there is a header but no rows")
        self._table, self._columns = table, dict[str, int]()
        for position, name in enumerate(table.column_names):
            key = column_key(name)
            if not _INDEX.fullmatch(key) and self._columns.setdefault(key, position) != position:
                raise ValueError(f"the column {name!r} stands twice in the header")
        for name in ignore:
            self._columns.pop(column_key(name), None)
        # "y" is as often a coordinate as a label, so it comes last.
        names = [column_key(label)] if label else [name for name in _LABEL_NAMES if name in self._columns] or ["y"]
        if len(names) > 1:
            raise ValueError(f"any of the columns {listing(names)} could hold the labels; choose with --label")
        found, header = self._columns.get(names[0]), table.column_names
        self.label = None if found is None else header[found]
        self.features = [header[i] for i in self._columns.values() if i != found]

    def _column(self, name: str) -> pa.ChunkedArray:
        return self._table.column(self._columns[column_key(name)])

    def rows(self, features: Sequence[str] | None = None) -> Rows:
        features = self.features if features is None else features
        if not features:
            raise ValueError("there is no feature column")
        if lacks := [name for name in features if column_key(name) not in self._columns]:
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
        table, self._delimiter = _read_cells(path)
        filled = np.zeros(table.num_rows, int)
        for column in table.columns:
            filled += pc.greater(pc.binary_length(pc.utf8_trim_whitespace(column)), 0).fill_null(False).to_numpy()
        if not filled.any():
            raise ValueError("the file is empty")
        # A spreadsheet pads a title to the table's width, so the header is the first row that is mostly filled.
        start = int(np.argmax(2 * filled > filled.max()))
        self._header = table.slice(start, 1)
        names = [column[0].as_py() or "" for column in self._header.columns]
        _check_header(names)
        body = table.slice(start + 1)
        body = body if filled[start + 1 :].all() else body.filter(filled[start + 1 :] > 0)
        self._assign_roles(body.rename_columns(names), label, ignore)

    def write(self, mask: np.ndarray, path: Path) -> None:
        kept = self._table.filter(mask).rename_columns(self._header.column_names)
        write_csv(pa.concat_tables([self._header, kept]), path, self._delimiter, header=False)


def _check_header(names: list[str]) -> None:
    named = [name.strip() for name in names if name.strip()]
    numbers = [name for name in named if re.fullmatch(r"[-+]?[\d.,]*\d[\d.,]*([eE][-+]?\d+)?", name)]
    counts_up = numbers in ([str(i) for i in range(first, first + len(numbers))] for first in (0, 1))
    if len(numbers) == len(named) and not counts_up:
        raise ValueError(f"the first row, [{listing(named, 5)}], holds numbers; add a header that names the columns")


def _connect() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    return database.execute("SET enable_progress_bar = false")


def _read_cells(path: Path) -> tuple[pa.Table, str]:
    """Detect the layout leniently, then read strictly, so that a bad line is named and never skipped."""
    dialect = "header = false, all_varchar = true, comment = '', quote = '\"', escape = '\"'"
    name = glob.escape(str(path.resolve()))
    try:
        with _connect() as database:
            sniff = f"SELECT Delimiter, SkipRows, Columns FROM sniff_csv(?, ignore_errors = true, {dialect})"
            delimiter, skip, columns = database.execute(sniff, [name]).fetchall()[0]
            if skip > _MOST_TITLE_ROWS:
                raise ValueError(f"line {skip + 1} has more cells than the lines above it")
            read = (
                "FROM read_csv(?, delim = ?, skip = ?, columns = ?, auto_detect = false, hive_partitioning = false, "
                f"max_line_size = 33554432, {dialect})"
            )
            types = {column["name"]: "VARCHAR" for column in columns}
            return pa.table(database.sql(read, params=[name, delimiter, skip, types])), delimiter
    except duckdb.Error as error:
        raise ValueError(_cause(str(error))) from None


def _cause(report: str) -> str:
    """DuckDB reports over many lines, with advice on its own options."""
    line = re.search(r"CSV Error on Line: (\d+)", report)
    where = f"line {line[1]}" if line else "the file"
    if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", report):
        found = counts[2] if int(counts[2]) < int(counts[1]) else "more"
        return f"{where} has {found} cells, where the other lines have {counts[1]}"
    if "Invalid unicode" in report:
        return f"{where} is not UTF-8 text; save the file as CSV in UTF-8"
    return f"{where} cannot be read as UTF-8 CSV: look for a quote that is not closed, or for mixed line endings"


def write_csv(table: pa.Table, path: Path, delimiter: str = ",", header: bool = True) -> None:
    try:
        with _connect() as database:
            database.from_arrow(table).write_csv(str(path.resolve()), sep=delimiter, header=header)
    except duckdb.IOException as error:
        raise OSError(str(error)) from None
