"""Put a run's target, rule and outcome into words."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dstheory.errors import listing
from dstheory_transfer.cli.reading import Reader
from dstheory_transfer.selection import Selection
from dstheory_transfer.selector import ReliableInstanceSelector

_COUNT, _MEAN = "{:,}", "{:.3f}"
_TOTALS = {"rows": _COUNT, "kept": _COUNT, "share_kept": "{:.1%}", "unfamiliar": _COUNT}
_BY_IGNORANCE = _TOTALS | {"ignorance": _MEAN, "conflict": _MEAN}
_BY_WITNESSES = _TOTALS | {"contradicted": _COUNT, "misleading": _COUNT, "reliability": _MEAN}


def of_target(target: Reader) -> str:
    (rows, width), classes = (
        target.X.shape,
        sorted(set(target.y), key=lambda name: (name.isdigit() and len(name), name)),
    )
    features = f" ({listing(target.features)})" if target.features else ""
    return (
        f"{rows:,} rows in {len(classes):,} classes ({listing(classes)}), {width:,} features{features}, "
        f"labels in {target.label!r}"
    )


def of_rule(selector: ReliableInstanceSelector) -> str:
    beta = "from the data" if selector.beta is None else f"{selector.beta:g}"
    gamma = f"{selector.gamma_:.3g} from the data" if selector.gamma is None else f"{selector.gamma:g}"
    rule = "default" if selector.rule == "default" else "as published"
    return f"{rule}, with beta {beta}, gamma {gamma} and {selector.n_evidence} evidences"


def of_domains(selections: Sequence[Selection], formats: dict[str, str] = _BY_IGNORANCE) -> str:
    """Return a table with a line for each domain, the most reliable first."""
    table = pd.concat([selection.by_domain() for selection in selections])
    table = table.sort_values("reliability", ascending=False, kind="stable").reset_index(names="domain")
    means = {column: f"mean {column}" for column, text in formats.items() if text == _MEAN}
    return table.to_string(
        index=False,
        columns=["domain", *formats],
        header=["domain", *((means | {"share_kept": "share"}).get(column, column) for column in formats)],
        formatters={column: text.format for column, text in formats.items()},
    )


def of_default(selection: Selection) -> str:
    """Return the table of a selection by the default rule, and under it what decided."""
    if not selection.witnesses(0):
        return (
            f"{of_domains([selection])}\nwithout source labels, ignorance alone decided, at beta {selection.beta:.3g}"
        )
    return "\n".join([of_domains([selection], _BY_WITNESSES), *findings(selection)])


def findings(selection: Selection) -> list[str]:
    """Return a line each on useless domains, the guard and wrong labels, for a labelled source."""
    domains, lines = selection.by_domain(), []
    firsts = selection.to_frame()["domain"].reset_index(drop=True).drop_duplicates()
    if useless := [domain for row, domain in firsts.items() if "domain" in selection.witnesses(row)]:
        lines.append(f"dropped as useless: {', '.join(useless)}, whose labels hardly agree with the target")
    lines.append(f"guard: {_guard(selection, domains['misleading'].drop(useless).any())}")
    if domains["contradicted"].any():
        classes = selection.by_class()
        noise = np.average(classes["noise"], weights=classes["rows"])
        lines.append(f"labels: an estimated {noise:.1%} are wrong{' in the other sources' * bool(useless)}")
    return lines


def _guard(selection: Selection, dropped: bool) -> str:
    if np.isnan(selection.shift):
        return "too few classes to compare source and target, so misleading rows were not sought"
    if np.isnan(selection.gain):
        return "no measurable shift between source and target, so misleading rows were not sought"
    outcome = "misleading rows were dropped" if dropped else "dropping misleading rows was tried, with no clear gain"
    return f"{outcome} (in standard errors, the shift is {selection.shift:.1f} and the gain {selection.gain:.1f})"
