"""Evidence trees: sources combined in named groups."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from html import escape
from typing import TYPE_CHECKING, Any

from dstheory._masses import Masses, check_same_rows, check_share
from dstheory.errors import TotalConflictError, listing
from dstheory.frame import Frame
from dstheory.rules import combine, conflict, rule_named

if TYPE_CHECKING:
    import networkx as nx

_SHOWN_NODES = 200


class EvidenceTree:
    """Sources combined in named groups, with a rule and a discount for each group. It is immutable.

    Every node is an ``EvidenceTree``, the leaves too: ``tree["sensors"]["radar"]`` finds one by name, and
    ``tree.children`` by position. Masses are computed when they are first read, and kept.

    Parameters
    ----------
    children : mapping from name to child, iterable of children, or one mass
        Each child is a :class:`MassFunction`, a :class:`MassArray` or a tree. One bare mass makes a leaf,
        which is how a single source gets a discount of its own.
    name : hashable, optional
    rule : str
        How the children are combined; see :func:`combine`.
    discount : float
        The rate at which this node's mass is discounted, after its children are combined.

    Examples
    --------
    >>> from dstheory import MassFunction
    >>> radar, lidar, camera = (MassFunction(["car", "bus"], {x: 0.5, ...: 0.5}) for x in ("car", "car", "bus"))
    >>> sensors = EvidenceTree({"radar": radar, "lidar": lidar}, discount=0.2)
    >>> print(EvidenceTree({"sensors": sensors, "camera": camera}, name="vehicle"))
    vehicle [dempster, conflict 0.3]  {car}: 0.428571, {bus}: 0.285714, Ω: 0.285714
    ├── sensors [dempster, conflict 0, discount 0.2]  {car}: 0.6, Ω: 0.4
    │   ├── radar  {car}: 0.5, Ω: 0.5
    │   └── lidar  {car}: 0.5, Ω: 0.5
    └── camera  {bus}: 0.5, Ω: 0.5
    """

    __slots__ = ("_children", "_conflict", "_discount", "_mass", "_name", "_rule", "_sample", "_source")

    def __init__(
        self,
        children: Mapping[Any, Any] | Iterable[Any] | Masses[Any],
        *,
        name: Hashable = None,
        rule: str = "dempster",
        discount: float = 0.0,
    ):
        rule_named(rule)
        self._name, self._rule, self._discount = name, rule, check_share(discount, "discount")
        self._mass: Any = None
        self._conflict: Any = None
        self._source = children if isinstance(children, Masses) else None
        self._children: tuple[EvidenceTree, ...] = ()
        if isinstance(children, Masses):
            self._sample: Masses[Any] = children
            return
        if isinstance(children, EvidenceTree):
            raise TypeError("children must be a list or a dict, as in EvidenceTree([tree])")
        named = children.items() if isinstance(children, Mapping) else ((None, child) for child in children)
        self._children = tuple(_node(child, key) for key, child in named)
        if not self._children:
            raise ValueError("a tree needs at least one child")
        # One leaf, a batch if there is any, stands for the subtree when frames and rows are checked.
        samples = [child._sample for child in self._children]
        self._sample = next((m for m in samples if m._is_batch), samples[0])
        for sample in samples:
            check_same_rows(self._sample, sample)
            if sample.frame is not self._sample.frame:
                self._sample.frame._positions_of(sample.frame)

    @property
    def name(self) -> Hashable:
        """The node's name, or None."""
        return self._name

    @property
    def rule(self) -> str:
        """The rule that combines the children."""
        return self._rule

    @property
    def discount(self) -> float:
        """The rate at which the node's mass is discounted."""
        return self._discount

    @property
    def children(self) -> tuple[EvidenceTree, ...]:
        """The child nodes, in order; none for a leaf."""
        return self._children

    @property
    def frame(self) -> Frame:
        """The frame of the node's mass."""
        node = self
        while node._children:
            node = node._children[0]
        return node._sample.frame

    @property
    def mass(self) -> Any:
        """The children's combined mass, or a leaf's own, after this node's discount."""
        waiting = [self]  # not recursion, so that depth has no limit
        while waiting:
            node = waiting.pop()
            if node._mass is None:
                if missing := [child for child in node._children if child._mass is None]:
                    waiting += [node, *missing]
                else:
                    node._evaluate()
        return self._mass

    def _evaluate(self) -> None:
        try:
            mass = combine([c._mass for c in self._children], self._rule) if self._source is None else self._source
        except TotalConflictError as error:
            where = "an unnamed node" if self._name is None else f"the node {self._name!r}"
            raise TotalConflictError(f"at {where}: {error}", error.rows) from None
        self._mass = mass.discount(rate=self._discount) if self._discount else mass

    @property
    def conflict(self) -> Any:
        """The conflict among the children's masses, whatever the rule; for a leaf, its mass on ∅."""
        if self._conflict is None:
            self._conflict = conflict(*(child.mass for child in self._children or [self]))
        return self._conflict if isinstance(self._conflict, float) else self._conflict.copy()

    def __getitem__(self, name: Hashable) -> EvidenceTree:
        found = [child for child in self._children if child._name == name]
        if len(found) != 1:
            names = listing([child._name for child in self._children])
            raise KeyError(f"{len(found) or 'no'} children are named {name!r}; the names are {names}")
        return found[0]

    def __contains__(self, name: object) -> bool:
        """Say whether a child has this name."""
        return any(child._name == name for child in self._children)

    def __iter__(self) -> Iterator[EvidenceTree]:
        """Yield this node and all below it, each parent before its children."""
        return (node for node, _, _ in self._walk())

    def _walk(self) -> Iterator[tuple[EvidenceTree, int, int]]:
        """Yield each node, with its parent's place in this same order (-1 for the root) and its own among siblings."""
        waiting, place = [(self, -1, 0)], 0
        while waiting:
            yield (visit := waiting.pop())
            waiting += reversed([(child, place, i) for i, child in enumerate(visit[0]._children)])
            place += 1

    def _title(self, parent: int, position: int) -> Hashable:
        return self._name if self._name is not None else "root" if parent < 0 else f"#{position}"

    def to_networkx(self) -> nx.DiGraph:
        """Return the tree as a directed graph, with an edge from each node to each of its children.

        A node's key is its name. An unnamed root is ``"root"``, an unnamed child is ``"#0"``, ``"#1"`` and so on,
        and a key that is taken gets a number, as in ``"radar (2)"``. Each node has the attributes ``name``,
        ``mass``, ``conflict``, ``discount`` and ``rule`` (None for a leaf).
        """
        import networkx as nx

        graph, uses = nx.DiGraph(), Counter[Hashable]()
        keys: list[Hashable] = []
        for node, parent, position in self._walk():
            key = title = node._title(parent, position)
            while key in graph:
                uses[title] += 1
                key = f"{title} ({uses[title] + 1})"
            keys.append(key)
            rule = node._rule if node._children else None
            graph.add_node(
                key, name=node._name, mass=node.mass, conflict=node.conflict, discount=node._discount, rule=rule
            )
            if parent >= 0:
                graph.add_edge(keys[parent], key)
        return graph

    def _describe(self) -> str:
        notes, summary = [self._rule] if self._children else [], "total conflict"
        try:
            if self._children and not self._sample._is_batch:
                notes.append(f"conflict {self.conflict:.4g}")
            summary = self.mass._summary(4)
        except TotalConflictError:
            pass  # the print is where a user looks for the node that failed
        if self._discount:
            notes.append(f"discount {self._discount:g}")
        return f" [{', '.join(notes)}]  {summary}" if notes else f"  {summary}"

    def __repr__(self) -> str:
        lines: list[str] = []
        parents: list[tuple[EvidenceTree, str]] = []
        visits = self._walk()
        for node, parent, position in visits:
            branch = indent = ""
            if parent >= 0:
                above, indent = parents[parent]
                last = position == len(above._children) - 1
                branch, indent = indent + ("└── " if last else "├── "), indent + ("    " if last else "│   ")
            parents.append((node, indent))
            lines.append(f"{branch}{node._title(parent, position)}{node._describe()}")
            if len(lines) == _SHOWN_NODES and (rest := sum(1 for _ in visits)):
                lines.append(f"… {rest:,} more nodes")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Flat, because pickle recurses into nested objects.
        return _rebuild, ([(n._source, len(n._children), n._name, n._rule, n._discount) for n in self],)


def _node(child: Any, name: Hashable) -> EvidenceTree:
    if isinstance(child, Masses):
        return EvidenceTree(child, name=name)
    if not isinstance(child, EvidenceTree):
        raise TypeError(f"a child must be a MassFunction, a MassArray or an EvidenceTree, got a {type(child).__name__}")
    if name is None or name == child._name:
        return child
    content = child._children if child._source is None else child._source
    return EvidenceTree(content, name=name, rule=child._rule, discount=child._discount)


def _rebuild(nodes: list[tuple[Any, int, Hashable, str, float]]) -> EvidenceTree:
    built: list[EvidenceTree] = []
    for source, count, name, rule, discount in reversed(nodes):
        content = [built.pop() for _ in range(count)] if count else source
        built.append(EvidenceTree(content, name=name, rule=rule, discount=discount))
    return built[0]
