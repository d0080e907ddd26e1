"""Constraints and stop conditions for people who keep their own `llama_cpp.Llama`."""

from __future__ import annotations

import math
import threading
import time
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Unpack, overload

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeVar

from structgen._internal.arguments import check_number, check_type, shown
from structgen.backends.llamacpp.high_level import is_llama
from structgen.backends.llamacpp.tokenizer import LlamaTokenizer
from structgen.constraints.grammar import program_of
from structgen.constraints.mismatch import find_mismatch
from structgen.constraints.outputs import FREE_TEXT, compile_output
from structgen.constraints.schema.options import SchemaOptions, check_options
from structgen.errors import CancelledError, IncompleteOutputError, OptionError, ProcessorError
from structgen.integrations.rows import RowState, allow_only, budget_of
from structgen.masks import Matcher, Vocabulary, apply_bitmask
from structgen.sampling import Stop, Stops, StopScanner, samplers

if TYPE_CHECKING:
    from structgen.constraints.outputs import Form, Text, Typed

T = TypeVar("T", default=Any)

# `Llama` leaves longer pieces out of the text that it returns, which would make a valid output invalid.
_LONGEST_PIECE = 32
# With a budget, each candidate costs a search for the way to a valid end. This many is `Llama`'s default `top_k`.
_CANDIDATES = 40
# What cut a text short, by the `finish_reason` of its reply.
_CUTS = {
    "length": "Llama reached its max_tokens, which is 16 by default for a completion, or its n_ctx",
    "stop": "Llama met a stop string or a stopping criterion",
    None: "Llama met a stop string or its max_tokens, which is 16 by default for a completion,",
}


class LogitsProcessor(Generic[T]):
    """Constrains `llama`, a `llama_cpp.Llama`, to `output`, for one request after another.

    Pass it as `logits_processor`, or last in a list of them, and never beside `grammar` or `logit_bias`. Finish each
    request with `parse`. `Llama` swallows a processor's exceptions, so after a fault this one ends the text, and
    `parse` raises. A `Llama` with a `draft_model` is refused, and so is a grammar that names tokens.

    Given the request's `max_tokens`, it closes the output in time, and leaves `Llama` only the 40 best tokens at each
    step. `SchemaOptions` lists the `options`.

    >>> reply = llama("Ada died at ", logits_processor=LogitsProcessor(int, llama))  # doctest: +SKIP
    """

    @overload
    def __init__(self: LogitsProcessor[str], output: Text, llama: Any, *, max_tokens: int | None = None) -> None: ...
    @overload
    def __init__(
        self, output: Typed[T], llama: Any, *, max_tokens: int | None = None, **options: Unpack[SchemaOptions]
    ) -> None: ...
    @overload
    def __init__(
        self, output: Form[T], llama: Any, *, max_tokens: int | None = None, **options: Unpack[SchemaOptions]
    ) -> None: ...
    @overload
    def __init__(
        self, output: object, llama: Any, *, max_tokens: int | None = None, **options: Unpack[SchemaOptions]
    ) -> None: ...
    def __init__(
        self, output: object, llama: Any, *, max_tokens: int | None = None, **options: Unpack[SchemaOptions]
    ) -> None:
        if is_llama(output):
            raise OptionError("the output comes first, as in LogitsProcessor(re.compile(...), llama)")
        self._vocabulary = _vocabulary_of(llama)
        check_options(options)
        self._constraint = FREE_TEXT if output is None else compile_output(output, **options)
        if program_of(self._constraint).names_tokens:
            raise OptionError("Llama's text cannot be checked against a grammar that names tokens. Use a Model.")
        if llama.draft_model is not None:
            raise OptionError("a Llama with a draft_model shows processors unverified tokens, so none can be used")
        if not self._vocabulary.end_tokens:
            raise OptionError("this model has no end token, so nothing could stop it after a valid output")
        self._budget = budget_of(max_tokens, self._constraint, self._vocabulary)
        self._mask = self._vocabulary.new_bitmask()
        self._request = _RequestTracker()
        self._start()

    @property
    def was_closed(self) -> bool:
        """Whether this processor's own `max_tokens` ended the last output, which is then valid but may be unfinished.

        Read it after `parse`.
        """
        return self._row.is_closing or self._met_budget

    def parse(self, reply: str | Mapping[str, Any] | Iterable[Mapping[str, Any]]) -> T:
        """The validated value of the last request, from its `reply`: `Llama`'s dict, a stream's chunks, or the text.

        Raises the fault that the request met, if any, and `IncompleteOutputError` if `Llama` cut the text short.

        >>> processor = LogitsProcessor(int, llama)  # doctest: +SKIP
        >>> age = processor.parse(llama("Ada died at ", logits_processor=processor))  # doctest: +SKIP
        """
        text, ending = _text_and_ending(reply)
        if self._error:
            raise self._error
        if (mismatch := find_mismatch(program_of(self._constraint), text)) and mismatch.incomplete:
            raise IncompleteOutputError(_CUTS.get(ending, _CUTS[None]), text)
        if mismatch:
            raise ProcessorError(
                f"Llama did not apply the processor to all of this text, as with logit_bias or echo: {mismatch}"
            )
        is_cut = ending == "length" or (ending != "stop" and self._lacks_its_end(text))
        if is_cut and program_of(self._constraint).scan(text.encode()).expected:
            if len(self._row.tokens) + 1 < self._budget:
                raise IncompleteOutputError(_CUTS.get(ending, _CUTS[None]), text)
            self._met_budget = True
        value: T = self._constraint.parse(text)
        return value

    def reset(self) -> None:
        """Marks the next call as a new request. Only a prompt that continues the last output needs that.

        >>> LogitsProcessor(int, llama).reset()  # doctest: +SKIP
        """
        self._request = _RequestTracker()

    def __call__(self, input_ids: NDArray[np.intc], scores: NDArray[np.single]) -> NDArray[np.single]:
        """`scores`, with `-inf` for each token that cannot follow `input_ids`. `Llama` calls it for every token.

        >>> masked = LogitsProcessor(int, llama)(np.array([1]), np.zeros(llama.n_vocab()))  # doctest: +SKIP
        """
        try:
            self._follow(input_ids)
            if not self._error:
                return self._masked(scores)
        except BaseException as error:  # Even Ctrl-C would be swallowed, and the next token left unmasked.
            self._error: BaseException | None = error
        return _only(min(self._vocabulary.end_tokens), scores)

    # `Llama` takes a list of processors. By standing in for that list, this one learns when it is about to be dropped.

    def __iter__(self) -> Iterator[LogitsProcessor[T]]:
        yield self

    def extend(self, _: object) -> NoReturn:
        """Raises. `Llama` calls it when `logit_bias` is set, and would then run without this processor.

        >>> LogitsProcessor(int, llama).extend([])  # doctest: +SKIP
        """
        raise OptionError("Llama drops its logits processors when logit_bias is set. Add the bias in a processor.")

    @property
    def _grammar(self) -> NoReturn:
        """What `Llama` reads of the object that it is given as `grammar=`."""
        raise OptionError("a LogitsProcessor goes to Llama as logits_processor=, not as grammar=")

    def _start(self) -> None:
        self._error = None
        self._met_budget = False
        self._row: RowState = RowState(Matcher(self._constraint, self._vocabulary), self._budget)

    def _lacks_its_end(self, text: str) -> bool:
        """Whether the last token of `text` was never followed by a call, as it is before an end token."""
        data, written = text.encode(), b"".join([self._vocabulary.pieces[token] for token in self._row.tokens])
        last = data[len(written) :] if data.startswith(written) else b""
        return bool(last) and last in self._vocabulary.pieces

    def _follow(self, input_ids: NDArray[np.intc]) -> None:
        token = self._request.next_token(input_ids)
        if token is None or token in self._vocabulary.end_tokens or not self._row.matcher.allows(token):
            # A token that the last mask forbade was not sampled, so it is the end of a new, longer prompt.
            self._start()
        else:
            self._row.consume(token)

    def _masked(self, scores: NDArray[np.single]) -> NDArray[np.single]:
        masked = np.array(scores, dtype=np.single)
        self._row.matcher.fill_bitmask(self._mask)
        apply_bitmask(masked, self._mask)
        if self._budget < math.inf:
            # `Llama` does the sampling, so after each token left to it, there must be room to close the output.
            affordable = self._row.affordable(samplers.ranked(masked, _CANDIDATES).tolist())
            if self._row.is_closing:
                return _only(affordable[0], scores)
            allow_only(self._mask, affordable)
            apply_bitmask(masked, self._mask)
        if not masked.max() > -np.inf:
            raise ProcessorError("an earlier processor returned NaN, or banned every token that is allowed here")
        return masked


class StoppingCriteria:
    """Stops `llama`, a `llama_cpp.Llama`, at a `stop` or after `time_limit` seconds, for one request after another.

    `Llama` keeps the token that completes a stop, so cut its text with `trim`. Unlike processors, criteria may raise:
    this one raises on `cancel`, and passes on the fault of `processor`. The clock starts at the first token.

    >>> reply = llama("Ada was", stopping_criteria=StoppingCriteria(llama, time_limit=2))  # doctest: +SKIP
    """

    def __init__(
        self,
        llama: Any,
        *,
        stop: Stop | Iterable[Stop] | None = None,
        time_limit: float | None = None,
        cancel: threading.Event | None = None,
        processor: LogitsProcessor[Any] | None = None,
    ) -> None:
        self._pieces = _vocabulary_of(llama).pieces
        self._stops = Stops.of(stop, len(self._pieces))
        self._time_limit = math.inf if time_limit is None else check_number("time_limit", time_limit, float, 0)
        self._cancel = None if cancel is None else check_type("cancel", cancel, threading.Event)
        self._processor = None if processor is None else check_type("processor", processor, LogitsProcessor)
        self._request = _RequestTracker()
        self._is_due = False
        self._start()

    def trim(self, reply: str | Mapping[str, Any] | Iterable[Mapping[str, Any]]) -> str:
        """The last request's text as far as its stop, from its `reply`: `Llama`'s dict, a stream's chunks, or a text.

        >>> criteria = StoppingCriteria(llama, stop=".")  # doctest: +SKIP
        >>> text = criteria.trim(llama("Ada was", stopping_criteria=criteria))  # doctest: +SKIP
        """
        text, _ = _text_and_ending(reply)
        return text[: len(self._scanner.text)] if self._has_stopped else text

    def __call__(self, input_ids: NDArray[np.intc], logits: NDArray[np.single]) -> bool:
        """Whether to stop after `input_ids`, whatever the `logits`. `Llama` calls it for every token.

        >>> is_done = StoppingCriteria(llama, stop=".")(np.array([1]), np.zeros(llama.n_vocab()))  # doctest: +SKIP
        """
        if self._processor and self._processor._error:
            raise self._processor._error
        if self._cancel and self._cancel.is_set():
            raise CancelledError("the generation was cancelled")
        if self._is_due and self._request.is_repeat(input_ids):
            # `Llama` asks once more after a stop, and returns no text unless the answer is the same.
            self._is_due = False
            self._request = _RequestTracker()
            return True
        if self._request.is_repeat(input_ids):
            self._deadline = time.monotonic() + self._time_limit  # Either the same prompt again, or the end.
            return False
        token = self._request.next_token(input_ids)
        if token is None or self._is_due:
            self._start()
        elif token in self._stops.tokens:
            self._has_stopped = True
        else:
            self._scanner.feed(self._pieces[token])
            self._has_stopped = self._scanner.match is not None
        self._is_due = self._has_stopped or time.monotonic() >= self._deadline
        return self._is_due

    def _start(self) -> None:
        self._scanner = StopScanner(self._stops)
        self._has_stopped = False
        self._deadline = time.monotonic() + self._time_limit


class _RequestTracker:
    """Tells the next step of a request from the first of another, which nothing in `Llama` signals."""

    def __init__(self) -> None:
        self._seen: NDArray[np.intc] | None = None

    def is_repeat(self, input_ids: NDArray[np.intc]) -> bool:
        return self._seen is not None and np.array_equal(self._seen, input_ids)

    def next_token(self, input_ids: NDArray[np.intc]) -> int | None:
        """The one token that `input_ids` has gained since the last call, or `None` if it is a new prompt."""
        seen, self._seen = self._seen, input_ids.copy()
        return int(input_ids[-1]) if seen is not None and np.array_equal(seen, input_ids[:-1]) else None


def _text_and_ending(reply: object) -> tuple[str, str | None]:
    if isinstance(reply, str):
        return reply, None
    texts, ending = [], None
    for part in reply if isinstance(reply, Iterator | list | tuple) else [reply]:
        match part:
            case {"choices": [({"text": str(text)} | {"message": {"content": str(text)}}) as choice]}:
                texts.append(text)
            case {"choices": [{"delta": dict(delta)} as choice]}:
                texts.append(delta.get("content") or "")
            case _:
                raise OptionError(f"reply must be Llama's dict, a stream's chunks or a text, not {shown(part)}")
        ending = choice.get("finish_reason")
    if ending is None:
        raise OptionError("these chunks lack the stream's last. Once a stream is read, parse a list of all its chunks.")
    return "".join(texts), ending


def _only(token: int, scores: NDArray[np.single]) -> NDArray[np.single]:
    forced = np.full(len(scores), -np.inf, dtype=np.single)
    forced[token] = 0
    return forced


_vocabularies: weakref.WeakKeyDictionary[Any, Vocabulary] = weakref.WeakKeyDictionary()


def _vocabulary_of(llama: Any) -> Vocabulary:
    """One for each `Llama`, so that its processors share their cached masks."""
    if not is_llama(llama):
        raise OptionError(f"llama must be a llama_cpp.Llama, not {type(llama).__name__}")
    if llama not in _vocabularies:
        tokenizer = LlamaTokenizer.from_llama(llama)
        pieces = [piece if len(piece) <= _LONGEST_PIECE else b"" for piece in tokenizer.pieces]
        _vocabularies[llama] = Vocabulary(pieces, tokenizer.end_tokens, special=tokenizer.special)
    return _vocabularies[llama]
