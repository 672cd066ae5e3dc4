"""What a mass function and a batch of them have in common: queries, discounting and the two operators."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeVar, overload

import numpy as np

from dstheory._floats import Number, join
from dstheory._storage.checks import real_array
from dstheory._storage.family import Family
from dstheory._storage.store import Store, moved, product
from dstheory._storage.table import Table, split_array
from dstheory.frame import Frame

if TYPE_CHECKING:
    from dstheory.array import MassArray

Value = TypeVar("Value", float, np.ndarray)
Kind = Literal["mass", "belief", "plausibility", "commonality", "implicability"]


class Masses(Generic[Value]):
    """The base of `MassFunction`, whose queries give a float, and `MassArray`, whose queries give one for each row."""

    __slots__ = ("_frame", "_store")
    __array_ufunc__ = None  # so that NumPy does not take `array & masses` apart

    _frame: Frame
    _store: Store
    _is_batch = False

    @classmethod
    def _wrap(cls, frame: Frame, store: Store) -> Self:
        raise NotImplementedError

    def _result(self, column: np.ndarray) -> Value:
        raise NotImplementedError

    @property
    def frame(self) -> Frame:
        """The frame of discernment."""
        return self._frame

    @property
    def ignorance(self) -> Value:
        """m(Ω): the mass that is committed to nothing."""
        return self._mass(self._frame._full)

    def mass(self, subset: Any) -> Value:
        """Return m(A): the mass on exactly this subset."""
        return self._mass(self._frame._mask(subset))

    def _mass(self, mask: int) -> Any:
        store = self._store
        return float(store.get(mask, 0.0)) if isinstance(store, dict) else self._result(store.mass(mask))

    def belief(self, subset: Any) -> Value:
        r"""Return :math:`bel(A) = \sum_{\emptyset \ne B \subseteq A} m(B)`: the mass that supports the subset."""
        full, store = self._frame._full, self._store
        outside = full ^ self._frame._mask(subset)
        if isinstance(store, dict):
            return _total([v for focal, v in store.items() if focal and not focal & outside])
        return self._result(store.total(store.family.meeting(full) & ~store.family.meeting(outside)))

    def plausibility(self, subset: Any) -> Value:
        r"""Return :math:`pl(A) = \sum_{B \cap A \ne \emptyset} m(B)`: the mass that does not rule the subset out."""
        mask, store = self._frame._mask(subset), self._store
        if isinstance(store, dict):
            return _total([v for focal, v in store.items() if focal & mask])
        return self._result(store.total(store.family.meeting(mask)))

    def commonality(self, subset: Any) -> Value:
        r"""Return :math:`q(A) = \sum_{B \supseteq A} m(B)`: the mass that is free to move to any label in A."""
        mask, store = self._frame._mask(subset), self._store
        if isinstance(store, dict):
            return _total([v for focal, v in store.items() if focal & mask == mask])
        return self._result(store.total(store.family.containing(mask)))

    def discount(self, *, rate: Any = None, reliability: Any = None) -> Self:
        r"""Weaken a source that may be wrong (Shafer, 1976).

        .. math:: {}^\alpha m = (1 - \alpha)\, m + \alpha\, m_\Omega

        Parameters
        ----------
        rate : float
            α, in [0, 1]: 0 changes nothing, and 1 leaves total ignorance. A batch also takes one for each row.
        reliability : float
            1 − α. Give exactly one of the two.
        """
        if (rate is None) == (reliability is None):
            raise TypeError("discount takes exactly one of rate= and reliability=")
        name, given = ("rate", rate) if reliability is None else ("reliability", reliability)
        frame, masks = self._frame, (self._frame._full, 0) if reliability is None else (0, self._frame._full)
        # Discounting is the disjunctive rule with {∅: reliability, Ω: rate}.
        weights: Store
        if isinstance(given, float) or np.ndim(given) == 0:
            share = check_share(given, name)
            weights = {mask: join(v, 0) for mask, v in zip(masks, (share, 1 - share), strict=True) if v}
        else:
            shares = real_array(given, name)
            if not (self._is_batch and shares.shape == (len(self._store),)):
                raise ValueError(f"{name} must be one number, or one for each row of a batch; got shape {shares.shape}")
            for outside in shares[~((shares >= 0) & (shares <= 1))][:1].tolist():
                check_share(outside, name)
            weights = Table.from_scaled(Family.of(len(frame), masks), *split_array(np.c_[shares, 1 - shares]))
        return self._wrap(frame, product(self._store, weights, len(frame), True, True))

    def to_dense(self, kind: Kind = "mass") -> np.ndarray:
        """Return a set function as a vector indexed by bitmask, with bit i for label i. A batch gives a row each.

        ``kind`` is ``"mass"``, ``"belief"``, ``"plausibility"``, ``"commonality"`` or ``"implicability"``
        (belief plus m(∅)). A frame of over 26 labels is refused. A plausibility is found by subtraction, so one
        under 1e-15 may read as 0; :meth:`plausibility` keeps its digits.
        """
        from dstheory.transforms import to_dense

        return to_dense(self, kind)

    @classmethod
    def from_dense(cls, frame: Frame, vector: Any, kind: Kind = "mass", *, normalize: bool = False) -> Self:
        """Undo :meth:`to_dense`. With ``normalize``, the masses are rescaled to a sum of 1."""
        from dstheory.transforms import from_dense

        return from_dense(cls, frame, vector, kind, normalize)

    @overload
    def __and__(self, other: Masses[float]) -> Self: ...
    @overload
    def __and__(self, other: Masses[np.ndarray]) -> MassArray: ...
    def __and__(self, other: Masses[Any]) -> Any:
        """Dempster's rule."""
        return self._product(other, False, False) if isinstance(other, Masses) else NotImplemented

    @overload
    def __or__(self, other: Masses[float]) -> Self: ...
    @overload
    def __or__(self, other: Masses[np.ndarray]) -> MassArray: ...
    def __or__(self, other: Masses[Any]) -> Any:
        """The disjunctive rule."""
        return self._product(other, True, True) if isinstance(other, Masses) else NotImplemented

    def _product(self, other: Masses[Any], union: bool, keep_empty: bool) -> Masses[Any]:
        frame, owner = self._frame, other if other._is_batch else self
        if self._is_batch:
            check_same_rows(self, other)
        theirs = other._store if other._frame is frame else other._store_on(frame)
        return owner._wrap(frame, product(self._store, theirs, len(frame._labels), union, keep_empty))

    def _store_on(self, frame: Frame) -> Store:
        """Align by label with a frame that may list the labels in another order."""
        if frame is self._frame or frame == self._frame:
            return self._store
        return moved(self._store, frame._positions_of(self._frame))


def check_same_rows(a: Masses[Any], b: Masses[Any]) -> None:
    if a._is_batch and b._is_batch and len(a._store) != len(b._store):
        raise ValueError(f"batches are combined row by row, but these have {len(a._store)} and {len(b._store)} rows")


def check_share(value: Any, name: str) -> float:
    if not isinstance(value, float) and np.ndim(value):
        raise ValueError(f"{name} must be one number, got {value!r}")
    share = value if isinstance(value, float) else float(real_array(value, name))
    if not 0 <= share <= 1:
        raise ValueError(f"{name} must lie between 0 and 1, got {value!r}")
    return share


def _total(masses: list[Number]) -> Any:
    """Rounding never takes a sum past 1."""
    return min(float(sum(masses, 0.0)), 1.0)
