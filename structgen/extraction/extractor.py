"""From texts to records, in order, with a bounded number of them under way."""

from __future__ import annotations

import copy
import os
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from structgen._internal.arguments import check_type
from structgen._internal.files import fingerprint
from structgen.candidates import Finder
from structgen.chat.messages import checked_text
from structgen.constraints.outputs import compile_output
from structgen.constraints.schema.options import Whitespace
from structgen.documents.document import Document
from structgen.errors import CancelledError, OptionError, PromptError, StructgenError
from structgen.extraction.chunks import split
from structgen.extraction.confidence import calibrate
from structgen.extraction.forms import Composed, Field
from structgen.extraction.learning.adviser import Adviser, ReadingPlan, Subject, adviser_for
from structgen.extraction.learning.learned import as_learned
from structgen.extraction.options import ExtractOptions, generation_settings, grounding_options
from structgen.extraction.outcome import extraction_of
from structgen.extraction.passage import Passage
from structgen.extraction.planning import plan
from structgen.extraction.prompt import ExtractionPrompt
from structgen.extraction.questioning import Questioner
from structgen.extraction.questions.labels import Scale, measure_all
from structgen.extraction.reading import Assignment, Reader
from structgen.extraction.remote_writing import RemoteWriter
from structgen.extraction.result import Extraction
from structgen.extraction.room import Room
from structgen.extraction.routes import fields_by_route
from structgen.extraction.template import template_of
from structgen.extraction.tracing import TextSpans
from structgen.extraction.values import RecordDraft, Span
from structgen.extraction.writing import RecordWriter
from structgen.masks import Vocabulary, vocabulary_of
from structgen.requests import Backend, Capability, Request
from structgen.requests.answers import Asker
from structgen.requests.backend import wait

T = TypeVar("T")

_CACHE_BYTES = 8 << 20
_CACHED_MASKS = 1024
_PASSAGE_TOKENS = 512
_REMEMBERED = 16
_SCALES: WeakKeyDictionary[Backend, dict[tuple[Field, str], dict[Field, Scale]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class NumberedDocument(Document):
    """One whose seed is offset by `number`, and not by its place among the texts. A run sends only some of its own."""

    number: int = field(kw_only=True)


class _Task(NamedTuple):
    reader: Reader
    document: Document
    reading: ReadingPlan
    number: int

    @property
    def size(self) -> int:
        return self.reader.load * len(self.reader.assignment.passages)


def small_vocabulary(backend: Backend) -> Vocabulary:
    """The backend's tokens, or else single bytes, with a small mask cache of their own.

    Each text has a grammar that no other shares, so its masks would fill the model's cache and push out useful ones.
    """
    if Capability.TOKENS not in backend.capabilities:
        return Vocabulary([bytes([byte]) for byte in range(256)], [], cache_bytes=_CACHE_BYTES)
    return vocabulary_of(backend.tokenizer, cache_bytes=max(_CACHE_BYTES, _CACHED_MASKS * len(backend.tokenizer) // 8))


class Extractor:
    """Building one raises whatever is wrong with the output or the options, so later errors belong to one text."""

    def __init__(
        self,
        backend: Backend,
        vocabulary: Vocabulary,
        output: object,
        options: ExtractOptions,
        whitespace: Whitespace,
        notify: Callable[[str], None] | None = None,
    ) -> None:
        """It learns from any examples here. Without `notify`, their faults are warnings."""
        self._backend, self._vocabulary = backend, vocabulary
        self._settings = generation_settings(options, backend)
        learned = as_learned(options.get("examples"))
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        given = learned.options | given if learned else given
        verbatim, self._locale, self._today = grounding_options(given)
        if output is None:
            raise OptionError("extraction needs a type or a JSON Schema as its output")
        self._grammar = compile_output(output, whitespace=whitespace)
        self._template = template_of(self._grammar, verbatim)
        self._is_remote = Capability.TOKENS not in backend.capabilities
        self._prompt = ExtractionPrompt(self._grammar, given.get("instructions"), converts=self._is_remote)
        room = Room(backend, self._settings, self._prompt)
        # Drop the built-in examples if they would crowd out the text.
        self._prompt.has_builtin_examples = room.overhead() <= backend.n_ctx // 2
        self._record = self._questions(verbatim)
        self._calibrate = partial(calibrate, fields=fields_by_route(self._record))
        answer = room.shortest_answer(self._template, vocabulary)
        self._chunk_size = partial(room.for_text, options.get("chunk_tokens"), answer, has_questions=bool(self._record))
        self._chunk_tokens = self._chunk_size(0)
        self.adviser: Adviser | None = None
        if (examples := learned or given.get("examples")) is not None:
            kept = {"instructions": given.get("instructions") or None, "verbatim": verbatim}
            subject = self._subject(room.for_examples(), kept)
            self.adviser = adviser_for(examples, subject, notify or _warn, is_quiet=not notify)
            self._chunk_tokens = self._chunk_size(self.adviser.reserve if self.adviser else 0)

    def run(
        self, texts: Iterable[str | Document], return_errors: bool
    ) -> Generator[Extraction[Any] | StructgenError, None, None]:
        if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
            raise PromptError(f"extract_many takes an iterable of texts, not {type(texts).__name__}")
        spans = TextSpans(self._backend, Request("", self._settings, self._grammar))

        def start(text: str | Document, index: int) -> _Task | StructgenError:
            number = text.number if isinstance(text, NumberedDocument) else index
            with spans.starting(text, number):
                return self._task(text, number)

        def finish(task: _Task) -> Extraction[Any]:
            with spans.finishing():
                return self._extraction(task)

        tasks = (start(text, index) for index, text in enumerate(texts))
        return spans.ending(self._finished(tasks, finish, check_type("return_errors", return_errors, bool)))

    def _subject(self, room: int, options: dict[str, Any]) -> Subject:
        backend, settings = self._backend, self._settings
        model = fingerprint(backend.path) if backend.path else backend.identity
        identity = [model, backend.chat_template, bool(self._record), settings.think, settings.is_greedy]

        def whole(text: str) -> Passage:
            return self._passages(text, [(0, len(text))])[0]

        def read(examples: Sequence[ReadingPlan]) -> Iterator[RecordDraft | None]:
            # What is learned is kept, so it must not depend on the machine's speed.
            reader = copy.copy(self)
            reader._settings = replace(settings, time_limit=None)
            reader._chunk_tokens = self._chunk_size(room * subject.is_written)
            tasks = (reader._task(it.text, index, it) for index, it in enumerate(examples))
            drafts = self._finished(tasks, lambda task: task.reader.draft(), return_errors=True)
            return (None if isinstance(draft, StructgenError) else draft for draft in drafts)

        subject = Subject(
            grammar=self._grammar,
            record=self._record,
            fields=fields_by_route(plan(self._template, self._grammar)),
            options=options,
            identity=identity,
            conditions=[self._today, self._chunk_tokens, settings.max_tokens],
            locale=self._locale,
            cancel=settings.cancel,
            room=room,
            count=backend.count_tokens,
            passage_of=whole,
            read=read if Capability.SCORES in backend.capabilities else None,
        )
        return subject

    def _questions(self, verbatim: bool) -> Field | None:
        """They need scores, and leave nothing to a sampler. And reasoning is about the whole record."""
        can_ask = Capability.SCORES in self._backend.capabilities and self._settings.is_greedy
        if not can_ask or self._settings.think or not (verbatim or self._template.blanks):
            return None
        record = plan(self._template, self._grammar)
        return None if all(isinstance(one.form, Composed) for _, one in record.members()) else record

    def _finished(
        self, tasks: Iterator[_Task | StructgenError], finish: Callable[[_Task], T], return_errors: bool
    ) -> Generator[T | StructgenError, None, None]:
        with closing(self._ahead(tasks)) as started:
            for task in started:
                try:
                    if isinstance(task, StructgenError):
                        raise task
                    with closing(task.reader):
                        outcome: T | StructgenError = finish(task)
                except StructgenError as error:
                    if not return_errors or isinstance(error, CancelledError) or error.code == "model_closed":
                        raise
                    outcome = error
                yield outcome

    def _ahead(self, tasks: Iterator[_Task | StructgenError]) -> Generator[_Task | StructgenError, None, None]:
        """`tasks` again, once enough that follow have been started to keep the backend's batch full."""
        started: deque[_Task | StructgenError] = deque()
        try:
            try:
                for task in tasks:
                    started.append(task)
                    while sum(it.size if isinstance(it, _Task) else 1 for it in started) >= self._most_ahead:
                        yield started.popleft()
            except Exception:  # The caller's iterator has failed, and the texts that it gave before are not lost.
                yield from (started.popleft() for _ in range(len(started)))
                raise
            yield from (started.popleft() for _ in range(len(started)))
        finally:
            for task in started:
                if isinstance(task, _Task):
                    task.reader.close()

    @property
    def _most_ahead(self) -> int:
        return 2 * self._backend.n_parallel

    def _task(self, source: str | Document, index: int, reading: ReadingPlan | None = None) -> _Task | StructgenError:
        """Starts the work on a text."""
        try:
            document = source if isinstance(source, Document) else Document(source)
            if not isinstance(text := document.text, str):
                way_out = ". structgen.read(path) reads a file" if isinstance(text, os.PathLike) else ""
                raise PromptError(f"a text must be a string or a Document, not {type(text).__name__}{way_out}")
            checked_text(text, "the text")
            if not reading:
                adviser = self.adviser if text.strip() else None
                reading = adviser.advise(text) if adviser else ReadingPlan(text, self._calibrate)
            passages = self._passages(text, self._chunks(text, reading.stretches))
            request = Request("", self._settings, self._grammar, vocabulary=self._vocabulary).reseeded(index)
            prompt = self._prompt.showing(reading.shots)
            assignment = Assignment(self._backend, request, prompt, passages, reading.weigh, reading.is_familiar)
            if self._record:
                reader: Reader = Questioner(assignment, self._record, self._label_scales(self._record))
            else:
                reader = RemoteWriter(assignment) if self._is_remote else RecordWriter(assignment)
            return _Task(reader, document, reading, index)
        except StructgenError as error:
            return error

    def _passages(self, text: str, stretches: Iterable[Span]) -> list[Passage]:
        finder = Finder(text, locale=self._locale, today=self._today)
        return [Passage(text, stretch, finder, self._template, self._vocabulary) for stretch in stretches]

    def _chunks(self, text: str, stretches: Sequence[Span]) -> list[Span]:
        """A text that is too long to read at once is cut finer for questions, which then skip more of it."""
        count, size = self._backend.count_tokens, self._chunk_tokens
        chunks = [] if stretches else list(islice(split(text, size, count), 2 if self._record else None))
        if self._record and len(chunks) != 1:
            chunks = [
                (low + start, low + end)
                for low, high in stretches or [(0, len(text))]
                for start, end in split(text[low:high], min(size, _PASSAGE_TOKENS), count)
            ]
        return [(start, end) for start, end in chunks if not text[start:end].isspace()] or chunks[:1]

    def _extraction(self, task: _Task) -> Extraction[Any]:
        """If the model has copied a value from an example, it reads the text again without any."""
        finding, reading = task.reader.finding(), task.reading
        if reading.is_copied(finding.tree):
            again = self._task(task.document, task.number, reading._replace(shots=()))
            if isinstance(again, StructgenError):
                raise again
            with closing(again.reader):
                finding = again.reader.finding()
        return extraction_of(finding, task.document, self._grammar)

    def _label_scales(self, record: Field) -> dict[Field, Scale]:
        """They take as long as many texts, so those of the last few prompts are kept with the backend."""
        prompt, known = self._prompt.about("N/A"), _SCALES.setdefault(self._backend, {})
        if (scales := known.get(key := (record, repr(prompt)))) is None:
            request = Request(prompt, replace(self._settings, time_limit=None))
            measured = wait(self._backend.chain(request, measure_all(Asker(request, self._backend.tokenizer), record)))
            is_topic = len(list(record.members())) == 1 and self._prompt.is_plain
            scales = {one: replace(scale, is_topic=is_topic) for one, scale in measured.items()}
            _SCALES[self._backend] = dict([*known.items(), (key, scales)][-_REMEMBERED:])
        return scales


def _warn(note: str) -> None:
    warnings.warn(note, stacklevel=5)
