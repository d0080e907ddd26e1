"""From texts to records, in order, with a bounded number of them under way."""

from __future__ import annotations

import dataclasses
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from structgen.arguments import check_number, check_type
from structgen.chat.messages import checked_text
from structgen.errors import BudgetError, CancelledError, InvalidOutputError, OptionError, PromptError, StructgenError
from structgen.extraction.chunks import split
from structgen.extraction.merge import merge
from structgen.extraction.options import ExtractOptions, generation_settings
from structgen.extraction.passage import Passage, passages
from structgen.extraction.prompt import Conversation
from structgen.extraction.reading import Finding, Reading
from structgen.extraction.result import Extraction
from structgen.extraction.values import Tree, dumps, leaves
from structgen.generation.engine import Engine
from structgen.generation.job import Job
from structgen.generation.options import Settings
from structgen.generation.prompts import Opening
from structgen.generation.requests import Requests, job_of
from structgen.generation.result import total_usage
from structgen.grammar import from_node
from structgen.ir import Literal
from structgen.matching import Matcher, vocabulary_of
from structgen.outputs import compile_output, verbatim_template
from structgen.sampling import offset_seed

_SMALLEST_CHUNK = 16
_CACHE_BYTES = 8 << 20
_CACHED_MASKS = 1024
_SLACK = 8  # A text's first and last tokens may be cut otherwise within the prompt, and a question adds a few.

# A chunk's job, or a fault that ends its text, and whether it is the text's last.
_Task: TypeAlias = tuple[Job[Finding] | StructgenError, bool]


def for_extraction(requests: Requests) -> Requests:
    """`requests` with a small mask cache of their own.

    Each text has a grammar that no other shares, so its masks would fill the model's cache and push out useful ones.
    """
    size = max(_CACHE_BYTES, _CACHED_MASKS * len(requests.tokenizer) // 8)
    return dataclasses.replace(requests, vocabulary=vocabulary_of(requests.tokenizer, cache_bytes=size))


class Extractor:
    """Building one raises whatever is wrong with the output or the options, so later errors belong to one text."""

    def __init__(self, engine: Engine, requests: Requests, output: object, options: ExtractOptions) -> None:
        self._engine, self._requests = engine, requests
        self._settings = generation_settings(options, len(requests.tokenizer))
        requests.checked_slot(self._settings.slot)
        verbatim = check_type("verbatim", options.get("verbatim", False), bool)
        if output is None:
            raise OptionError("extraction needs a type or a JSON Schema as its output")
        self._grammar = compile_output(output, whitespace=requests.whitespace)
        self._template = verbatim_template(self._grammar, verbatim)
        self._conversation = Conversation(self._grammar, options.get("instructions"), options.get("examples", ()))
        # The lessons give way where they would crowd out the text.
        self._has_lessons = self._overhead(has_lessons=True) <= requests.n_ctx // 2
        self._chunk_tokens = self._chunk_size(options.get("chunk_tokens"))

    def run(self, texts: Iterable[str], return_errors: bool) -> Generator[Extraction[Any] | StructgenError, None, None]:
        if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
            raise PromptError(f"extract_many takes an iterable of texts, not {type(texts).__name__}")
        return self._records(texts, check_type("return_errors", return_errors, bool))

    def _records(
        self, texts: Iterable[str], return_errors: bool
    ) -> Generator[Extraction[Any] | StructgenError, None, None]:
        tasks = (task for index, text in enumerate(texts) for task in self._tasks(text, index))
        findings: list[Finding] = []
        fault: StructgenError | None = None
        ahead = self._ahead(tasks)
        try:
            for work, is_last in ahead:
                try:
                    if isinstance(work, StructgenError):
                        raise work
                    findings.append(work.wait())
                    record = self._record(findings) if is_last and not fault else None
                except StructgenError as error:
                    if not return_errors or isinstance(error, CancelledError):
                        raise
                    fault = fault or error
                if is_last and (outcome := fault or record):
                    findings, fault = [], None
                    yield outcome
        finally:
            ahead.close()

    def _ahead(self, tasks: Iterator[_Task]) -> Generator[_Task, None, None]:
        """`tasks` again, once enough that follow have been started to keep the engine's batch full."""
        started: deque[_Task] = deque()
        try:
            try:
                for work, is_last in tasks:
                    if isinstance(work, Job):
                        self._engine.submit(work)
                    started.append((work, is_last))
                    if len(started) >= 2 * self._requests.n_parallel:
                        yield started.popleft()
            except Exception:  # The caller's iterator has failed, and the texts that it gave before are not lost.
                yield from (started.popleft() for _ in range(len(started)))
                raise
            yield from (started.popleft() for _ in range(len(started)))
        finally:
            for work, _ in started:
                if isinstance(work, Job):
                    work.cancel()

    def _tasks(self, text: str, index: int) -> Iterator[_Task]:
        """A job for each chunk of a text."""
        settings = dataclasses.replace(self._settings, sampling=offset_seed(self._settings.sampling, index))
        try:
            if not isinstance(text, str):
                raise PromptError(f"a text must be a string, not {type(text).__name__}")
            chunks = list(split(checked_text(text, "the text"), self._chunk_tokens, self._count))
            chunks = [(start, end) for start, end in chunks if not text[start:end].isspace()] or chunks[:1]
            for number, passage in enumerate(passages(text, chunks, self._template, self._requests.vocabulary), 1):
                yield self._job(passage, settings), number == len(chunks)
        except StructgenError as error:
            yield error, True

    def _job(self, passage: Passage, settings: Settings) -> Job[Finding]:
        requests, opening = self._requests, self._open(passage.text, self._has_lessons)
        kit = requests.kit(settings)
        return job_of(Reading(kit, opening, self._grammar, self._template, passage, requests.n_ctx).run(), kit)

    def _record(self, findings: list[Finding]) -> Extraction[Any]:
        results = [finding.result for finding in findings]
        tree, value, text = findings[0].tree, results[0].value, results[0].text
        if len(findings) > 1:
            tree = merge([finding.tree for finding in findings], self._is_valid)
            value = self._grammar.parse(text := dumps(tree))
        return Extraction(
            value=value,
            text=text,
            finish_reason="length" if any(result.finish_reason == "length" for result in results) else "stop",
            usage=total_usage(result.usage for result in results),
            reasoning="\n\n".join(result.reasoning for result in results if result.reasoning) or None,
            attempts=tuple(attempt for result in results for attempt in result.attempts),
            spans={pointer: leaf.span for pointer, leaf in leaves(tree) if leaf.span},
            confidence={pointer: leaf.confidence for pointer, leaf in leaves(tree)},
            chunks=len(findings),
        )

    def _is_valid(self, tree: Tree) -> bool:
        try:
            self._grammar.parse(dumps(tree))
        except InvalidOutputError:
            return False
        return True

    def _shortest_answer(self) -> int:
        """Its tokens, if each verbatim string took no room. A `max_tokens` below that is too small for any text."""
        blanks = dict.fromkeys(self._template.blanks, Literal('""'))
        least = len(Matcher(from_node(self._template.fill(blanks)), self._requests.vocabulary).completion())
        if (most := self._settings.max_tokens) is not None and most < least:
            raise BudgetError(f"max_tokens is {most:,}, but the shortest valid output takes {least:,} tokens")
        return least

    def _chunk_size(self, wanted: int | None) -> int:
        """A chunk leaves the answer `max_tokens`, or else its shortest form and half of the room beyond that."""
        n_ctx, overhead = self._requests.n_ctx, self._overhead(has_lessons=self._has_lessons)
        room = n_ctx - overhead - _SLACK
        most = room - min((room + self._shortest_answer()) // 2, self._settings.max_tokens or room)
        if self._settings.is_guided:
            most //= 2  # The answer is held twice.
        if most < _SMALLEST_CHUNK:
            raise PromptError(
                f"the schema, the instructions and the examples leave no room for a text in a context of "
                f"{n_ctx:,} tokens. Shorten them, or raise n_ctx."
            )
        return most if wanted is None else min(most, check_number("chunk_tokens", wanted, int, _SMALLEST_CHUNK))

    def _overhead(self, *, has_lessons: bool) -> int:
        try:
            return sum(map(len, self._open("", has_lessons).prompts))
        except PromptError:
            if not has_lessons:
                raise
            return self._requests.n_ctx

    def _open(self, text: str, has_lessons: bool) -> Opening:
        return self._requests.prompter.open(self._conversation.about(text, has_lessons=has_lessons), self._settings)

    def _count(self, text: str) -> int:
        return len(self._requests.tokenizer.encode([text]))
