"""Give one Arrow type to the values of a column, in formats where each cell has its own."""

import json
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

import pyarrow as pa

EXACT_BELOW = 2**53  # the whole numbers that a float holds
VECTOR = pa.list_(pa.float64())
_TYPES = {
    type(None): pa.null(),
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    date: pa.date32(),
    datetime: pa.timestamp("us"),
    time: pa.time64("us"),
    timedelta: pa.duration("us"),
}
_WIDER = {frozenset({_TYPES[narrow], _TYPES[wide]}): _TYPES[wide] for narrow, wide in [(int, float), (date, datetime)]}


def common_type(types: Iterable[pa.DataType]) -> pa.DataType:
    """Types that have nothing in common become text."""
    found = frozenset(types) - {pa.null()}
    return _WIDER.get(found, pa.string()) if len(found) > 1 else next(iter(found), pa.null())


def type_of(values: Sequence[Any]) -> pa.DataType:
    kinds = set(map(type, values))
    if int in kinds and any(type(value) is int and abs(value) > EXACT_BELOW for value in values):
        return pa.string()
    if kinds - {type(None)} == {list} and {type(x) for row in values for x in row or ()} <= {int, float, type(None)}:
        return VECTOR
    return common_type(_TYPES.get(kind, pa.string()) for kind in kinds)


def to_array(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    if kind == pa.string():
        values = [None if value is None else to_text(value) for value in values]
    elif kind == VECTOR:  # by way of text, even a whole number beyond a float's range is read
        values = [row and [float(str(x)) if type(x) is int else x for x in row] for row in values]
    elif kind == _TYPES[datetime]:
        values = [datetime.combine(value, time()) if type(value) is date else value for value in values]
    return pa.array(values, kind)


def to_text(value: Any) -> str:
    if isinstance(value, bool | list | dict):
        value = json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value).encode(errors="backslashreplace").decode()  # JSON allows half an emoji
