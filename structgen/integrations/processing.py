"""What a logits processor does on any engine that uses a tokenizer from transformers."""

from __future__ import annotations

import math
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, Unpack, overload

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeVar

from structgen._internal.arguments import check_number, shown
from structgen.constraints.grammar import program_of
from structgen.constraints.mismatch import find_mismatch
from structgen.constraints.outputs import FREE_TEXT, compile_output
from structgen.constraints.schema.options import SchemaOptions, check_options
from structgen.errors import IncompleteOutputError, Option, OptionError, ProcessorError
from structgen.integrations.rows import RowState, allow_only, budget_of
from structgen.masks import Matcher, Vocabulary, allowed_tokens, fill_bitmasks
from structgen.masks.tokenizers.endings import known_ends
from structgen.masks.vocabulary import spelled
from structgen.sampling import samplers

if TYPE_CHECKING:
    from structgen.constraints.outputs import Form, Typed

T = TypeVar("T", default=Any)
Ends: TypeAlias = Iterable[int | str] | int | str

# Other processors ban tokens with minus infinity. If they ban all that the constraint allows, those get this instead,
# which puts such a beam last and fits 16-bit floats.
LEAST_LOGIT = -1e4
# With a budget, each candidate costs a search for the way to a valid end. transformers' default `top_k` is 50.
_CANDIDATES = 50
_MOST_CLOSED = 4096
_NOT_APPLIED = "the processor was not applied to all of this reply, which must not hold the prompt"


class Processor(Generic[T]):
    """An engine's own subclass writes `__call__`, around `_masks`. It keeps each thread's requests in `_threads`."""

    @overload
    def __init__(
        self,
        output: Typed[T],
        tokenizer: Any,
        *,
        max_tokens: int | None = None,
        end_tokens: Ends | None = None,
        **options: Unpack[SchemaOptions],
    ) -> None: ...
    @overload
    def __init__(
        self,
        output: Form[T],
        tokenizer: Any,
        *,
        max_tokens: int | None = None,
        end_tokens: Ends | None = None,
        **options: Unpack[SchemaOptions],
    ) -> None: ...
    @overload
    def __init__(
        self,
        output: object,
        tokenizer: Any,
        *,
        max_tokens: int | None = None,
        end_tokens: Ends | None = None,
        **options: Unpack[SchemaOptions],
    ) -> None: ...
    def __init__(
        self,
        output: object,
        tokenizer: Any,
        *,
        max_tokens: int | None = None,
        end_tokens: Ends | None = None,
        **options: Unpack[SchemaOptions],
    ) -> None:
        if isinstance(output, Vocabulary) or hasattr(output, "eos_token_id"):
            raise OptionError("the output comes first, as in LogitsProcessor(Person, tokenizer)")
        check_options(options)
        self._grammar = FREE_TEXT if output is None else compile_output(output, **options)
        self._vocabulary = vocabulary_for(tokenizer, self._usual_ends(tokenizer) if end_tokens is None else end_tokens)
        if not self._vocabulary.end_tokens:
            raise OptionError("this vocabulary has no end token, so nothing could stop the model after a valid output")
        self._ends = sorted(self._vocabulary.end_tokens)
        # The end token counts, or the engine would stop without asking whether the model meant to go on.
        self._budget = budget_of(max_tokens, self._grammar, self._vocabulary, reserved=1)
        self._closed: OrderedDict[bytes, None] = OrderedDict()
        self._threads = threading.local()
        self._remake = partial(type(self), self._grammar, tokenizer, max_tokens=max_tokens, end_tokens=end_tokens)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._remake, ()

    def __deepcopy__(self, _: object) -> Processor[T]:
        """A copy shares the tokenizer, and so its cached masks."""
        return self._remake()

    def reset(self) -> None:
        """Marks the next call as a new request. Only a prompt that continues the last call's text needs that.

        The engine does not say where a prompt ends, so `Count: 1` after `Count: ` looks like an output's first token.

        >>> LogitsProcessor(int, tokenizer).reset()
        """
        vars(self._threads).clear()

    def parse(self, reply: str | Iterable[int]) -> T:
        """The validated value of one `reply`: its new tokens, without the prompt's, or its text.

        Raises `IncompleteOutputError` if it was cut short. Only tokens can show that of a number or a free text.

        >>> LogitsProcessor(int, tokenizer).parse([*tokenizer.encode("36"), tokenizer.eos_token_id])
        36
        """
        data, is_cut = self._read(reply)
        text = data.decode(errors="replace")
        if is_cut:
            raise IncompleteOutputError("the engine reached its limit of new tokens, or met a stop,", text)
        value: T = self._grammar.parse(text)
        return value

    def was_closed(self, reply: str | Iterable[int]) -> bool:
        """Whether this processor's `max_tokens` ended a recent `reply`, which is then valid but may be unfinished.

        >>> LogitsProcessor(int, tokenizer, max_tokens=5).was_closed("36")
        False
        """
        return self._read(reply)[0] in self._closed

    def _usual_ends(self, tokenizer: Any) -> Ends | None:
        """The tokens at which the engine stops by default, where the tokenizer tells."""
        return None

    def _masks(self, rows: list[RowState], logits: Callable[[], NDArray[np.float32]]) -> NDArray[np.int32]:
        """The next call overwrites them. The `logits` are fetched only to keep to a budget."""
        bitmask: NDArray[np.int32] | None = getattr(self._threads, "bitmask", None)
        if bitmask is None or len(bitmask) != len(rows):
            bitmask = self._threads.bitmask = self._vocabulary.new_bitmask(len(rows))
        fill_bitmasks([row.matcher for row in rows], bitmask)
        if self._budget < math.inf:
            for row, words, scores in zip(rows, bitmask, logits(), strict=True):
                self._keep_affordable(row, words, scores)
        if len(self._ends) > 1:
            for row, words in zip(rows, bitmask, strict=True):
                # The engine did not stop at this end token, so it may be waiting for the next.
                if row.is_finished:
                    allow_only(words, [self._ends[self._ends.index(row.tokens[-1]) - 1]])
        return bitmask

    def _keep_affordable(self, row: RowState, words: NDArray[np.int32], scores: NDArray[np.float32]) -> None:
        allowed = allowed_tokens(words)
        allowed = allowed[allowed < len(scores)]
        best = allowed[samplers.ranked(np.maximum(scores[allowed], LEAST_LOGIT), _CANDIDATES)].tolist()
        allow_only(words, row.affordable(best))
        if row.is_closing:
            self._closed[spelled(self._vocabulary, row.tokens + row.closing)] = None
            if len(self._closed) > _MOST_CLOSED:
                self._closed.popitem(last=False)

    def _read(self, reply: object) -> tuple[bytes, bool]:
        """The reply's bytes, and whether it is known to have been cut short."""
        if isinstance(reply, str):
            program = program_of(self._grammar)
            mismatch = None if program.names_tokens else find_mismatch(program, reply)
            if mismatch and not mismatch.incomplete:
                raise ProcessorError(f"{_NOT_APPLIED}: {mismatch}")
            return reply.encode(errors="replace"), bool(mismatch)
        listed = reply.tolist() if hasattr(reply, "tolist") else reply
        if not isinstance(listed, Iterable):
            raise OptionError(Option("reply"), f" must be a text or one sequence's new tokens, not {shown(reply)}")
        last = len(self._vocabulary) - 1
        given = [check_number("each token of one reply", token, int, 0, last, of="reply") for token in listed]
        tokens = list(takewhile(lambda token: token not in self._ends, given))
        matcher = Matcher(self._grammar, self._vocabulary)
        count = matcher.count_allowed(tokens)
        if any(self._vocabulary.pieces[token] for token in tokens[count:]):  # Padding may follow a stop.
            raise ProcessorError(f"{_NOT_APPLIED}: token {count} is not allowed")
        for token in tokens[:count]:
            matcher.consume(token)
        matcher.fill_bitmask(words := self._vocabulary.new_bitmask())
        may_go_on = count == len(given) or count < len(tokens)
        is_cut = not matcher.is_accepting() or (may_go_on and len(allowed_tokens(words)) > len(self._ends))
        return spelled(self._vocabulary, tokens[:count]), is_cut


_vocabularies: weakref.WeakKeyDictionary[Any, dict[object, Vocabulary]] = weakref.WeakKeyDictionary()


def vocabulary_for(tokenizer: Any, end_tokens: Ends | None = None) -> Vocabulary:
    """One for each tokenizer, so that its processors share their cached masks."""
    if isinstance(tokenizer, Vocabulary):
        if end_tokens is not None:
            raise OptionError("a Vocabulary has its own ", Option("end_tokens"))
        return tokenizer
    if end_tokens is None:
        ends = _stopping_tokens(tokenizer) or None
    else:
        ends = [end_tokens] if isinstance(end_tokens, str) or not isinstance(end_tokens, Iterable) else [*end_tokens]
    known: dict[object, Vocabulary] = {}
    with suppress(TypeError):  # Then it is no tokenizer from transformers.
        known = _vocabularies.setdefault(tokenizer, known)
    key = repr(ends), len(getattr(tokenizer, "added_tokens_decoder", ()))
    if key not in known:
        known[key] = Vocabulary.from_transformers(tokenizer, end_tokens=ends)
    return known[key]


def _stopping_tokens(tokenizer: Any) -> list[int | str]:
    """An engine stops at fewer tokens than llama.cpp: the tokenizer's own, and those that its chat template writes."""
    if not hasattr(tokenizer, "eos_token_id"):
        return []
    template = str(tokenizer.chat_template)
    special = {it.content: token for token, it in tokenizer.added_tokens_decoder.items() if it.special}
    ends = {tokenizer.eos_token_id, *(token for name, token in known_ends(special).items() if name in template)}
    return sorted(ends - {None})
