"""Copies and groups of held-out target rows are kept out of training, however they are written."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier

from dstheory_transfer import ReliableInstanceSelector, TargetKFold, TransferClassifier
from dstheory_transfer.copies import copies_of

RNG = np.random.default_rng(0)
T, NOISE = RNG.normal(size=(80, 40)), RNG.integers(2, size=80)  # only a row's twin can tell its label


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda X: X * 1e300, lambda X: X * 1e-300])
@pytest.mark.parametrize("rounded", [T, T.astype(np.float32), T.round(6)])
def test_a_rounded_copy_is_a_copy_and_a_near_row_is_not(form, rounded):
    numbers = copies_of(form(np.r_[T, rounded, T + 0.01]), np.arange(80))
    assert np.array_equal(numbers[:80], numbers[80:160])
    assert len(set(numbers)) == 160


def test_rows_that_are_equal_by_chance_are_no_copies():
    numbers = copies_of(np.random.default_rng(0).integers(2, size=(500, 4)), np.arange(50))
    assert np.bincount(numbers)[numbers[:50]].max() == 1


@pytest.mark.parametrize("domain", [1, -1])
def test_copies_do_not_make_the_classifier_sure_of_noise(domain):
    X, y, domains = np.r_[T, T], np.r_[NOISE, NOISE], np.repeat([domain, -1], 80)
    model = TransferClassifier(KNeighborsClassifier(1)).fit(X, y, sample_domain=domains)
    assert model.predict_proba(T[::-1] + T).max() < 0.75


def gain(X, **groups):
    selection = ReliableInstanceSelector().fit(T, NOISE).select(np.tile(X, (4, 1)), np.tile(NOISE, 4))
    return selection.report(**groups).appraisal.over_target


def test_rounded_copies_earn_no_gain():
    assert gain(T.astype(np.float32)).low < 0


def test_groups_match_whatever_their_type():
    near, people = T + np.random.default_rng(1).normal(0, 0.1, T.shape), [*range(79), "unknown"]
    written = [f"{person}" for person in people] * 4
    assert gain(near).low > 0 > gain(near, target_groups=people, source_groups=written).low
    cv = TargetKFold(sample_domain=np.repeat([-1, 1], 80))
    for train, test in cv.split(np.r_[T, near], np.r_[NOISE, NOISE], people + written[:80]):
        assert not np.isin(test + 80, train).any()


def test_half_floats_beside_sparse_rows_get_a_report():
    selection = ReliableInstanceSelector().fit(T.astype(np.float16), NOISE).select(sparse.csr_array(T + 1), NOISE)
    assert selection.report().summary()["gain"]["held_out"] == 80
