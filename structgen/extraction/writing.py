"""The model writes a whole record for each passage, under masks that allow only that passage's values.

This serves where questions cannot: a backend without scores, a model that reasons first, and sampling.
"""

from __future__ import annotations

from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structgen.constraints.grammar import Grammar, from_node
from structgen.constraints.ir import NOTHING, Literal, Node
from structgen.extraction.blanks import Blank
from structgen.extraction.merge import merge, supported
from structgen.extraction.passage import Passage
from structgen.extraction.places import locate
from structgen.extraction.reading import Assignment, Finding, Reader, Replies, missing
from structgen.extraction.values import Leaf, RecordDraft, Span, Tree, scored
from structgen.extraction.words import units
from structgen.masks import Tokenizer
from structgen.requests import Request, Result

_LONGEST_LOOP = 200  # tokens
_TURNS = 3


class RecordWriter(Reader):
    def __init__(self, assignment: Assignment) -> None:
        super().__init__(assignment)
        self._loans: dict[Blank, Leaf | None] = {}
        self._replies: list[Replies] = []
        try:
            for passage in assignment.passages[: self._first_passages]:
                self._started.append(self._write(passage))
        except BaseException:
            self.close()
            raise

    @property
    def _first_passages(self) -> int:
        """How many are started at once, while earlier documents are still being read."""
        return 1

    def finding(self) -> Finding:
        self.assignment.weigh(draft := self.draft())
        return Finding(draft.values[()], draft, self._replies)

    def draft(self) -> RecordDraft:
        passages, is_valid = self.assignment.passages, self.assignment.is_valid
        results = list(self._results(map(self._write, passages[len(self._started) :])))
        trees = [self._tree(result, passage) for result, passage in zip(results, passages, strict=True)]
        tree = merge(trees, is_valid) if len(trees) > 1 else trees[0]
        self._replies = [[it] for it in results]
        return RecordDraft({(): supported(tree, is_valid) if passages[0].template.blanks else tree})

    def _write(self, passage: Passage) -> Future[Result[Any]]:
        backend, root = self.assignment.backend, passage.template.fill(self._values(passage))
        request = self.assignment.about(passage.source)
        grammar = from_node(root, like=request.grammar, unenforced=passage.template.unenforced)
        return backend.submit(grounded(request, grammar, passage, backend.tokenizer))

    def _tree(self, result: Result[Any], passage: Passage) -> Tree:
        return written(result, passage)

    def _values(self, passage: Passage) -> dict[Blank, Node]:
        """The blanks that no value can do without are filled from other passages, since this may hold other fields."""
        values = passage.values()
        empty = [blank for blank, node in values.items() if node is NOTHING]
        while empty and (obstacle := passage.template.obstacle(set(empty))):
            # The obstacle may lie in one branch of a union, while a loan opens another.
            found = next(((blank, loan) for blank in (obstacle[0], *empty) if (loan := self._loan(blank))), None)
            if not found:
                raise missing([obstacle[1]])
            blank, loan = found
            values[blank], passage.borrowed[loan.json] = Literal(loan.json), loan.span
            empty.remove(blank)
        return values

    def _loan(self, blank: Blank) -> Leaf | None:
        if blank not in self._loans:
            offers = ((it, text) for it in self.assignment.passages if (text := it.shortest(it.values()[blank])))
            self._loans[blank] = next((Leaf(text, 0.0, next(iter(it.sources(text)))) for it, text in offers), None)
        return self._loans[blank]


def grounded(request: Request, grammar: Grammar, passage: Passage, tokenizer: Tokenizer) -> Request:
    """`request` with `grammar`, in which a list of the passage's values cannot go round in a loop."""
    settings = request.settings
    if passage.template.blanks:
        settings = replace(settings, logits_processors=(*settings.logits_processors, _LoopBreaker(passage, tokenizer)))
    return replace(request, grammar=grammar, settings=settings)


def written(result: Result[Any], passage: Passage, part: Span | None = None) -> Tree:
    """The value that the model wrote, with the place of each leaf."""
    tree = scored(result, lambda value: bool(passage.template.blanks) and any(passage.sources(value)), part)
    locate(tree, passage)
    return tree


class _LoopBreaker:
    """Closes a list once it has repeated some words of the passage more often than the passage has them."""

    def __init__(self, passage: Passage, tokenizer: Tokenizer) -> None:
        self._text, self._tokenizer = passage.text, tokenizer
        self._closers = [token for piece in (b"]", b'"]', b"}]", b'"}]') if (token := tokenizer.ids.get(piece))]

    def __call__(self, tokens: NDArray[np.intc], scores: NDArray[np.single]) -> NDArray[np.single]:
        if any(scores[self._closers] > -np.inf) and self._is_looping(tokens):
            best = max(self._closers, key=lambda token: scores[token])
            scores[best] = np.inf
        return scores

    def _is_looping(self, tokens: NDArray[np.intc]) -> bool:
        tail = tokens[-_LONGEST_LOOP - 1 : -1][::-1]
        for period in np.flatnonzero(tail == tokens[-1]) + 1:
            turn, count = tokens[-period:], 1
            while np.array_equal(tokens[-(count + 1) * period : -count * period], turn):
                count += 1
            if count >= _TURNS:
                words = [word for word in units(self._tokenizer.text_of([*turn, *turn])) if word[0].isalnum()][1:-1]
                return any(0 < self._text.count(word) < count for word in words)
        return False
