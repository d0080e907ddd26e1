"""One part of a document, and what it has to offer to a schema's blanks."""

from __future__ import annotations

import bisect
import json
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from itertools import chain
from typing import NamedTuple

from structgen.candidates import Finder, Kind, Reading
from structgen.constraints.grammar import from_node
from structgen.constraints.ir import NOTHING, Literal, Node, alternation
from structgen.errors import GrammarError
from structgen.extraction.blanks import Blank
from structgen.extraction.folding import Folded, fold
from structgen.extraction.template import Template
from structgen.extraction.values import Span
from structgen.extraction.words import span_automaton
from structgen.masks import Matcher, Vocabulary


class Offer(NamedTuple):
    """A parsed value that fits a blank, with its `span` in the folded text. A `weight` below 1 shows doubt."""

    span: Span
    json: str
    weight: float


class Passage(Folded):
    """The `stretch` of a document's text that the model reads at once. `finder` searches the whole text."""

    def __init__(self, text: str, stretch: Span, finder: Finder, template: Template, vocabulary: Vocabulary) -> None:
        super().__init__(text[slice(*stretch)], stretch[0])
        self.document = text
        self.template, self._vocabulary, self._finder = template, vocabulary, finder
        self.borrowed: dict[str, Span | None] = {}
        self._offers: dict[Blank, list[list[Offer]]] = {}

    def readings(self, kind: Kind) -> list[tuple[Span, Reading]]:
        """The typed values that lie wholly here, each with its span in the folded text."""
        found, end = self._finder.find(kind), self.start + len(self.source)
        low, high = (bisect.bisect_left(found, at, key=lambda it: it.span[0]) for at in (self.start, end))
        return [
            ((self.position(it.span[0]), self.position(it.span[1])), it) for it in found[low:high] if it.span[1] <= end
        ]

    def offers(self, blank: Blank) -> list[Offer]:
        """The values for a blank that has a kind, in the order of the text, each in its first spelling."""
        return [spellings[0] for spellings in self._spelled(blank)]

    def _spelled(self, blank: Blank) -> list[list[Offer]]:
        if blank not in self._offers:
            every = (
                [Offer(span, text, it.weight * weight) for text, weight in blank.spell(it.value)]
                for span, it in (self.readings(blank.kind) if blank.kind else ())
            )
            self._offers[blank] = list(filter(None, every))
        return self._offers[blank]

    def values(self) -> dict[Blank, Node]:
        """The grammar of what may fill each blank, which may be nothing."""
        spans = span_automaton(self.text) if any(not blank.kind for blank in self.template.blanks) else NOTHING
        nodes = {
            blank: alternation(map(Literal, dict.fromkeys(it.json for it in chain(*self._spelled(blank)))))
            if blank.kind
            else blank.among(spans)
            for blank in self.template.blanks
        }
        return {blank: node if self.shortest(node) else NOTHING for blank, node in nodes.items()}

    def shortest(self, node: Node) -> str | None:
        """A text of `node` that the vocabulary can spell, if there is one."""
        try:
            tokens = Matcher(from_node(node), self._vocabulary).completion()
        except GrammarError as error:
            if type(error) is not GrammarError:  # A limit was reached, so there may well be one.
                raise
            return None
        return b"".join(self._vocabulary.pieces[token] for token in tokens).decode()

    def sources(self, value: str) -> dict[Span, float]:
        """Each span of the document that a JSON value may come from, and the weight of that reading."""
        found = {self.unfold(span): 1.0 for span in self._copies(value)}
        typed = [
            offer for blank in self.template.blanks for offer in chain(*self._spelled(blank)) if offer.json == value
        ]
        parsed = {self.unfold(offer.span): offer.weight for offer in typed}
        both = {span: weight for span, weight in parsed.items() if span in found}
        return dict(sorted((both or found or parsed or dict(self._free_sources(value))).items()))

    def _copies(self, value: str) -> Iterator[Span]:
        if value.startswith('"'):
            words = json.loads(value)
            yield from self.places(words if words in self.text else fold(words))

    def _free_sources(self, value: str) -> Iterator[tuple[Span, float]]:
        """A number or a date that the model wrote freely may stand in the text all the same."""
        try:
            kind: Kind = "number"
            wanted: object = Decimal(value.strip('"'))
        except InvalidOperation:
            kind, wanted = "date", value.strip('"')
        for _, it in self.readings(kind) if value.strip('"-')[:1].isdigit() else ():
            if wanted in (it.value, str(it.value)):
                yield it.span, it.weight
