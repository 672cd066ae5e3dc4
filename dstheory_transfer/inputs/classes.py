"""Match class labels between files, whichever type each file's reader gave them."""

import re
from typing import Any

import numpy as np

from dstheory.errors import listing
from dstheory_transfer import _checks
from dstheory_transfer.inputs.cells import folded_label

_WHOLE = re.compile(r"([+-]?\d{1,99})(?:[.,]0+)?")


class ClassNames:
    """One name, as text, for each class in the target and the sources. `y_target` has the target's rows' names."""

    def __init__(self, y_target: np.ndarray) -> None:
        self._known: dict[str, str | int] = {}  # each name, with its meaning
        self.y_target, self._in_target = self._named(y_target)

    def of_source(self, y: np.ndarray) -> np.ndarray:
        """Return the name of each row's class."""
        named, names = self._named(y)
        if set(names).isdisjoint(self._in_target):
            raise ValueError(
                f"none of its labels ({listing(names)}) is one of the target's ({listing(self._in_target)})"
            )
        return named

    def _named(self, y: np.ndarray) -> tuple[np.ndarray, list[str]]:
        codes, labels = _checks.as_codes(y, len(y), "y")
        meanings = {text: _meaning(text) for text in map(_text, labels)}
        # An exact match comes first, so that arrays which tell "A" from "a" keep both.
        alike = {meaning: name for name, meaning in self._known.items() if name not in meanings}
        names = [text if text in self._known else alike.get(meanings[text], text) for text in map(_text, labels)]
        self._known |= {name: _meaning(name) for name in names}
        return np.array(names, object)[codes], sorted(set(names))


def _text(label: Any) -> str:
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    return str(int(label) if isinstance(label, float) else label)


def _meaning(text: str) -> str | int:
    text = folded_label(text)
    return int(whole[1]) if (whole := _WHOLE.fullmatch(text)) else {"false": 0, "true": 1}.get(text, text)
