"""Gives each request the next reply of a script."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

from structgen._internal import exact_json
from structgen._internal.arguments import shown
from structgen.backends.scripted.context import Script, ScriptedContext, Wish, turned_away
from structgen.chat.calls import markup
from structgen.chat.messages import checked_text
from structgen.constraints.grammar import Grammar, program_of
from structgen.constraints.mismatch import find_mismatch
from structgen.decoding.job import Job, Meter, Work
from structgen.decoding.loop import DecodeLoop
from structgen.decoding.prompts import EncodedPrompt
from structgen.errors import InvalidOutputError, OptionError, TokenError
from structgen.masks import Matcher, Tokenizer
from structgen.requests import Capability, Request, Result
from structgen.requests.backend import OnChunk
from structgen.sampling import Stops
from structgen.tools import ToolCall

T = TypeVar("T")

Reply: TypeAlias = str | ToolCall | list[ToolCall] | tuple["Reply", ...]


class ScriptedLoop(DecodeLoop):
    """`next_reply` gets the text of each prompt, in the thread that starts the request."""

    # A script has one reply for each request, and so no opinion on other texts.
    capabilities = frozenset(Capability) - {Capability.SCORES}

    def __init__(
        self,
        next_reply: Callable[[str], Reply],
        tokenizer: Tokenizer,
        context: ScriptedContext,
        n_parallel: int,
        chat_template: str | None,
        is_strict: bool,
    ) -> None:
        super().__init__("the scripted model", tokenizer, context, n_parallel, chat_template)
        self._next_reply, self._is_strict = next_reply, is_strict
        self._drafts = None
        self._prompter.shortens = False  # Choosing among tools needs a download, and a script knows its own.
        self._prompter.leads = False  # A reply follows the prompt itself.

    def _generation_job(self, request: Request, on_chunk: OnChunk | None) -> Job[Result[Any]]:
        if self._is_strict:  # A rewind would have the model write something else.
            request = replace(request, settings=replace(request.settings, rewinds=0))
        return super()._generation_job(request, on_chunk)

    def _job(self, work: Work[T], request: Request, prompt: EncodedPrompt, meter: Meter) -> Job[T]:
        reply = self._next_reply(self.tokenizer.text_of(prompt.prompts[0]) + prompt.healed)
        replies = reply if isinstance(reply, tuple) and not self._is_strict else (reply,)
        script = Script(self.tokenizer, prompt, [self._wish(one, request, prompt) for one in replies], self._is_strict)
        return Job(_kept_to(script, work, request) if self._is_strict else work, request.settings, meter, script)

    def _wish(self, reply: Reply, request: Request, prompt: EncodedPrompt) -> Wish:
        form = self._prompter.dialect(request.settings.tool_format).format if request.settings.tools else None
        calls = [reply] if isinstance(reply, ToolCall) else reply
        if isinstance(calls, list) and calls and all(isinstance(call, ToolCall) for call in calls):
            if form is None:
                raise InvalidOutputError("the scripted reply is a call, but the request has no tools", repr(reply))
            reply = form.write(calls)
        if not isinstance(reply, str):
            raise OptionError(f"a reply must be a text, a ToolCall or a list of those calls, not {shown(reply)}")
        thought, answer = _thought_and_answer(checked_text(reply, "a reply"), prompt)
        answer = prompt.begun + answer
        grammar = self._turn(request).grammar if form else request.grammar
        lead, trail = (markup.written(part, str) for part in (form.answer if form else "$text").split("$text"))
        spellings = [answer, *(lead + it + trail for it in _layouts(answer, request.grammar))]
        spelling = next((it for it in spellings if self._allows(grammar, it)), None)
        if spelling is None and self._is_strict:
            program = program_of(grammar)
            mismatches = [] if program.names_tokens else filter(None, (find_mismatch(program, it) for it in spellings))
            furthest = max(mismatches, key=lambda mismatch: mismatch.offset, default=repr(answer))
            raise InvalidOutputError(f"the scripted reply breaks the constraint: {furthest}", answer)
        return Wish(thought, answer if spelling is None else spelling)

    def _allows(self, grammar: Grammar, text: str) -> bool:
        matcher, tokenizer = Matcher(grammar, self.vocabulary), self.tokenizer
        with suppress(TokenError):
            for part in tokenizer.split(text):
                if isinstance(part, int) and (part in tokenizer.end_tokens or not matcher.allows(part)):
                    part = tokenizer.spelling(part)
                for token in [part] if isinstance(part, int) else tokenizer.encode_continuation(part.encode()):
                    matcher.consume(token)
            return matcher.is_accepting()
        return False


def _kept_to(script: Script, work: Work[T], request: Request) -> Work[T]:
    """The context sees a wrong turn only if it is asked for another token, which it is not after an early end."""
    result = yield from work
    if not isinstance(result, Result) or result.finish_reason != "stop":
        return result
    settings, answer = request.settings, script.wishes[0].answer
    may_be_a_part = settings.stop != Stops() or settings.stopping_criteria or settings.tools
    text = script.prompt.begun + result.text
    if not (text in answer if may_be_a_part else text.strip() == answer.strip()):
        raise turned_away(text)
    return result


def _thought_and_answer(reply: str, prompt: EncodedPrompt) -> tuple[str, str]:
    """The thought is spelled as the loop will spell it, less what the prompt has opened. It may be empty."""
    block = prompt.block
    if block is None:
        return "", reply
    if not reply.startswith(opener := block.opener.lstrip()):
        return block.closer if prompt.block_is_open else block.bypass, reply
    thought, closer, answer = reply.removeprefix(opener).lstrip().partition(block.closer)
    return ("" if prompt.block_is_open else block.opening) + thought + closer, answer.removeprefix(block.bridge)


def _layouts(answer: str, grammar: Grammar) -> Iterator[str]:
    """How JSON is spaced and escaped is the constraint's business, so a test need not know it."""
    yield answer
    if grammar.schema is not None:
        with suppress(ValueError, RecursionError):
            json.loads(answer, parse_constant=int)  # `exact_json` is more lenient than JSON is.
            for separators in (", ", ": "), (",", ":"):
                yield exact_json.dumps(exact_json.loads(answer), *separators)
