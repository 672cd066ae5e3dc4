"""Read and write CSV as a table of text cells.

DuckDB detects the delimiter, but Arrow reads: DuckDB refuses mixed line endings or, told not to, drops cells.
"""

import csv
import glob
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from statistics import median_high

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from dstheory.errors import listing

_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_HEAD_ROWS = 100  # the header is sought among these
_BLOCK_BYTES = 2**24  # also the longest line


def read_csv(path: Path) -> tuple[pa.Table, str]:
    """Return the rows under the header, without the blank ones, and the delimiter."""
    delimiter = _delimiter(path)
    header_line, names = _header(path, delimiter)
    keys = list(map(str, range(len(names))))
    try:
        table = arrow_csv.read_csv(
            path,
            arrow_csv.ReadOptions(skip_rows=header_line, column_names=keys, block_size=_BLOCK_BYTES),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "error" if row.text.replace(delimiter, "").strip() else "skip",
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
        )
    except pa.ArrowInvalid as error:
        _check_lines(path, delimiter, header_line, len(names))
        raise ValueError(f"this cannot be read as CSV ({error})") from None
    if pc.any(pc.match_substring_regex(table.columns[-1], "[\r\n]")).as_py():
        # In the last column, a quote that is not closed swallows the lines below it, and Arrow lets that pass.
        _check_lines(path, delimiter, header_line, len(names))
    return _without_blank_rows(table).rename_columns(names), delimiter


def _delimiter(path: Path) -> str:
    """Leniently, so that a title, a bad line or a stray quote does not hide the table. Reading names those."""
    sniff = (
        "SELECT Delimiter, len(Columns) FROM sniff_csv($1, quote = $2, escape = $2, comment = '', header = false, "
        "all_varchar = true, null_padding = true, strict_mode = false, ignore_errors = true, "
        f"sample_size = {_HEAD_ROWS}, max_line_size = {_BLOCK_BYTES})"
    )
    for quote in ('"', ""):
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database, suppress(duckdb.Error):
            delimiter, columns = database.execute(sniff, [glob.escape(str(path.resolve())), quote]).fetchall()[0]
            if columns > 1:
                return delimiter
    return ","


def _records(path: Path, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not blank, with the number of its last line. Slow, but strict."""
    line = 0
    with path.open(encoding="utf-8-sig", newline="") as stream:
        reader = csv.reader(stream, delimiter=delimiter, strict=True)
        try:
            for cells in reader:
                line = reader.line_num
                if "".join(cells).strip():
                    yield line, cells
        except csv.Error as error:
            raise ValueError(f"line {line + 1} has a quote that is not closed at its cell's end ({error})") from None
        except UnicodeDecodeError:
            raise ValueError("this is not UTF-8 text; save the file as CSV in UTF-8") from None


def _header(path: Path, delimiter: str) -> tuple[int, list[str]]:
    """Return the header's line number and its names. Above it may stand titles, bare or padded with empty cells."""
    head = list(islice(_records(path, delimiter), _HEAD_ROWS))
    if not head:
        raise ValueError("the file is empty")
    filled = [[cell.strip() for cell in cells if cell.strip()] for _, cells in head]
    usual_fill, usual_width = median_high(map(len, filled)), median_high(len(cells) for _, cells in head)
    full = [i for i, cells in enumerate(filled) if 2 * len(cells) > usual_fill]
    # A narrow first row is a title if a row of names follows it, and otherwise a header that lacks a name.
    wide = next((i for i in full if len(head[i][1]) >= usual_width), full[0])
    row = full[0] if any(map(_NUMBER.fullmatch, filled[wide])) else wide
    named = filled[row]
    counts_up = named in ([str(i) for i in range(first, first + len(named))] for first in (0, 1))
    if all(map(_NUMBER.fullmatch, named)) and not counts_up:
        raise ValueError(f"the first row, [{listing(named, 5)}], holds numbers; add a header that names the columns")
    return head[row]


def _check_lines(path: Path, delimiter: str, header_line: int, width: int) -> None:
    line = header_line
    for line, cells in _records(path, delimiter):
        if line > header_line and len(cells) != width:
            count = f"{len(cells)} cell{'s' * (len(cells) > 1)}"
            raise ValueError(f"line {line} has {count}, but the header has {width}")
    if line == header_line:
        raise ValueError("there is a header but no rows")


def _without_blank_rows(table: pa.Table) -> pa.Table:
    blank = np.ones(table.num_rows, bool)
    for column in table.columns:
        blank &= pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy()
        if not blank.any():
            return table
    return table.filter(~blank)


def write_csv(table: pa.Table, path: Path, delimiter: str = ",") -> None:
    """Write UTF-8, with quotes around text only if some cell needs them."""

    def write(quoting: str) -> None:
        with path.open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream, delimiter=delimiter, lineterminator="\n").writerow(table.column_names)
            stream.flush()
            options = arrow_csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=quoting)
            arrow_csv.write_csv(table, stream.buffer, options)

    try:
        write("none")
    except pa.ArrowInvalid:
        write("needed")
