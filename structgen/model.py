"""`Model`: a loaded language model, and the calls that users make on it."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Collection, Generator, Iterable, Mapping
from concurrent.futures import Future
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, TypeVar, Unpack, get_args, overload

from structgen import hub
from structgen.arguments import check_number, check_type, shown
from structgen.chat.messages import checked_text
from structgen.errors import OptionError, StructgenError, TokenLimitError
from structgen.extraction import Extraction, ExtractOptions, Extractor, for_extraction
from structgen.generation import Activity, Choice, Options, Result, State, Stream, snapshots
from structgen.generation.batch import run_batch
from structgen.generation.choice import choice_job
from structgen.generation.drafts import Drafts
from structgen.generation.engine import Engine
from structgen.generation.job import Job
from structgen.generation.prompts import AnyPrompt, Prompter
from structgen.generation.requests import Requests
from structgen.generation.stream import Inbox
from structgen.matching import Vocabulary, vocabulary_of
from structgen.runtime import Context, Tokenizer, Weights
from structgen.schema.options import Whitespace

T = TypeVar("T")

if TYPE_CHECKING:
    from pydantic import TypeAdapter
    from typing_extensions import TypeForm

    # The kinds of output. Schemas come first in each set of overloads, because pyright gives the first an untyped one.
    _Schema: TypeAlias = Mapping[str, Any]
    _Text: TypeAlias = re.Pattern[str] | None
    _Type: TypeAlias = type[T] | TypeAdapter[T]
    # Unions, literals and Annotated. In a union with _Type, mypy would not infer T, and older checkers know only _Type.
    _Form: TypeAlias = TypeForm[T]

_DEFAULT_CONTEXT = 4096
_LARGEST_CONTEXT = 2**24
_MOST_SEQUENCES = 256  # llama.cpp's own limit
_MOST_THREADS = 512  # ggml's own limit


class Model:
    """A language model: the default one, a .gguf file, a folder or a hub name. Threads and tasks may share it.

    `n_ctx` is the room for prompts and answers, in tokens: by default 4,096, or the model's trained length if that is
    less. Up to `n_parallel` requests run at once and share it, and one alone may use it all. llama.cpp reads `n_batch`
    tokens in one call, on `n_threads` threads, by default one for each core available. `n_gpu_layers=-1` offloads every
    layer if llama.cpp was built for a GPU, and unless `flash_attn` is given, llama.cpp decides on flash attention.
    `whitespace` applies to the types and schemas that this model compiles. `chat_template` is Jinja source, or the name
    of a built-in template, to use in place of the model's own.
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
        flash_attn: bool | None = None,
        whitespace: Whitespace = "auto",
        chat_template: str | None = None,
    ) -> None:
        n_ctx = None if n_ctx is None else check_number("n_ctx", n_ctx, int, 2, _LARGEST_CONTEXT)
        n_threads = None if n_threads is None else check_number("n_threads", n_threads, int, 1, _MOST_THREADS)
        n_gpu_layers = check_number("n_gpu_layers", n_gpu_layers, int, -1, 2**31 - 1)
        n_batch = check_number("n_batch", n_batch, int, 2, _LARGEST_CONTEXT)
        n_parallel = check_number("n_parallel", n_parallel, int, 1, _MOST_SEQUENCES)
        flash_attn = None if flash_attn is None else check_type("flash_attn", flash_attn, bool)
        chat_template = None if chat_template is None else check_type("chat_template", chat_template, str)
        if check_type("whitespace", whitespace, str) not in get_args(Whitespace):
            raise OptionError(f"whitespace must be one of {', '.join(get_args(Whitespace))}, not {shown(whitespace)}")
        self._path = hub.pull(source)
        weights = Weights(self._path, n_gpu_layers=n_gpu_layers)
        n_ctx = n_ctx or min(_DEFAULT_CONTEXT, weights.trained_context or _DEFAULT_CONTEXT)
        self._tokenizer = tokenizer = Tokenizer.from_weights(weights)
        tool_template = None if chat_template else weights.tool_template
        self._prompter = prompter = Prompter(tokenizer, chat_template or weights.chat_template, n_ctx, tool_template)
        slots = max(2, n_parallel)  # Guidance needs a second one, for its negative prompt.
        context = Context(
            weights, size=n_ctx, slots=slots, batch_size=n_batch, threads=n_threads, flash_attn=flash_attn
        )
        self._engine = Engine(context, n_parallel)
        drafts = Drafts(tokenizer, self._engine.costs) if context.can_rewind else None
        self._requests = Requests(tokenizer, vocabulary_of(tokenizer), prompter, drafts, whitespace, n_ctx, n_parallel)

    @property
    def path(self) -> Path:
        """The GGUF file in use, which other llama.cpp tools can open too."""
        return self._path

    @property
    def n_ctx(self) -> int:
        """The room for prompts and answers, in tokens."""
        return self._requests.n_ctx

    @property
    def n_parallel(self) -> int:
        """How many requests run at once, and so how many slots there are."""
        return self._requests.n_parallel

    @property
    def whitespace(self) -> Whitespace:
        """The whitespace that is allowed in JSON outputs."""
        return self._requests.whitespace

    @property
    def chat_template(self) -> str | None:
        """The Jinja source of the chat template in use. Without one, the model takes only raw prompts."""
        return self._prompter.source

    @property
    def vocabulary(self) -> Vocabulary:
        """The model's tokens, for a `Matcher` of your own."""
        return self._requests.vocabulary

    @overload
    def __call__(self, prompt: AnyPrompt, output: _Schema, **options: Unpack[Options]) -> Any: ...
    @overload
    def __call__(self, prompt: AnyPrompt, output: _Text = None, **options: Unpack[Options]) -> str: ...
    @overload
    def __call__(self, prompt: AnyPrompt, output: _Type[T], **options: Unpack[Options]) -> T: ...
    @overload
    def __call__(self, prompt: AnyPrompt, output: _Form[T], **options: Unpack[Options]) -> T: ...
    @overload
    def __call__(self, prompt: AnyPrompt, output: object, **options: Unpack[Options]) -> Any: ...
    def __call__(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> Any:
        """Writes a valid `output`, as `generate` does, and returns its value alone.

        If a limit cut the output short, this raises `TokenLimitError`, which carries the closed result.
        """
        if options.get("tools"):
            raise OptionError("the value alone would lose the tool calls. Use generate, and read its tool_calls.")
        result = self.generate(prompt, output, **options)
        if result.finish_reason == "length":
            raise TokenLimitError(result)
        return result.value

    @overload
    def generate(self, prompt: AnyPrompt, output: _Schema, **options: Unpack[Options]) -> Result[Any]: ...
    @overload
    def generate(self, prompt: AnyPrompt, output: _Text = None, **options: Unpack[Options]) -> Result[str]: ...
    @overload
    def generate(self, prompt: AnyPrompt, output: _Type[T], **options: Unpack[Options]) -> Result[T]: ...
    @overload
    def generate(self, prompt: AnyPrompt, output: _Form[T], **options: Unpack[Options]) -> Result[T]: ...
    @overload
    def generate(self, prompt: AnyPrompt, output: object, **options: Unpack[Options]) -> Result[Any]: ...
    def generate(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> Result[Any]:
        """Writes a valid `output`: a Python type, a JSON Schema, a compiled regex, a `Grammar`, or `None` for text.

        `prompt` is a string, which is one user turn, or a list of OpenAI-style messages.
        """
        return self._engine.run(self._requests.job(prompt, output, options))

    @overload
    async def agenerate(self, prompt: AnyPrompt, output: _Schema, **options: Unpack[Options]) -> Result[Any]: ...
    @overload
    async def agenerate(self, prompt: AnyPrompt, output: _Text = None, **options: Unpack[Options]) -> Result[str]: ...
    @overload
    async def agenerate(self, prompt: AnyPrompt, output: _Type[T], **options: Unpack[Options]) -> Result[T]: ...
    @overload
    async def agenerate(self, prompt: AnyPrompt, output: _Form[T], **options: Unpack[Options]) -> Result[T]: ...
    @overload
    async def agenerate(self, prompt: AnyPrompt, output: object, **options: Unpack[Options]) -> Result[Any]: ...
    async def agenerate(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> Result[Any]:
        """As `generate`, without blocking the event loop. Cancelling the task cancels the generation."""
        job = await asyncio.to_thread(self._requests.job, prompt, output, options)
        self._engine.submit(job)
        return await asyncio.wrap_future(job.outcome)

    @overload
    def submit(self, prompt: AnyPrompt, output: _Schema, **options: Unpack[Options]) -> Future[Result[Any]]: ...
    @overload
    def submit(self, prompt: AnyPrompt, output: _Text = None, **options: Unpack[Options]) -> Future[Result[str]]: ...
    @overload
    def submit(self, prompt: AnyPrompt, output: _Type[T], **options: Unpack[Options]) -> Future[Result[T]]: ...
    @overload
    def submit(self, prompt: AnyPrompt, output: _Form[T], **options: Unpack[Options]) -> Future[Result[T]]: ...
    @overload
    def submit(self, prompt: AnyPrompt, output: object, **options: Unpack[Options]) -> Future[Result[Any]]: ...
    def submit(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> Future[Result[Any]]:
        """As `generate`, without waiting. A bad request raises here. The future can be cancelled even while it runs."""
        self._engine.submit(job := self._requests.job(prompt, output, options))
        return job.outcome

    @overload
    def batch(self, prompts: Iterable[AnyPrompt], output: _Schema, **options: Unpack[Options]) -> list[Result[Any]]: ...
    @overload
    def batch(
        self, prompts: Iterable[AnyPrompt], output: _Text = None, **options: Unpack[Options]
    ) -> list[Result[str]]: ...
    @overload
    def batch(self, prompts: Iterable[AnyPrompt], output: _Type[T], **options: Unpack[Options]) -> list[Result[T]]: ...
    @overload
    def batch(self, prompts: Iterable[AnyPrompt], output: _Form[T], **options: Unpack[Options]) -> list[Result[T]]: ...
    @overload
    def batch(self, prompts: Iterable[AnyPrompt], output: object, **options: Unpack[Options]) -> list[Result[Any]]: ...
    def batch(
        self, prompts: Iterable[AnyPrompt], output: object = None, **options: Unpack[Options]
    ) -> list[Result[Any]]:
        """A result for each prompt, in order. Prompt i uses the seed plus i, so a repeated prompt gives new samples.

        If any fail, the others still finish, and `BatchError` carries them all.
        """
        return run_batch(self._engine, self._requests, prompts, output, options)

    @overload
    def stream(self, prompt: AnyPrompt, output: _Schema, **options: Unpack[Options]) -> Stream[Any]: ...
    @overload
    def stream(self, prompt: AnyPrompt, output: _Text = None, **options: Unpack[Options]) -> Stream[str]: ...
    @overload
    def stream(self, prompt: AnyPrompt, output: _Type[T], **options: Unpack[Options]) -> Stream[T]: ...
    @overload
    def stream(self, prompt: AnyPrompt, output: _Form[T], **options: Unpack[Options]) -> Stream[T]: ...
    @overload
    def stream(self, prompt: AnyPrompt, output: object, **options: Unpack[Options]) -> Stream[Any]: ...
    def stream(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> Stream[Any]:
        """As `generate`, in chunks, for `for` or `async for`. A bad request raises here, before any chunk."""
        inbox: Inbox[Any] = Inbox()
        job = self._requests.job(prompt, output, options, inbox.post)
        stream = Stream(job, inbox)
        self._engine.submit(job)
        return stream

    @overload
    def extract(self, text: str, output: _Type[T], **options: Unpack[ExtractOptions]) -> Extraction[T]: ...
    @overload
    def extract(self, text: str, output: _Form[T], **options: Unpack[ExtractOptions]) -> Extraction[T]: ...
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
        output: _Type[T],
        *,
        return_errors: Literal[False] = False,
        **options: Unpack[ExtractOptions],
    ) -> Generator[Extraction[T], None, None]: ...
    @overload
    def extract_many(
        self,
        texts: Iterable[str],
        output: _Form[T],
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
        self, texts: Iterable[str], output: _Type[T], *, return_errors: bool, **options: Unpack[ExtractOptions]
    ) -> Generator[Extraction[T] | StructgenError, None, None]: ...
    @overload
    def extract_many(
        self, texts: Iterable[str], output: _Form[T], *, return_errors: bool, **options: Unpack[ExtractOptions]
    ) -> Generator[Extraction[T] | StructgenError, None, None]: ...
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
        self, prompt: AnyPrompt, answers: Collection[str], *, describe: bool = True, raw: bool = False
    ) -> Choice:
        """The probability that each of `answers` is the model's whole answer. `describe` lists them in the prompt."""
        return self._engine.run(choice_job(self._requests, prompt, answers, describe=describe, raw=raw))

    def count_tokens(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> int:
        """The length of the prompt that `generate` would read. One that does not fit raises `PromptError`."""
        _, opening = self._requests.open(prompt, output, self._requests.settings(options))
        return len(opening.prompts[0])

    def tokenize(self, text: str, *, parse_special: bool = False) -> list[int]:
        """The token ids of a text, without a BOS token.

        A control token's name, such as `<|im_end|>`, stays text unless `parse_special` is set.
        """
        text, tokenizer = checked_text(check_type("text", text, str), "text"), self._tokenizer
        return tokenizer.encode(tokenizer.split(text) if check_type("parse_special", parse_special, bool) else [text])

    def detokenize(self, tokens: Iterable[int]) -> str:
        """The text of some token ids, with control tokens by name and U+FFFD for a part of a character."""
        if not isinstance(tokens, Iterable):
            raise OptionError(f"tokens must be a list of token ids, not {shown(tokens)}")
        last = len(self._tokenizer) - 1
        return self._tokenizer.text_of(check_number("each of tokens", token, int, 0, last) for token in tokens)

    def save_state(self, prompt: AnyPrompt | None = None, output: object = None, **options: Unpack[Options]) -> State:
        """The state after reading `prompt` as `generate` would. With none, that of `slot` or of the last request."""
        settings, cache = self._requests.settings(options), self._engine.cache
        if prompt is None:
            return self._engine.run(Job(snapshots.save_slot(cache, settings.slot)))
        _, opening = self._requests.open(prompt, output, settings)
        return self._engine.run(Job(snapshots.save_prompt(cache, opening.prompts[0]), slot=settings.slot))

    def restore_state(self, state: State, *, slot: int | None = None) -> None:
        """Puts a saved sequence in the cache, where any request that starts with the same tokens finds it."""
        self._engine.run(Job(snapshots.restore(self._engine.cache, state), slot=self._requests.checked_slot(slot)))

    def clear_cache(self, *, slot: int | None = None) -> int:
        """Forgets what one slot holds, or all idle ones. Returns the number of their tokens."""
        return self._engine.run(Job(snapshots.clear(self._engine.cache, self._requests.checked_slot(slot))))

    def activity(self) -> Activity:
        """How many requests are running and waiting, and how much the model has read."""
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
