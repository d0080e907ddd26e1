"""From texts to records, in order, with a bounded number of them under way."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from structgen._internal.arguments import check_number, check_type
from structgen.chat.messages import checked_text, with_last_user_turn
from structgen.constraints.grammar import from_node
from structgen.constraints.ir import Literal
from structgen.constraints.outputs import compile_output
from structgen.constraints.schema.options import Whitespace
from structgen.documents.document import Document
from structgen.errors import (
    BudgetError,
    CancelledError,
    Option,
    OptionError,
    PromptError,
    StructgenError,
)
from structgen.extraction.boxes import boxes_of
from structgen.extraction.candidates import Finder
from structgen.extraction.chunks import split
from structgen.extraction.forms import Composed, Field
from structgen.extraction.options import ExtractOptions, generation_settings, grounding_options
from structgen.extraction.passage import Passage
from structgen.extraction.planning import plan
from structgen.extraction.prompt import ExtractionPrompt
from structgen.extraction.questioning import Questioner
from structgen.extraction.questions.labels import Scale, measure_all
from structgen.extraction.reading import Assignment, Reader, Replies
from structgen.extraction.result import Extraction
from structgen.extraction.template import template_of
from structgen.extraction.values import Span, dumps, leaves
from structgen.extraction.writing import RecordWriter
from structgen.masks import Matcher, Vocabulary, vocabulary_of
from structgen.requests import Backend, Capability, Request, Result, Usage
from structgen.requests.answers import Asker
from structgen.requests.backend import wait
from structgen.requests.result import total_usage

_SMALLEST_CHUNK = 16
_CACHE_BYTES = 8 << 20
_CACHED_MASKS = 1024
_SLACK = 8  # A text's first and last tokens may be cut otherwise within the prompt, and a question adds a few.
_PASSAGE_TOKENS = 512
_QUESTION_TOKENS = 512
_REMEMBERED = 16
_SCALES: WeakKeyDictionary[Backend, dict[tuple[Field, str], dict[Field, Scale]]] = WeakKeyDictionary()


class _Task(NamedTuple):
    reader: Reader
    document: Document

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
        self, backend: Backend, vocabulary: Vocabulary, output: object, options: ExtractOptions, whitespace: Whitespace
    ) -> None:
        self._backend, self._vocabulary = backend, vocabulary
        self._settings = generation_settings(options, backend)
        verbatim, self._locale, self._today = grounding_options(options)
        if output is None:
            raise OptionError("extraction needs a type or a JSON Schema as its output")
        self._grammar = compile_output(output, whitespace=whitespace)
        self._template = template_of(self._grammar, verbatim)
        self._prompt = ExtractionPrompt(self._grammar, options.get("instructions"), options.get("examples", ()))
        # Drop the built-in examples if they would crowd out the text.
        self._prompt.has_builtin_examples = self._overhead() <= backend.n_ctx // 2
        self._record = self._questions(verbatim)
        self._chunk_tokens = self._chunk_size(options.get("chunk_tokens"))

    def run(
        self, texts: Iterable[str | Document], return_errors: bool
    ) -> Generator[Extraction[Any] | StructgenError, None, None]:
        if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
            raise PromptError(f"extract_many takes an iterable of texts, not {type(texts).__name__}")
        return self._records(texts, check_type("return_errors", return_errors, bool))

    def _questions(self, verbatim: bool) -> Field | None:
        """They need scores, and leave nothing to a sampler. And reasoning is about the whole record."""
        can_ask = Capability.SCORES in self._backend.capabilities and self._settings.is_greedy
        if not can_ask or self._settings.think or not (verbatim or self._template.blanks):
            return None
        record = plan(self._template, self._grammar)
        return None if all(isinstance(one.form, Composed) for _, one in record.members()) else record

    def _records(
        self, texts: Iterable[str | Document], return_errors: bool
    ) -> Generator[Extraction[Any] | StructgenError, None, None]:
        with closing(self._ahead(self._task(text, index) for index, text in enumerate(texts))) as tasks:
            for task in tasks:
                try:
                    if isinstance(task, StructgenError):
                        raise task
                    with closing(task.reader):
                        outcome: Extraction[Any] | StructgenError = self._extraction(task)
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

    def _task(self, source: str | Document, index: int) -> _Task | StructgenError:
        """Starts the work on a text."""
        try:
            document = source if isinstance(source, Document) else Document(source)
            if not isinstance(text := document.text, str):
                way_out = ". structgen.read(path) reads a file" if isinstance(text, os.PathLike) else ""
                raise PromptError(f"a text must be a string or a Document, not {type(text).__name__}{way_out}")
            finder = Finder(checked_text(text, "the text"), locale=self._locale, today=self._today)
            passages = [Passage(text, it, finder, self._template, self._vocabulary) for it in self._chunks(text)]
            request = Request("", self._settings, self._grammar, vocabulary=self._vocabulary).reseeded(index)
            assignment = Assignment(self._backend, request, self._prompt, passages, lambda draft: None)
            if self._record:
                return _Task(Questioner(assignment, self._record, self._label_scales(self._record)), document)
            return _Task(RecordWriter(assignment), document)
        except StructgenError as error:
            return error

    def _chunks(self, text: str) -> list[Span]:
        """A text that is too long to read at once is cut finer for questions, which then skip more of it."""
        count, size = self._backend.count_tokens, self._chunk_tokens
        chunks = list(islice(split(text, size, count), 2 if self._record else None))
        if self._record and len(chunks) > 1:
            chunks = list(split(text, min(size, _PASSAGE_TOKENS), count))
        return [(start, end) for start, end in chunks if not text[start:end].isspace()] or chunks[:1]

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

    def _extraction(self, task: _Task) -> Extraction[Any]:
        tree, _, replies = task.reader.finding()
        results = [reply for some in replies for reply in some if isinstance(reply, Result)]
        text, values = dumps(tree), dict(leaves(tree))
        spans = {pointer: leaf.span for pointer, leaf in values.items() if leaf.span}
        is_cut = any(reply.finish_reason == "length" for some in replies for reply in some)
        is_as_written = not self._record and len(results) == 1 and results[0].text == text
        return Extraction(
            value=results[0].value if is_as_written else self._grammar.parse(text),
            text=text,
            finish_reason="length" if is_cut else "stop",
            usage=total_usage(_usage(some) for some in replies if some),
            reasoning="\n\n".join(result.reasoning for result in results if result.reasoning) or None,
            attempts=tuple(attempt for result in results for attempt in result.attempts),
            spans=spans,
            confidence={
                pointer: leaf.confidence * (task.document.confidence(*leaf.span) if leaf.span else 1)
                for pointer, leaf in values.items()
            },
            boxes=boxes_of(spans, task.document),
            chunks=len(replies),
        )

    def _shortest_answer(self) -> int:
        """Its tokens, if each grounded value took no room. A `max_tokens` below that is too small for any text."""
        blanks = dict.fromkeys(self._template.blanks, Literal('""'))
        least = len(Matcher(from_node(self._template.fill(blanks)), self._vocabulary).completion())
        if (most := self._settings.max_tokens) is not None and most < least:
            raise BudgetError(
                Option("max_tokens"), f" is {most:,}, but the shortest valid output takes {least:,} tokens"
            )
        return least

    def _chunk_size(self, wanted: int | None) -> int:
        """A chunk leaves the answer `max_tokens`, or else its shortest form and half of the room beyond that."""
        n_ctx, overhead = self._backend.n_ctx, self._overhead()
        room = n_ctx - overhead - _SLACK
        most = room - min(
            (room + self._shortest_answer()) // 2,
            max(self._settings.max_tokens or room, _QUESTION_TOKENS * bool(self._record)),
        )
        if self._settings.is_guided:
            most //= 2  # The answer is held twice.
        if most < _SMALLEST_CHUNK:
            reason = f"the schema, the instructions and the examples leave no room for a text in {n_ctx:,} tokens."
            raise PromptError(reason, " Shorten them, or raise ", Option("n_ctx"), ".", code="context_length_exceeded")
        return most if wanted is None else min(most, check_number("chunk_tokens", wanted, int, _SMALLEST_CHUNK))

    def _overhead(self) -> int:
        """The tokens of the prompt without a text, and of the negative prompt if there is guidance."""
        prompts = [self._prompt.about("")]
        if self._settings.is_guided:
            prompts.append(with_last_user_turn(prompts[0], self._settings.sampling.cfg_negative_prompt))
        try:
            return sum(self._backend.count_tokens(Request(prompt, self._settings)) for prompt in prompts)
        except PromptError:
            if not self._prompt.has_builtin_examples:
                raise
            return self._backend.n_ctx


def _usage(replies: Replies) -> Usage:
    """Each step of a chain counts its own tokens, and how the chain has been served so far."""
    sampled = sum(reply.usage.sampled_tokens for reply in replies)
    forced = sum(reply.usage.forced_tokens for reply in replies)
    longest = max(reply.usage.prompt_tokens for reply in replies)
    cached = min(longest, max(reply.usage.cached_tokens for reply in replies))
    return replace(
        replies[-1].usage, prompt_tokens=longest, cached_tokens=cached, sampled_tokens=sampled, forced_tokens=forced
    )
