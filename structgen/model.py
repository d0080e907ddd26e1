"""`Model`: a loaded language model, and the calls that users make on it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, Self, TypeVar, Unpack, get_args, overload

from structgen import hub
from structgen.chat.messages import checked_text
from structgen.errors import OptionError, TokenLimitError
from structgen.generation import Choice, Chunk, Options, Result, Stream, choice
from structgen.generation.engine import Engine
from structgen.generation.job import Job
from structgen.generation.mask import FREE_TEXT
from structgen.generation.options import Settings
from structgen.generation.picker import Picker
from structgen.generation.prompts import AnyPrompt, Prompter, describe, extended
from structgen.generation.sequence import Sequence
from structgen.generation.stream import Inbox
from structgen.generation.writer import Tools
from structgen.grammar import compile_output
from structgen.matching import Vocabulary
from structgen.runtime import Context, Tokenizer, Weights
from structgen.sampling.settings import check_number
from structgen.schema.options import Whitespace

T = TypeVar("T")

_DEFAULT_CONTEXT = 4096
_LARGEST_CONTEXT = 2**24
_MOST_THREADS = 512  # ggml's own limit


class Model:
    """A language model: the default one, a .gguf file, a folder or a hub name. Threads and tasks may share it.

    `n_ctx` is the room for a prompt and its answer, in tokens: by default 4,096, or the model's trained length if that
    is less. `n_threads` defaults to the cores available. `n_gpu_layers=-1` offloads every layer if llama.cpp was built
    for a GPU. `whitespace` applies to the types and schemas that this model compiles.
    """

    def __init__(
        self,
        source: str | os.PathLike[str] | None = None,
        *,
        n_ctx: int | None = None,
        n_threads: int | None = None,
        n_gpu_layers: int = -1,
        n_batch: int = 256,
        whitespace: Whitespace = "flexible",
        chat_template: str | None = None,
    ) -> None:
        for name, value, least, most in [
            ("n_ctx", n_ctx, 2, _LARGEST_CONTEXT),
            ("n_threads", n_threads, 1, _MOST_THREADS),
            ("n_gpu_layers", n_gpu_layers, -1, 2**31 - 1),
            ("n_batch", n_batch, 2, _LARGEST_CONTEXT),
        ]:
            if value is not None or name not in ("n_ctx", "n_threads"):
                check_number(name, value, int, least, most)
        if whitespace not in get_args(Whitespace):
            raise OptionError(f"whitespace must be one of {', '.join(get_args(Whitespace))}, not {whitespace!r}")
        if not isinstance(chat_template, str | None):
            raise OptionError(f"chat_template must be the Jinja source, not {chat_template!r}")
        self.path: Path = hub.resolve(source)
        weights = Weights(self.path, n_gpu_layers=n_gpu_layers)
        self.n_ctx = n_ctx or min(_DEFAULT_CONTEXT, weights.trained_context or _DEFAULT_CONTEXT)
        self.whitespace = whitespace
        self.tokenizer = Tokenizer.from_weights(weights)
        self.vocabulary = Vocabulary.from_tokenizer(self.tokenizer)
        self._prompter = Prompter(self.tokenizer, chat_template or weights.chat_template, self.n_ctx)
        # The second slot is for guidance's negative prompt.
        self._engine = Engine(Context(weights, size=self.n_ctx, slots=2, batch_size=n_batch, threads=n_threads))

    @overload
    def __call__(self, prompt: AnyPrompt, output: type[T], **options: Unpack[Options]) -> T: ...
    @overload
    def __call__(self, prompt: AnyPrompt, output: re.Pattern[str] | None = None, **options: Unpack[Options]) -> str: ...
    @overload
    def __call__(self, prompt: AnyPrompt, output: object, **options: Unpack[Options]) -> Any: ...
    def __call__(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> Any:
        """The value alone. If a limit cut it short, raises `TokenLimitError`, which carries the closed result."""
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
        return self._run(self._job(prompt, output, options))

    @overload
    def stream(self, prompt: AnyPrompt, output: type[T], **options: Unpack[Options]) -> Stream[T]: ...
    @overload
    def stream(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> Stream[Any]: ...
    def stream(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> Stream[Any]:
        """As `generate`, in chunks, for `for` or `async for`. A bad request raises here, before any chunk."""
        inbox: Inbox[Any] = Inbox()
        job = self._job(prompt, output, options, inbox.post)
        stream = Stream(job, inbox)
        self._engine.submit(job)
        return stream

    def choose(
        self, prompt: AnyPrompt, options: Collection[str], *, describe: bool = True, raw: bool = False
    ) -> Choice:
        """The probability that each of `options` is the model's whole answer. `describe` lists them in the prompt."""
        texts = [checked_text(text, f"the option {text!r}") for text in choice.checked_options(options)]
        instructions = "\n".join(["Answer with exactly one of these, and nothing else:", *texts]) if describe else ""
        parts = self._prompter.render(prompt, Settings(raw=raw, think=False), instructions)
        self._prompter.encode(parts)  # Refuses an empty prompt, after which no first token has a probability.
        sequences = {text: self._prompter.encode(extended(parts, [text])) for text in texts}
        return self._run(Job(choice.choose(sequences, () if raw else self.tokenizer.end_tokens)))

    def close(self) -> None:
        """Cancels whatever is running and frees the cache. The weights go with the last reference to the model."""
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Model({str(self.path)!r}, n_ctx={self.n_ctx})"

    def _job(
        self, prompt: AnyPrompt, output: object, options: Options, post: Callable[[Chunk[Any]], None] | None = None
    ) -> Job[Result[Any]]:
        settings = Settings.of(options, len(self.tokenizer))
        grammar = FREE_TEXT if output is None else compile_output(output, whitespace=self.whitespace)
        instructions = describe(grammar.schema) if settings.describe and grammar.schema is not None else ""
        opening = self._prompter.open(prompt, settings, instructions)
        tools = Tools(self.tokenizer, self.vocabulary, settings, Picker(settings))
        sequence = Sequence(tools, opening, grammar, self.n_ctx, post)
        return Job(sequence.run(), time_limit=settings.time_limit, cancel=settings.cancel)

    def _run(self, job: Job[T]) -> T:
        try:
            self._engine.submit(job)
            return job.wait()
        finally:
            job.cancel()  # Ctrl-C may land before the wait begins.
