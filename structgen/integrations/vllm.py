"""A logits processor for vLLM 0.32 or later: `--logits-processors structgen.integrations.vllm:LogitsProcessor`.

A request gives one of `structgen_json_schema`, `structgen_regex`, `structgen_gbnf`, `structgen_lark` and
`structgen_structural_tag`, as text in `vllm_xargs` or in `SamplingParams(extra_args=...)`. A server that was started
without the processor ignores it. It applies from the first token, so describe any reasoning in a structural tag.

Nothing validates the output, so a keyword that masks cannot enforce gets status 400, as any bad constraint does. vLLM
gives a processor no way to fail a running request. If the model's tokens cannot spell a constraint, or a mask passes a
limit, the output ends at once with the reason `stop`, and the worker logs the cause.

A worker compiles a new constraint between two steps, which holds up the batch, and keeps the last 256.
"""

from __future__ import annotations

import json
import logging
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structgen.constraints.grammar import Grammar
from structgen.constraints.schema.options import FOR_WRITING
from structgen.errors import MissingExtraError, OptionError, StructgenError
from structgen.integrations.processing import LEAST_LOGIT
from structgen.integrations.rows import allow_only
from structgen.integrations.serving import refusal, served_vocabulary
from structgen.integrations.torch import apply_bitmask
from structgen.masks import Matcher, Vocabulary

try:
    import torch
    from vllm.tokenizers import cached_tokenizer_from_config
    from vllm.v1.worker.gpu.sample import logits_processor as interface
except ImportError as error:
    raise MissingExtraError("vLLM's logits processor needs vLLM 0.32 or later in the same environment.") from error

__all__ = ["LogitsProcessor"]

_log = logging.getLogger(__name__)

# They are flat and take text, because `vllm_xargs` holds no objects.
_ARGUMENTS: dict[str, Callable[[str], Grammar]] = {
    "structgen_json_schema": partial(Grammar.from_json_schema, **FOR_WRITING),
    "structgen_regex": Grammar.from_regex,
    "structgen_gbnf": Grammar.from_gbnf,
    "structgen_lark": Grammar.from_lark,
    "structgen_structural_tag": Grammar.from_structural_tag,
}
_JSON_ARGUMENTS = ("structgen_json_schema", "structgen_structural_tag")
# Each of these lets vLLM choose a token that the mask forbids.
_CONFLICTS = ("structured_outputs", "thinking_token_budget", "trace_decode_token_ids")
_REMEMBERED = 256


class LogitsProcessor(interface.LogitsProcessor):  # type: ignore[misc]
    """Constrains each request that has one of structgen's `extra_args`, and leaves the others as they are.

    Give vLLM the class. It makes one in each worker, from its `vllm_config` and its `req_states`.

    >>> llm = vllm.LLM("HuggingFaceTB/SmolLM2-135M-Instruct", logits_processors=[LogitsProcessor])  # doctest: +SKIP
    >>> llm.generate("Is ice cold? ", vllm.SamplingParams(extra_args={"structgen_regex": "yes|no"}))  # doctest: +SKIP
    """

    def __init__(self, vllm_config: Any, req_states: Any) -> None:
        self._vocabulary = _vocabulary_of(vllm_config.model_config)
        self._states = req_states
        self._slots: dict[int, ConstrainedSlot] = {}

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        """Raises `ValueError` if `sampling_params` holds a bad constraint. vLLM then refuses that request."""
        _grammar_of(sampling_params)

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        """Gives the slot `req_idx` to a request with these `sampling_params`, and says whether it is constrained."""
        self._slots.pop(req_idx, None)
        slot = ConstrainedSlot(self._vocabulary, int(self._states.prompt_len.np[req_idx]))
        try:
            if (grammar := _grammar_of(sampling_params)) is None:
                return False
            slot.matcher = Matcher(grammar, self._vocabulary)
        except StructgenError as error:
            slot.fail(error)
        self._slots[req_idx] = slot
        return True

    def apply(self, logits: torch.Tensor, ctx: Any) -> torch.Tensor:
        """Masks the `logits` of the constrained requests in place. `ctx` says which rows are theirs."""
        if not any(index in self._slots for index in ctx.idx_mapping_np.tolist()):
            return logits
        # A request has a row for its next token, and after that one for each token of its draft.
        indices, inputs = torch.stack([ctx.expanded_idx_mapping.long(), ctx.input_ids.long()]).tolist()
        rows: dict[int, list[int]] = {}
        for row, index in enumerate(indices):
            if index in self._slots:
                rows.setdefault(index, []).append(row)
        constrained = [row for own in rows.values() for row in own]
        bitmask, first = self._vocabulary.new_bitmask(len(constrained)), 0
        for (index, own), unread in zip(rows.items(), self._unread(list(rows)), strict=True):
            self._slots[index].fill(bitmask[first : first + len(own)], unread, [inputs[row] for row in own[1:]])
            first += len(own)
        apply_bitmask(masked := logits[constrained].clamp_(min=LEAST_LOGIT), bitmask)
        logits[constrained] = masked
        return logits

    def _unread(self, indices: list[int]) -> list[list[int]]:
        """The tokens that each slot has gained, in one copy from the device. After a preemption, its whole output."""
        lengths, tokens = self._states.total_len.gpu.tolist(), self._states.all_token_ids.gpu
        parts = [tokens[index, self._slots[index].length : lengths[index]] for index in indices]
        joined = iter(torch.cat(parts).tolist())
        return [list(islice(joined, len(part))) for part in parts]


class ConstrainedSlot:
    """The `matcher` of a request, which has read its sequence as far as `length`. After a fault there is none."""

    def __init__(self, vocabulary: Vocabulary, length: int) -> None:
        self.matcher: Matcher | None = None
        self.length = length
        self._ends = vocabulary.end_tokens

    def fill(self, bitmask: NDArray[np.int32], unread: list[int], draft: list[int]) -> None:
        """Reads `unread`. Then writes the next token's mask, and the mask after each token of `draft`."""
        self.length += len(unread)
        try:
            if self.matcher:
                for token in unread:
                    self.matcher.consume(token)
                _fill_along(self.matcher, draft, bitmask)
        except StructgenError as error:
            self.fail(error)
        if self.matcher is None:
            for words in bitmask:
                allow_only(words, self._ends)

    def fail(self, error: StructgenError) -> None:
        # A processor cannot fail one request, and an exception would stop the engine.
        _log.error("A request is cut short, because its constraint cannot be followed: %s", error)
        self.matcher = None


def _fill_along(matcher: Matcher, draft: list[int], bitmask: NDArray[np.int32]) -> None:
    matcher.fill_bitmask(bitmask[0])
    count = matcher.count_allowed(draft)
    for token, words in zip(draft[:count], bitmask[1:], strict=False):
        matcher.consume(token)
        matcher.fill_bitmask(words)
    matcher.rollback(count)
    bitmask[count + 1 :] = bitmask[count]  # No token is taken from these rows, but each needs one to be sampled.


def _grammar_of(sampling_params: Any) -> Grammar | None:
    given = [name for name in sampling_params.extra_args or () if str(name).startswith("structgen")]
    if not given:
        return None
    name, source = given[0], sampling_params.extra_args[given[0]]
    if len(given) > 1 or name not in _ARGUMENTS:
        raise OptionError(f"a request takes one of {', '.join(_ARGUMENTS)}, but has {' and '.join(given)}")
    for other in _CONFLICTS:
        if getattr(sampling_params, other, None) is not None:
            raise OptionError(f"{name} cannot be used with {other}")
    try:
        if name in _JSON_ARGUMENTS and isinstance(source, dict | bool):
            source = json.dumps(source)
        if not isinstance(source, str):
            raise OptionError(f"this must be a text, not {type(source).__name__}")
        return _compiled(name, source)
    except (StructgenError, TypeError, ValueError, RecursionError) as error:
        raise OptionError(f"{name}: {refusal(error)}") from error  # vLLM blames the request only for a ValueError.


@lru_cache(maxsize=_REMEMBERED)
def _compiled(name: str, source: str) -> Grammar:
    return _ARGUMENTS[name](source)


def _vocabulary_of(model_config: Any) -> Vocabulary:
    # vLLM stops at the tokenizer's end token, and at those of the model's generation config.
    tokenizer = cached_tokenizer_from_config(model_config)
    more = model_config.try_get_generation_config().get("eos_token_id")
    ends = [getattr(tokenizer, "eos_token_id", None), *(more if isinstance(more, list) else [more])]
    return served_vocabulary(tokenizer, ends)
