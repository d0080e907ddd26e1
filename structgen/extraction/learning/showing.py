"""Which examples the model is shown. Those that every prompt has are read only once, so they come first."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from structgen._internal import exact_json
from structgen.constraints.grammar import Grammar
from structgen.extraction.chunks import around
from structgen.extraction.examples.equality import canonical, letters
from structgen.extraction.learning.surveys import Corpus, Survey
from structgen.extraction.prompt import SHORT, Shot
from structgen.extraction.values import Span, Tree, leaves

_SHOWN_WHOLE = 1000  # characters
_AROUND = 60  # characters on either side of a label
_LOOKED_AT = 200
_NEAREST = 4
_NEAREST_TOKENS = 100  # They are read anew for each sentence.
_SHORTEST_QUOTE = 5  # letters. Fewer may stand within another word by chance.
_TURN = 12  # the tokens that a chat template adds to an exchange


@dataclass(frozen=True)
class ShotPicker:
    """Examples may take `room` tokens, as `count` counts them. `is_written` says that the model composes values."""

    corpus: Corpus
    count: Callable[[str], int]
    room: int
    is_written: bool

    def shared(self) -> list[int]:
        """All if they fit, and else a few that between them show as many fields as can be."""
        corpus, room = self.corpus, self.room // 2
        short = [number for number, it in enumerate(corpus.examples) if self.is_written or len(it.text) <= SHORT]
        sizes = {number: self.size(number) for number in short[:_LOOKED_AT]}
        if sum(sizes.values()) <= self.room and len(sizes) == len(corpus.examples):
            return [*sizes]
        filled = {number: {route for route in corpus.fields if corpus.keys(number, route)} for number in sizes}
        chosen: list[int] = []
        while not self.is_written and (fitting := [it for it in sizes if sizes[it] <= room and it not in chosen]):
            shown = [route for number in chosen for route in filled[number]]
            best = max(
                fitting, key=lambda it: sum(0.3 ** shown.count(route) for route in filled[it]) / sizes[it] ** 0.5
            )
            chosen.append(best)
            room -= sizes[best]
        return chosen

    def pick(self, survey: Survey, shared: Sequence[int]) -> list[int]:
        """Those that are `shared`, and then the nearest, with the very nearest last.

        Where a document's values are only chosen, the ranker makes use of its neighbours at far less cost.
        """
        if not self.is_written and len(survey.text) > SHORT:
            return []
        chosen, room = [], self.room
        for number in shared:
            if number != survey.number and (size := self.size(number)) <= room:
                chosen.append(number)
                room -= size
        room, nearest = room if self.is_written else min(room, _NEAREST_TOKENS), list[int]()
        for number, _ in survey.neighbours:
            if len(nearest) < _NEAREST and number not in shared and (size := self.size(number)) <= room:
                nearest.append(number)
                room -= size
        return [*chosen, *reversed(nearest)]

    def size(self, number: int) -> int:
        return _TURN + sum(map(self.count, shot_of(self.corpus, number)))


def shot_of(corpus: Corpus, number: int) -> Shot:
    """Of a long text, only the words around its labels."""
    example = corpus.examples[number]
    if len(example.text) <= _SHOWN_WHOLE:
        return example.text, example.json
    text = corpus.example(number).wording.passage.text
    stretches = around(text, [(0, 0), *_label_spans(corpus, number)], _AROUND)
    return " ... ".join(text[start:end] for start, end in stretches), example.json


def is_copied(survey: Survey, shown: Sequence[int], grammar: Grammar, tree: Tree) -> bool:
    """Whether a free value repeats one that an example took from its own text, and this text lacks it."""
    free = [exact_json.loads(leaf.json) for _, leaf in leaves(tree) if not leaf.span and not leaf.is_absent]
    if not free or not shown:
        return False
    constants, own = {*_constants(grammar.schema)}, letters(survey.text)
    free = [value for value in free if not isinstance(value, bool) and exact_json.as_text(value) not in constants]
    keys, words = {*map(canonical, free)}, [letters(value) for value in free if isinstance(value, str)]
    for number in shown:
        for _, value in exact_json.leaves_of(survey.corpus.examples[number].value, ()):
            plain = letters(value) if isinstance(value, str) else ""
            is_within = len(plain) > _SHORTEST_QUOTE and plain not in own and any(plain in it for it in words)
            is_repeated = is_within or (canonical(value) in keys and not _stands_in(survey, value))
            if is_repeated and _stands_in(survey.corpus.example(number), value):
                return True
    return False


def _stands_in(survey: Survey, value: object) -> bool:
    is_spelled = isinstance(value, str) and survey.wording.find(value)
    return bool(is_spelled or survey.wording.passage.sources(exact_json.dumps(value)))


def _constants(schema: object) -> Iterator[str]:
    data = json.loads(json.dumps(schema, default=str))
    return (str(value) for path, value in exact_json.leaves_of(data, ()) if "enum" in path[-2:] or "const" in path[-1:])


def _label_spans(corpus: Corpus, number: int) -> Iterator[Span]:
    survey = corpus.example(number)
    for _, value in exact_json.leaves_of(corpus.examples[number].value, ()):
        held = (survey.holding(field, value) for field in corpus.fields.values() if field.blanks)
        runs = next((it.runs for it in held if it), None) or survey.wording.find(exact_json.as_text(value))
        yield from map(survey.wording.span, runs[:1])
