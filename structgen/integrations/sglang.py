"""A grammar backend for SGLang 1.0 or later, which `--grammar-backend structgen` selects.

It takes `json_schema`, `regex`, `ebnf`, `structural_tag`, `response_format` and `tool_choice`. `ebnf` is GBNF if it
holds `::=`, and otherwise Lark. A bad constraint, or a keyword that masks cannot enforce, gets status 400.

With `--reasoning-parser`, the constraint starts after the reasoning. Of the flags about whitespace, only
`--constrained-json-disable-any-whitespace` is taken. If you set `SGLANG_PLUGINS`, list `structgen` in it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from typing import Any

from structgen.constraints.grammar import Grammar
from structgen.constraints.schema.options import FOR_WRITING, SchemaOptions
from structgen.constraints.tags import read_tag
from structgen.errors import MissingExtraError, OptionError, StructgenError
from structgen.integrations.processing import LEAST_LOGIT
from structgen.integrations.serving import refusal, served_vocabulary
from structgen.integrations.torch import apply_bitmask
from structgen.masks import Matcher, Vocabulary

try:
    import torch
    from sglang.srt.constrained import base_grammar_backend as interface
    from sglang.srt.constrained.reasoner_grammar_backend import ReasonerGrammarBackend
    from sglang.srt.constrained.torch_ops.token_filter_torch_ops import set_token_filter_torch
    from sglang.srt.parser.reasoning_parser import ReasoningParser
    from sglang.srt.runtime_context import get_serving
    from sglang.srt.server_args import add_grammar_backend_choices
except ImportError as error:
    raise MissingExtraError("SGLang's grammar backend needs SGLang 1.0 or later in the same environment.") from error

__all__ = ["register"]

_ALL_ALLOWED = -1
_FOR_OTHER_BACKENDS = ("constrained_json_whitespace_pattern", "constrained_json_max_whitespace_cnt")


def register() -> None:
    """Adds the backend `"structgen"`. SGLang calls this in each of its processes, as a plugin.

    >>> engine = sglang.Engine(model_path="Qwen/Qwen3-0.6B", grammar_backend="structgen")  # doctest: +SKIP
    """
    add_grammar_backend_choices(["structgen"])
    interface.register_grammar_backend("structgen", _create)


def _create(_: Any, tokenizer: Any, __: int, end_tokens: Collection[int] | None) -> Any:
    settings = get_serving()
    for name in _FOR_OTHER_BACKENDS:
        if getattr(settings, name) is not None:
            raise OptionError(f"structgen bounds white space itself, so it takes no --{name.replace('_', '-')}")
    vocabulary = served_vocabulary(tokenizer, end_tokens or [tokenizer.eos_token_id])
    is_compact = settings.constrained_json_disable_any_whitespace
    backend = GrammarBackend(vocabulary, {"whitespace": "compact" if is_compact else "flexible"})
    # SGLang makes its own backends wait for the end of a thought, but not one that is registered.
    if settings.reasoning_parser:
        parser = ReasoningParser(model_type=settings.reasoning_parser, stream_reasoning=False, tokenizer=tokenizer)
        if parser.detector.get_think_end_token_ids(tokenizer):
            return ReasonerGrammarBackend(backend, parser, tokenizer, settings.enable_strict_thinking)
    return backend


class VocabMasks:
    """What SGLang asks, about a whole batch, of the backend or of any one request's grammar."""

    _vocabulary: Vocabulary

    def allocate_vocab_mask(self, vocab_size: int, batch_size: int, device: object) -> torch.Tensor:
        words = (max(vocab_size, len(self._vocabulary)) + 31) // 32
        return torch.full((batch_size, words), _ALL_ALLOWED, dtype=torch.int32, device="cpu")

    @staticmethod
    def move_vocab_mask(vocab_mask: torch.Tensor, device: str | torch.device) -> torch.Tensor:
        return vocab_mask.to(device, non_blocking=True)

    @staticmethod
    def apply_vocab_mask(logits: torch.Tensor, vocab_mask: torch.Tensor) -> None:
        # min_new_tokens may have banned the one token that a mask allows, and a row without any stops the engine.
        is_constrained = (vocab_mask != _ALL_ALLOWED).any(-1, keepdim=True).to(logits.device)
        logits.clamp_(min=torch.where(is_constrained, LEAST_LOGIT, -math.inf).to(logits.dtype))
        apply_bitmask(logits, vocab_mask)


class GrammarObject(VocabMasks, interface.BaseGrammarObject):  # type: ignore[misc]
    """The state of one request under `grammar`."""

    def __init__(self, grammar: Grammar, vocabulary: Vocabulary, stats: Any) -> None:
        super().__init__()
        self.grammar_stats = stats
        self._vocabulary = vocabulary
        self._matcher = Matcher(grammar, vocabulary)
        self._has_ended = False
        self._fault = ""

    def copy(self) -> GrammarObject:
        """The same grammar at its start, for another request."""
        stats = interface.GrammarStats(dispatch_type=self.grammar_stats.dispatch_type, is_cache_hit=True)
        return GrammarObject(self._matcher.grammar, self._vocabulary, stats)

    def fill_vocab_mask(self, vocab_mask: torch.Tensor, idx: int) -> None:
        try:
            self._matcher.fill_bitmask(vocab_mask[idx].numpy())
        except StructgenError as error:
            # An error here would stop the engine. In `accept_token`, which checks what is drawn, it fails the request.
            vocab_mask[idx] = _ALL_ALLOWED
            self._fault = str(error)

    def accept_token(self, token: int) -> None:
        if self._has_ended:
            return
        try:
            self._matcher.consume(token)
        except StructgenError as error:
            raise ValueError(self._fault or str(error)) from error  # SGLang catches nothing else.
        self.current_token = token
        self._has_ended = token in self._vocabulary.end_tokens

    def try_accept_tokens(self, tokens: list[int]) -> bool:
        try:
            is_allowed = not self._has_ended and self._matcher.count_allowed(tokens) == len(tokens)
        except StructgenError:
            return False
        for token in tokens if is_allowed else ():
            self.accept_token(token)
        return is_allowed

    def rollback(self, k: int) -> None:
        self._matcher.rollback(k)
        self._has_ended = self._has_ended and not k

    def is_terminated(self) -> bool:
        return self._has_ended


class GrammarBackend(VocabMasks, interface.BaseGrammarBackend):  # type: ignore[misc]
    """Compiles each kind of constraint that SGLang takes. SGLang calls it on its own threads, and keeps the results."""

    is_support_token_filter = True
    set_token_filter = staticmethod(set_token_filter_torch)

    def __init__(self, vocabulary: Vocabulary, options: SchemaOptions) -> None:
        super().__init__()
        self._vocabulary, self._options = vocabulary, FOR_WRITING | options

    def dispatch_json(self, key_string: str) -> Any:
        schema = "true" if key_string == "$$ANY$$" else key_string
        return self._compiled("json", lambda: Grammar.from_json_schema(schema, **self._options))

    def dispatch_regex(self, key_string: str) -> Any:
        return self._compiled("regex", lambda: Grammar.from_regex(key_string))

    def dispatch_ebnf(self, key_string: str) -> Any:
        read = Grammar.from_gbnf if "::=" in key_string else Grammar.from_lark  # SGLang's default backend takes both.
        return self._compiled("ebnf", lambda: read(key_string))

    def dispatch_structural_tag(self, key_string: str) -> Any:
        return self._compiled("structural_tag", lambda: Grammar.from_structural_tag(_tag(key_string), **self._options))

    def _compiled(self, kind: str, build: Callable[[], Grammar]) -> Any:
        try:
            return GrammarObject(build(), self._vocabulary, interface.GrammarStats(dispatch_type=kind))
        except StructgenError as error:
            return interface.InvalidGrammarObject(refusal(error))


def _tag(text: str) -> dict[str, Any] | str:
    """SGLang adds `at_least_one` to the older form of a tag, and lets a structure go without a schema."""
    match read_tag(text):
        case {"structures": list(structures), **rest} if all(isinstance(it, dict) for it in structures):
            kind = rest.pop("type", "structural_tag")
            return {"type": kind, "format": {"type": "triggered_tags", "tags": list(map(_region, structures)), **rest}}
    return text


def _region(structure: dict[str, Any]) -> dict[str, Any]:
    schema = structure.pop("schema", None)
    return {**structure, "content": {"type": "json_schema", "json_schema": {} if schema is None else schema}}
