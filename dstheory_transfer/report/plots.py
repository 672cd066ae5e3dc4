"""Plots that draw on a matplotlib `Axes`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dstheory_transfer.selection import Selection

BLUE, GREY, ORANGE = "#0072b2", "#b8b8b8", "#e69f00"  # distinct with any kind of colour vision
_REASON_COLOURS = {"kept": BLUE, "unfamiliar": "black", "contradicted": ORANGE, "misleading": GREY}


def plot_plane(
    ax: Axes,
    selection: Selection,
    source: tuple[np.ndarray, np.ndarray],
    target: tuple[np.ndarray, np.ndarray],
    lines: Mapping[str, Any] | None = None,
) -> None:
    """Draw kept, dropped and target rows that have two features, with a marker shape for each class.

    ``source`` and ``target`` are each ``(X, y)``. ``lines`` maps a caption to a fitted linear classifier of two
    classes, whose boundary is drawn.
    """
    (X, y), mask = map(np.asarray, source), selection.mask
    groups = [("dropped", GREY, X[~mask], y[~mask]), ("kept", BLUE, X[mask], y[mask]), ("target", ORANGE, *target)]
    classes = np.union1d(y, target[1])
    for name, colour, rows, labels in groups:
        for i, label in enumerate(classes):
            across, up = np.asarray(rows)[np.asarray(labels) == label].T
            ax.scatter(across, up, 14, colour, marker="o^sDvP"[i % 6], linewidths=0, label=None if i else name)
    ax.autoscale_view()
    ax.autoscale(False)
    for i, (caption, model) in enumerate((lines or {}).items()):
        normal = model.coef_[0]
        foot = -model.intercept_[0] * normal / (normal @ normal)
        ends = tuple(foot), (foot[0] - normal[1], foot[1] + normal[0])
        ax.axline(*ends, color="black", linestyle=("--", "-", ":")[i % 3], label=caption)
    ax.set_aspect("equal")
    ax.legend(loc="lower right")


def plot_reasons(ax: Axes, selection: Selection, groups: Any) -> None:
    """Draw a bar for each value in ``groups``, which has one for each source row, split by the rows' reasons."""
    names, codes = np.unique(groups, return_inverse=True)
    left = np.zeros(len(names))
    for reason, colour in _REASON_COLOURS.items():
        if (counts := np.bincount(codes[selection.reason == reason], minlength=len(names))).any():
            ax.barh(names.astype(str), counts, left=left, color=colour, label=reason)
            left += counts
    ax.set(xlabel="source rows")
    ax.legend()
