"""A text in chunks, and what each chunk has to offer to a schema's blanks."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from structgen.constraints.grammar import from_node
from structgen.constraints.ir import NOTHING, Literal, Node
from structgen.constraints.schema.verbatim import Blank, Template
from structgen.errors import GrammarError, NoSpanError
from structgen.extraction.values import Leaf, Span
from structgen.extraction.words import boundaries, span_automaton
from structgen.masks import Matcher, Vocabulary


class Passage:
    """The part of a document from `start` on. `strings` holds what may fill each blank, which may be nothing."""

    def __init__(self, text: str, start: int, template: Template, vocabulary: Vocabulary) -> None:
        self.text, self.start = text, start
        self._template, self._vocabulary = template, vocabulary
        self.borrowed: dict[str, Span | None] = {}
        spans = span_automaton(text) if template.blanks else NOTHING
        self.strings = {blank: blank.among(spans) for blank in template.blanks}
        self.samples = {blank: sample for blank, node in self.strings.items() if (sample := self._sample(node))}
        self.strings |= dict.fromkeys(self.strings.keys() - self.samples.keys(), NOTHING)

    def borrow(self, lend: Callable[[Blank], Leaf | None]) -> None:
        """Fills the blanks that no value can do without from other chunks, since this one may hold other fields."""
        empty = self.strings.keys() - self.samples.keys()
        while empty and (obstacle := self._template.obstacle(empty)):
            # The obstacle may lie in one branch of a union, while a loan opens another.
            loans = (
                (blank, loan) for blank in (obstacle[0], *self.strings) if blank in empty and (loan := lend(blank))
            )
            if not (found := next(loans, None)):
                raise NoSpanError(
                    f"no span of the text fits {obstacle[1] or 'the value'}, which is verbatim and required. "
                    "Allow null there, or loosen its constraints."
                )
            blank, loan = found
            self.strings[blank], self.borrowed[loan.json] = Literal(loan.json), loan.span
            empty.remove(blank)

    def places(self, string: str) -> Iterator[Span]:
        """Where a JSON value, if it is a string, stands here as whole words. Offsets are into the document."""
        wanted = json.loads(string) if string.startswith('"') else ""
        at = self.text.find(wanted) if wanted else -1
        while at >= 0:
            if at in self._boundaries and at + len(wanted) in self._boundaries:
                yield self.start + at, self.start + at + len(wanted)
            at = self.text.find(wanted, at + 1)

    def _sample(self, strings: Node) -> str | None:
        """One of `strings` that the vocabulary can spell."""
        try:
            tokens = Matcher(from_node(strings), self._vocabulary).completion()
        except GrammarError as error:
            if type(error) is not GrammarError:  # A limit was reached, so there may well be one.
                raise
            return None
        return b"".join(self._vocabulary.pieces[token] for token in tokens).decode()

    @cached_property
    def _boundaries(self) -> set[int]:
        return boundaries(self.text)


def passages(text: str, chunks: Sequence[Span], template: Template, vocabulary: Vocabulary) -> Iterator[Passage]:
    """Raises `NoSpanError`, before it gives any, if no chunk has a span for a field that needs one."""
    loans: dict[Blank, Leaf | None] = {}

    def each() -> Iterator[Passage]:
        return (Passage(text[start:end], start, template, vocabulary) for start, end in chunks)

    def lend(blank: Blank) -> Leaf | None:
        if blank not in loans:
            offers = ((passage, sample) for passage in each() if (sample := passage.samples.get(blank)))
            loans[blank] = next((Leaf(sample, 0.0, next(lender.places(sample))) for lender, sample in offers), None)
        return loans[blank]

    for passage in each():
        passage.borrow(lend)
        yield passage
