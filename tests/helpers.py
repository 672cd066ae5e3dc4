"""Random masses, and comparison with the naive version."""

import math

import numpy as np
from hypothesis import strategies as st

import dstheory as ds


def random_sets(rng, labels, count, density=0.5):
    """Distinct, non-empty subsets, Ω among them."""
    sets = {frozenset(labels): None}
    while len(sets) < count:
        if subset := frozenset(x for x in labels if rng.random() < density):
            sets[subset] = None
    return list(sets)


def random_mass(rng, labels, count, density=0.5):
    sets = random_sets(rng, labels, count, density)
    return ds.MassFunction(labels, dict(zip(sets, rng.dirichlet(np.ones(count)), strict=True)))


def random_batch(rng, labels, sets, rows):
    return ds.MassArray(labels, sets, rng.dirichlet(np.ones(len(sets)), rows))


def as_batch(frame, masses, rows=3):
    return ds.MassArray(frame, list(masses), [list(masses.values())] * rows)


def assert_same(ours, expected, relative=1e-12, absolute=0.0):
    """The same focal sets, and each mass right to its own digits."""
    ours = dict(ours.items())
    assert ours.keys() == expected.keys()
    for focal, value in expected.items():
        assert math.isclose(ours[focal], value, rel_tol=relative, abs_tol=absolute + 1e-300), focal


def masses(labels="abcd", omega=True):
    """A Hypothesis strategy. With mass on Ω, no two are in total conflict."""
    weights = st.floats(1e-3, 1) | st.sampled_from([1e-30, 1e-200])
    sets = st.dictionaries(st.frozensets(st.sampled_from(labels), min_size=1), weights, min_size=1, max_size=15)
    return sets.map(lambda m: ds.MassFunction(list(labels), m | ({...: 0.05} if omega else {}), normalize=True))
