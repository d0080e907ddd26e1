"""A model on a server writes a whole record for each passage, and what the passage lacks is dropped afterwards.

A server that takes a grammar gets the passage's own, and so can hardly stray. Any other gets only its schema.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

from structgen._internal import json_spans
from structgen.constraints.grammar import Grammar, from_node
from structgen.extraction.grounding import Grounder, advanced
from structgen.extraction.passage import Passage
from structgen.extraction.places import locate
from structgen.extraction.reading import Assignment, missing
from structgen.extraction.values import Leaf, RecordDraft, Tree, leaves, unsure
from structgen.extraction.words import units
from structgen.extraction.writing import RecordWriter
from structgen.masks import Matcher, Vocabulary
from structgen.requests import Result

# The score of a value when the server gives no log-probabilities. `calibrate` turns it into even odds.
_UNKNOWN = 0.9
_LEAST = 1e-3
_TURNS = 4


class RemoteWriter(RecordWriter):
    def __init__(self, assignment: Assignment) -> None:
        self._grammars: dict[Passage, Grammar] = {}
        self._unfounded: list[Leaf] = []
        super().__init__(assignment)

    @property
    def _first_passages(self) -> int:
        return 2 * self.assignment.backend.n_parallel

    def draft(self) -> RecordDraft:
        """One passage may lack what is required, as long as another has it."""
        draft, unfounded = super().draft(), set(map(id, self._unfounded))
        if pointers := [pointer for pointer, leaf in leaves(draft.values[()]) if id(leaf) in unfounded]:
            raise missing(pointers)
        return draft

    def _write(self, passage: Passage) -> Future[Result[Any]]:
        request = self.assignment.about(passage.source)
        grammar = from_node(passage.template.fill(self._values(passage)), like=request.grammar)
        self._grammars[passage] = grammar
        cut_short = partial(_before_a_loop, passage, grammar, request.vocabulary) if passage.template.blanks else None
        return self.assignment.backend.submit(replace(request, grammar=grammar, cut_short=cut_short))

    def _tree(self, result: Result[Any], passage: Passage) -> Tree:
        tree, grammar, vocabulary = _scored(result), self._grammars.pop(passage), self.assignment.request.vocabulary
        if passage.template.blanks and vocabulary:
            tree, _, unfounded = Grounder(passage, grammar, vocabulary).fit(tree)
            self._unfounded += unfounded
        locate(tree, passage)
        return tree


def _before_a_loop(passage: Passage, grammar: Grammar, vocabulary: Vocabulary | None, text: str) -> str | None:
    """`text`, closed, if a list in it has an item more often than the passage has any of that item's values.

    A small model would go on so until the server's context was full.
    """
    data, closers = text.encode(), b""
    span = json_spans.scan(data)
    while span and span.is_container and not span.end:
        closers = (b"]" if span.opener == b"[" else b"}") + closers
        items = [child for child in span.children.values() if child.end and span.opener == b"["]
        for item, count in Counter(data[it.start : it.end] for it in items).most_common(1):
            if count >= _TURNS and 0 < _most_mentions(item, passage) < count:
                start = data[: items[-1].end]
                matcher = vocabulary and advanced(Matcher(grammar, vocabulary), start.decode())
                return (start + (bytes(matcher.completion()) if matcher else closers)).decode()
        span = next(reversed(span.children.values()), None)
    return None


def _most_mentions(item: bytes, passage: Passage) -> int:
    """Not the fewest, since a text may give a currency or a date once for all of its lines."""
    root, text = json_spans.scan(item + b" "), passage.text.casefold()
    spans = list(root.walk()) if root else []
    keys = {span.key for span in spans}
    values = (item[it.start : it.end].decode().casefold() for it in spans if not it.is_container and it not in keys)
    counts = ([text.count(word) for word in units(value) if word[0].isalnum()] for value in values)
    return max((min(filter(None, some), default=0) for some in counts), default=0)


def _scored(result: Result[Any]) -> Tree:
    """A leaf's confidence is the probability of its own tokens.

    Servers report them without the mask, so those of keys say nothing. And they spell the reply as the server wrote it,
    which may have a wrapping and nulls that the result lacks.
    """
    tree, tokens = unsure(result.text), result.logprobs or ()
    data = b"".join(token.piece for token in tokens)
    starts = list(accumulate((len(token.piece) for token in tokens), initial=0))
    root = json_spans.scan(data[(skipped := _first_bracket(data)) :])
    keys = {span.key for span in root.walk()} if root else set()
    spans = (span for span in root.walk() if not span.children and span not in keys) if root else iter(())
    for _, leaf in leaves(tree):
        # In an output that was closed early, a value without tokens of its own is one that the closing wrote.
        leaf.confidence = 0.0 if tokens and result.finish_reason == "length" else _UNKNOWN
        for span in spans:
            start, end = skipped + span.start, skipped + span.end if span.end else len(data)
            if data[start:end] == leaf.json.encode():
                first, last = bisect_right(starts, start + (span.opener == b'"')) - 1, bisect_left(starts, end)
                chance = math.exp(sum(token.logprob for token in tokens[first:last]))
                leaf.confidence = min(max(chance, _LEAST), 1 - _LEAST)
                break
    return tree


def _first_bracket(data: bytes) -> int:
    """A fence may come before the value."""
    return min((at for bracket in b"[{" if (at := data.find(bracket)) >= 0), default=0) if b"```" in data[:8] else 0
