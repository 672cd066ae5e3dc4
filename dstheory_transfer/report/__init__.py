"""Show a selection: as one HTML page, in a few lines of text, and on matplotlib axes."""

from dstheory_transfer.report.plots import plot_beta, plot_classes, plot_ignorance, plot_map, plot_plane, plot_reasons
from dstheory_transfer.report.report import Report
from dstheory_transfer.report.wording import findings, gain_lines

__all__ = [
    "Report",
    "findings",
    "gain_lines",
    "plot_beta",
    "plot_classes",
    "plot_ignorance",
    "plot_map",
    "plot_plane",
    "plot_reasons",
]
