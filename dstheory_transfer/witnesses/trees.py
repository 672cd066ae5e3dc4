"""Turn the testimony about one row into evidence trees."""

import math
from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import dstheory as ds
from dstheory_transfer._checks import in_order
from dstheory_transfer.evidence.masses import frame_of
from dstheory_transfer.witnesses.trial import Trial

_USE, _TYPE = ds.Frame(["useful", "misleading"]), ds.Frame(["typical", "atypical"])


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
    row: int,
    domain: int,
    index: pd.Index,
    from_target: Iterable[tuple[str, Hashable, float]],
) -> dict[str, ds.EvidenceTree]:
    """`from_target` has each evidence's name, class and doubt."""
    terms, said, y = trial.terms, trial.testimony, trial.y[row]
    frame, (target, near, probe) = frame_of(in_order(classes)), terms.labels.strengths
    neighbours = zip(trial.jurors[said.neighbours[row]], said.neighbour_weights[row].tolist(), strict=True)
    probed = zip(said.probed[row], said.probe_weights[row].tolist(), strict=True)
    label = {
        "its own label": _support(frame, classes[y], terms.labels.label_weights[y]),
        "class shares": ds.MassFunction(frame, dict(zip(classes, softmax(terms.labels.priors), strict=True))),
        "target rows": _group(frame, ((name, c, -target * math.log(doubt)) for name, c, doubt in from_target)),
        "source rows": _group(
            frame, ((f"source row {index[j]}", classes[trial.y[j]], near * w) for j, w in neighbours)
        ),
        "probe": _group(frame, ((f"class {classes[c]}", classes[c], probe * w) for c, w in probed)),
    }
    (towards, away), typical = said.pulls[row].tolist(), float(said.typical[row])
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
