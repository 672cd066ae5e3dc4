"""Choose which source rows to train on, given a few labelled target rows, with an evidence tree for each row."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dstheory_transfer.classifier import TransferClassifier
    from dstheory_transfer.misgivings import ScaleWarning, SelectionWarning
    from dstheory_transfer.sampler import ReliableInstanceSampler
    from dstheory_transfer.selection import Selection
    from dstheory_transfer.selector import ReliableInstanceSelector
    from dstheory_transfer.splitter import TargetKFold
    from dstheory_transfer.tables.preparer import TablePreparer

__all__ = [
    "ReliableInstanceSampler",
    "ReliableInstanceSelector",
    "ScaleWarning",
    "Selection",
    "SelectionWarning",
    "TablePreparer",
    "TargetKFold",
    "TransferClassifier",
]

_HOMES = {
    "ReliableInstanceSampler": "sampler",
    "ReliableInstanceSelector": "selector",
    "ScaleWarning": "misgivings",
    "Selection": "selection",
    "SelectionWarning": "misgivings",
    "TablePreparer": "tables.preparer",
    "TargetKFold": "splitter",
    "TransferClassifier": "classifier",
}


def __getattr__(name: str) -> Any:
    # On first use, so that the command's --help does not wait for scikit-learn.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
