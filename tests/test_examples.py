"""The examples run, and the paper's Gaussian experiment comes out as they say."""

import runpy

import numpy as np
import pytest
from conftest import ROOT
from sklearn.linear_model import LogisticRegression

from dstheory_transfer import ReliableInstanceSelector
from dstheory_transfer.datasets import make_gaussians


@pytest.mark.parametrize(
    ("name", "printed", "saved"),
    [("gaussians", "equal spreads: all rows", ["gaussians.png"]), ("sensor_fusion", "car: belief 0.59", [])],
)
def test_an_example_runs(name, printed, saved, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    assert printed in capsys.readouterr().out
    assert [path.name for path in tmp_path.iterdir()] == saved


def points_gained(task):
    X, y, X_target, y_target, X_test, y_test = task
    mask = ReliableInstanceSelector.as_published().fit(X_target, y_target).select(X).mask
    before, after = (LogisticRegression().fit(X[rows], y[rows]).score(X_test, y_test) for rows in (slice(None), mask))
    return 100 * (after - before)


def test_selection_helps_where_the_boundary_is_curved():
    assert min(points_gained(make_gaussians(seed)) for seed in range(10)) > 4


def test_selection_gains_nothing_where_the_boundary_is_straight():
    assert abs(np.mean([points_gained(make_gaussians(seed, equal_spreads=True)) for seed in range(10)])) < 2
