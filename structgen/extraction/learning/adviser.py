"""From the option `examples` to advice on each document. It learns only what is not known already."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import structgen
from structgen._internal.extras import require_learning
from structgen._internal.slow_steps import shown_if_slow
from structgen.constraints.grammar import Grammar
from structgen.errors import ModelError
from structgen.extraction.examples.example import Example
from structgen.extraction.forms import Composed, Field, Label
from structgen.extraction.learning import store
from structgen.extraction.learning.advice import Advice
from structgen.extraction.learning.decisions import RankedField
from structgen.extraction.learning.features import Describer
from structgen.extraction.learning.knowledge import Knowledge
from structgen.extraction.learning.lacking import lacking_labels
from structgen.extraction.learning.learned import Learned, as_learned, examples_of, knowledge_in, packed
from structgen.extraction.learning.learner import FEWEST_READ, Learner
from structgen.extraction.learning.showing import ShotPicker, is_copied, shot_of
from structgen.extraction.learning.surveys import Corpus, Survey
from structgen.extraction.passage import Passage
from structgen.extraction.prompt import Shot
from structgen.extraction.routes import Route, fields_by_route, route_name
from structgen.extraction.values import RecordDraft, Span, Tree
from structgen.retrieval.embedding import sentence_model
from structgen.retrieval.similarity import TextIndex

# Raise it when features or weights change their meaning, and what was stored is learned anew.
_METHOD = 1
_FEWEST_FOR_MEANING = 10  # examples. For fewer, the sentence model is not worth its download.
_QUESTION_TOKENS = 30
_WRITING_TOKENS = 600  # as much work as writing a record is


class ReadingPlan(NamedTuple):
    """How to read one document. With no `stretches`, it is read as usual. The model is shown `shots`, and
    `is_copied` says whether it took a value from one.
    """

    text: str
    weigh: Callable[[RecordDraft], None]
    is_copied: Callable[[Tree], bool] = lambda tree: False
    shots: Sequence[Shot] = ()
    stretches: Sequence[Span] = ()
    is_familiar: bool = False


@dataclass(frozen=True)
class Subject:
    """The extraction that is being learned. `record` has its questions, unless the model writes it whole, and `fields`
    are its grounded values and labels in either case. The `options` are those that go with what is learned.

    `identity` is all else that the model's answers depend on, but for the `locale` and other `conditions`, which may
    change without making a `Learned` useless. Examples may take `room` tokens of a prompt. `read` gives
    each document's draft, or `None` if it fails. There is no `read` if the model's own scores cannot be had.
    """

    grammar: Grammar
    record: Field | None
    fields: Mapping[Route, Field]
    options: dict[str, Any]
    identity: object
    conditions: object
    locale: str | None
    cancel: threading.Event | None
    room: int
    count: Callable[[str], int]
    passage_of: Callable[[str], Passage]
    read: Callable[[Sequence[ReadingPlan]], Iterator[RecordDraft | None]] | None

    @property
    def is_written(self) -> bool:
        return not self.record or any(isinstance(one.form, Composed) for _, one in self.record.members())


def adviser_for(source: object, subject: Subject, notify: Callable[[str], None], *, is_quiet: bool) -> Adviser | None:
    """`None` if there are no examples. If it `is_quiet`, `notify` is told only of faults, and not of progress."""
    recipe = store.digest(_METHOD, structgen.__version__, subject.grammar.schema, subject.options, subject.identity)
    if (given := as_learned(source)) and (knowledge := _usable(given, recipe)):
        require_learning("Extraction with examples")
        return Adviser(subject, given.examples, knowledge, recipe, given)
    notes: list[str] = []
    if not (examples := examples_of(given or source, subject.grammar, locale=subject.locale, notify=notes.append)):
        return None
    require_learning("Extraction with examples")
    for note in notes:
        notify(note)
    if len(examples) < FEWEST_READ or not subject.read:
        adviser = _taught(subject, examples, recipe, notify, lambda _: None)
    else:
        name = store.digest(
            recipe, subject.locale, subject.conditions, [(it.text, it.json, it.place) for it in examples]
        )
        with store.claimed(name) as kept:
            if kept and (knowledge := _usable(kept, recipe)):
                adviser = Adviser(subject, examples, knowledge, recipe, kept)
            else:
                adviser = _taught(subject, examples, recipe, notify, (lambda _: None) if is_quiet else notify)
                if adviser.is_whole:
                    store.keep(name, adviser.learned)
    for note in adviser.learned.notes:
        notify(note)
    adviser.learned = replace(adviser.learned, notes=(*notes, *adviser.learned.notes))
    return adviser


class Adviser:
    def __init__(
        self, subject: Subject, examples: Sequence[Example], knowledge: Knowledge, recipe: str, learned: Learned
    ) -> None:
        self._subject, self._knowledge, self._recipe, self.learned = subject, knowledge, recipe, learned
        self.corpus = Corpus(examples, knowledge.index, knowledge.counts, subject.fields, subject.passage_of)
        self.picker = ShotPicker(self.corpus, subject.count, subject.room, subject.is_written)

    @property
    def is_whole(self) -> bool:
        """Not if the sentence model was wanted and could not be had."""
        return self._knowledge.index.meanings is not None or not _wants_meaning(self._subject, self.corpus.examples)

    @property
    def reserve(self) -> int:
        """The most tokens that examples add to a document's prompt."""
        if not self._subject.is_written:
            return 0
        is_all = len(shared := self._knowledge.shared) == len(self.corpus.examples)
        return sum(map(self.picker.size, shared)) if is_all else self._subject.room

    def advise(self, text: str) -> ReadingPlan:
        survey, rankers = Survey(self.corpus, text), self._knowledge.rankers
        ranked = {
            route: RankedField(Describer(survey, route), ranker)
            for route in self.corpus.fields
            if (ranker := rankers.get(route_name(route)))
        }
        return self._plan(Advice(survey, self._subject.record, self._knowledge, ranked))

    def cost(self, advice: Advice) -> int:
        """Roughly how many tokens the model would read."""
        text, subject = advice.survey.text, self._subject
        length = sum(subject.count(text[start:end]) for start, end in advice.stretches() or [(0, len(text))])
        return length + _QUESTION_TOKENS * len(self.corpus.fields) + _WRITING_TOKENS * subject.is_written

    def drafts(self, advices: Sequence[Advice]) -> Iterator[RecordDraft | None]:
        """In order, with `None` for a document that fails."""
        assert self._subject.read
        every = [*map(self._plan, advices)]
        names = [
            store.digest(self._recipe, self._subject.locale, self._subject.conditions, it.text, it.shots, it.stretches)
            for it in every
        ]
        kept = [*map(store.kept_draft, names)]
        new = self._subject.read([reading for reading, draft in zip(every, kept, strict=True) if not draft])
        for name, draft in zip(names, kept, strict=True):
            if not draft and (draft := next(new)):
                store.keep_draft(name, draft)
            yield draft

    def _plan(self, advice: Advice) -> ReadingPlan:
        numbers = self.picker.pick(advice.survey, self._knowledge.shared)
        return ReadingPlan(
            advice.survey.text,
            advice.weigh,
            partial(is_copied, advice.survey, numbers, self._subject.grammar),
            [shot_of(self.corpus, number) for number in numbers],
            advice.stretches(),
            advice.is_familiar,
        )


def _usable(learned: Learned, recipe: str) -> Knowledge | None:
    if (knowledge := knowledge_in(learned, recipe)) and knowledge.index.meanings is not None:
        try:
            sentence_model()
        except ModelError:
            return None
    return knowledge


def _taught(
    subject: Subject,
    examples: Sequence[Example],
    recipe: str,
    notify: Callable[[str], None],
    progress: Callable[[str], None],
) -> Adviser:
    progress(f"learning from {len(examples):,} examples. The next run with these starts at once.")
    if by_meaning := _wants_meaning(subject, examples):
        try:
            sentence_model()
        except ModelError as error:
            by_meaning = False
            notify(f"{error}. Texts are compared by their words alone, so labels are right less often.")
    with shown_if_slow(f"Learning from {len(examples):,} example{'s' * (len(examples) != 1)}") as step:
        knowledge = Knowledge(TextIndex.of([example.text for example in examples], by_meaning=by_meaning))
        learned = Learned(subject.grammar.schema, tuple(examples), subject.options)
        adviser = Adviser(subject, examples, knowledge, recipe, learned)
        adviser.corpus.count()
        knowledge.shared = adviser.picker.shared()
        learner = Learner(adviser.corpus, subject.record, knowledge, progress, subject.cancel)
        learner.learn(adviser if subject.read else None, step)
        adviser.learned = packed(replace(learned, notes=tuple(lacking_labels(adviser.corpus))), recipe, knowledge)
    return adviser


def _wants_meaning(subject: Subject, examples: Sequence[Example]) -> bool:
    has_labels = any(isinstance(one.form, Label) for one in fields_by_route(subject.record).values())
    return has_labels and len(examples) >= _FEWEST_FOR_MEANING
