"""The model's work on one passage.

A small model that writes a whole record goes astray: it fills each field in turn with the next words of the text. So
each verbatim field of the record is asked for as if it came first, and the answers then compete for the text's spans.
The rest of the record is written around the winners.
"""

from __future__ import annotations

import dataclasses
import json
import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from structgen.errors import BudgetError, InvalidOutputError
from structgen.extraction.passage import Passage
from structgen.extraction.places import best_place, is_free, locate
from structgen.extraction.values import Leaf, Span, Tree, dumps, overlap, scored
from structgen.generation import Result, Usage
from structgen.generation.job import Work
from structgen.generation.prompts import Opening
from structgen.generation.sequence import Sequence
from structgen.generation.writer import Ending, Kit, Step, Writer
from structgen.grammar import Grammar, from_node
from structgen.ir import NOTHING, Choice, Literal, Node, choice, sequence
from structgen.sampling import Criterion, Stops, samplers
from structgen.schema.verbatim import Field, Template

# A small model's choice between a string and null swings with the text's length and the prompt's wording, far more than
# its choice of words does. So that token's log-probability counts only this much.
_FIRST_WEIGHT = 0.5
_UNLIKELY = 0.15  # A model that was less likely than this to begin its span has found no value.
_SURE = 0.9  # A field this likely keeps its span even if a likelier one has it too.
_AFTER_VALUE = Choice((Literal(","), Literal("}")))


@dataclass(frozen=True)
class Finding:
    """A passage's value, and the `result` whose other fields say how it came about."""

    tree: Tree
    result: Result[Any]


class Reading:
    """Building one checks the budget. `grammar` is the output's own, and `template` its copy with blanks."""

    def __init__(
        self, kit: Kit, opening: Opening, grammar: Grammar, template: Template, passage: Passage, context_size: int
    ) -> None:
        self._kit, self._opening, self._context_size = kit, opening, context_size
        self._grammar, self._template, self._passage = grammar, template, passage
        self._whole = self._sequence({})
        self._steps: list[Step] = []
        self._was_cut = False

    def run(self) -> Work[Finding]:
        # Reasoning is about the whole record, so after it the model writes the whole record.
        fields = [] if self._kit.settings.think else list(self._template.fields)
        answers = {}
        for field in fields:
            answers[field] = yield from self._ask(field)
        finding = None
        if answers:
            # Constraints between fields may rule these answers out, and only a whole record can be rewound.
            with suppress(InvalidOutputError, BudgetError):
                finding = yield from self._complete(settle(answers, self._passage))
        if finding is None:
            result = yield from self._whole.run()
            finding = Finding(scored(result, self._is_copy), result)
        locate(finding.tree, self._passage)
        return Finding(finding.tree, self._with_questions(finding.result))

    def _ask(self, field: Field) -> Work[Leaf]:
        """The span that the model gives for `field`, or null. Its confidence comes from the unmasked logits."""
        strings = choice(self._passage.strings[blank] for blank in field.blanks)
        if strings is NOTHING:
            return Leaf("null", 1.0)
        logprobs: list[float] = []

        def measure(tokens: Any, logits: Any) -> bool:
            logprobs.append(float(samplers.log_softmax(logits)[tokens[-1]]) * (1 if logprobs else _FIRST_WEIGHT))
            # Only the beginning counts, so that a long span is no more likely to be given up than a short one.
            is_beginning = writer.offsets[-2] <= len(' "')
            return field.may_lack and is_beginning and sum(logprobs) < math.log(_UNLIKELY)

        writer = self._writer(field.key, strings, measure)
        while not (ending := (yield from writer.advance())):
            pass
        self._steps += writer.steps
        if ending is Ending.CRITERION:
            return Leaf("null", 1 - math.exp(sum(logprobs)))
        if ending is Ending.COMPLETE:
            return Leaf(writer.scanner.text[1:-1], math.exp(sum(logprobs)))
        self._was_cut = True
        return Leaf("null" if field.may_lack and not logprobs else writer.scanner.text[1:-1], 0.0)

    def _writer(self, key: str, strings: Node, criterion: Criterion) -> Writer:
        head = self._kit.tokenizer.encode_continuation(f"{{{json.dumps(key, ensure_ascii=False)}:".encode())
        prompts = [prompt + head for prompt in self._opening.prompts]
        room = (self._context_size - sum(map(len, prompts))) // len(prompts)
        settings = dataclasses.replace(self._kit.settings, stopping_criteria=(criterion,), logprobs=None)
        kit = dataclasses.replace(self._kit, settings=settings, drafts=None)
        grammar = from_node(sequence((Literal(" "), strings, _AFTER_VALUE)))
        return Writer(kit, prompts, grammar, Stops(), min(room, settings.max_tokens or room))

    def _complete(self, answers: dict[Field, Leaf]) -> Work[Finding]:
        given = {field.key: leaf for field, leaf in answers.items() if field.is_nullable or not leaf.is_absent}
        if self._template.is_flat:
            tree: Tree = dict[str, Tree](given) or Leaf("{}", min(leaf.confidence for leaf in answers.values()))
            text = dumps(tree)
            usage = Usage(prompt_tokens=len(self._opening.prompts[0]), sampled_tokens=0, forced_tokens=0)
            return Finding(tree, Result(value=self._grammar.parse(text), text=text, finish_reason="stop", usage=usage))
        known = {field: leaf.json if field.key in given else None for field, leaf in answers.items()}
        result = yield from self._sequence(known).run()
        tree = scored(result, self._is_copy)
        return Finding({**tree, **given} if isinstance(tree, dict) else tree, result)

    def _is_copy(self, value: str) -> bool:
        return bool(self._template.blanks) and any(self._passage.places(value))

    def _sequence(self, known: dict[Field, str | None]) -> Sequence:
        grammar = from_node(self._template.fill(self._passage.strings, known), like=self._grammar)
        return Sequence(self._kit, self._opening, grammar, self._context_size)

    def _with_questions(self, result: Result[Any]) -> Result[Any]:
        forced = sum(step.forced for step in self._steps)
        usage = self._kit.meter.usage(
            prompt_tokens=result.usage.prompt_tokens,
            sampled_tokens=result.usage.sampled_tokens + len(self._steps) - forced,
            forced_tokens=result.usage.forced_tokens + forced,
            reasoning_tokens=result.usage.reasoning_tokens,
        )
        finish_reason = "length" if self._was_cut else result.finish_reason
        return dataclasses.replace(result, usage=usage, finish_reason=finish_reason, logprobs=None)


def settle(answers: dict[Field, Leaf], passage: Passage) -> dict[Field, Leaf]:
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
