"""From texts to records, in order, with a bounded number of them under way."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future
from typing import Any, TypeAlias

from structgen._internal.arguments import check_number, check_type
from structgen.chat.messages import checked_text, with_last_user_turn
from structgen.constraints.grammar import from_node
from structgen.constraints.ir import Literal
from structgen.constraints.outputs import compile_output, verbatim_template
from structgen.constraints.schema.options import Whitespace
from structgen.documents.document import Document
from structgen.errors import (
    BudgetError,
    CancelledError,
    InvalidOutputError,
    Option,
    OptionError,
    PromptError,
    StructgenError,
)
from structgen.extraction.boxes import box_values
from structgen.extraction.chunks import split
from structgen.extraction.merge import merge
from structgen.extraction.options import ExtractOptions, generation_settings
from structgen.extraction.passage import passages
from structgen.extraction.prompt import ExtractionPrompt
from structgen.extraction.reading import Finding, PassageReader
from structgen.extraction.result import Extraction
from structgen.extraction.values import Tree, dumps, leaves
from structgen.masks import Matcher, Vocabulary, vocabulary_of
from structgen.requests import Backend, Capability, Request, Result
from structgen.requests.backend import failure, wait
from structgen.requests.result import total_usage

_SMALLEST_CHUNK = 16
_CACHE_BYTES = 8 << 20
_CACHED_MASKS = 1024
_SLACK = 8  # A text's first and last tokens may be cut otherwise within the prompt, and a question adds a few.

# A chunk's reader and its work, and its document if it is the last of that. A text that cannot be read has no reader.
_Task: TypeAlias = tuple[PassageReader | None, Future[Result[Any]], Document | None]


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
        verbatim = check_type("verbatim", options.get("verbatim", False), bool)
        if output is None:
            raise OptionError("extraction needs a type or a JSON Schema as its output")
        self._grammar = compile_output(output, whitespace=whitespace)
        self._template = verbatim_template(self._grammar, verbatim)
        self._prompt = ExtractionPrompt(self._grammar, options.get("instructions"), options.get("examples", ()))
        # Drop the built-in examples if they would crowd out the text.
        self._has_builtin_examples = self._overhead(with_builtin_examples=True) <= backend.n_ctx // 2
        self._chunk_tokens = self._chunk_size(options.get("chunk_tokens"))

    def run(
        self, texts: Iterable[str | Document], return_errors: bool
    ) -> Generator[Extraction[Any] | StructgenError, None, None]:
        if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
            raise PromptError(f"extract_many takes an iterable of texts, not {type(texts).__name__}")
        return self._records(texts, check_type("return_errors", return_errors, bool))

    def _records(
        self, texts: Iterable[str | Document], return_errors: bool
    ) -> Generator[Extraction[Any] | StructgenError, None, None]:
        tasks = (task for index, text in enumerate(texts) for task in self._tasks(text, index))
        findings: list[Finding] = []
        fault: StructgenError | None = None
        ahead = self._ahead(tasks)
        try:
            for reader, work, ended in ahead:
                try:
                    result = wait(work)
                    assert reader
                    findings.append(reader.finding(result))
                    record = self._record(findings, ended) if ended and not fault else None
                except StructgenError as error:
                    if not return_errors or isinstance(error, CancelledError):
                        raise
                    fault = fault or error
                if ended and (outcome := fault or record):
                    findings, fault = [], None
                    yield outcome
        finally:
            ahead.close()

    def _ahead(self, tasks: Iterator[_Task]) -> Generator[_Task, None, None]:
        """`tasks` again, once enough that follow have been started to keep the backend's batch full."""
        started: deque[_Task] = deque()
        try:
            try:
                for task in tasks:
                    started.append(task)
                    if len(started) >= 2 * self._backend.n_parallel:
                        yield started.popleft()
            except Exception:  # The caller's iterator has failed, and the texts that it gave before are not lost.
                yield from (started.popleft() for _ in range(len(started)))
                raise
            yield from (started.popleft() for _ in range(len(started)))
        finally:
            for _, work, _ in started:
                work.cancel()

    def _tasks(self, source: str | Document, index: int) -> Iterator[_Task]:
        """Starts the work on each chunk of a text."""
        try:
            document = source if isinstance(source, Document) else Document(source)
            if not isinstance(text := document.text, str):
                way_out = ". structgen.read(path) reads a file" if isinstance(text, os.PathLike) else ""
                raise PromptError(f"a text must be a string or a Document, not {type(text).__name__}{way_out}")
            chunks = list(split(checked_text(text, "the text"), self._chunk_tokens, self._backend.count_tokens))
            chunks = [(start, end) for start, end in chunks if not text[start:end].isspace()] or chunks[:1]
            for number, passage in enumerate(passages(text, chunks, self._template, self._vocabulary), 1):
                messages = self._prompt.about(passage.text, with_builtin_examples=self._has_builtin_examples)
                request = Request(messages, self._settings, self._grammar, vocabulary=self._vocabulary)
                reader = PassageReader(self._backend, request.reseeded(index), self._template, passage)
                yield reader, reader.start(), document if number == len(chunks) else None
        except StructgenError as error:
            yield None, failure(error), Document("")

    def _record(self, findings: list[Finding], document: Document) -> Extraction[Any]:
        results = [finding.result for finding in findings]
        tree, value, text = findings[0].tree, results[0].value, results[0].text
        if len(findings) > 1:
            tree = merge([finding.tree for finding in findings], self._is_valid)
            value = self._grammar.parse(text := dumps(tree))
        values = dict(leaves(tree))
        boxes = box_values(values, document)
        return Extraction(
            value=value,
            text=text,
            finish_reason="length" if any(result.finish_reason == "length" for result in results) else "stop",
            usage=total_usage(result.usage for result in results),
            reasoning="\n\n".join(result.reasoning for result in results if result.reasoning) or None,
            attempts=tuple(attempt for result in results for attempt in result.attempts),
            spans={pointer: leaf.span for pointer, leaf in values.items() if leaf.span},
            confidence={pointer: leaf.confidence for pointer, leaf in values.items()},
            boxes=boxes,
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
        least = len(Matcher(from_node(self._template.fill(blanks)), self._vocabulary).completion())
        if (most := self._settings.max_tokens) is not None and most < least:
            raise BudgetError(
                Option("max_tokens"), f" is {most:,}, but the shortest valid output takes {least:,} tokens"
            )
        return least

    def _chunk_size(self, wanted: int | None) -> int:
        """A chunk leaves the answer `max_tokens`, or else its shortest form and half of the room beyond that."""
        n_ctx, overhead = self._backend.n_ctx, self._overhead(with_builtin_examples=self._has_builtin_examples)
        room = n_ctx - overhead - _SLACK
        most = room - min((room + self._shortest_answer()) // 2, self._settings.max_tokens or room)
        if self._settings.is_guided:
            most //= 2  # The answer is held twice.
        if most < _SMALLEST_CHUNK:
            reason = f"the schema, the instructions and the examples leave no room for a text in {n_ctx:,} tokens."
            raise PromptError(reason, " Shorten them, or raise ", Option("n_ctx"), ".", code="context_length_exceeded")
        return most if wanted is None else min(most, check_number("chunk_tokens", wanted, int, _SMALLEST_CHUNK))

    def _overhead(self, *, with_builtin_examples: bool) -> int:
        """The tokens of the prompt without a text, and of the negative prompt if there is guidance."""
        prompts = [self._prompt.about("", with_builtin_examples=with_builtin_examples)]
        if self._settings.is_guided:
            prompts.append(with_last_user_turn(prompts[0], self._settings.sampling.cfg_negative_prompt))
        try:
            return sum(self._backend.count_tokens(Request(prompt, self._settings)) for prompt in prompts)
        except PromptError:
            if not with_builtin_examples:
                raise
            return self._backend.n_ctx
