"""Which tokens end a generation.

A tokenizer names one at most, and a chat model often ends its turns with another. llama.cpp knows those by their
spellings. The same ones count here, so that a model's masks do not depend on the form of its vocabulary.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from structgen._internal.arguments import check_number, shown
from structgen.errors import Option, OptionError

_ENDS = {
    *("</s>", "<eos>", "[EOS]", "<|endoftext|>", "<|end_of_text|>", "<｜end▁of▁sentence｜>"),
    *("<|im_end|>", "<|ifm|im_end|>", "<|end|>", "<|eot|>", "<|eot_id|>", "<EOT>", "_<EOT>", "[EOT]", "[e~["),
    *("<end_of_turn>", "<turn|>", "<end_of_utterance>"),
    # These hand the turn to a tool.
    *("<|eom_id|>", "<|return|>", "<|call|>", "<|calls|>", "<|flush|>", "<|tool_response>"),
    # In code models, these follow a whole file.
    *("<|fim_pad|>", "<fim-pad>", "<fim_pad>", "<PAD>", "[PAD]", "<|file_sep|>", "<|plamo:file_separator|>"),
    *("<|fim_repo|>", "<|repo_name|>", "<fim-repo>", "<REPO>", "<reponame>"),
}
# A spelling, and the others beside which it ends only a part of a turn, or is an HTML tag.
_NO_END_BESIDE = {"<|end|>": {"<|call|>", "<|calls|>"}, "</s>": {"<|tool_response>", "<|plamo:eos|>"}}


def known_ends(special: Mapping[str, int]) -> dict[str, int]:
    """Those of a vocabulary's added tokens that end a generation in the known families."""
    names = sorted(_ENDS & special.keys())
    return {name: special[name] for name in names if _NO_END_BESIDE.get(name, set()).isdisjoint(special)}


def end_tokens_of(given: object, special: Mapping[str, int], size: int, own: Collection[int] = ()) -> frozenset[int]:
    """The ids of the tokens that a user has `given`, or else the tokenizer's `own` and the known ones."""
    if given is None:
        if ends := frozenset([*own, *known_ends(special).values()]):
            return ends
        raise OptionError("this tokenizer does not say which token ends a text. Pass ", Option("end_tokens"), ".")
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not listed:
        raise OptionError(Option("end_tokens"), " is empty, so nothing could end a text")
    for token in listed:
        if isinstance(token, str) and token not in special:
            raise OptionError(Option("end_tokens"), f" holds {shown(token)}, which is no added token of this tokenizer")
    return frozenset(
        special[it]
        if isinstance(it, str)
        else check_number("each of end_tokens", it, int, 0, size - 1, of="end_tokens")
        for it in listed
    )
