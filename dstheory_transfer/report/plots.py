"""Plots that draw on a matplotlib `Axes`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dstheory_transfer.selection import Selection

BLUE, GREY, ORANGE = "#0072b2", "#b8b8b8", "#e69f00"  # distinct with any kind of colour vision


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


def plot_ignorance(ax: Axes, selection: Selection, groups: Any = None, beta: float | None = None) -> None:
    """Draw a histogram of m(Ω), with a colour for each value in ``groups`` (by default the reasons), and the cut β."""
    groups = np.asarray(selection.reason if groups is None else groups)
    bins = np.histogram_bin_edges(selection.ignorance, 40).tolist()
    for name in np.unique(groups):
        ax.hist(selection.ignorance[groups == name], bins, alpha=0.7, label=str(name))
    if beta is not None:
        ax.axvline(beta, color="black", linestyle="--", label=f"β = {beta:g}")
    ax.set(xlabel="ignorance, m(Ω)", ylabel="source rows")
    ax.legend()
