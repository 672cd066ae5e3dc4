"""The rules that send each product of masses to an intersection or a union. All three are associative."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from dstheory._masses import Masses
from dstheory._storage.store import fold
from dstheory.errors import TotalConflictError
from dstheory.mass import MassFunction


def conjunctive(sources: Sequence[Masses[Any]]) -> Masses[Any]:
    """Smets (1990): products go to intersections, and conflict stays on ∅."""
    return _fold(sources, union=False, keep_empty=True)


def disjunctive(sources: Sequence[Masses[Any]]) -> Masses[Any]:
    """Dubois and Prade (1986): products go to unions."""
    return _fold(sources, union=True, keep_empty=True)


def dempster(sources: Sequence[Masses[Any]]) -> Masses[Any]:
    """Dempster (1967): the conjunctive rule, with ∅ dropped and the rest rescaled."""
    if len(sources) > 1:
        try:
            return _fold(sources, union=False, keep_empty=False)
        except TotalConflictError as error:
            if not error.rows or len(sources) == 2:
                raise
    # In one last step, which names the rows that fail at any source and not only at the first.
    return conjunctive(sources) & MassFunction(sources[0].frame, {...: 1.0})


def _fold(sources: Sequence[Masses[Any]], union: bool, keep_empty: bool) -> Masses[Any]:
    if any(source._is_batch for source in sources):
        return reduce(lambda a, b: a._product(b, union, keep_empty), sources)
    frame = sources[0].frame
    stores = [m._store if m._frame is frame else m._store_on(frame) for m in sources]
    return sources[0]._wrap(frame, fold(stores, len(frame), union, keep_empty))
