"""`Model`: a loaded language model, and the calls that users make on it."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Collection, Generator, Iterable
from concurrent.futures import Future
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, Unpack, get_args, overload

from structgen import hub
from structgen.chat.messages import checked_text
from structgen.errors import OptionError, StructgenError, TokenLimitError
from structgen.extraction import Extraction, ExtractOptions, Extractor, for_extraction
from structgen.generation import Activity, Choice, Options, Result, State, Stream, choice, snapshots
from structgen.generation.batch import run_batch
from structgen.generation.drafts import Drafts
from structgen.generation.engine import Engine
from structgen.generation.job import Job
from structgen.generation.options import Settings
from structgen.generation.prompts import AnyPrompt, Prompter, extended
from structgen.generation.requests import Requests
from structgen.generation.stream import Inbox
from structgen.matching import Vocabulary
from structgen.runtime import Context, Tokenizer, Weights
from structgen.sampling.settings import check_number
from structgen.schema.options import Whitespace

T = TypeVar("T")

_DEFAULT_CONTEXT = 4096
_LARGEST_CONTEXT = 2**24
_MOST_SEQUENCES = 256  # llama.cpp's own limit
_MOST_THREADS = 512  # ggml's own limit


class Model:
    """A language model: the default one, a .gguf file, a folder or a hub name. Threads and tasks may share it.

    `n_ctx` is the room for prompts and answers, in tokens: by default 4,096, or the model's trained length if that is
    less. Up to `n_parallel` requests run at once and share it, and one alone may use it all. `n_threads` defaults to
    the cores available. `n_gpu_layers=-1` offloads every layer if llama.cpp was built for a GPU. `whitespace` applies
    to the types and schemas that this model compiles.
    """

    def __init__(
        self,
        source: str | os.PathLike[str] | None = None,
        *,
        n_ctx: int | None = None,
        n_threads: int | None = None,
        n_gpu_layers: int = -1,
        n_batch: int = 256,
        n_parallel: int = 16,
        whitespace: Whitespace = "auto",
        chat_template: str | None = None,
    ) -> None:
        for name, value, least, most in [
            ("n_ctx", n_ctx, 2, _LARGEST_CONTEXT),
            ("n_threads", n_threads, 1, _MOST_THREADS),
            ("n_gpu_layers", n_gpu_layers, -1, 2**31 - 1),
            ("n_batch", n_batch, 2, _LARGEST_CONTEXT),
            ("n_parallel", n_parallel, 1, _MOST_SEQUENCES),
        ]:
            if value is not None or name not in ("n_ctx", "n_threads"):
                check_number(name, value, int, least, most)
        if whitespace not in get_args(Whitespace):
            raise OptionError(f"whitespace must be one of {', '.join(get_args(Whitespace))}, not {whitespace!r}")
        if not isinstance(chat_template, str | None):
            raise OptionError(f"chat_template must be Jinja source or a fallback's name, not {chat_template!r}")
        self.path: Path = hub.resolve(source)
        weights = Weights(self.path, n_gpu_layers=n_gpu_layers)
        self.n_ctx = n_ctx or min(_DEFAULT_CONTEXT, weights.trained_context or _DEFAULT_CONTEXT)
        self.n_parallel = n_parallel
        self.whitespace = whitespace
        self._tokenizer = self.tokenizer = Tokenizer.from_weights(weights)
        self.vocabulary = Vocabulary.from_tokenizer(self.tokenizer)
        tool_template = None if chat_template else weights.tool_template
        self._prompter = Prompter(self.tokenizer, chat_template or weights.chat_template, self.n_ctx, tool_template)
        self.chat_template = self._prompter.source
        # Guidance needs a second slot, for its negative prompt.
        context = Context(weights, size=self.n_ctx, slots=max(2, n_parallel), batch_size=n_batch, threads=n_threads)
        self._engine = Engine(context, n_parallel)
        drafts = Drafts(self.tokenizer, self._engine.costs) if context.can_rewind else None
        self._requests = Requests(
            self.tokenizer, self.vocabulary, self._prompter, drafts, whitespace, self.n_ctx, n_parallel
        )

    @overload
    def __call__(self, prompt: AnyPrompt, output: type[T], **options: Unpack[Options]) -> T: ...
    @overload
    def __call__(self, prompt: AnyPrompt, output: re.Pattern[str] | None = None, **options: Unpack[Options]) -> str: ...
    @overload
    def __call__(self, prompt: AnyPrompt, output: object, **options: Unpack[Options]) -> Any: ...
    def __call__(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> Any:
        """The value alone. If a limit cut it short, raises `TokenLimitError`, which carries the closed result."""
        if options.get("tools"):
            raise OptionError("the value alone would lose the tool calls. Use generate, and read its tool_calls.")
        result = self.generate(prompt, output, **options)
        if result.finish_reason == "length":
            raise TokenLimitError(result)
        return result.value

    @overload
    def generate(self, prompt: AnyPrompt, output: type[T], **options: Unpack[Options]) -> Result[T]: ...
    @overload
    def generate(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> Result[Any]: ...
    def generate(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> Result[Any]:
        """Writes a valid `output`: a Python type, a JSON Schema, a compiled regex, a `Grammar`, or `None` for text."""
        return self._engine.run(self._requests.job(prompt, output, options))

    @overload
    async def agenerate(self, prompt: AnyPrompt, output: type[T], **options: Unpack[Options]) -> Result[T]: ...
    @overload
    async def agenerate(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> Result[Any]: ...
    async def agenerate(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> Result[Any]:
        """As `generate`, without blocking the event loop. Cancelling the task cancels the generation."""
        job = await asyncio.to_thread(self._requests.job, prompt, output, options)
        self._engine.submit(job)
        return await asyncio.wrap_future(job.outcome)

    @overload
    def submit(self, prompt: AnyPrompt, output: type[T], **options: Unpack[Options]) -> Future[Result[T]]: ...
    @overload
    def submit(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> Future[Result[Any]]: ...
    def submit(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> Future[Result[Any]]:
        """As `generate`, without waiting. A bad request raises here. The future can be cancelled even while it runs."""
        self._engine.submit(job := self._requests.job(prompt, output, options))
        return job.outcome

    @overload
    def batch(self, prompts: Iterable[AnyPrompt], output: type[T], **options: Unpack[Options]) -> list[Result[T]]: ...
    @overload
    def batch(
        self, prompts: Iterable[AnyPrompt], output: object = None, **options: Unpack[Options]
    ) -> list[Result[Any]]: ...
    def batch(
        self, prompts: Iterable[AnyPrompt], output: object = None, **options: Unpack[Options]
    ) -> list[Result[Any]]:
        """A result for each prompt, in order. Prompt i uses the seed plus i, so a repeated prompt gives new samples.

        If any fail, the others still finish, and `BatchError` carries them all.
        """
        return run_batch(self._engine, self._requests, prompts, output, options)

    @overload
    def stream(self, prompt: AnyPrompt, output: type[T], **options: Unpack[Options]) -> Stream[T]: ...
    @overload
    def stream(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> Stream[Any]: ...
    def stream(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> Stream[Any]:
        """As `generate`, in chunks, for `for` or `async for`. A bad request raises here, before any chunk."""
        inbox: Inbox[Any] = Inbox()
        job = self._requests.job(prompt, output, options, inbox.post)
        stream = Stream(job, inbox)
        self._engine.submit(job)
        return stream

    @overload
    def extract(self, text: str, output: type[T], **options: Unpack[ExtractOptions]) -> Extraction[T]: ...
    @overload
    def extract(self, text: str, output: object, **options: Unpack[ExtractOptions]) -> Extraction[Any]: ...
    def extract(self, text: str, output: object, **options: Unpack[ExtractOptions]) -> Extraction[Any]:
        """Reads a type or a JSON Schema out of a text of any length. With `verbatim`, strings are spans of the text."""
        [record] = self.extract_many([text], output, **options)
        return record

    @overload
    def extract_many(
        self,
        texts: Iterable[str],
        output: type[T],
        *,
        return_errors: Literal[False] = False,
        **options: Unpack[ExtractOptions],
    ) -> Generator[Extraction[T], None, None]: ...
    @overload
    def extract_many(
        self,
        texts: Iterable[str],
        output: object,
        *,
        return_errors: Literal[False] = False,
        **options: Unpack[ExtractOptions],
    ) -> Generator[Extraction[Any], None, None]: ...
    @overload
    def extract_many(
        self, texts: Iterable[str], output: object, *, return_errors: bool, **options: Unpack[ExtractOptions]
    ) -> Generator[Extraction[Any] | StructgenError, None, None]: ...
    def extract_many(
        self, texts: Iterable[str], output: object, *, return_errors: bool = False, **options: Unpack[ExtractOptions]
    ) -> Generator[Extraction[Any] | StructgenError, None, None]:
        """As `extract` for each text, in order, in batches and in bounded memory. Text i uses the seed plus i.

        A bad output or option raises here. A text's own error is raised in its turn, or with `return_errors` yielded.
        """
        return Extractor(self._engine, self._extraction_requests, output, options).run(texts, return_errors)

    def choose(
        self, prompt: AnyPrompt, options: Collection[str], *, describe: bool = True, raw: bool = False
    ) -> Choice:
        """The probability that each of `options` is the model's whole answer. `describe` lists them in the prompt."""
        texts = [checked_text(text, f"the option {text!r}") for text in choice.checked_options(options)]
        instructions = "\n".join(["Answer with exactly one of these, and nothing else:", *texts]) if describe else ""
        parts = self._prompter.render(prompt, Settings(raw=raw, think=False), instructions)
        self._prompter.encode(parts)  # Refuses an empty prompt, after which no first token has a probability.
        sequences = {text: self._prompter.encode(extended(parts, [text])) for text in texts}
        return self._engine.run(Job(choice.choose(sequences, () if raw else self.tokenizer.end_tokens)))

    def count_tokens(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> int:
        """The length of the prompt that `generate` would read. One that does not fit raises `PromptError`."""
        _, opening = self._requests.open(prompt, output, Settings.of(options, len(self.tokenizer)))
        return len(opening.prompts[0])

    def save_state(self, prompt: AnyPrompt | None = None, output: object = None, **options: Unpack[Options]) -> State:
        """The state after reading `prompt` as `generate` would. With none, that of `slot` or of the last request."""
        settings, cache = Settings.of(options, len(self.tokenizer)), self._engine.cache
        slot = self._requests.checked_slot(settings.slot)
        if prompt is None:
            return self._engine.run(Job(snapshots.save_slot(cache, slot)))
        _, opening = self._requests.open(prompt, output, settings)
        return self._engine.run(Job(snapshots.save_prompt(cache, opening.prompts[0]), slot=slot))

    def restore_state(self, state: State, *, slot: int | None = None) -> None:
        """Puts a saved sequence in the cache, where any request that starts with the same tokens finds it."""
        self._engine.run(Job(snapshots.restore(self._engine.cache, state), slot=self._requests.checked_slot(slot)))

    def clear_cache(self, slot: int | None = None) -> int:
        """Forgets what one slot holds, or all idle ones. Returns the number of their tokens."""
        return self._engine.run(Job(snapshots.clear(self._engine.cache, self._requests.checked_slot(slot))))

    def activity(self) -> Activity:
        return self._engine.activity()

    def close(self) -> None:
        """Cancels whatever is running and frees the cache. The weights go with the last reference to the model."""
        self._engine.close()

    @cached_property
    def _extraction_requests(self) -> Requests:
        return for_extraction(self._requests)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Model({str(self.path)!r}, n_ctx={self.n_ctx})"
