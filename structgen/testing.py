"""Test your own programs and agents in milliseconds, with no model to download."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from pydantic_core import to_jsonable_python

from structgen._internal.arguments import check_number, check_path, check_type, shown
from structgen.backends.llamacpp.tokenizer import LlamaTokenizer
from structgen.backends.llamacpp.weights import Weights
from structgen.backends.scripted.backend import Reply, ScriptedLoop
from structgen.backends.scripted.context import ScriptedContext
from structgen.backends.scripted.tokenizer import WordTokenizer
from structgen.chat import fallbacks, reasoning
from structgen.constraints.grammar import Grammar
from structgen.constraints.schema.options import Whitespace
from structgen.errors import ModelError, Option, OptionError
from structgen.masks import Tokenizer
from structgen.model import Model
from structgen.requests import AnyPrompt, tracing
from structgen.requests.backend import wait
from structgen.requests.choice import Choice, question
from structgen.tools import ToolCall

__all__ = ["ScriptedModel", "call"]

# The comment is enough for the model to be known as one that may reason between these tags.
_TEMPLATE = f"{fallbacks.source_of('chatml', ())}{{# <think></think> #}}"


class ScriptedModel(Model):
    """A `Model` that gives `replies` in turn, through the same masks, stops and limits as any other.

    A reply is a text, a `ToolCall`, or a list of calls. `replies` may also be a function from the prompt's text to a
    reply. One that breaks the constraint raises `InvalidOutputError`, and a request after the last raises `ModelError`.
    `prompts` holds the text of each prompt so far.

    Each request takes one reply: a prompt of a batch, a step of an agent, or a part of a long text in `extract`. An
    agent with an output type takes one more when it repeats a call, as `CallFinished` explains.

    With `strict=False` the model only tries to write its reply, so masks and validators overrule it as they would a
    real model. A reply may then be a tuple of them, in order of preference.

    Counts of tokens are rough, unless `tokenizer` is a GGUF file, whose tokens and chat template are then used without
    its weights. `n_ctx`, `n_parallel`, `whitespace` and `chat_template` are as for `Model`.

    >>> ScriptedModel(["36"])("How old was Ada?", int)
    36
    """

    _context_type = ScriptedContext

    def __init__(
        self,
        replies: Iterable[Reply] | Callable[[str], Reply],
        *,
        strict: bool = True,
        tokenizer: str | os.PathLike[str] | None = None,
        n_ctx: int = 65536,
        n_parallel: int = 16,
        whitespace: Whitespace = "auto",
        chat_template: str | None = None,
    ) -> None:
        if isinstance(replies, str | bytes | Mapping) or not (callable(replies) or isinstance(replies, Iterable)):
            raise OptionError(Option("replies"), f" must be a list of replies or a function, not {shown(replies)}")
        n_ctx, n_parallel = check_number("n_ctx", n_ctx, int, 2), check_number("n_parallel", n_parallel, int, 1, 256)
        chat_template = None if chat_template is None else check_type("chat_template", chat_template, str)
        self.prompts: list[str] = []
        check_type("strict", strict, bool)
        if tokenizer is None:
            template = chat_template or _TEMPLATE
            known, block = replies if isinstance(replies, Collection) else (), reasoning.named_format(template)
            texts = (reply if isinstance(reply, str) else repr(reply) for reply in known)
            tokens: Tokenizer = WordTokenizer(texts, (block.opener, block.closer) if block else ())
        else:
            weights = Weights(check_path("tokenizer", tokenizer), vocab_only=True)
            tokens, template = LlamaTokenizer.from_weights(weights), chat_template or weights.chat_template or _TEMPLATE
        context = self._context_type(tokens, n_ctx, max(2, n_parallel))
        next_reply = _reader(replies, self.prompts)
        self._attach(lambda: ScriptedLoop(next_reply, tokens, context, n_parallel, template, strict), whitespace)

    def choose(
        self, prompt: AnyPrompt, answers: Collection[str], *, describe: bool = True, raw: bool = False
    ) -> Choice:
        """The next reply must be one of `answers`, and gets all the probability.

        `prompt`, `describe` and `raw` are as for `Model.choose`.

        >>> ScriptedModel(["no"]).choose("Is fire cold?", ["yes", "no"]).probabilities
        {'yes': 0.0, 'no': 1.0}
        """
        texts, request = question(self._backend, prompt, answers, describe=describe, raw=raw)
        grammar = Grammar.from_regex("|".join(map(re.escape, texts)))
        value = wait(tracing.submit(self._backend, replace(request, grammar=grammar))).value
        return Choice(value=value, probabilities={text: float(text == value) for text in texts})


def call(name: str, /, **arguments: Any) -> ToolCall:
    """A reply that calls the tool `name` with `arguments`, in whichever format the request uses.

    >>> call("look_up", name="Ada").arguments
    {'name': 'Ada'}
    """
    return ToolCall("", name, to_jsonable_python(arguments))


def _reader(replies: Iterable[Reply] | Callable[[str], Reply], prompts: list[str]) -> Callable[[str], Reply]:
    remaining, spent = iter(() if callable(replies) else replies), object()

    def next_reply(prompt: str) -> Reply:
        prompts.append(prompt)
        reply: Any = replies(prompt) if callable(replies) else next(remaining, spent)
        if reply is spent:
            raise ModelError(f"the script has no reply left for request {len(prompts)}, which ends {prompt[-200:]!r}")
        return reply  # type: ignore[no-any-return]

    return next_reply
