"""What each kind of server takes, and how to tell which one is there.

Most servers ignore a field that they do not know, so a field is sent only where a row here says that it is read.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from structgen.backends.openai.connection import Check, ServerConnection
from structgen.backends.openai.rejections import Rejection
from structgen.errors import ModelError, Option, OptionError

KindName: TypeAlias = Literal["llama.cpp", "structgen", "vllm", "ollama", "openai"]
# How a constraint travels: as GBNF, as a schema cut down for strict mode, as the whole schema, as "any JSON object",
# or only as words in the prompt.
Means: TypeAlias = Literal["grammar", "strict", "schema", "json", "prompt"]

_MOST_NAMED = 8


@dataclass(frozen=True, kw_only=True)
class ServerKind:
    """`means` has the strongest first, and `text_means` are those for a regex or a grammar.

    `fields` has the server's name for each of our options and samplers that it reads. If it `mixes`, one request may
    have both tools and a constraint. If it `truncates`, it drops part of a prompt that is too long, without a word.
    Unless it `forces_calls`, the model may go on writing text though a call is required.
    """

    name: KindName
    means: tuple[Means, ...]
    text_means: tuple[Means, ...]
    fields: Mapping[str, str]
    n_ctx: int = 4096
    n_parallel: int = 4
    mixes: bool = False
    truncates: bool = False
    forces_calls: bool = True


def _same(names: str) -> dict[str, str]:
    return {name: name for name in names.split()}


_COMMON = _same("temperature top_p frequency_penalty presence_penalty seed logprobs")
_OPENAI = _COMMON | _same("logit_bias raw tool_choice")
_LLAMA_CPP = (
    _OPENAI
    | _same("top_k min_p typical_p mirostat mirostat_tau mirostat_eta repeat_penalty repeat_last_n")
    | _same("dry_multiplier dry_base dry_allowed_length dry_penalty_last_n dry_sequence_breakers")
    | _same("xtc_probability xtc_threshold samplers chat_template_kwargs")
    | {"max_reasoning_tokens": "thinking_budget_tokens", "slot": "id_slot", "cache": "cache_prompt"}
)
_STRUCTGEN = _LLAMA_CPP | _same("tfs_z cfg_scale cfg_negative_prompt draft heal time_limit max_tools check_calls")
_VLLM = (
    _OPENAI
    | _same("top_k min_p chat_template_kwargs")
    | {"repeat_penalty": "repetition_penalty", "max_reasoning_tokens": "thinking_token_budget"}
)
_BY_GRAMMAR: tuple[Means, ...] = ("grammar", "prompt")
_BY_PATTERN: tuple[Means, ...] = ("strict", "prompt")

KINDS: dict[str, ServerKind] = {
    kind.name: kind
    for kind in [
        ServerKind(
            name="llama.cpp",
            means=("grammar", "schema", "json", "prompt"),
            text_means=_BY_GRAMMAR,
            fields=_LLAMA_CPP,
            forces_calls=False,
        ),
        ServerKind(
            name="structgen",
            means=("grammar", "schema", "prompt"),
            text_means=_BY_GRAMMAR,
            fields=_STRUCTGEN,
            mixes=True,
        ),
        # Its engines compile a schema themselves, and keep reasoning apart from it.
        ServerKind(
            name="vllm",
            means=("schema", "strict", "json", "prompt"),
            text_means=_BY_GRAMMAR,
            fields=_VLLM,
            n_parallel=16,
        ),
        ServerKind(
            name="ollama",
            means=("schema", "strict", "json", "prompt"),
            text_means=_BY_PATTERN,
            fields=_COMMON,
            truncates=True,
            forces_calls=False,
        ),
        ServerKind(
            name="openai",
            means=("strict", "schema", "json", "prompt"),
            text_means=_BY_PATTERN,
            fields=_OPENAI,
            n_ctx=32768,
            n_parallel=8,
            mixes=True,
        ),
    ]
}
_OWNERS = {"llamacpp": "llama.cpp", "structgen": "structgen", "vllm": "vllm"}


@dataclass(kw_only=True)
class ServedModel:
    """What is known of one model on one server. The last three are learned from its replies.

    `id` goes into requests. `size` is that of the model's file, if the server tells it.
    """

    kind: ServerKind
    id: str
    n_ctx: int
    n_parallel: int
    size: int | None = None
    limit_field: str = "max_tokens"
    refused: set[str] = field(default_factory=set)
    has_reasoned: bool = False


def discover(
    connection: ServerConnection, origin: str, name: str | None, kind: str | None, check: Check
) -> ServedModel:
    """Asks the server what it is. One that lists no models is taken to know only what OpenAI's API has."""
    try:
        cards = _cards(connection, check, is_needed=name is None)
    except Rejection:
        if kind != "openai" or name is None:
            raise
        cards = []  # The user has said all that the list would.
    card = next((it for it in cards if name and it["id"] in (name, f"{name}:latest")), None)
    found = KINDS[kind or _kind_of(connection, card or (cards[0] if cards else {}), check)]
    takes_any_name = found.name in ("llama.cpp", "structgen")
    if card is None and len(cards) == 1 and (name is None or takes_any_name):
        card = cards[0]
    listed = ", ".join(it["id"] for it in cards[:_MOST_NAMED]) + ", ..." * (len(cards) > _MOST_NAMED) or "none"
    if card is None and name is None:
        raise OptionError(f"{origin} needs the model's ", Option("name"), f". It lists: {listed}", option="name")
    if card is None and cards and found.name in ("vllm", "ollama"):  # The others have aliases that they do not list.
        raise ModelError(f"{origin} has no model {name}. It lists: {listed}")
    card = card or {"id": name}
    props = _optional(connection, "../props", check, model=card["id"]) if takes_any_name else {}
    sizes = [_at(props, "default_generation_settings", "n_ctx"), _at(card, "meta", "n_ctx")]
    sizes += [_at(card, key) for key in ("max_model_len", "context_length", "context_window")]
    return ServedModel(
        kind=found,
        id=card["id"],
        n_ctx=next(filter(None, sizes), found.n_ctx),
        n_parallel=min(256, _at(props, "total_slots") or found.n_parallel),
        size=_at(card, "meta", "size"),
    )


def _cards(connection: ServerConnection, check: Check, is_needed: bool) -> list[dict[str, Any]]:
    try:
        listing = connection.get("models", check)
    except Rejection as rejection:
        # A key may be allowed to chat, but not to list.
        if rejection.status in (0, 429, 502, 503, 504) or (is_needed and rejection.status == 401):
            raise
        return []
    cards = listing.get("data") if isinstance(listing, dict) else listing
    cards = cards if isinstance(cards, list) else []
    return [card for card in cards if isinstance(card, dict) and isinstance(card.get("id"), str)]


def _kind_of(connection: ServerConnection, card: dict[str, Any], check: Check) -> str:
    """Ollama gives a model's namespace as its owner, but each of its names has a tag."""
    if kind := _OWNERS.get(str(card.get("owned_by"))):
        return kind
    is_ollama = ":" in card.get("id", "") and (
        card.get("owned_by") == "library" or "version" in _optional(connection, "../api/version", check)
    )
    return "ollama" if is_ollama else "openai"


def _optional(connection: ServerConnection, path: str, check: Check, **query: str) -> dict[str, Any]:
    try:
        found = connection.get(path, check, **query)
    except Rejection:
        return {}
    return found if isinstance(found, dict) else {}


def _at(data: Any, *keys: str) -> int | None:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if type(data) is int and data > 0 else None
