"""An option is sent only to a server that reads it. Otherwise it raises `UnsupportedError`.

| Option | Servers |
|---|---|
| `temperature`, `top_p`, `seed`, frequency and presence penalties, `logprobs`, `think`, `tools` | all |
| `logit_bias`, `raw` | all but Ollama |
| `top_k`, `min_p`, `repeat_penalty`, `max_reasoning_tokens`, `chat_template_kwargs` | vLLM, llama-server, structgen |
| `typical_p`, Mirostat, DRY, XTC, `samplers`, `slot`, `cache=False` | llama-server, structgen |
| `tfs_z`, guidance, `draft`, `heal=True`, `max_tools`, `check_calls` | structgen |
| `logits_processors`, `stopping_criteria`, `tool_format`, `continue_final_message`, `rewinds` above 0 | none |

`stop`, `cancel` and `time_limit` work by hanging up. `max_tokens` counts reasoning too, except on structgen's server. A
constrained output on llama-server has no reasoning unless you ask for it. Ollama silently cuts a long prompt, so one
over `n_ctx` is refused: give `n_ctx` if you have raised Ollama's from 4,096.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from structgen.backends.openai.servers import ServedModel, ServerKind
from structgen.errors import Option, UnsupportedError
from structgen.requests import Settings
from structgen.sampling.settings import given_settings

_SEEDS = 2**32 - 1  # To llama.cpp, the last of its 32-bit seeds means a random one.
_MOST_ALTERNATIVES = 20
_TEMPLATE = "chat_template_kwargs"


class Wanted(NamedTuple):
    """The `fields` that stand for an `option`. Unless the user asked for it, a server may refuse them."""

    option: str
    fields: dict[str, Any]
    is_asked: bool = True


def refusal(backend: str, option: str, *why: object) -> UnsupportedError:
    return UnsupportedError(f"{backend} cannot take ", Option(option), *why, option=option)


def check_options(settings: Settings, kind: ServerKind, backend: str) -> None:
    given, is_ours = settings.given, kind.name == "structgen"
    on_logits = ", since the logits stay on the server"
    for option, is_used, *why in [
        ("logits_processors", settings.logits_processors, on_logits),
        ("stopping_criteria", settings.stopping_criteria, on_logits),
        ("stop", settings.stop.tokens, " with token ids. Give their text."),
        ("tool_format", settings.tool_format, ", since the server writes the prompt"),
        ("continue_final_message", settings.continue_final_message, ", since the server writes the prompt"),
        ("rewinds", "rewinds" in given and settings.rewinds, ". It asks again instead: see ", Option("retries"), "."),
        ("tools", settings.raw and settings.tools, " with a raw prompt"),
        ("think", settings.raw and settings.think, " with a raw prompt"),
        ("logprobs", settings.raw and settings.logprobs is not None, " with a raw prompt"),
        ("logprobs", (settings.logprobs or 0) > _MOST_ALTERNATIVES, f" above {_MOST_ALTERNATIVES}"),
    ]:
        if is_used:
            raise refusal(backend, str(option), *why)
    used = {
        "raw": settings.raw,
        "heal": settings.raw and settings.heal and "heal" in given and not is_ours,
        "cache": settings.cache is False,
        "draft": settings.draft is not None,
        "slot": settings.slot is not None,
        "max_reasoning_tokens": "max_reasoning_tokens" in given,
        "max_tools": settings.max_tools is not None,
        "check_calls": "check_calls" in given and settings.check_calls,
        _TEMPLATE: bool(settings.chat_template_kwargs),
    }
    for option in [*(name for name, is_used in used.items() if is_used), *_samplers(settings)]:
        if option not in kind.fields:
            raise refusal(backend, option, f", which a server of the kind {kind.name} does not read")


def wanted_fields(settings: Settings, served: ServedModel, *, is_by_grammar: bool) -> Iterator[Wanted]:
    kind, names = served.kind, served.kind.fields
    yield Wanted("stream", {"stream": True}, is_asked=False)
    if "stream" not in served.refused:
        yield Wanted("usage", {"stream_options": {"include_usage": True}}, is_asked=False)
    for name, value in _samplers(settings).items():
        yield Wanted(name, {names[name]: _spelled(name, value, served)}, "sampling" in settings.given)
    if settings.max_tokens is not None:
        yield Wanted("max_tokens", {served.limit_field: settings.max_tokens})
    elif settings.raw:  # That route stops after 16 tokens unless it is told otherwise, and vLLM reads null as no limit.
        yield Wanted("max_tokens", {"max_tokens": None}, is_asked=False)
    if settings.logprobs is not None:  # llama-server gives none unless it is asked for an alternative too.
        fields = {"logprobs": True, "top_logprobs": max(settings.logprobs, kind.name == "llama.cpp")}
        yield Wanted("logprobs", fields, "logprobs" in settings.given)
    for name in (
        settings.given & {"cache", "draft", "slot", "max_reasoning_tokens", "max_tools", "check_calls"} & names.keys()
    ):
        if (kind.name, getattr(settings, name)) != ("vllm", -1):  # It has no limit on reasoning unless it is sent one.
            yield Wanted(name, {names[name]: getattr(settings, name)})
    if settings.chat_template_kwargs:
        yield Wanted(_TEMPLATE, {_TEMPLATE: dict(settings.chat_template_kwargs)})
    if kind.name == "structgen":  # The messages describe the schema already, if they are to.
        yield Wanted("heal", {"heal": settings.heal}) if settings.raw else Wanted("describe", {"describe": False})
    if not settings.raw:
        yield from _reasoning(settings, kind, is_by_grammar)


def _reasoning(settings: Settings, kind: ServerKind, is_by_grammar: bool) -> Iterator[Wanted]:
    think, effort = settings.think, settings.reasoning_effort
    option, is_asked = "reasoning_effort" if effort else "think", bool(settings.given & {"think", "reasoning_effort"})
    if kind.name in ("openai", "ollama"):
        # Few hosted models can stop reasoning, and those that never start refuse the field.
        if effort or is_asked or (think is False and kind.name == "ollama"):
            yield Wanted(option, {"reasoning_effort": effort or ("medium" if think else "none")}, is_asked)
        return
    if think is None and is_by_grammar and kind.name == "llama.cpp":
        think = False  # It applies a grammar from the first token, which would be within a block that the prompt opens.
    variables = {**settings.chat_template_kwargs, "enable_thinking": think}
    if think is not None:
        yield Wanted("think", {_TEMPLATE: variables}, is_asked or bool(settings.chat_template_kwargs))
    if effort:
        fields = {"reasoning_effort": effort}
        yield Wanted(option, {_TEMPLATE: variables | fields} if kind.name == "llama.cpp" else fields)


def _samplers(settings: Settings) -> dict[str, Any]:
    """Those that were given. The server has its own values for the rest."""
    return {name: value for name, value in given_settings(settings.sampling).items() if value is not None}


def _spelled(name: str, value: Any, served: ServedModel) -> Any:
    kind = served.kind
    if name == "logit_bias":
        banned = False if kind.name in ("llama.cpp", "structgen") else -100
        return {str(token): banned if bias == -math.inf else bias for token, bias in value.items()}
    if kind.name == "llama.cpp":  # It refuses an empty list of breakers, but skips an empty one. -1 it may refuse too.
        if name == "dry_sequence_breakers":
            return value or [""]
        if name in ("repeat_last_n", "dry_penalty_last_n") and value == -1:
            return served.n_ctx
    return value % _SEEDS if name == "seed" else value
