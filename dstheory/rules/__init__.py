"""Combination rules, by name."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, overload

import numpy as np

from dstheory._masses import Masses
from dstheory.array import MassArray
from dstheory.mass import MassFunction
from dstheory.rules import conjunctive

__all__ = ["combine", "conflict"]

Rule = Callable[[Sequence[Masses[Any]]], Masses[Any]]

_RULES: dict[str, Rule] = {
    rule.__name__: rule for rule in (conjunctive.dempster, conjunctive.conjunctive, conjunctive.disjunctive)
}


def rule_named(name: str) -> Rule:
    if not isinstance(name, str) or name not in _RULES:
        raise ValueError(f"rule must be one of {', '.join(map(repr, _RULES))}; got {name!r}")
    return _RULES[name]


@overload
def combine(masses: Iterable[MassFunction], rule: str = ...) -> MassFunction: ...  # type: ignore[overload-overlap]
@overload
def combine(masses: Iterable[MassFunction | MassArray], rule: str = ...) -> MassArray: ...
def combine(masses: Iterable[Any], rule: str = "dempster") -> Any:
    r"""Combine any number of independent sources.

    Each choice of one focal set :math:`X_i` from each source has the weight :math:`\prod_i m_i(X_i)`, and the rule
    says where that weight goes:

    ``"dempster"``
        to :math:`\bigcap_i X_i`; then ∅ is dropped and the rest is rescaled to 1. All sources are reliable.
    ``"conjunctive"``
        to :math:`\bigcap_i X_i`, so that the conflict stays on ∅.
    ``"disjunctive"``
        to :math:`\bigcup_i X_i`. At least one source is reliable.

    Parameters
    ----------
    masses : iterable of MassFunction or MassArray
        Sources on the same labels, in any order of labels. Batches are combined row by row.
    rule : str

    Returns
    -------
    MassFunction or MassArray
        On the first source's frame; a batch if any source is one.

    Raises
    ------
    TotalConflictError
        Under Dempster's rule, if no mass at all survives.

    Examples
    --------
    >>> yes, no = (MassFunction(["yes", "no"], {answer: 0.9, ...: 0.1}) for answer in ("yes", "no"))
    >>> round(combine([yes] * 5000 + [no] * 5000)["no"], 9)
    0.5
    """
    if isinstance(masses, MassFunction) or isinstance(rule, Masses):
        raise TypeError("combine takes a list of sources, as in combine([a, b])")
    apply, sources = rule_named(rule), list(masses)
    if not sources:
        raise ValueError("there is nothing to combine: give at least one mass function")
    for source in sources:
        if not isinstance(source, Masses):
            raise TypeError(f"each source must be a MassFunction or a MassArray, got a {type(source).__name__}")
    return apply(sources)


@overload
def conflict(*masses: MassFunction) -> float: ...  # type: ignore[overload-overlap]
@overload
def conflict(*masses: MassFunction | MassArray) -> np.ndarray: ...
def conflict(*masses: Any) -> Any:
    r"""Return the degree of conflict κ: the mass that the conjunctive rule gives ∅. A batch gives one for each row.

    .. math:: \kappa = \sum_{X_1 \cap \dots \cap X_n = \emptyset} \prod_i m_i(X_i)

    Examples
    --------
    >>> yes, no = (MassFunction(["yes", "no"], {answer: 0.5, ...: 0.5}) for answer in ("yes", "no"))
    >>> conflict(yes, no)
    0.25
    """
    return combine(masses, "conjunctive")._mass(0)
