"""An output that is one of a few strings is chosen by the probability of each as a whole.

Token by token, a first word that many labels share would beat the one label that the model finds likeliest.
"""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from structgen.constraints.grammar import Grammar
from structgen.decoding.prompts import EncodedPrompt
from structgen.errors import InvalidOutputError
from structgen.masks import Tokenizer
from structgen.requests import Request, Steps
from structgen.requests.answers import Asker, Path
from structgen.sampling import Stops

_MOST_LABELS = 200


def may_choose(request: Request, prompt: EncodedPrompt) -> bool:
    """Whatever looks at single tokens, or may end the text early, needs them to be picked one by one."""
    it = request.settings
    watches = it.logprobs is not None or it.stopping_criteria or it.stop != Stops()
    has_begun = request.prefill or prompt.healed or prompt.begun
    is_plain = it.is_greedy and not (watches or it.tools or prompt.block or has_begun)
    return is_plain and bool(_labels(request.grammar))


def with_label(request: Request, tokenizer: Tokenizer) -> Steps[Request]:
    """`request` with its likeliest label as the prefill, unless a validator or the token limit rules that out."""
    paths = [Path(label, lead='"') for label in _labels(request.grammar)]
    asker = Asker(request, tokenizer)
    for best in (yield from asker.answers("", paths, margin=0.0))[:1]:
        with suppress(InvalidOutputError):
            request.grammar.parse(text := json.dumps(best.text, ensure_ascii=False))
            tokens = asker.encode(text)
            if len(tokens) <= (request.settings.max_tokens or len(tokens)) and request.grammar.matches(text):
                return replace(request, prefill=tokens)
    return request


@lru_cache(maxsize=64)
def _labels(grammar: Grammar) -> list[str]:
    labels = schema.get("enum") if isinstance(schema := grammar.schema, dict) else None
    is_fit = isinstance(labels, list) and all(isinstance(label, str) and label for label in labels)
    return list(labels) if labels and is_fit and 2 <= len(labels) <= _MOST_LABELS else []
