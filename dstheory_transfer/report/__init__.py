"""Pictures of a selection."""

from dstheory_transfer.report.plots import plot_plane, plot_reasons

__all__ = ["plot_plane", "plot_reasons"]
