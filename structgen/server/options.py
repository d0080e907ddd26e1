"""The fields that every generating route takes, and what they mean to the library."""

from __future__ import annotations

import dataclasses
import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AliasChoices, ConfigDict, Field

from structgen.constraints.grammar import Grammar
from structgen.masks import Tokenizer
from structgen.requests import AnyPrompt, Options
from structgen.sampling import Sampling
from structgen.server.bodies import Body, Items
from structgen.server.constraints import Constrained
from structgen.server.failures import Failure
from structgen.server.fields import UNSUPPORTED, refuse_unsupported

MOST_CHOICES = 16
TopCount = Annotated[int, Field(ge=0, le=20)]
_Stop = Annotated[str, Field(max_length=256)]
_MOST_BIASES = 1024
_MOST_REWINDS = 256

SAMPLING_FIELDS = {field.name for field in dataclasses.fields(Sampling)} - {"logit_bias", "seed"}
OTHER_NAMES = {"mirostat_mode": "mirostat", "repetition_penalty": "repeat_penalty"}  # llama-cpp-python's and vLLM's


class _StreamOptions(Body):
    include_usage: bool = False
    """Adds a last chunk with the counts of tokens."""


class Generating(Constrained):
    """Every route that generates takes these, and the fields of `Sampling`."""

    model_config = ConfigDict(extra="allow")  # The samplers' fields are among the extras, and `Sampling` checks them.
    prompt_field: ClassVar[str]

    stream: bool = False
    """Sends server-sent events, and a comment after every 15 silent seconds."""
    stream_options: _StreamOptions = Field(default_factory=_StreamOptions)
    """OpenAI's options for a stream."""
    n: int = Field(1, ge=1, le=MOST_CHOICES, validation_alias=AliasChoices("n", "n_cmpl"))
    """How many answers to give. Answer i uses `seed` + i."""
    max_completion_tokens: int | None = None
    """The limit on tokens, at which the output is closed into a valid one. A negative limit is none."""
    max_output_tokens: int | None = None
    """The same limit. Of its four names, the first that is given counts."""
    n_predict: int | None = None
    """The same limit."""
    max_tokens: int | None = None
    """The same limit."""
    stop: _Stop | Annotated[Items[_Stop], Field(max_length=64)] = Field(default_factory=list)
    """Texts to end before. They never cut a tool call."""
    seed: int | None = None
    """-1 is random. An answer repeats exactly only if it runs alone, with `"cache": false`."""
    logit_bias: dict[str, Any] | Items[list[Any]] | None = Field(None, max_length=_MOST_BIASES)
    """A map, or a list of pairs, from a token id or a text to a bias. `false` bans it."""
    ignore_eos: bool = False
    """Bans the tokens that end a reply."""
    samplers: str | Items[str] | None = None
    """The samplers that run, in order: a list of names or a string of letters."""
    max_reasoning_tokens: int | None = Field(
        None,
        ge=-1,
        validation_alias=AliasChoices("max_reasoning_tokens", "reasoning_budget_tokens", "thinking_budget_tokens"),
    )
    """1,024 by default, and -1 is no limit. Reasoning does not count against `max_tokens`."""
    reasoning_format: Literal["auto", "deepseek", "deepseek-legacy", "none"] = "auto"
    """`none` leaves the reasoning at the start of the text, and `deepseek-legacy` gives it both there and apart."""
    # Left to the library, any seeded request would empty the cache that all clients share.
    cache: bool = Field(True, validation_alias=AliasChoices("cache", "cache_prompt"))
    """Reuses the start of an earlier prompt. On an idle server, `false` also empties the cache of all clients."""
    id_slot: int = Field(-1, ge=-1, validation_alias=AliasChoices("slot", "id_slot"))
    """The slot to run in, or -1 for any."""
    draft: bool | None = None
    """As in `Options`."""
    time_limit: float | None = Field(None, ge=0)
    """As in `Options`."""
    rewinds: int | None = Field(None, ge=0, le=_MOST_REWINDS)
    """As in `Options`."""

    @abstractmethod
    def prompts(self, tokenizer: Tokenizer) -> list[AnyPrompt]: ...

    def describes(self, grammar: Grammar | None) -> bool:
        """Whether the schema is to be added to the prompt."""
        return False

    @property
    def starts_turn(self) -> bool:
        """Whether the model writes its turn from the start, rather than going on with the client's text."""
        return False

    @property
    def limit_field(self) -> str:
        names = ["max_completion_tokens", "max_output_tokens", "n_predict", "max_tokens"]
        return next((name for name in names if getattr(self, name) is not None), "max_tokens")

    @property
    def field_names(self) -> dict[str, str]:
        """What this request calls the library's options, where that differs."""
        others = {ours: theirs for theirs, ours in OTHER_NAMES.items() if theirs in (self.model_extra or {})}
        return others | {"max_tokens": self.limit_field, "slot": "id_slot"}

    def options(self, tokenizer: Tokenizer, defaults: Sampling) -> Options:
        extras = {OTHER_NAMES.get(name, name): value for name, value in (self.model_extra or {}).items()}
        refuse_unsupported(extras, UNSUPPORTED)
        changes = {name: value for name, value in extras.items() if name in SAMPLING_FIELDS}
        # llama.cpp reads a negative value of either as 0, and a seed of -1, signed or not, as none.
        changes |= {name: 0 for name in ("temperature", "top_k") if _is_negative(changes.get(name))}
        if isinstance(base := changes.get("dry_base"), int | float) and base < 1:  # It reads that as the default.
            del changes["dry_base"]
        if self.samplers is not None:
            changes["samplers"] = self.samplers
        if self.seed is not None:
            changes["seed"] = None if self.seed in (-1, 2**32 - 1) else self.seed % 2**64
        changes["logit_bias"] = {**defaults.logit_bias, **dict(self._biases(tokenizer))}
        limit = getattr(self, self.limit_field)
        return {
            "sampling": dataclasses.replace(defaults, **changes),
            "max_tokens": None if _is_negative(limit) else limit,
            "stop": [stop for stop in ([self.stop] if isinstance(self.stop, str) else self.stop) if stop],
            "max_reasoning_tokens": self.max_reasoning_tokens,
            "cache": self.cache,
            "draft": self.draft,
            "time_limit": self.time_limit,
            "rewinds": self.rewinds,
            "slot": None if self.id_slot == -1 else self.id_slot,
        }

    def _biases(self, tokenizer: Tokenizer) -> Iterator[tuple[int, Any]]:
        """A key is a token's id, or else a text whose tokens are all meant. `false` bans them."""
        given = self.logit_bias or []
        pairs = [[_as_id(key), bias] for key, bias in given.items()] if isinstance(given, dict) else given
        for pair in pairs:
            match pair:
                case [int(token), bias]:
                    tokens = [token]
                case [str(text), bias] if len(text) <= tokenizer.longest_piece:
                    tokens = tokenizer.encode(tokenizer.split(text))
                case _:
                    raise Failure("each entry must be a token id or a short text, and a bias", param="logit_bias")
            yield from ((token, -math.inf if bias is False else bias) for token in tokens)
        if self.ignore_eos:
            yield from ((token, -math.inf) for token in tokenizer.end_tokens)


def _is_negative(value: object) -> bool:
    return isinstance(value, int | float) and value < 0


def _as_id(key: str) -> int | str:
    return int(key) if key.isascii() and key.removeprefix("-").isdigit() and len(key) < 20 else key
