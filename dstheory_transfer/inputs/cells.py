"""Turn a table's columns into numbers and labels, or name the cell that is neither."""

import reprlib
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_DECIMAL_COMMA = r"^[+-]?\d*,\d+([eE][+-]?\d+)?$"
_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"
_MISSING = pa.array(["", "?", "n/a", "#n/a", "nan", "null"])
_TRUTH = pa.array(["false", "true"])


def folded(text: str) -> str:
    """Names that differ only in letter case, in spacing or in Unicode form mean the same column or class."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def folded_label(text: str) -> str:
    return folded(text).removesuffix(".")


def _is_text(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def _cell(name: str, column: pa.ChunkedArray, flags: pa.ChunkedArray | np.ndarray) -> str:
    """Describe the first flagged cell."""
    row = int(np.argmax(np.asarray(flags)))
    value = column[row].as_py()
    shown = "an empty cell" if value in (None, "") else reprlib.repr(value)
    return f"column {name!r} has {shown} in row {row + 1} below the header"


def has_decimal_commas(columns: dict[str, pa.ChunkedArray]) -> bool:
    """Decide for a whole table, since 1,234 alone could be a thousand times larger than it looks."""
    doubtful = None
    for name, column in columns.items():
        if _is_text(column) and pc.any(pc.match_substring(column, ",")).as_py():
            text = pc.utf8_trim_whitespace(column).fill_null("")
            thousands = pc.match_substring_regex(text, _THOUSANDS)
            if pc.any(pc.and_not(pc.match_substring_regex(text, _DECIMAL_COMMA), thousands)).as_py():
                return True
            if doubtful is None and pc.any(thousands).as_py():
                doubtful = _cell(name, column, thousands)
    if doubtful:
        raise ValueError(f"{doubtful}, where the comma could mark decimals or thousands; write numbers as 1234.5")
    return False


def to_numbers(name: str, column: pa.ChunkedArray, decimal_comma: bool) -> np.ndarray:
    column = _plain(column)
    kind = column.type
    if _is_text(column):
        numbers = _parse(name, column, decimal_comma)
    elif pa.types.is_floating(kind):
        numbers = column.to_numpy()
    elif any(test(kind) for test in (pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal, pa.types.is_null)):
        numbers = column.cast(pa.float64(), safe=False).to_numpy()
    else:
        raise ValueError(f"column {name!r} holds {kind} values, not numbers; to leave it out, pass --ignore")
    if not (finite := np.isfinite(numbers)).all():
        raise ValueError(f"{_cell(name, column, ~finite)}; fill or drop missing and infinite values first")
    return numbers


def _parse(name: str, column: pa.ChunkedArray, decimal_comma: bool) -> np.ndarray:
    text = pc.utf8_trim_whitespace(column)
    if decimal_comma:
        if pc.any(points := pc.match_substring(text, ".").fill_null(False)).as_py():
            raise ValueError(f"{_cell(name, column, points)}, but other numbers have a decimal comma; use one form")
        text = pc.replace_substring(text, ",", ".")
    try:
        return text.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        text = pc.utf8_lower(text).fill_null("")
    if not (truth := pc.index_in(text, _TRUTH)).null_count:
        return truth.to_numpy().astype(float)
    readable = pc.match_substring_regex(text, _NUMBER)
    words = pc.invert(pc.or_(readable, pc.is_in(text, _MISSING)))
    if pc.any(words).as_py():
        raise ValueError(f"{_cell(name, column, words)}, which is not a number; correct it, or pass --ignore")
    return pc.if_else(readable, text, None).cast(pa.float64()).to_numpy()


def to_labels(name: str, column: pa.ChunkedArray) -> np.ndarray:
    """Text labels are folded and lose a closing full stop, and 1 and 1.0 are one class."""
    column = _plain(column)
    if pa.types.is_nested(column.type):
        raise ValueError(f"column {name!r} holds {column.type} values, but each row needs one label")
    if not _is_text(column):
        _check_labelled(name, column, column.is_null(nan_is_null=True))
        return column.to_numpy()
    coded = column.fill_null("").combine_chunks().dictionary_encode()
    text = pa.array([folded_label(label) for label in coded.dictionary.to_pylist()])
    _check_labelled(name, column, pc.is_in(text, _MISSING).take(coded.indices))
    return _as_classes(text).to_numpy(zero_copy_only=False)[coded.indices.to_numpy()]


def _check_labelled(name: str, column: pa.ChunkedArray, missing: pa.Array | pa.ChunkedArray) -> None:
    if pc.any(missing).as_py():
        raise ValueError(f"{_cell(name, column, missing)}, which is no label")


def _as_classes(text: pa.Array) -> pa.Array:
    """Labels become numbers if all of them can without losing a digit."""
    if pc.all(pc.match_substring_regex(text, r"^[+-]?\d{1,18}$")).as_py():
        return pc.utf8_ltrim(text, "+").cast(pa.int64())
    numeric, too_long = pc.replace_substring(text, ",", "."), pc.match_substring_regex(text, r"^[+-]?\d{16}")
    if pc.all(pc.and_not(pc.match_substring_regex(numeric, _NUMBER), too_long)).as_py():
        return numeric.cast(pa.float64())
    return text
