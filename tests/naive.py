"""Slow, obvious versions of what the packages do fast. A mass is a dict from frozenset to number."""

from collections import defaultdict
from fractions import Fraction

import numpy as np


def exact(mass):
    return {focal: Fraction(value) for focal, value in dict(mass.items()).items()}


def combine(masses, rule="dempster"):
    result = masses[0]
    for mass in masses[1:]:
        products = defaultdict(int)
        for a, x in result.items():
            for b, y in mass.items():
                products[a | b if rule == "disjunctive" else a & b] += x * y
        result = products
    result = {focal: value for focal, value in result.items() if value and (focal or rule != "dempster")}
    total = sum(result.values())
    return {focal: value / total for focal, value in result.items()}


SET_FUNCTIONS = {
    "mass": lambda focal, subset: focal == subset,
    "belief": lambda focal, subset: focal and focal <= subset,
    "plausibility": lambda focal, subset: focal & subset,
    "commonality": lambda focal, subset: focal >= subset,
    "implicability": lambda focal, subset: focal <= subset,
}


def set_function(mass, kind, subset):
    return sum(value for focal, value in mass.items() if SET_FUNCTIONS[kind](focal, frozenset(subset)))


def power_set(labels):
    return [frozenset(x for i, x in enumerate(labels) if mask >> i & 1) for mask in range(2 ** len(labels))]


def discount(mass, rate, labels):
    result = defaultdict(int, {focal: (1 - rate) * value for focal, value in mass.items()})
    result[frozenset(labels)] += rate
    return {focal: value for focal, value in result.items() if value}


def paper(X_source, X_target, y_target, gamma=0.7, n_evidence=5, prefer=None):
    """The paper's equations in float64. Returns each source row's picks, m(Ω) and conflict among classes.

    Where Eq. 5 differs only in its last bits, the order of its sums decides. There, the picks in `prefer` win.
    """
    T, y = np.asarray(X_target, float), np.asarray(y_target)

    def kernel(x):  # Eq. 6
        return np.exp(-gamma * ((T - x) ** 2).sum(axis=1))

    between, results = np.array([kernel(e) for e in T]), []
    for row, x in enumerate(np.asarray(X_source, float)):
        K, picks = kernel(x), []
        for step in range(min(n_evidence, len(T))):
            sets = np.array([[*picks, e] for e in range(len(T)) if e not in picks])
            f = 1 - 2 * K[sets].mean(axis=1) + between[sets[:, :, None], sets[:, None, :]].mean(axis=(1, 2))  # Eq. 5
            if prefer is not None:
                f[sets[:, -1] == prefer[row, step]] -= 1e-15
            picks = sets[f.argmin()].tolist()
        doubts = np.maximum(1 - np.exp(-(2 - 2 * K[picks])), 1e-12)  # Eqs. 11–13
        omega = np.array([doubts[y[picks] == label].prod() for label in np.unique(y[picks])])  # Eq. 15
        kappa = sum((1 - omega[k]) * np.delete(omega, k).prod() for k in range(len(omega))) + omega.prod()  # Eq. 18
        results.append((picks, omega.prod() / kappa, 1 - kappa))  # Eq. 16
    return tuple(map(np.array, zip(*results, strict=True)))
