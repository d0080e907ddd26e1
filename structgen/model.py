"""`Model`: a loaded language model, and the calls that users make on it."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Collection, Generator, Iterable
from concurrent.futures import Future
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, Unpack, get_args, overload

from structgen._internal.arguments import check_number, check_type, shown
from structgen._internal.engines import engine_module
from structgen.backends.llamacpp.backend import load
from structgen.chat.messages import checked_text
from structgen.constraints.schema.options import Whitespace
from structgen.documents.document import Document
from structgen.errors import Option, OptionError, StructgenError, TokenLimitError, UnsupportedError
from structgen.extraction import Extraction, ExtractOptions, Extractor, Learned, small_vocabulary
from structgen.extraction.options import Examples
from structgen.masks import Vocabulary
from structgen.requests import Activity, AnyPrompt, Backend, Capability, Options, Request, Result, State, Stream
from structgen.requests.backend import settings_for, wait
from structgen.requests.batch import run_batch
from structgen.requests.choice import Choice, choose
from structgen.requests.stream import Inbox
from structgen.requests.tracing import submit as traced_submit

if TYPE_CHECKING:
    from structgen.backends.openai.servers import KindName, Means
    from structgen.constraints.outputs import Form, T, Typed

    _Records: TypeAlias = Generator[Extraction[T], None, None]
    _RecordsOrErrors: TypeAlias = Generator[Extraction[T] | StructgenError, None, None]


class Model:
    """A language model that llama.cpp runs. Threads and asyncio tasks may share it, and their requests run together.

    - `source`: a .gguf file, a folder, a hub name as `pull` takes it, or `None` for the default model.
    - `n_ctx`: the room for prompts and answers, in tokens, which all running requests share. By default it is 4,096, or
      the model's trained length if that is less.
    - `n_threads`: by default one for each physical core, without efficiency cores and within a container's CPU quota.
    - `n_gpu_layers`: how many layers go to the GPU, if llama.cpp was built for one. -1 is all of them.
    - `n_batch`: how many tokens are read in one call. Cancellation and time limits act between calls.
    - `n_parallel`: how many requests run at once. The rest wait in order of arrival.
    - `flash_attn`: turns flash attention on or off. By default llama.cpp decides.
    - `whitespace`: as in `SchemaOptions`, for the types and schemas that this model compiles.
    - `chat_template`: Jinja source, or the name of a built-in template, to use in place of the model's own.

    Validators, logits processors and futures' callbacks run on the model's own thread, and cannot call the same model.
    llama.cpp's log goes to the logger `structgen.llama`.

    >>> with structgen.Model(n_ctx=1024) as model:
    ...     is_cold = model("Is ice cold?", bool)
    """

    _given_chat_template = ""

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
        self._attach(
            lambda: load(source, n_ctx, n_threads, n_gpu_layers, n_batch, n_parallel, flash_attn, chat_template),
            whitespace,
        )
        self._given_chat_template = chat_template or ""

    @staticmethod
    def from_transformers(
        model: Any,
        tokenizer: Any,
        *,
        n_ctx: int | None = None,
        n_batch: int = 256,
        n_parallel: int = 16,
        whitespace: Whitespace = "auto",
        chat_template: str | None = None,
    ) -> Model:
        """A causal `model` from transformers, with its `tokenizer`. The weights keep their device and precision.

        `n_ctx`, `n_batch`, `n_parallel`, `whitespace` and `chat_template` are as for `Model`. End tokens and the
        defaults of `Sampling` come from the generation config. Training or casting the weights clears the cache, but
        after a change that torch does not track, such as through `.data`, call `clear_cache`.

        Requests that run together share one call, unless the model has a sliding window, ALiBi, flash attention or
        recurrent layers.

        >>> from transformers import AutoModelForCausalLM, AutoTokenizer
        >>> name = "HuggingFaceTB/SmolLM2-135M-Instruct"
        >>> weights, tokenizer = AutoModelForCausalLM.from_pretrained(name), AutoTokenizer.from_pretrained(name)
        >>> is_cold = Model.from_transformers(weights, tokenizer)("Is ice cold?", bool)
        """
        engine = engine_module("transformers.backend")
        return _attached(
            lambda: engine.load(model, tokenizer, n_ctx, n_batch, n_parallel, chat_template), whitespace, chat_template
        )

    @staticmethod
    def from_openai(
        client: Any,
        name: str | None = None,
        *,
        server: KindName | None = None,
        send: Means | None = None,
        retries: int = 2,
        n_ctx: int | None = None,
        n_parallel: int | None = None,
        whitespace: Whitespace = "auto",
    ) -> Model:
        """The model `name` on an OpenAI-compatible server. `client` is an `OpenAI`, an `AzureOpenAI` or the server's
        URL.

        A server with one model needs no `name`. On first use it is asked what kind of server it is, and for its `n_ctx`
        and `n_parallel`. If a proxy hides the kind, give it as `server`: "llama.cpp", "structgen", "vllm", "ollama" or
        "openai". The constraint is sent in the strongest form that the server takes, or at most in the one that `send`
        names: "grammar", "strict", "schema", "json" or "prompt". `whitespace` applies where a grammar is sent.

        Every reply is validated. If it fails, the model is shown the fault and asked again, up to `retries` times. The
        server writes the prompt, so it decides whether a control token's name in your text is read as that token. In
        extraction, confidence comes from its log-probabilities, and is 0.5 where it gives none.

        >>> Model.from_openai("http://localhost:8080/v1", "granite")
        Model('granite at http://localhost:8080')
        """
        remote = engine_module("openai.backend").RemoteBackend
        return _attached(
            lambda: remote(client, name, server=server, send=send, retries=retries, n_ctx=n_ctx, n_parallel=n_parallel),
            whitespace,
        )

    def _attach(self, make_backend: Callable[[], Backend], whitespace: Whitespace) -> None:
        """A backend may take minutes to download, so the other arguments are checked first."""
        if check_type("whitespace", whitespace, str) not in (styles := get_args(Whitespace)):
            raise OptionError(Option("whitespace"), f" must be one of {', '.join(styles)}, not {shown(whitespace)}")
        self._backend, self._whitespace = make_backend(), whitespace

    @property
    def path(self) -> Path:
        """The GGUF file in use, which other llama.cpp tools can open too."""
        if self._backend.path is None:
            raise UnsupportedError(f"{self._backend.name} has no file")
        return self._backend.path

    @property
    def n_ctx(self) -> int:
        """The room for prompts and answers, in tokens."""
        return self._backend.n_ctx

    @property
    def n_parallel(self) -> int:
        """How many requests run at once, and so how many slots there are."""
        return self._backend.n_parallel

    @property
    def whitespace(self) -> Whitespace:
        """The whitespace that is allowed in JSON outputs."""
        return self._whitespace

    @property
    def chat_template(self) -> str | None:
        """The Jinja source of the chat template in use. Without one, the model takes only raw prompts."""
        return self._backend.chat_template

    @property
    def vocabulary(self) -> Vocabulary:
        """The model's tokens, for a `Matcher` of your own."""
        return self._backend.vocabulary

    @overload
    def __call__(self, prompt: AnyPrompt, output: Typed[T] = None, **options: Unpack[Options]) -> T: ...
    @overload
    def __call__(self, prompt: AnyPrompt, output: Form[T], **options: Unpack[Options]) -> T: ...
    @overload
    def __call__(self, prompt: AnyPrompt, output: object, **options: Unpack[Options]) -> Any: ...
    def __call__(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> Any:
        """Writes a valid `output` for `prompt`, as `generate` does with these `options`, and returns its value alone.

        If a limit cut the output short, this raises `TokenLimitError`, which carries the closed result.

        >>> person = model("Ada Lovelace died at 36.", Person)
        """
        if options.get("tools") and options.get("tool_choice") != "none":
            raise OptionError("the value alone would lose the tool calls. Use generate, and read its tool_calls.")
        result = self.generate(prompt, output, **options)
        if result.finish_reason == "length":
            raise TokenLimitError(result)
        return result.value

    @overload
    def generate(self, prompt: AnyPrompt, output: Typed[T] = None, **options: Unpack[Options]) -> Result[T]: ...
    @overload
    def generate(self, prompt: AnyPrompt, output: Form[T], **options: Unpack[Options]) -> Result[T]: ...
    @overload
    def generate(self, prompt: AnyPrompt, output: object, **options: Unpack[Options]) -> Result[Any]: ...
    def generate(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> Result[Any]:
        """Writes a valid `output`: a Python type, a JSON Schema, a compiled regex, a `Grammar`, or `None` for text.

        `prompt` is a string, which is one user turn, or a list of OpenAI-style messages. A control token's name in it
        stays ordinary text. `Options` lists the `options`.

        With greedy decoding, a `Literal` or an enum of 2 to 200 strings is chosen by the probability of each whole
        label, unless there are `logprobs`, stops or reasoning.

        >>> result = model.generate("Name a colour.", max_tokens=5)
        """
        return wait(self.submit(prompt, output, **options))

    @overload
    async def agenerate(self, prompt: AnyPrompt, output: Typed[T] = None, **options: Unpack[Options]) -> Result[T]: ...
    @overload
    async def agenerate(self, prompt: AnyPrompt, output: Form[T], **options: Unpack[Options]) -> Result[T]: ...
    @overload
    async def agenerate(self, prompt: AnyPrompt, output: object, **options: Unpack[Options]) -> Result[Any]: ...
    async def agenerate(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> Result[Any]:
        """Does `generate(prompt, output, **options)` without blocking the event loop. Cancelling the task cancels it.

        >>> result = asyncio.run(model.agenerate("Is ice cold?", bool))
        """
        starting = asyncio.ensure_future(asyncio.to_thread(lambda: self.submit(prompt, output, **options)))
        try:
            return await asyncio.wrap_future(await asyncio.shield(starting))
        except asyncio.CancelledError:  # The thread cannot be stopped, so what it starts is.
            starting.add_done_callback(lambda it: it.cancelled() or it.exception() or it.result().cancel())
            raise

    @overload
    def submit(self, prompt: AnyPrompt, output: Typed[T] = None, **options: Unpack[Options]) -> Future[Result[T]]: ...
    @overload
    def submit(self, prompt: AnyPrompt, output: Form[T], **options: Unpack[Options]) -> Future[Result[T]]: ...
    @overload
    def submit(self, prompt: AnyPrompt, output: object, **options: Unpack[Options]) -> Future[Result[Any]]: ...
    def submit(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> Future[Result[Any]]:
        """Starts `generate(prompt, output, **options)`. A bad request raises here. Cancelling the future ends its work.

        >>> result = model.submit("Is ice cold?", bool).result()
        """
        return traced_submit(self._backend, self._request(prompt, output, options))

    @overload
    def batch(
        self, prompts: Iterable[AnyPrompt], output: Typed[T] = None, **options: Unpack[Options]
    ) -> list[Result[T]]: ...
    @overload
    def batch(self, prompts: Iterable[AnyPrompt], output: Form[T], **options: Unpack[Options]) -> list[Result[T]]: ...
    @overload
    def batch(self, prompts: Iterable[AnyPrompt], output: object, **options: Unpack[Options]) -> list[Result[Any]]: ...
    def batch(
        self, prompts: Iterable[AnyPrompt], output: object = None, **options: Unpack[Options]
    ) -> list[Result[Any]]:
        """A result for each of `prompts`, in order, with one `output` and one set of `options`.

        Prompt i uses the seed plus i. If any fail, the others still finish, and `BatchError` carries them all.

        >>> ice, fire = model.batch(["Is ice cold?", "Is fire cold?"], bool)
        """
        return run_batch(self._backend, prompts, output, options, self._whitespace)

    @overload
    def stream(self, prompt: AnyPrompt, output: Typed[T] = None, **options: Unpack[Options]) -> Stream[T]: ...
    @overload
    def stream(self, prompt: AnyPrompt, output: Form[T], **options: Unpack[Options]) -> Stream[T]: ...
    @overload
    def stream(self, prompt: AnyPrompt, output: object, **options: Unpack[Options]) -> Stream[Any]: ...
    def stream(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> Stream[Any]:
        """Gives `generate(prompt, output, **options)` in chunks, for `for` or `async for`. A bad request raises here.

        >>> text = "".join(chunk.text for chunk in model.stream("Name a colour.", max_tokens=5))
        """
        inbox: Inbox[Any] = Inbox()
        return Stream(traced_submit(self._backend, self._request(prompt, output, options), inbox.post), inbox)

    @overload
    def extract(self, text: str | Document, output: Typed[T], **options: Unpack[ExtractOptions]) -> Extraction[T]: ...
    @overload
    def extract(self, text: str | Document, output: Form[T], **options: Unpack[ExtractOptions]) -> Extraction[T]: ...
    @overload
    def extract(self, text: str | Document, output: object, **options: Unpack[ExtractOptions]) -> Extraction[Any]: ...
    def extract(self, text: str | Document, output: object, **options: Unpack[ExtractOptions]) -> Extraction[Any]:
        """Reads `output`, a type or a JSON Schema, out of a `text` of any length. `ExtractOptions` lists the `options`.

        Every value comes from the text, unless its field is marked `Free`. Given a `Document` from `structgen.read`,
        the record also has each value's page and box.

        >>> record = model.extract("Ada Lovelace died at 36.", Person)
        """
        [record] = self.extract_many([text], output, **options)
        return record

    @overload
    def extract_many(
        self,
        texts: Iterable[str | Document],
        output: Typed[T],
        *,
        return_errors: Literal[False] = False,
        **options: Unpack[ExtractOptions],
    ) -> _Records[T]: ...
    @overload
    def extract_many(
        self,
        texts: Iterable[str | Document],
        output: Form[T],
        *,
        return_errors: Literal[False] = False,
        **options: Unpack[ExtractOptions],
    ) -> _Records[T]: ...
    @overload
    def extract_many(
        self,
        texts: Iterable[str | Document],
        output: object,
        *,
        return_errors: Literal[False] = False,
        **options: Unpack[ExtractOptions],
    ) -> _Records[Any]: ...
    @overload
    def extract_many(
        self,
        texts: Iterable[str | Document],
        output: Typed[T],
        *,
        return_errors: bool,
        **options: Unpack[ExtractOptions],
    ) -> _RecordsOrErrors[T]: ...
    @overload
    def extract_many(
        self,
        texts: Iterable[str | Document],
        output: Form[T],
        *,
        return_errors: bool,
        **options: Unpack[ExtractOptions],
    ) -> _RecordsOrErrors[T]: ...
    @overload
    def extract_many(
        self, texts: Iterable[str | Document], output: object, *, return_errors: bool, **options: Unpack[ExtractOptions]
    ) -> _RecordsOrErrors[Any]: ...
    def extract_many(
        self,
        texts: Iterable[str | Document],
        output: object,
        *,
        return_errors: bool = False,
        **options: Unpack[ExtractOptions],
    ) -> _RecordsOrErrors[Any]:
        """Extracts a record from each of `texts`, which are strings or documents, in order.

        They are read lazily, so there may be any number. A bad `output`, or a fault in the `options`, raises here.
        A text's own error is raised in its turn, or with `return_errors` yielded in its place. Text i uses the
        seed plus i.

        >>> ada, alan = model.extract_many(["Ada died at 36.", "Alan died at 41."], Person)
        """
        extractor = Extractor(self._backend, self._extraction_vocabulary, output, options, self._whitespace)
        return extractor.run(texts, return_errors)

    def learn(
        self,
        examples: Examples,
        output: object,
        /,
        *,
        notify: Callable[[str], None] | None = None,
        **options: Unpack[ExtractOptions],
    ) -> Learned:
        """Learns to extract `output` from labelled `examples`: pairs of a text and its value, or a file of labels.

        `extract` does this by itself when it is given examples. Call it to save the result, or to follow the work:
        `notify` is told of progress, and of faults in the labels, which are otherwise warnings. `options` are those
        that you will extract with.

        >>> learned = model.learn([("Ada died at 36.", {"name": "Ada", "age": 36})], Person)
        >>> record = model.extract("Alan died at 41.", Person, examples=learned)
        """
        options["examples"] = examples
        extractor = Extractor(self._backend, self._extraction_vocabulary, output, options, self._whitespace, notify)
        if extractor.adviser is None:
            raise OptionError(Option("examples"), " is empty, so there is nothing to learn from")
        return extractor.adviser.learned

    def choose(
        self, prompt: AnyPrompt, answers: Collection[str], *, describe: bool = True, raw: bool = False
    ) -> Choice:
        """The probability that each of `answers` is the model's whole answer to `prompt`.

        Each is weighed by all of its tokens and then the end of the turn. `describe` lists the answers in the prompt.
        With `raw`, they continue it without the chat template, and need not end the turn.

        >>> chance = model.choose("Is ice cold?", ["Yes", "No"]).probabilities["Yes"]
        """
        return choose(self._backend, prompt, answers, describe=describe, raw=raw)

    def count_tokens(self, prompt: AnyPrompt, output: object = None, **options: Unpack[Options]) -> int:
        """How many tokens `generate(prompt, output, **options)` would read. Too many raise `PromptError`.

        For a model on a server, this is an estimate.

        >>> room = model.n_ctx - model.count_tokens("Ada Lovelace died at 36.", Person)
        """
        return self._backend.count_tokens(self._request(prompt, output, options))

    def tokenize(self, text: str, *, parse_special: bool = False) -> list[int]:
        """The token ids of `text`, without a BOS token. A control token's name is text unless `parse_special` is set.

        >>> tokens = model.tokenize("Ada<|end_of_text|>", parse_special=True)
        """
        text, tokenizer = checked_text(check_type("text", text, str), "text"), self._backend.tokenizer
        return tokenizer.encode(tokenizer.split(text) if check_type("parse_special", parse_special, bool) else [text])

    def detokenize(self, tokens: Iterable[int]) -> str:
        """The text of `tokens`, with control tokens by name and U+FFFD for a part of a character.

        >>> model.detokenize(model.tokenize("Ada"))
        'Ada'
        """
        if not isinstance(tokens, Iterable):
            raise OptionError(Option("tokens"), f" must be a list of token ids, not {shown(tokens)}")
        last = len(tokenizer := self._backend.tokenizer) - 1
        return tokenizer.text_of(check_number("each of tokens", token, int, 0, last, of="tokens") for token in tokens)

    def save_state(self, prompt: AnyPrompt | None = None, output: object = None, **options: Unpack[Options]) -> State:
        """Reads what `generate(prompt, output, **options)` would, and returns the model's state after it.

        With no prompt, it is the state of the option `slot`, or of the last request. For a recurrent model, or past a
        sliding window, a state serves only requests that start with all of its tokens, so save a `raw` prompt there.

        >>> model.save_state("Is ice cold?").save("ice.state")
        """
        settings = settings_for(self._backend, options)
        request = None if prompt is None else Request.of(prompt, output, settings, self._whitespace)
        return self._backend.save_state(request, settings.slot)

    def restore_state(self, state: State, *, slot: int | None = None) -> None:
        """Puts a saved `state` in the cache, in `slot` if that is given. Any request that starts alike finds it.

        >>> model.restore_state(model.save_state("Is ice cold?"))
        """
        self._backend.restore_state(state, settings_for(self._backend, {"slot": slot}).slot)

    def clear_cache(self, *, slot: int | None = None) -> int:
        """Forgets what one `slot` holds, or all idle ones. Returns the number of their tokens.

        >>> freed = model.clear_cache()
        """
        return self._backend.clear_cache(settings_for(self._backend, {"slot": slot}).slot)

    def activity(self) -> Activity:
        """How many requests are running and waiting, and how much the model has read.

        >>> is_busy = model.activity().running > 0
        """
        return self._backend.activity()

    def close(self) -> None:
        """Cancels whatever is running and frees the cache. The weights go with the last reference to the model.

        >>> structgen.Model().close()
        """
        self._backend.close()

    def _request(self, prompt: AnyPrompt, output: object, options: Options) -> Request:
        return Request.of(prompt, output, settings_for(self._backend, options), self._whitespace)

    @cached_property
    def _extraction_vocabulary(self) -> Vocabulary:
        return small_vocabulary(self._backend)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        # A server would have to be asked for the size of its context.
        size = f", n_ctx={self.n_ctx}" if Capability.TOKENS in self._backend.capabilities else ""
        return f"{type(self).__name__}({str(self._backend.path or self._backend.name)!r}{size})"


def _attached(make_backend: Callable[[], Backend], whitespace: Whitespace, chat_template: str | None = None) -> Model:
    model = Model.__new__(Model)
    model._attach(make_backend, whitespace)
    model._given_chat_template = chat_template or ""
    return model


def backend_of(model: Model) -> Backend:
    return model._backend


def identity_of(model: Model) -> tuple[Path | str, str]:
    """The model's file, or else its backend's `identity`, and any chat template that took the place of its own."""
    return model._backend.path or model._backend.identity, model._given_chat_template
