"""A `tokenizer.json` as GGUF metadata.

llama.cpp does not run a tokenizer's pipeline. It has built-in ones, chosen by name, and with the wrong one it splits
text differently and says nothing. So a pipeline is converted only if it is one of those below.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gguf
from pydantic import BaseModel, NonNegativeInt

from structgen.backends.llamacpp.hub.checkpoint import Checkpoint
from structgen.backends.llamacpp.hub.config import Config, GenerationConfig
from structgen.backends.llamacpp.hub.repository import TEMPLATE, TOOL_TEMPLATE

_LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_SPLIT = {"type": "Split", "pattern": {"Regex": _LLAMA_3_WORDS}}
_BYTES = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False}
_GPT_2_WORDS = {**_BYTES, "use_regex": True}
_MARK_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}


@dataclass(frozen=True)
class _Pipeline:
    """llama.cpp's names for a pipeline, and the settings that each of its steps must have."""

    model: str
    pre: str
    steps: list[dict[str, Any]]
    ignore_merges: bool = False


_PIPELINES = [
    _Pipeline("gpt2", "gpt-2", [_GPT_2_WORDS]),
    _Pipeline("gpt2", "smollm", [{"type": "Digits", "individual_digits": True}, _GPT_2_WORDS]),
    _Pipeline("gpt2", "llama-bpe", [{**_SPLIT, "behavior": "Isolated", "invert": False}, _BYTES], ignore_merges=True),
    # The pattern leaves nothing between its matches, so keeping only those is the same as isolating them.
    _Pipeline("gpt2", "dbrx", [{**_SPLIT, "behavior": "Isolated", "invert": False}, _BYTES]),
    _Pipeline("gpt2", "dbrx", [{**_SPLIT, "behavior": "Removed", "invert": True}, _BYTES]),
    _Pipeline("llama", "default", [{"type": "Prepend", "prepend": "▁"}, _MARK_SPACES]),
    _Pipeline("llama", "default", [{"type": "Metaspace", "prepend_scheme": "first", "split": False}]),
    _Pipeline("llama", "default", [{"type": "Metaspace", "prepend_scheme": "always", "split": False}]),
]


class _Added(BaseModel):
    id: NonNegativeInt
    content: str
    special: bool = False


class _Merging(BaseModel):
    type: str = "BPE"
    vocab: dict[str, NonNegativeInt] | list[Any]
    merges: list[str | tuple[str, str]] = []
    byte_fallback: bool = False
    ignore_merges: bool = False
    continuing_subword_prefix: str | None = None
    end_of_word_suffix: str | None = None


class _Step(BaseModel, extra="allow"):
    type: str
    normalizers: list[_Step] = []
    pretokenizers: list[_Step] = []
    processors: list[_Step] = []
    single: list[dict[str, dict[str, Any]]] = []
    use_regex: bool = True

    def flattened(self) -> list[_Step]:
        if self.type != "Sequence":
            return [self]
        return [step for inner in self.normalizers + self.pretokenizers + self.processors for step in inner.flattened()]


class _TokenizerFile(BaseModel):
    model: _Merging
    added_tokens: list[_Added] = []
    normalizer: _Step | None = None
    pre_tokenizer: _Step | None = None
    post_processor: _Step | None = None


class _Spelled(BaseModel):
    content: str


class _Template(BaseModel):
    name: str
    template: str


class _Settings(BaseModel):
    """`tokenizer_config.json`."""

    bos_token: str | _Spelled | None = None
    eos_token: str | _Spelled | None = None
    unk_token: str | _Spelled | None = None
    pad_token: str | _Spelled | None = None
    add_bos_token: bool | None = None
    chat_template: str | list[_Template] | None = None


def write_tokenizer(
    checkpoint: Checkpoint, config: Config, generation: GenerationConfig, writer: gguf.GGUFWriter
) -> None:
    tokenizer = checkpoint.read("tokenizer.json", _TokenizerFile)
    settings = checkpoint.read("tokenizer_config.json", _Settings)
    pipeline = _recognise(checkpoint, tokenizer)
    tokens, types = _tokens(checkpoint, tokenizer, config.vocab_size)
    merges = [merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer.model.merges]
    writer.add_tokenizer_model(pipeline.model)
    writer.add_tokenizer_pre(pipeline.pre)
    if pipeline.model == "llama":
        writer.add_token_scores(_scores(tokens, merges))
    else:
        writer.add_token_merges(merges)
    opener = _opener(tokenizer)
    settings.bos_token = settings.bos_token or opener
    ends = _listed(config.eos_token_id) + _listed(generation.eos_token_id)
    special = _special_ids(checkpoint, settings, config.bos_token_id, list(dict.fromkeys(ends)), tokens)
    if opener and ("bos" not in special or tokens[special["bos"]] != opener):
        raise checkpoint.unsupported(f"a tokenizer that starts each text with {opener}, which is not its BOS token,")
    if "unk" in special and pipeline.model == "llama":
        types[special["unk"]] = gguf.TokenType.UNKNOWN
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    for role, token in special.items():
        getattr(writer, f"add_{role}_token_id")(token)
    writer.add_add_bos_token("bos" in special and bool(opener if tokenizer.post_processor else settings.add_bos_token))
    if template := _chat_template(checkpoint, settings):
        writer.add_chat_template(template)


def _recognise(checkpoint: Checkpoint, tokenizer: _TokenizerFile) -> _Pipeline:
    model = tokenizer.model
    marks_words = model.continuing_subword_prefix or model.end_of_word_suffix
    if model.type != "BPE" or not isinstance(model.vocab, dict) or not model.merges or marks_words:
        raise checkpoint.unsupported(f"this {model.type} tokenizer")
    stages = (stage for stage in (tokenizer.normalizer, tokenizer.pre_tokenizer) if stage)
    steps = [step.model_dump() for stage in stages for step in stage.flattened()]
    for known in _PIPELINES:
        if (
            (model.byte_fallback, model.ignore_merges) == (known.model == "llama", known.ignore_merges)
            and len(steps) == len(known.steps)
            and all(wanted.items() <= step.items() for wanted, step in zip(known.steps, steps, strict=True))
        ):
            return known
    described = ", ".join(step["type"] for step in steps) or "no steps"
    raise checkpoint.unsupported(f"this tokenizer's way of splitting text ({described}) is unknown, so it")


def _tokens(checkpoint: Checkpoint, tokenizer: _TokenizerFile, size: int) -> tuple[list[str], list[gguf.TokenType]]:
    """The spelling and type of each row of the embedding. Rows that the tokenizer never uses get a filler."""
    model = tokenizer.model
    entries = {}
    for text, token in dict(model.vocab).items():
        is_byte = model.byte_fallback and re.fullmatch(r"<0x[0-9A-F]{2}>", text)
        entries[token] = text, gguf.TokenType.BYTE if is_byte else gguf.TokenType.NORMAL
    for added in tokenizer.added_tokens:
        is_control = added.special or re.fullmatch(r"<\|.+\|>", added.content)
        entries[added.id] = added.content, gguf.TokenType.CONTROL if is_control else gguf.TokenType.USER_DEFINED
    if (last := max(entries, default=0)) >= size:
        raise checkpoint.error(f"tokenizer.json has a token with the id {last}, but the model has only {size} tokens.")
    rows = [entries.get(token, (f"[PAD{token}]", gguf.TokenType.UNUSED)) for token in range(size)]
    tokens = [text for text, _ in rows]
    [(commonest, count)] = Counter(tokens).most_common(1)
    if count > 1:  # llama.cpp aborts on loading such a vocabulary.
        raise checkpoint.error(f"tokenizer.json gives the token {commonest!r} more than one id.")
    return tokens, [kind for _, kind in rows]


def _scores(tokens: list[str], merges: list[str]) -> list[float]:
    """llama.cpp's SentencePiece joins the pair whose result scores highest, so earlier merges must score higher."""
    ranks = {merge.replace(" ", "", 1): rank for rank, merge in reversed(list(enumerate(merges)))}
    return [-float(ranks.get(token, len(merges))) for token in tokens]


def _special_ids(
    checkpoint: Checkpoint, settings: _Settings, bos: int | None, ends: list[int], tokens: list[str]
) -> dict[str, int]:
    ids = {text: token for token, text in enumerate(tokens)}
    special: dict[str, int] = {}
    roles: list[tuple[str, str | _Spelled | None, Sequence[int | None]]] = [
        ("bos", settings.bos_token, [bos]),
        ("eos", settings.eos_token, ends),
        ("unk", settings.unk_token, []),
        ("pad", settings.pad_token, []),
    ]
    for role, named, fallbacks in roles:
        text = named.content if isinstance(named, _Spelled) else named
        for token in [None if text is None else ids.get(text), *fallbacks]:
            if token is not None and 0 <= token < len(tokens):
                special.setdefault(role, token)
    if "eos" not in special:
        raise checkpoint.error("neither tokenizer_config.json nor config.json names an end token.")
    # A chat model may list further end tokens. GGUF has room for two, under these names.
    further = [token for token in ends if token != special["eos"] and 0 <= token < len(tokens)]
    return special | dict(zip(("eot", "eom"), reversed(further), strict=False))


def _listed(ids: int | list[int] | None) -> list[int]:
    return [ids] if isinstance(ids, int) else ids or []


def _opener(tokenizer: _TokenizerFile) -> str | None:
    """The token that the post-processor puts before each text. Where there is one, `add_bos_token` has no say."""
    steps = tokenizer.post_processor.flattened() if tokenizer.post_processor else []
    firsts = (step.single[0].get("SpecialToken") for step in steps if step.single)
    return next((str(first.get("id")) for first in firsts if first), None)


def _chat_template(checkpoint: Checkpoint, settings: _Settings) -> str | list[dict[str, str]] | None:
    """Templates in files of their own take the place of those in `tokenizer_config.json`."""
    if (default := _read_template(checkpoint, TEMPLATE)) is not None:
        tools = _read_template(checkpoint, TOOL_TEMPLATE)
        return [{"name": "default", "template": default}, {"name": "tool_use", "template": tools}] if tools else default
    if isinstance(settings.chat_template, list):
        return [template.model_dump() for template in settings.chat_template]
    return settings.chat_template


def _read_template(checkpoint: Checkpoint, name: str) -> str | None:
    path = checkpoint.fetch(name)
    try:
        return path.read_text(encoding="utf-8-sig") if path else None
    except UnicodeDecodeError:
        raise checkpoint.error(f"{name} is not UTF-8.") from None
