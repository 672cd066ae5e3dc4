"""Turn the cells of Arrow tables into features and classes, the same way for every domain."""

from dstheory_transfer.tables.cells import keys
from dstheory_transfer.tables.classes import ClassNames
from dstheory_transfer.tables.columns import Sample
from dstheory_transfer.tables.findings import Finding
from dstheory_transfer.tables.names import find_column, find_label
from dstheory_transfer.tables.preparation import Preparation

# `preparer.TablePreparer` is left out, since it alone needs scikit-learn.
__all__ = ["ClassNames", "Finding", "Preparation", "Sample", "find_column", "find_label", "keys"]
