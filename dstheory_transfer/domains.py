"""Read skada's convention for stacked rows: `sample_domain`, and the label that marks a row as having none."""

from typing import Any

import numpy as np

from dstheory_transfer import _checks

SAMPLE_DOMAIN = "where d is negative for each target row, and 0 or more for each source row"
_MASK = -1  # what skada writes over a label


def as_domains(sample_domain: Any, rows: int, name: str = "sample_domain", needs_target: bool = True) -> np.ndarray:
    """Return each row's domain, negative for the target. Without `sample_domain`, every row is a target row."""
    if sample_domain is None:
        return np.full(rows, -1)
    codes, domains = _checks.as_codes(sample_domain, rows, name)
    for domain in domains:
        if isinstance(domain, bool) or not isinstance(domain, int | float) or not float(domain).is_integer():
            raise ValueError(
                f"{name} must hold whole numbers, negative for the target and 0 or more for a source; got {domain!r}"
            )
    if needs_target and min(domains, default=0) >= 0:
        raise ValueError(f"{name} marks no target row; give the target's rows a negative number, such as -1")
    return np.array(domains, np.int64)[codes]


def labelled_rows(codes: np.ndarray, labels: list[Any], domains: np.ndarray, unlabelled: Any) -> np.ndarray:
    """Return the positions of the rows that have a label. `codes` are positions in `labels`."""
    if not (unlabelled is None or np.isscalar(unlabelled)):
        raise ValueError(f"unlabelled must be one label, None or 'auto', got {unlabelled!r}")
    mark = _MASK if unlabelled == "auto" else unlabelled
    if mark not in labels:
        return np.arange(len(codes))
    marked = codes == labels.index(mark)
    if marked[domains < 0].all():
        raise ValueError(
            f"no labelled target row is left: each has the label {mark!r}. skada masks the target's labels, in place; "
            "pack afresh with mask_target_labels=False, and use scikit-learn's make_pipeline for make_da_pipeline. "
            "If it is a class, set unlabelled=None"
        )
    if unlabelled != "auto":
        return np.flatnonzero(~marked)
    if doubt := _why_a_mask(marked, len(labels), domains):
        raise ValueError(
            f"the label -1 may be skada's mark for a row without a label, since {doubt}; "
            f"set unlabelled=-1 to leave those {marked.sum():,} rows out, or unlabelled=None if -1 is a class"
        )
    return np.arange(len(codes))


def _why_a_mask(marked: np.ndarray, labels: int, domains: np.ndarray) -> str | None:
    """skada masks whole domains, and people mask some target rows. Neither would leave a single class."""
    if len(whole := np.setdiff1d(domains[marked], domains[~marked])):
        return f"every row of domain {whole[0]} has it"
    return "no source row has it" if labels > 2 and not marked[domains >= 0].any() else None
