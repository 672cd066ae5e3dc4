"""Axes and paths for the page's charts. Places are in percent of a chart, so that it fits any width."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np


class Axis:
    """Spans some values with a few round ticks, which are at least `finest` apart."""

    def __init__(self, values: Iterable[float], finest: float = 1e-3) -> None:
        low, high = min(values := list(values)), max(values)
        rough = max((high - low) / 4, finest)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= 0.8 * rough)
        first = math.floor(low / step)
        self.ticks = step * np.arange(first, max(math.ceil(high / step), first + 1) + 1)

    def across(self, values: Any) -> Any:
        return np.round(100 * (values - self.ticks[0]) / np.ptp(self.ticks), 2)

    def down(self, values: Any) -> Any:
        return np.round(100 - self.across(values), 2)


def line(x: np.ndarray, y: np.ndarray, axis: Axis) -> str:
    """`x` runs from 0 to 1."""
    return "M" + " ".join(f"{100 * across:.4g},{down:g}" for across, down in zip(x, axis.down(y), strict=True))


def bars(edges: np.ndarray, tops: np.ndarray, axis: Axis) -> str:
    return line(edges.repeat(2), np.r_[0, tops.repeat(2), 0], axis)


def dots(places: Iterable[Iterable[float]]) -> str:
    """Lines of no length, which are drawn as their caps and so stay round in a stretched chart."""
    return "".join(f"M{across:.4g},{down:.4g}h0" for across, down in places)


def short(count: float) -> str:
    size, letter = next(pair for pair in ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, "")) if max(count, 1) >= pair[0])
    return f"{count / size:g}{letter}"
