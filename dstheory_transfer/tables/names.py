"""Match columns by name, whatever their letter case, spacing or Unicode form."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from dstheory.errors import listing

INDEX = re.compile(r"|unnamed: ?\d+(\.\d+)?|__index_level_\d+__")  # how pandas heads a row index
_LABEL_NAMES = ("label", "class", "target")


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


@lru_cache(1024)
def readings(name: str) -> frozenset[str]:
    """Return a name's folded words, as they stand and with CamelCase split."""
    spellings = name, re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return frozenset(" ".join(re.findall(r"[^\W_]+", folded(spelling))) for spelling in spellings)


def by_key(names: Iterable[str]) -> dict[str, str]:
    """Return each column's own spelling under its folded name."""
    found: dict[str, str] = {}
    for name in names:
        if (key := folded(name)) in found and not INDEX.fullmatch(key):
            also = "" if found[key] == name else f", once as {found[key]!r}"
            raise ValueError(f"the column {name!r} stands twice{also}")
        found[key] = name
    return found


def natural_order(key: str) -> tuple[list[str], str]:
    """A sort key by which x2 comes before x10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", key)], key


def find_column(names: Sequence[str], wanted: str) -> str | None:
    """Return the name that means `wanted`, as `names` spells it."""
    key = folded(wanted)
    return by_key(name for name in names if folded(name) == key).get(key)


def find_label(names: Sequence[str], wanted: str | None) -> str | None:
    """Return the label column: `wanted`, or else the one with a usual name."""
    if wanted is not None:
        return find_column(names, wanted)
    found = [name for usual in _LABEL_NAMES if (name := find_column(names, usual))]
    if len(found) > 1:
        raise ValueError(f"any of the columns {listing(found)} could hold the labels; choose with --label")
    return found[0] if found else find_column(names, "y")  # as often a coordinate as a label, so it comes last
