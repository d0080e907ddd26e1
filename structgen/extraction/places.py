"""Which occurrence in the text each leaf of a written value stands for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from structgen.extraction.passage import Passage
from structgen.extraction.values import Leaf, Span, Tree, dumps, leaves, overlap


def locate(tree: Tree, passage: Passage) -> None:
    """Gives a span to each leaf that lacks one and stands in the text."""
    locator = _Locator(passage, [leaf.span for _, leaf in leaves(tree) if leaf.span])
    locator.place(tree, None)


def best_place(places: Sequence[Span], taken: Sequence[Span]) -> Span | None:
    """The first that is free, or else the first."""
    return next((place for place in places if is_free(place, taken)), places[0] if places else None)


def is_free(place: Span, taken: Sequence[Span]) -> bool:
    return not any(overlap(place, other) for other in taken)


class _Locator:
    def __init__(self, passage: Passage, taken: list[Span]) -> None:
        self._passage, self._taken = passage, taken

    def place(self, tree: Tree, anchor: Span | None) -> None:
        """Places the strings of `tree` as near to `anchor` as they can be."""
        if isinstance(tree, list):
            self._place_items(tree, anchor[0] if anchor else 0)
        elif isinstance(tree, dict):
            for child in tree.values():
                self.place(child, anchor)
        elif places := self._places(tree):
            self._take(tree, sorted(places, key=lambda place: self._distance(place, anchor)) if anchor else places)
        elif not tree.span and tree.json in self._passage.borrowed:
            tree.span, tree.confidence, tree.is_borrowed = self._passage.borrowed[tree.json], 0.0, True

    def _place_items(self, items: list[Tree], after: int) -> None:
        """An item is placed as a unit, by its most telling string, and after the item before it if that can be."""
        uses = Counter(leaf.json for item in items for leaf in _own_leaves(item))
        anchors: set[Span | None] = set()
        for index, item in enumerate(items):
            is_repeat = False
            options = [(leaf, places) for leaf in _own_leaves(item) if (places := self._places(leaf))]
            anchor = None
            if options:
                # A string that several items share, such as a currency in the heading, tells nothing about this one.
                leaf, places = min(options, key=lambda option: (uses[option[0].json] > len(option[1]), len(option[1])))
                anchor = self._take(leaf, [place for place in places if place[0] >= after] + places)
                is_repeat = anchor in anchors and dumps(item) in map(dumps, items[:index])
                anchors.add(anchor)
                after = anchor[0] if anchor else after
            self.place(item, anchor)
            for _, repeated in leaves(item) if is_repeat else ():  # The list has it more often than the text does.
                repeated.confidence, repeated.is_borrowed = 0.0, True

    def _places(self, leaf: Leaf) -> list[Span]:
        return [] if leaf.span else list(self._passage.sources(leaf.json))

    def _take(self, leaf: Leaf, places: list[Span]) -> Span | None:
        leaf.span = best_place(places, self._taken)
        if leaf.span:
            leaf.most = self._passage.sources(leaf.json)[leaf.span]
            leaf.confidence *= leaf.most
            self._taken.append(leaf.span)
        return leaf.span

    def _distance(self, one: Span, other: Span) -> tuple[int, int]:
        """The lines, and then the characters, that lie between two spans."""
        start, end = min(one[1], other[1]) - self._passage.start, max(one[0], other[0]) - self._passage.start
        return self._passage.source.count("\n", start, end), max(0, end - start)


def _own_leaves(tree: Tree) -> Iterator[Leaf]:
    """Those that are not within a further list."""
    if isinstance(tree, Leaf):
        yield tree
    elif isinstance(tree, dict):
        for child in tree.values():
            yield from _own_leaves(child)
