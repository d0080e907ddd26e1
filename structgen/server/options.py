"""The fields that every generating route takes, and what they mean to the library."""

from __future__ import annotations

import dataclasses
import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

from pydantic import AliasChoices, ConfigDict, Field

from structgen.constraints.grammar import Grammar
from structgen.masks import Tokenizer
from structgen.requests import AnyPrompt, Options
from structgen.sampling import Sampling
from structgen.server.bodies import Body, Items
from structgen.server.constraints import Constrained
from structgen.server.failures import Failure

MOST_CHOICES = 16
TopCount = Annotated[int, Field(ge=0, le=20)]
_Stop = Annotated[str, Field(max_length=256)]
_MOST_BIASES = 1024
_MOST_REWINDS = 256

_SAMPLING_FIELDS = {field.name for field in dataclasses.fields(Sampling)} - {"logit_bias", "seed"}
_OTHER_NAMES = {"mirostat_mode": "mirostat", "repetition_penalty": "repeat_penalty"}  # llama-cpp-python's and vLLM's
# What llama-server's `samplers` may name, in the only order in which they run, and the values that turn each off.
_SAMPLERS: dict[str, dict[str, float]] = {
    "penalties": {"repeat_last_n": 0},
    "top_k": {"top_k": 0},
    "tfs_z": {"tfs_z": 1},
    "typ_p": {"typical_p": 1},
    "top_p": {"top_p": 1},
    "min_p": {"min_p": 0},
    "temperature": {"temperature": 1},
}
# Fields of other servers that would change the answer, so that to ignore them would mislead. Beside each are the
# values that ask for nothing. A route that declares one of them supports it. Other fields are ignored.
_UNSUPPORTED: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(["dry_multiplier", "xtc_probability", "dynatemp_range", "n_indent", "min_tokens"], (0,)),
    **dict.fromkeys(["top_n_sigma", "adaptive_target", "t_max_predict_ms"], (-1, 0)),
    **dict.fromkeys(["min_keep", "best_of"], (0, 1)),
    **dict.fromkeys(["grammar_lazy", "post_sampling_probs", "continue_final_message", "background"], (False,)),
    **dict.fromkeys(["lora", "functions", "stop_token_ids", "tools"], ([],)),
    **dict.fromkeys(["suffix", "chat_template", "previous_response_id", "conversation"], ("",)),
    **dict.fromkeys(["guided_json", "guided_regex", "guided_choice", "guided_grammar", "structured_outputs"], ()),
    **dict.fromkeys(["ebnf", "tool_format", "format", "text", "audio", "web_search_options"], ()),
    **dict.fromkeys(["function_call", "tool_choice"], ("auto", "none")),
    # These are ours, but belong to Python, to the command line or to the other kind of route.
    **dict.fromkeys(["raw", "heal", "think", "describe", "verbatim"], (False,)),
    **dict.fromkeys(["stop_regex", "stop_token"], ([],)),
    "start": (),
    "add_generation_prompt": (True,),
    "reasoning_format": ("auto", "deepseek"),
    "logit_bias_type": ("input_ids",),
    "modalities": (["text"],),
    "echo": (False,),
}


class _StreamOptions(Body):
    include_usage: bool = False


class Generating(Constrained):
    """The samplers' own fields are among the extras, and `Sampling` checks them."""

    model_config = ConfigDict(extra="allow")
    prompt_field: ClassVar[str]

    stream: bool = False
    stream_options: _StreamOptions = Field(default_factory=_StreamOptions)
    n: int = Field(1, ge=1, le=MOST_CHOICES, validation_alias=AliasChoices("n", "n_cmpl"))
    max_completion_tokens: int | None = None
    max_output_tokens: int | None = None
    max_tokens: int | None = None
    n_predict: int | None = None
    stop: _Stop | Annotated[Items[_Stop], Field(max_length=64)] = Field(default_factory=list)
    seed: int | None = None
    logit_bias: dict[str, Any] | Items[list[Any]] | None = Field(None, max_length=_MOST_BIASES)
    ignore_eos: bool = False
    samplers: Items[str] | None = None
    # Left to the library, any seeded request would empty the cache that all clients share.
    cache: bool = Field(True, validation_alias=AliasChoices("cache", "cache_prompt"))
    id_slot: int = Field(-1, ge=-1, validation_alias=AliasChoices("slot", "id_slot"))
    draft: bool | None = None
    time_limit: float | None = Field(None, ge=0)
    rewinds: int | None = Field(None, ge=0, le=_MOST_REWINDS)

    @abstractmethod
    def prompts(self, tokenizer: Tokenizer) -> list[AnyPrompt]: ...

    def describes(self, grammar: Grammar | None) -> bool:
        """Whether the schema is to be added to the prompt."""
        return False

    @property
    def limit_field(self) -> str:
        names = ["max_completion_tokens", "max_output_tokens", "n_predict", "max_tokens"]
        return next((name for name in names if getattr(self, name) is not None), "max_tokens")

    @property
    def field_names(self) -> dict[str, str]:
        """What this request calls the library's options, where that differs."""
        others = {ours: theirs for theirs, ours in _OTHER_NAMES.items() if theirs in (self.model_extra or {})}
        return others | {"max_tokens": self.limit_field, "slot": "id_slot"}

    def options(self, tokenizer: Tokenizer, defaults: Sampling) -> Options:
        extras = {_OTHER_NAMES.get(name, name): value for name, value in (self.model_extra or {}).items()}
        for name, value in extras.items():
            if name in _UNSUPPORTED and value not in _UNSUPPORTED[name]:
                raise Failure("this server does not support it", param=name, code="unsupported_parameter")
        changes = {name: value for name, value in extras.items() if name in _SAMPLING_FIELDS}
        # llama.cpp reads a negative value of either as 0, and a seed of -1, signed or not, as none.
        changes |= {name: 0 for name in ("temperature", "top_k") if _is_negative(changes.get(name))}
        if self.seed is not None:
            changes["seed"] = None if self.seed in (-1, 2**32 - 1) else self.seed % 2**64
        changes["logit_bias"] = {**defaults.logit_bias, **dict(self._biases(tokenizer))}
        limit = getattr(self, self.limit_field)
        return {
            "sampling": dataclasses.replace(defaults, **changes | self._samplers_left_out()),
            "max_tokens": None if _is_negative(limit) else limit,
            "stop": [stop for stop in ([self.stop] if isinstance(self.stop, str) else self.stop) if stop],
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

    def _samplers_left_out(self) -> dict[str, Any]:
        if self.samplers is None:
            return {}
        # Clients list the three that are lacking here by default, and they do nothing unless another field asks.
        names = [name for name in self.samplers if name not in ("dry", "top_n_sigma", "xtc")]
        if names != [name for name in _SAMPLERS if name in names]:
            raise Failure(f"must be some of {', '.join(_SAMPLERS)}, in that order", param="samplers")
        return {field: value for name in _SAMPLERS.keys() - names for field, value in _SAMPLERS[name].items()}


def _is_negative(value: object) -> bool:
    return isinstance(value, int | float) and value < 0


def _as_id(key: str) -> int | str:
    return int(key) if key.isascii() and key.removeprefix("-").isdigit() and len(key) < 20 else key
