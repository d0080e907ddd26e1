"""The one way from a request's body to running generations, and from their errors back to its fields."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from structgen import errors
from structgen.chat.continuing import unfinished_turn
from structgen.chat.messages import Message, as_messages
from structgen.chat.reasoning import ASKED
from structgen.constraints.grammar import Grammar, program_of
from structgen.constraints.schema.options import Whitespace
from structgen.requests import Chunk, Options, Result, Stream
from structgen.sampling import offset_seed
from structgen.server.constraints import Constraint
from structgen.server.failures import Failure
from structgen.server.options import Generating
from structgen.server.prompts import Conversation
from structgen.server.reasoning import InlineReasoning
from structgen.server.service import service_of
from structgen.server.truncation import truncated

T = TypeVar("T")


class Generations:
    """The `n` answers to each prompt of one request, numbered in that order. They all end when the request does."""

    def __init__(self, request: Request, body: Generating) -> None:
        self.request, self.body = request, body
        self._service = service_of(request)
        self._ended = request.state.ended
        self._constraint = body.constraint()
        self._inline: InlineReasoning | None = None

    @cached_property
    def options(self) -> Options:
        return self.body.options(self._service.tokenizer, self._service.sampling)

    async def results(self) -> list[Result[Any]]:
        futures = await self._start(self._service.model.submit)
        with self._naming_fields():
            results = await asyncio.gather(*map(asyncio.wrap_future, futures))
        for result in results:
            self._service.metrics.count(result.usage)
        return list(map(self._inline.result, results)) if self._inline else results

    async def chunks(self) -> AsyncIterator[tuple[int, Chunk[Any]]]:
        """Whatever is wrong with the request raises here, and not in the iterator."""
        return self._merge(await self._start(self._service.model.stream))

    async def prompt_lengths(self) -> list[int]:
        """In tokens, for prompts that no schema is added to. A stream's own count comes only with its result."""
        model, prompts = self._service.model, self.body.prompts
        return await run_in_threadpool(
            lambda: [model.count_tokens(prompt, **self.options) for prompt in prompts(self._service.tokenizer)]
        )

    async def _start(self, call: Callable[..., T]) -> list[T]:
        grammar = await self._grammar(self._constraint) if self._constraint else None
        tools = self.body.tools if isinstance(self.body, Conversation) else []
        with self._naming_fields():
            return await self._service.compiler.run_with_tools(tools, lambda: list(self._calls(call, grammar)))

    async def _grammar(self, constraint: Constraint) -> Grammar:
        """A schema covers a continued message, and so decides whether one that is only implied to be can go on."""
        body, compiler = self.body, self._service.compiler
        if constraint.kind == "schema" and isinstance(body, Conversation):
            with self._naming_fields():
                begun = await run_in_threadpool(self._begun, body)
            if begun:
                # Whoever began the message has chosen its layout.
                whitespace: Whitespace = "any" if self._service.model.whitespace == "any" else "flexible"
                grammar: Grammar = await compiler.compile(constraint.with_default(whitespace))
                with self._naming_fields():
                    if not body.only_implies_continuing or await run_in_threadpool(_is_unfinished, begun, grammar):
                        return grammar
                self.body = body.model_copy(update={"continue_final_message": False})
        return await compiler.compile(constraint)

    def _begun(self, body: Conversation) -> str:
        """The text of the message to be continued. What cannot fit the context is not read here, but refused later."""
        template, n_ctx = self._service.template, self._service.model.n_ctx
        if not (template and body.continues):
            return ""
        messages = body.conversation()
        if len(messages) >= n_ctx:
            if body.truncation != "auto":
                return ""
            messages = messages[-2:]
        text = unfinished_turn(as_messages(messages), template.thoughts).text
        return text if len(text) <= n_ctx * self._service.tokenizer.longest_piece else ""

    def _calls(self, call: Callable[..., T], grammar: Grammar | None) -> Iterator[T]:
        body, model = self.body, self._service.model
        options = self.options | {"cancel": self._ended, "describe": body.describes(grammar)}
        options["tool_format"] = self._service.settings.tool_format
        if options.get("max_tools") is None:
            options["max_tools"] = self._service.settings.max_tools
        sampling = options["sampling"]
        assert sampling
        prompts = body.prompts(self._service.tokenizer)
        if isinstance(body, Conversation) and body.truncation == "auto":
            prompts = [truncated(body.conversation(), partial(self._fits, grammar, options))]
        for prompt in prompts:
            if len(prompt) >= model.n_ctx:  # Checking a million items one by one would take seconds.
                reason = f"its {len(prompt):,} items cannot fit, since n_ctx is {model.n_ctx:,}"
                raise errors.PromptError(reason, code="context_length_exceeded")
            for number in range(body.n):
                yield call(prompt, grammar, **options | {"sampling": offset_seed(sampling, number)})
        if body.reasoning_format in ("none", "deepseek-legacy"):
            template = self._service.template
            block = (template and template.thoughts.block(options.get("reasoning_effort"))) or ASKED
            opening = block.opening if body.starts_turn else ""
            self._inline = InlineReasoning(opening, block.closing, keeps_field=body.reasoning_format != "none")

    def _fits(self, grammar: Grammar | None, options: Options, messages: list[Message]) -> bool:
        """Whether they leave the answer its token limit, or else a quarter of the context."""
        model = self._service.model
        most = model.n_ctx - min(options["max_tokens"] or model.n_ctx, model.n_ctx // 4)
        try:
            return len(messages) < most and model.count_tokens(messages, grammar, **options) <= most
        except errors.PromptError as error:
            if error.code != "context_length_exceeded":
                raise
            return False

    async def _merge(self, streams: list[Stream[Any]]) -> AsyncIterator[tuple[int, Chunk[Any]]]:
        arrivals: asyncio.Queue[tuple[int, Chunk[Any] | Exception]] = asyncio.Queue()

        async def forward(index: int, stream: Stream[Any]) -> None:
            try:
                async for chunk in stream:
                    arrivals.put_nowait((index, chunk))
            except Exception as error:
                arrivals.put_nowait((index, error))

        unfinished = {index: asyncio.create_task(forward(index, stream)) for index, stream in enumerate(streams)}
        try:
            while unfinished:
                index, chunk = await arrivals.get()
                if isinstance(chunk, Exception):
                    with self._naming_fields():
                        raise chunk
                if chunk.result:
                    unfinished.pop(index).cancel()
                    self._service.metrics.count(chunk.result.usage)
                yield index, self._inline.chunk(index, chunk) if self._inline else chunk
        finally:
            for task in unfinished.values():
                task.cancel()

    @contextmanager
    def _naming_fields(self) -> Iterator[None]:
        try:
            yield
        except errors.StructgenError as error:
            raise Failure.of(error, self._field_at_fault(error), self.body.field_names) from None

    def _field_at_fault(self, error: errors.StructgenError) -> str | None:
        match error:
            case errors.StructgenError(option=str(option)):
                return self.body.field_names.get(option, option)
            case errors.BudgetError() | errors.PromptError():
                return self.body.prompt_field
            case errors.IncompleteOutputError():
                return self.body.field_names.get("stop", "stop")
            case errors.GrammarError() | errors.InvalidOutputError():
                return self._constraint.field if self._constraint else "tools"
        return None


def _is_unfinished(text: str, grammar: Grammar) -> bool:
    """Whether a valid output starts with `text`, which is not one yet."""
    scan = program_of(grammar).scan(data := text.encode())
    return scan.offset == len(data) and not scan.complete
