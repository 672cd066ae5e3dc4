"""Pictures of a selection."""

from dstheory_transfer.report.plots import plot_ignorance, plot_plane

__all__ = ["plot_ignorance", "plot_plane"]
