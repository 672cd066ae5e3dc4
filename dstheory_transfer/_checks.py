"""Check the rows and labels that users pass, and name what is wrong with them."""

from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dstheory.errors import listing


def column_names(X: Any) -> list[Any] | None:
    """A DataFrame's default numbering of its columns names nothing."""
    return list(X.columns) if isinstance(X, pd.DataFrame) and not isinstance(X.columns, pd.RangeIndex) else None


def aligned(X: Any, names: Sequence[Any] | None) -> Any:
    """Put the source's columns in the target's order, where both have names."""
    theirs = column_names(X)
    if names is None or theirs is None or theirs == list(names):
        return X
    if len(set(theirs)) < len(theirs) or len(set(names)) < len(names):
        raise ValueError("X_source and X_target list their columns differently, and a column name stands twice")
    if set(theirs) != set(names):
        lacks, extra = pd.Index(names).difference(theirs, sort=False), pd.Index(theirs).difference(names, sort=False)
        raise ValueError(
            f"X_source has other features than X_target: it lacks [{listing(list(lacks))}] "
            f"and adds [{listing(list(extra))}]"
        )
    return X[list(names)]


def as_rows(X: Any, name: str) -> np.ndarray:
    """Return a 2-D array of numbers. A NumPy array, memory-mapped or not, is not copied."""
    if sparse.issparse(X):
        raise ValueError(f"{name} is a sparse matrix, and the selector takes dense rows: pass {name}.toarray()")
    if isinstance(X, pd.DataFrame) and not all(isinstance(t, np.dtype) and t.kind in "fiu" for t in X.dtypes):
        for column, values in X.items():
            if values.dtype.kind not in "fiub" and len(values):
                _as_numbers(values.to_numpy(object, na_value=np.nan), f"{name}'s column {column!r}")
        X = X.to_numpy(float, na_value=np.nan)
    _check_unmasked(X, name)
    X = np.asarray(X)
    if X.ndim and not len(X):
        raise ValueError(f"{name} is empty: it has 0 rows")
    if X.ndim != 2:
        raise ValueError(f"{name} must be 2-D, with a row for each sample and a column for each feature; got {X.shape}")
    if not X.shape[1]:
        raise ValueError(f"{name} is empty: it has 0 features")
    if X.dtype.kind == "f" and X.itemsize > 8:
        return X.astype(float)
    return X if X.dtype.kind in "fiub" else _as_numbers(X, name)


def _check_unmasked(values: Any, name: str) -> None:
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked (missing) values; fill or drop them first")


def _as_numbers(values: np.ndarray, name: str) -> np.ndarray:
    for value in values.flat:
        if not isinstance(value, Real | Decimal | np.bool_) and value is not None:
            raise ValueError(f"{name} must hold real numbers, got {_plain(value)!r}")
    return values.astype(float)


def check_finite(X: np.ndarray, name: str, columns: Sequence[Any] | None = None) -> None:
    step = max(1, 2**22 // X.shape[1])
    for start in range(0, len(X), step):
        if not (finite := np.isfinite(X[start : start + step])).all():
            row, column = divmod(start * X.shape[1] + int(finite.argmin()), X.shape[1])
            what = "NaN (a missing value)" if np.isnan(X[row, column]) else "an infinity"
            raise ValueError(
                f"{name} contains {what} in row {row}, column {column if columns is None else columns[column]!r}"
            )


def as_codes(values: Any, rows: int, name: str) -> tuple[np.ndarray, list[Any]]:
    """Return each row's number among the distinct values, and those values in order of appearance."""
    _check_unmasked(values, name)
    if isinstance(values, list | tuple):
        values = np.array(values, object)  # NumPy would turn [1, "a"] into text
    values = np.asarray(values)
    if values.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"{name} must have one value for each of the {rows:,} rows, got the shape {values.shape}")
    if values.dtype.kind == "V":
        raise ValueError(f"{name} must have one plain value for each row, got records of {values.dtype}")
    codes, distinct = pd.factorize(values.ravel() if values.dtype.isnative else values.ravel().astype(object))
    if codes.min() < 0:
        raise ValueError(f"{name} contains NaN (a missing value) in row {codes.argmin()}")
    return codes, list(map(_plain, distinct))


def as_labels(y: Any, rows: int, name: str) -> tuple[np.ndarray, list[Any]]:
    """As `as_codes`, with the classes sorted if they have an order."""
    codes, classes = as_codes(y, rows, name)
    for label in classes:
        if isinstance(label, complex) or (isinstance(label, float) and not label.is_integer()):
            raise ValueError(f"{name} holds continuous values, such as {label!r}; it must hold class labels")
    try:
        order = sorted(range(len(classes)), key=classes.__getitem__)
    except TypeError:
        kinds = list({type(label): label for label in classes}.values())
        if len(kinds) > 1:
            raise ValueError(f"{name} mixes labels of different types, such as {listing(kinds)}") from None
        return codes, classes
    return np.argsort(order)[codes], [classes[i] for i in order]


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.number | np.str_ | np.bytes_ | np.bool_) else value
