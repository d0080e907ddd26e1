"""The model's work on one passage.

A small model that writes a whole record goes astray: it fills each field in turn with the next words of the text. So
each verbatim field of the record is asked for as if it came first, and the answers then compete for the text's spans.
The rest of the record is written around the winners.
"""

from __future__ import annotations

from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from structgen.constraints.grammar import from_node
from structgen.constraints.ir import NOTHING, alternation
from structgen.constraints.schema.verbatim import Template, VerbatimField
from structgen.errors import BudgetError, InvalidOutputError
from structgen.extraction.passage import Passage
from structgen.extraction.places import best_place, is_free, locate
from structgen.extraction.questions import ask
from structgen.extraction.values import Leaf, Span, Tree, dumps, overlap, scored
from structgen.requests import Backend, Capability, Request, Result, Scores, Steps, Usage

_SURE = 0.9  # A field this likely keeps its span even if a likelier one has it too.


@dataclass(frozen=True)
class Finding:
    """A passage's value, and the `result` whose other fields say how it came about."""

    tree: Tree
    result: Result[Any]


class PassageReader:
    """`request` has the passage's prompt and the output's own grammar. `template` is that grammar with blanks."""

    def __init__(self, backend: Backend, request: Request, template: Template, passage: Passage) -> None:
        self._backend, self._request, self._template, self._passage = backend, request, template, passage
        self._tree: Tree | None = None  # The value, once questions have led to it.
        self._replies: list[Scores | Result[Any]] = []

    def start(self) -> Future[Result[Any]]:
        """Questions need scores. And reasoning is about the whole record, so after it the model writes all of that."""
        can_ask = Capability.SCORES in self._backend.capabilities and not self._request.settings.think
        if can_ask and self._template.fields:
            return self._backend.chain(self._request, self._by_questions())
        return self._backend.submit(self._record_request({}))

    def finding(self, result: Result[Any]) -> Finding:
        """What the result of `start` says of the passage."""
        tree = scored(result, self._is_copy) if self._tree is None else self._tree
        locate(tree, self._passage)
        return Finding(tree, self._with_questions(result) if self._replies else result)

    def _by_questions(self) -> Steps[Result[Any]]:
        # Constraints between fields may rule the answers out, and only a whole record can be rewound.
        with suppress(InvalidOutputError, BudgetError):
            answers = {field: Leaf("null", 1.0) for field in self._template.fields}
            for number, field in enumerate(answers):
                if (strings := alternation(self._passage.strings[blank] for blank in field.blanks)) is not NOTHING:
                    base = self._request.reseeded(number)
                    answers[field] = yield from ask(base, self._backend.tokenizer, field, strings, self._replies)
            return (yield from self._complete(settle(answers, self._passage)))
        return (yield from self._write({}))

    def _write(self, known: dict[VerbatimField, str | None]) -> Steps[Result[Any]]:
        result: Result[Any] = yield self._record_request(known)
        self._replies.append(result)
        return result

    def _complete(self, answers: dict[VerbatimField, Leaf]) -> Steps[Result[Any]]:
        given = {field.key: leaf for field, leaf in answers.items() if field.is_nullable or not leaf.is_absent}
        if self._template.is_flat:
            tree: Tree = dict[str, Tree](given) or Leaf("{}", min(leaf.confidence for leaf in answers.values()))
            value = self._request.grammar.parse(text := dumps(tree))
            length = (
                self._replies[0].usage.prompt_tokens if self._replies else self._backend.count_tokens(self._request)
            )
            usage = Usage(prompt_tokens=length, sampled_tokens=0, forced_tokens=0, cached_tokens=length)
            result = Result(value=value, text=text, finish_reason="stop", usage=usage)
        else:
            known = {field: leaf.json if field.key in given else None for field, leaf in answers.items()}
            result = yield from self._write(known)
            tree = scored(result, self._is_copy)
            tree = {**tree, **given} if isinstance(tree, dict) else tree
        self._tree = tree
        return result

    def _is_copy(self, value: str) -> bool:
        return bool(self._template.blanks) and any(self._passage.places(value))

    def _record_request(self, known: dict[VerbatimField, str | None]) -> Request:
        root = self._template.fill(self._passage.strings, known)
        return replace(self._request, grammar=from_node(root, like=self._request.grammar))

    def _with_questions(self, result: Result[Any]) -> Result[Any]:
        """The record's result, with the tokens of every step, and flagged if a limit cut one."""
        usage = replace(
            self._replies[-1].usage,
            sampled_tokens=sum(reply.usage.sampled_tokens for reply in self._replies),
            forced_tokens=sum(reply.usage.forced_tokens for reply in self._replies),
        )
        is_cut = any(reply.finish_reason == "length" for reply in self._replies)
        return replace(result, usage=usage, finish_reason="length" if is_cut else "stop")


def settle(answers: dict[VerbatimField, Leaf], passage: Passage) -> dict[VerbatimField, Leaf]:
    """The likeliest answers choose their places first. One that finds none free becomes null, if it may.

    Where several fields can only mean the same words, each keeps its share of its confidence.
    """
    places = {field: list(passage.places(leaf.json)) for field, leaf in answers.items()}
    settled, taken = answers.copy(), list[Span]()
    for field, leaf in sorted(answers.items(), key=lambda answer: -answer[1].confidence):
        if not (place := best_place(places[field], taken)):
            continue
        rivals = sum(
            answers[other].confidence
            for other, options in places.items()
            if other is not field and options and all(overlap(place, option) for option in options)
        )
        confidence = leaf.confidence * (leaf.confidence / (leaf.confidence + rivals) if rivals else 1)
        if is_free(place, taken) or leaf.confidence >= _SURE or not field.may_lack:
            settled[field] = Leaf(leaf.json, confidence, place)
            taken.append(place)
        else:
            settled[field] = Leaf("null", 1 - confidence)
    return settled
