"""The one interface through which `Model`, extraction, the agent and the server use an engine."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from concurrent import futures
from concurrent.futures import Future
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

from structgen._internal.arguments import check_number
from structgen.chat import Parts
from structgen.errors import CancelledError, StructgenError, UnsupportedError
from structgen.masks import Tokenizer, Vocabulary
from structgen.requests.options import Settings
from structgen.requests.request import Request, ScoreRequest, Scores, Steps
from structgen.requests.result import Activity, Chunk, Result
from structgen.requests.state import State
from structgen.sampling import Sampling, with_defaults

T = TypeVar("T")

OnChunk: TypeAlias = Callable[[Chunk[Any]], None]


class Capability(Enum):
    """What only some backends can do. Each value completes the sentence "It cannot"."""

    TOKENS = "show its tokens"  # `tokenizer`, `vocabulary` and `render`
    SCORES = "score continuations"  # `score` and `chain`, which need TOKENS too
    STATES = "save, restore or clear what it has read"  # `slots`, `save_state`, `restore_state`, `clear_cache`


class SlotUse(NamedTuple):
    """Whether a request runs in a slot, how many `tokens` it holds, and whether it can check guessed ones."""

    is_busy: bool
    tokens: int
    drafts: bool


class Backend(Protocol):
    """Answers requests, from any thread. Cancelling a future ends its work, even while that runs.

    Up to `n_parallel` requests run at once, in a context of `n_ctx` tokens. A subclass writes the first four methods,
    and those of its `capabilities`. `default_sampling` fills in what a call's `Sampling` was not given.
    """

    name: str
    n_ctx: int
    n_parallel: int
    capabilities: frozenset[Capability] = frozenset()
    chat_template: str | None = None
    path: Path | None = None
    default_sampling: Sampling = Sampling()

    def submit(self, request: Request, on_chunk: OnChunk | None = None) -> Future[Result[Any]]:
        """Starts a request, or raises what is wrong with it. The last chunk holds the result too."""

    def count_tokens(self, request: Request | str) -> int:
        """The length of a text, or of a request's prompt. A prompt that does not fit raises `PromptError`."""

    def activity(self) -> Activity: ...

    def close(self) -> None:
        """Cancels every request, and refuses new ones with a `ModelError` whose code is "model_closed"."""

    @property
    def identity(self) -> str:
        """What tells this model from any other, if it has no `path`. Journals store it."""
        return self.name

    def submit_all(self, requests: Iterable[Request]) -> list[Future[Result[Any]]]:
        """Starts several requests together. What is wrong with one is raised by its future."""
        return [or_failure(self.submit, request) for request in requests]

    def score(self, request: ScoreRequest) -> Future[Scores]:
        """Reads the prefix once, and the continuations in one batch."""
        raise self.lacks(Capability.SCORES)

    def chain(self, request: Request, steps: Steps[T]) -> Future[T]:
        """Runs steps in one slot, so a prompt that they share is read once. `request` has the first prompt.

        They share its time limit. Each step's `usage` has its own tokens, and how the chain has been served so far.
        """
        raise self.lacks(Capability.SCORES)

    @property
    def tokenizer(self) -> Tokenizer:
        raise self.lacks(Capability.TOKENS)

    @property
    def vocabulary(self) -> Vocabulary:
        raise self.lacks(Capability.TOKENS)

    def render(self, request: Request) -> Parts:
        """A request's prompt as texts and tokens. It need not fit the context, unless a message is continued."""
        raise self.lacks(Capability.TOKENS)

    def slots(self) -> list[SlotUse]:
        """One for each of the `n_parallel` slots."""
        raise self.lacks(Capability.STATES)

    def save_state(self, request: Request | None, slot: int | None) -> State:
        """The state after a request's prompt. With no request, that of `slot`, or of the slot that was used last."""
        raise self.lacks(Capability.STATES)

    def restore_state(self, state: State, slot: int | None) -> None:
        raise self.lacks(Capability.STATES)

    def clear_cache(self, slot: int | None) -> int:
        raise self.lacks(Capability.STATES)

    def lacks(self, capability: Capability) -> UnsupportedError:
        return UnsupportedError(f"{self.name} cannot {capability.value}")


def settings_for(backend: Backend, options: Mapping[str, Any]) -> Settings:
    """A call's options, checked against what the backend has."""
    n_vocab = len(backend.tokenizer) if Capability.TOKENS in backend.capabilities else sys.maxsize
    settings = Settings.of(options, n_vocab)
    if settings.slot is not None:
        check_number("slot", settings.slot, int, 0, backend.n_parallel - 1)
    if options.get("sampling") is None:  # It stays greedy, without even the model's own penalties.
        return settings
    if Capability.TOKENS not in backend.capabilities:  # Whoever draws the tokens has defaults of its own.
        return settings
    return replace(settings, sampling=with_defaults(settings.sampling, backend.default_sampling))


def wait(future: Future[T]) -> T:
    """The future's result. If the wait is interrupted, as by Ctrl-C, the work is cancelled."""
    try:
        return future.result()
    except futures.CancelledError:
        raise CancelledError("the generation was cancelled") from None
    finally:
        future.cancel()


def failure(error: StructgenError) -> Future[Any]:
    """A future that holds one request's refusal. That the model is closed concerns all requests, so it is raised."""
    if error.code == "model_closed":
        raise error
    failed: Future[Any] = Future()
    failed.set_exception(error)
    return failed


def or_failure(start: Callable[[Request], Future[T]], request: Request) -> Future[T]:
    try:
        return start(request)
    except StructgenError as error:
        return failure(error)
