"""Read and write CSV as a table of text cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median_high

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from dstheory.errors import listing

_VALUE = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?|true|false", re.IGNORECASE)
_HEAD_ROWS = 100  # the header is sought among these
_BLOCK_BYTES = 2**24  # also the longest line


def read_csv(path: Path) -> tuple[pa.Table, str]:
    """Return the rows under the header, without the blank ones, and the delimiter."""
    csv.field_size_limit(_BLOCK_BYTES)
    delimiter = max("\t;|,", key=partial(_regularity, path))  # in a tie, the commas are within the cells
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
    with path.open(encoding="latin-1") as lines:
        if any('"' in line for line in islice(lines, header_line, None)):
            # Arrow lets a stray quote swallow the lines below it.
            _check_lines(path, delimiter, header_line, len(names))
    return _without_blank_rows(table).rename_columns(names), delimiter


def _regularity(path: Path, delimiter: str) -> float:
    """Return the share of the first rows that this delimiter splits into the same number of cells.

    DuckDB's sniffer picks the comma for a semicolon file with a quoted header, once it is told to allow a title.
    """
    widths = Counter(len(cells) for _, cells in islice(_records(path, delimiter, strict=False), _HEAD_ROWS))
    return max((count / widths.total() for width, count in widths.items() if width > 1), default=0)


def _records(path: Path, delimiter: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not blank, with the number of its last line. Far slower than Arrow."""
    line = 0
    with path.open(encoding="utf-8-sig", newline="") as stream:
        reader = csv.reader(stream, delimiter=delimiter, strict=strict)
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
    usual = median_high(map(len, filled))
    row = next(i for i, cells in enumerate(filled) if 2 * len(cells) > usual)
    # That may still be a title, if a fuller row of names follows.
    while (
        row + 1 < len(head)
        and len(filled[row + 1]) > len(filled[row])
        and not any(map(_VALUE.fullmatch, filled[row + 1]))
    ):
        row += 1
    named = filled[row]
    counts_up = named in ([str(i) for i in range(first, first + len(named))] for first in (0, 1))
    if all(map(_VALUE.fullmatch, named)) and not counts_up:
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
