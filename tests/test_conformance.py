"""The worked cases in ../shared/conformance, for each operation that the library has."""

import json

import pytest

import dstheory as ds

OPERATIONS = {
    "dempster": lambda inputs: ds.combine(inputs),
    "conjunctive": lambda inputs: ds.combine(inputs, "conjunctive"),
    "disjunctive": lambda inputs: ds.combine(inputs, "disjunctive"),
    "conflict": lambda inputs: ds.conflict(*inputs),
    "discount": lambda inputs, rate: inputs[0].discount(rate=rate),
    "belief": lambda inputs: inputs[0].belief,
    "plausibility": lambda inputs: inputs[0].plausibility,
    "commonality": lambda inputs: inputs[0].commonality,
}


@pytest.mark.parametrize("op", OPERATIONS)
def test_cases(shared, op):
    cases = [c for c in json.loads((shared / "conformance/cases.json").read_text("utf-8")) if c["op"] == op]
    assert cases
    for case in cases:
        frame, expected = ds.Frame(case["frame"]), case["expected"]
        inputs = [ds.MassFunction(frame, {tuple(focal): v for focal, v in mass}) for mass in case["inputs"]]
        result = OPERATIONS[op](inputs, **case["params"])
        if isinstance(result, ds.MassFunction):
            listed = dict.fromkeys(result, 0) | {frozenset(focal): v for focal, v in expected}
            result, expected = [result[focal] for focal in listed], list(listed.values())
        elif callable(result):
            result, expected = [result(subset) for subset, _ in expected], [v for _, v in expected]
        assert result == pytest.approx(expected, abs=case["tol"]), case["id"]
