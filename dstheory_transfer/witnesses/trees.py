"""Turn the testimony about one row into evidence trees."""

import math
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

import dstheory as ds
from dstheory_transfer._checks import in_order
from dstheory_transfer.evidence.masses import frame_of
from dstheory_transfer.witnesses.jury import Terms, Testimony

_USE, _TYPE = ds.Frame(["useful", "misleading"]), ds.Frame(["typical", "atypical"])


class Trial(NamedTuple):
    """The jury's terms, with the rows that they name, by position in the source."""

    terms: Terms
    jurors: np.ndarray
    y: np.ndarray  # of the jurors
    spared: np.ndarray  # the rows that stay only so that their class does


def _support(frame: ds.Frame, label: Hashable, weight: float) -> ds.MassFunction:
    """Shafer's simple support function: under Dempster's rule, weights of evidence for one label add."""
    return ds.MassFunction(frame, {label: -math.expm1(-weight), ...: math.exp(-min(weight, 700))})


def _group(frame: ds.Frame, votes: Iterable[tuple[str, Hashable, float]]) -> ds.EvidenceTree:
    leaves = [ds.EvidenceTree(_support(frame, label, weight), name=name) for name, label, weight in votes]
    return ds.EvidenceTree(leaves or ds.MassFunction(frame, {...: 1}))


def _either(frame: ds.Frame, first: float) -> ds.EvidenceTree:
    return ds.EvidenceTree(ds.MassFunction(frame, dict(zip(frame.labels, (first, 1 - first), strict=True))))


def witness_trees(
    trial: Trial,
    classes: list[Hashable],
    said: Testimony,
    row: int,
    y: int,
    domain: int,
    name_of: Callable[[int], str],
    from_target: Iterable[tuple[str, Hashable, float]],
) -> dict[str, ds.EvidenceTree]:
    """`said` is about this row alone. `from_target` has each evidence's name, class and doubt."""
    terms = trial.terms
    frame, (target, near, probe) = frame_of(in_order(classes)), terms.labels.strengths
    neighbours = zip(said.neighbours, said.neighbour_weights.tolist(), strict=True)
    probed = zip(said.probed, said.probe_weights.tolist(), strict=True)
    label = {
        "its own label": _support(frame, classes[y], terms.labels.label_weights[y]),
        "class shares": ds.MassFunction(frame, dict(zip(classes, softmax(terms.labels.priors), strict=True))),
        "target rows": _group(frame, ((name, c, -target * math.log(doubt)) for name, c, doubt in from_target)),
        "source rows": _group(
            frame, ((name_of(trial.jurors[j]), classes[trial.y[j]], near * w) for j, w in neighbours)
        ),
        "probe": _group(frame, ((f"class {classes[c]}", classes[c], probe * w) for c, w in probed)),
    }
    (towards, away), typical = said.pulls.tolist(), float(said.typical)
    influence = [
        ("benefit of the doubt", "useful", terms.credits[y]),
        ("resemblance", "useful" if typical > 0 else "misleading", abs(typical)),
        ("pulls towards the target", "useful", towards),
        ("pulls away from the target", "misleading", away),
    ]
    trees = {
        "label": ds.EvidenceTree(label),
        "influence": _group(_USE, influence if terms.applied else []),
        "resemblance": _either(_TYPE, expit(typical)),
    }
    if terms.worth[domain] < 1:
        trees["domain"] = _either(_USE, terms.worth[domain])
    if np.isin(row, trial.spared):
        trees["last of its class"] = _either(_USE, 1)
    return {name: ds.EvidenceTree({name: tree})[name] for name, tree in trees.items()}
