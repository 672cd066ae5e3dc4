"""Dempster–Shafer belief functions: frames, masses, combination rules and evidence trees."""

from dstheory.array import MassArray
from dstheory.errors import TotalConflictError
from dstheory.frame import Frame
from dstheory.mass import MassFunction
from dstheory.rules import combine, conflict
from dstheory.tree import EvidenceTree

__version__ = "0.1.0"

__all__ = ["EvidenceTree", "Frame", "MassArray", "MassFunction", "TotalConflictError", "combine", "conflict"]
