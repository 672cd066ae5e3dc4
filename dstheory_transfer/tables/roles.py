"""Decide what a column is, from its name and its cells in every file's sample."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa

from dstheory_transfer.tables import cells, dates
from dstheory_transfer.tables.columns import Column
from dstheory_transfer.tables.numbers import is_numeric

MOST_LEVELS = 32
_FEW_NUMBERS = 20  # that can be the levels of a category

# Names are matched in lower case, with one space between words.
_THINGS = (
    "patient|subject|participant|person|customer|client|user|member|employee|student|passenger|account|order|invoice"
    "|ticket|transaction|record|row|case|sample|serial|session|device|product|item|visit|encounter|study|phone"
)
_ID_NAME = re.compile(
    rf"(.* )?(id|uuid|guid|identifier|mrn|ssn|isbn|zip|(zip|post|postal) ?code|({_THINGS}) ?(id|no|nr|nbr|number|key))"
    r"( \d+)?|id (?!.*\b(count|length|mm|cm)\b).*|patient|participant|e ?mail|(first|last|full|sur) ?name"
)
_ID_HINT = re.compile(rf"(.* )?(no|nr|num|number|index|idx|key|code|ref|name|{_THINGS})|.*id|")
_MEASURE = re.compile(
    r".*(\b(age|years?|count|total|sum|size|area|mass|rate|score|dose|level|rank|days|cost|value|cm|mm|kg|usd|eur)s?\b"
    r"|income|price|salary|amount|revenue|balance|sales|weight|height|width|length|depth|distance|duration|volume"
    r"|population|temperature|pressure|speed|bytes|quantity|frequency|number of).*"
    r"|.*(\bb|\bm|ac|val|sol|lip|flu|liqu|hum|pa|gr|hybr|rap|cov|o)id"
)
_TIME_NAME = re.compile(r".*(date|time|stamp|epoch|created|updated|modified|\b(ts|dt|at|dob)$).*")
_DATE_NAME = re.compile(r"(.* )?(date|dob)( .*)?")
_BOUND = r"[<>≤≥]=? ?\d+|\d+ ?(\+|(-|–|to) ?\d+|(or )?more|plus)"
_CODE = r".*\pL.*\d.*|[\da-f]{6,}"
_NUMBER_LIST = r"\[ ?(?:[+-]?(?:[\d.]+(?:e[+-]?\d+)?|nan)(?:, ?| |\]$))+\]?"


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def role_of(key: str, columns: list[Column], wanted: bool) -> tuple[str, str]:
    """Return the role, and what the column is as a feature if it is `wanted` all the same."""
    name = " ".join(re.findall(r"[^\W_]+", key))
    kinds = [column.cells.type for column in columns]
    if nested := [kind for kind in kinds if pa.types.is_nested(kind)]:
        numeric = all(is_list(kind) and is_numeric(kind.value_type) for kind in nested)
        return ("embedding", "embedding") if numeric else ("nested", "nested")
    if pa.types.is_temporal(kinds[0]) or (any(map(pa.types.is_temporal, kinds)) and not len(columns[0].ordered)):
        return "date", "date"
    if any(column.words.any() for column in columns):
        role, kind = _role_of_words(name, columns, wanted)
    else:
        role, kind = _role_of_numbers(name, columns), "number"
        if role == "date" and 1e7 < max(column.ordered.max(initial=0) for column in columns) < 1e8:
            kind = "date"  # 20240131 is no count
    if role == "category":
        sizes = [len(column.counts) for column in columns]
    elif role == "number" and not any(column.unread.any() for column in columns):
        sizes = [len({*column.ordered[:1], *column.ordered[-1:]}) for column in columns]
    else:
        return role, kind
    if not sizes[0]:
        return "empty", kind
    # A value that is fixed within each file only tells the files apart. Single rows cannot show that it is fixed.
    return "constant" if max(sizes) == 1 and any(len(column.cells) > 1 for column in columns) else role, kind


def _role_of_numbers(name: str, columns: list[Column]) -> str:
    numbers = np.concatenate([column.ordered for column in columns])
    whole, low, high = np.all(numbers == np.floor(numbers)), numbers.min(initial=np.inf), numbers.max(initial=-np.inf)
    if whole and (low, high) != (0, 1) and _ID_NAME.fullmatch(name):
        return "id"
    if not np.isfinite(high):
        return "number"
    if any(column.notation.unit or column.unread.any() for column in columns) or low < 0 or _MEASURE.fullmatch(name):
        return "number"
    if dates.are_stamps(numbers, bool(_TIME_NAME.fullmatch(name))):
        return "date"
    if _DATE_NAME.fullmatch(name) and 1e4 < low <= high < 7e4:  # a spreadsheet's count of days
        return "date"
    if not whole or high >= 2.0**64:
        return "number"
    padded = high > 99 and any(
        cells.is_text(c.cells) and cells.matches(c.cells[:200], r"0\d{3,}").any() for c in columns
    )
    hinted = bool(_ID_HINT.fullmatch(name))
    return "id" if padded or _are_running(columns, hinted) or _are_drawn(numbers, hinted) else "number"


def _are_running(columns: list[Column], hinted: bool) -> bool:
    """Running numbers lie so close that a measurement would have to repeat values, as birthdays do."""
    count = repeats = steps = 0
    expected = variance = log_chance = 0.0
    for column in columns:
        gaps = np.diff(column.ordered)
        count, repeats = count + len(gaps), repeats + int(np.sum(gaps == 0))
        if not gaps.any() or 4 * np.count_nonzero(gaps) < len(gaps):
            continue
        rises, rows = np.diff(column.numbers), np.diff(column.sample.rows)
        steps += int(np.sum((rises > 0) & (rises <= 10 * rows) if hinted else rises == rows))
        n, usual, length = len(gaps) + 1, np.median(gaps[gaps > 0]), np.ptp(column.sample.rows) + 1
        if gaps.all() and n > 1000 and abs(gaps.sum() / length - 1) < 0.002:  # a sample of a shuffled numbering
            return True
        if hinted or usual * n <= 4 * length:
            slots = np.minimum(gaps, 10 * usual).sum() + 1
            empty = np.exp(-n / slots)  # the occupancy problem: n draws from so many slots
            expected += n + slots * np.expm1(-n / slots)
            variance += slots * empty * (1 - (1 + n / slots) * empty)
            log_chance += np.log1p(-np.arange(min(n, slots)) / slots).sum()  # of no repeat at all
    if not repeats and log_chance < (-6 if hinted else -12):
        return True
    in_order = count >= 8 and steps >= 0.9 * count
    return in_order or (3 * repeats < expected and (expected - repeats) ** 2 > 20 * max(variance, 1))


def _are_drawn(numbers: np.ndarray, hinted: bool) -> bool:
    """Random ids are long, end in any digit, and are spread evenly, which large measurements are not."""
    if np.median(numbers) < (1e4 if hinted else 1e7) or len(values := np.unique(numbers)) < 10:
        return False
    low, high = values[0], values[-1]
    if high < 2**53 and np.mean(values % 10 == 0) > 0.5:
        return False
    if hinted:
        return len(values) > 0.9 * len(numbers) and high < 10 * values[len(values) // 5]
    even = np.abs((values - low) / (high - low) - np.linspace(0, 1, len(values))).max() < 1.8 / len(values) ** 0.5
    all_digits = 8 * low < high < 10 * low and np.log10(high) % 1 > 0.95
    return bool(even and (all_digits or (high > 1e9 and high > 2 * low and len(values) >= 100)))


def _role_of_words(name: str, columns: list[Column], wanted: bool) -> tuple[str, str]:
    words = sum((column.tally(column.words) for column in columns), Counter())
    text, counts = pa.array(list(words), pa.string()), np.array(list(words.values()))

    def share(pattern: str) -> float:
        return float(counts @ cells.matches(text, pattern) / counts.sum())

    # For each file, how many cells are words, and how many are numbers in some notation.
    wordy = np.array([column.words.sum() for column in columns])
    numeric = np.array([len(column.ordered) + column.unread.sum() for column in columns]) - wordy
    numbers = np.unique(np.concatenate([column.ordered for column in columns]))
    whole, mostly_words = np.all(numbers == np.floor(numbers)), np.all((numeric < wordy) | (wordy == 0))
    if not numeric.any() and share(_NUMBER_LIST) == 1:
        return "embedding", "embedding"
    # A spreadsheet turns some numbers into dates, so the target's plain numbers are not overruled.
    if mostly_words and share(dates.PATTERN) > 0.8 and (numeric[0] <= wordy[0] or numbers.min(initial=np.inf) > 1e4):
        return "date", "date"
    if whole and _ID_NAME.fullmatch(name):
        return "id", "category"
    few = whole and len(numbers) <= min(_FEW_NUMBERS, max(2, numeric.sum() / 2))
    if whole and not few and len(words) >= 5 and 10 * wordy.sum() > numeric.sum() and share(_CODE) > 0.8:
        return "id", "category"  # codes, of which some happen to have no letter
    strays = mostly_words and len(numbers) <= len(words) and numeric[0] <= wordy[0] and numeric.sum() <= wordy.sum()
    if strays or (few and (mostly_words or wanted or share(_BOUND) == 1)):
        return _role_of_levels(name, columns, share(r"(\S+ ){4}.*") > 0.5, share(r".*[\d@].*") > 0.5), "category"
    return "number", "number"  # reading it names the word


def _role_of_levels(name: str, columns: list[Column], long: bool, coded: bool) -> str:
    """A category repeats a few values. Ids and free text do not."""
    counts = sum((column.counts for column in columns), Counter())
    total, repeated = counts.total(), sum(column.counts.total() - len(column.counts) for column in columns)
    if len(counts) > 8 and 2 * repeated < total:
        return "text" if long else "id"
    rare = 2 * sum(count for _, count in counts.most_common(MOST_LEVELS)) < total
    if rare and (long or coded or _ID_HINT.fullmatch(name) or 10 * len(counts) > total):
        return "text" if long else "id"
    return "category"
