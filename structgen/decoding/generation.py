"""One request from its prompt to its result: reasoning, the answer, validation and rewinds."""

from __future__ import annotations

import dataclasses
from contextlib import suppress
from typing import Any

from structgen.chat import ReasoningFormat
from structgen.constraints.grammar import Grammar, program_of
from structgen.constraints.outputs import FREE_TEXT
from structgen.decoding import bare_values
from structgen.decoding.cache import shared_length
from structgen.decoding.job import Overdue, Read, Work
from structgen.decoding.prompts import SHORTEN, EncodedPrompt, encoded_markup
from structgen.decoding.publisher import Publisher, logprobs_of
from structgen.decoding.rewind import Rewinder, with_repeats
from structgen.decoding.writer import Ending, RequestState, Step, Writer
from structgen.errors import (
    BudgetError,
    IncompleteOutputError,
    InvalidOutputError,
    Option,
    OptionError,
    PromptError,
    RefusedOutputError,
)
from structgen.requests import Request
from structgen.requests.backend import OnChunk
from structgen.requests.result import Result
from structgen.sampling import Stops, StopScanner, samplers

_NO_ROOM = "the prompt leaves no room to reason and then answer."
_LIMITS = (Ending.BUDGET, Ending.TIME)


class Generation:
    """Holds all of a request's state, and never calls the model itself. Building one checks the budget.

    `on_chunk` receives the chunks of a stream. With or without it, the same tokens are written.
    """

    def __init__(self, state: RequestState, prompt: EncodedPrompt, request: Request, on_chunk: OnChunk | None) -> None:
        self._state = state
        self._prompt = prompt
        self._healed = bare_values.GAP if prompt.lead else prompt.healed
        self._may_repeat = state.settings.rewinds > 0
        self._exact_grammar = request.grammar
        self._grammar = grammar = self._loosened(request.grammar)
        self._rewinder = Rewinder(grammar, state.settings.rewinds)
        self._publisher = Publisher(
            on_chunk, is_json=grammar.schema is not None, holds_back=self._rewinder.is_likely, begun=prompt.begun
        )
        self._reasoning: str | None = None
        self._reasoning_steps: list[Step] = []
        self._answer = self._new_writer()
        if request.prefill:
            self._answer.restore(Step(token, state.tokenizer.pieces[token], forced=True) for token in request.prefill)
        if prompt.begun:
            self._take_up()
        self._start_answer(prompt.prompts)
        if prompt.block and prompt.block_is_open and self._reasoning_budget(prompt.prompts, prompt.block) < 0:
            raise BudgetError(_NO_ROOM, *SHORTEN, code="context_length_exceeded")

    def run(self) -> Work[Result[Any]]:
        if block := self._prompt.block:
            yield from self._think(block)
        result = None
        while result is None:
            try:
                result = self._settle((yield from self._write_answer()))
            except RefusedOutputError:
                if not self._forbid_repeats():
                    raise
        result = dataclasses.replace(result, text=self._added(result.text)) if self._prompt.begun else result
        self._publisher.finish(result)
        return result

    def _take_up(self) -> None:
        """Starts the answer with the message that is being continued."""
        prompt, tokenizer, way_out = self._prompt, self._state.tokenizer, Option("continue_final_message", False)
        tokens = list(prompt.begun_tokens)
        is_spelled = tokenizer.decode(tokens).endswith(prompt.begun.encode())
        if not is_spelled or self._answer.mask.matcher.count_allowed(tokens) < len(tokens):
            reason = "the last message is to be continued, but no valid output starts with it. For a new turn, pass "
            raise PromptError(reason, way_out, ".")
        (scanner := StopScanner(self._state.settings.stop)).feed(prompt.begun.encode())
        if scanner.match is not None:
            raise OptionError(Option("stop"), f" matches {scanner.match!r} in the message that is to be continued")
        self._answer.restore(Step(token, tokenizer.spelled(token), forced=True) for token in tokens)

    def _added(self, text: str) -> str:
        """What the model added to the continued message. White space at its end is dropped if calls follow."""
        if not text.startswith(self._prompt.begun.rstrip()):
            raise InvalidOutputError("validation refuses a part of the message that is to be continued", text)
        return text[len(self._prompt.begun) :]

    def _loosened(self, grammar: Grammar) -> Grammar:
        return with_repeats(grammar) if self._may_repeat else grammar

    def _forbid_repeats(self) -> bool:
        """Goes back to before the first repeat, under masks that allow none. For when rewinds have not mended it."""
        refused = self._answer
        if not (self._may_repeat and self._can_take_back()):
            return False
        self._may_repeat, self._grammar = False, self._exact_grammar
        writer = self._new_writer()
        writer.prompts, writer.budget = refused.prompts, refused.budget
        tokens = [step.token for step in refused.steps]
        if writer.shortest > writer.budget or writer.mask.matcher.count_allowed(tokens) == len(tokens):
            return False
        writer.follow(refused.steps[: refused.closed_from])
        self._answer = writer
        self._rewinder.start_afresh()
        return True

    def _new_writer(self) -> Writer:
        state, prompt, stops = self._state, self._prompt, self._state.settings.stop
        if prompt.answer_end and self._grammar is FREE_TEXT:  # Any other grammar ends the answer itself.
            end = self._stops_at(prompt.answer_end)
            stops = Stops(stops.patterns + end.patterns, stops.tokens | end.tokens)
        stand_ins = bare_values.endings(state.tokenizer) if prompt.lead else []
        return Writer(state, prompt.prompts, self._grammar, stops, 0, self._healed, stand_ins)

    def _can_take_back(self) -> bool:
        return self._publisher.can_take_back

    def _stops_at(self, marker: str) -> Stops:
        """The model may write a marker as a control token, or as text."""
        tokenizer = self._state.tokenizer
        tokens = [token for token in tokenizer.split(marker)[:1] if isinstance(token, int)]
        return Stops.of([marker, *tokens], len(tokenizer))

    def _write_answer(self) -> Work[Ending]:
        while True:
            ending = yield from self._advance()
            if ending in (None, *_LIMITS) and self._mend_sets(is_final=ending is not None):
                continue
            if ending := ending or self._observe():
                return ending

    def _advance(self) -> Work[Ending | None]:
        return self._answer.advance()

    def _mend_sets(self, is_final: bool) -> bool:
        return self._rewinder.mend_sets(self._answer, is_final)

    def _observe(self) -> Ending | None:
        """Follows each token that did not end the answer."""
        if self._publisher.is_streamed and not (writer := self._answer).is_jumping:
            self._publisher.answer(writer, writer.scanner.text[: writer.scanner.settled])
        return None

    def _settle(self, ending: Ending) -> Result[Any] | None:
        """The result, or `None` if the answer was refused and rewound."""
        scanner = self._answer.scanner
        try:
            return self._result(self._validate(scanner.text, ending), scanner, ending)
        except InvalidOutputError as error:
            self._rewinder.rewind(self._answer, error, ending is not Ending.TIME and self._publisher.can_take_back)
            return None

    def _validate(self, text: str, ending: Ending) -> Any:
        if self._grammar is FREE_TEXT:
            return text
        if ending is not Ending.COMPLETE and ending not in _LIMITS and not self._is_complete(text):
            raise IncompleteOutputError(ending.value, text)
        return self._grammar.parse(text)

    def _is_complete(self, text: str) -> bool:
        """A grammar that names tokens cannot tell from a text, which a stop may have cut short of the last token."""
        if program_of(self._grammar).names_tokens:
            return self._answer.scanner.match is None and self._answer.mask.matcher.is_accepting()
        return program_of(self._grammar).matches(text)

    def _result(self, value: Any, scanner: StopScanner, ending: Ending, start: int = 0) -> Result[Any]:
        """`scanner` holds the answer's text, which stands at `start` in all that was written."""
        text = scanner.text
        given = len(self._prompt.begun_tokens)
        steps = self._reasoning_steps + [step for step in self._answer.steps[given:] if step.piece]
        forced = sum(step.forced for step in steps)
        # A bare value's gap is left out, so that the count is the one that `count_tokens` gives.
        opening = len(self._prompt.lead) or sum(not step.piece for step in self._answer.steps)
        prompt = len(self._prompt.prompts[0]) + given + opening
        usage = self._state.meter.usage(
            prompt_tokens=prompt,
            sampled_tokens=len(steps) - forced,
            forced_tokens=forced,
            reasoning_tokens=len(self._reasoning_steps),
        )
        has_logprobs = self._state.settings.logprobs is not None
        return Result(
            value=value,
            text=text,
            finish_reason="length" if ending in _LIMITS or self._rewinder.kept_a_cut else "stop",
            usage=usage,
            reasoning=self._reasoning,
            logprobs=logprobs_of(self._answer, start, start + len(text)) if has_logprobs else None,
            attempts=tuple(self._rewinder.attempts),
            stop_text=scanner.match,
            slot=self._state.meter.slot,
        )

    def _start_answer(self, prompts: list[list[int]]) -> None:
        writer, max_tokens = self._answer, self._state.settings.max_tokens
        given = len(self._prompt.begun_tokens)  # They take room, but are none of `max_tokens`.
        room = self._room(prompts) - given
        budget, shortest = room if max_tokens is None else min(room, max_tokens), writer.shortest - given
        writer.prompts, writer.budget = [[*prompt, *self._prompt.lead] for prompt in prompts], given + budget
        if shortest > budget or budget < 1:
            needs = f"the shortest valid output takes {max(1, shortest):,} tokens"
            if budget == max_tokens:
                raise BudgetError(Option("max_tokens"), f" is {max_tokens:,}, but {needs}")
            left = f"the prompt leaves {max(0, room):,} of the context's {self._state.n_ctx:,} tokens, but {needs}."
            raise BudgetError(left, *SHORTEN, code="context_length_exceeded")

    def _room(self, prompts: list[list[int]]) -> int:
        """How many tokens can follow each of `prompts`. The healed text may come back a byte at a time."""
        opening = len(self._prompt.lead) + len(self._healed.encode())
        return (self._state.n_ctx - sum(map(len, prompts))) // len(prompts) - opening

    def _think(self, block: ReasoningFormat) -> Work[None]:
        prompts = self._prompt.prompts
        if not self._prompt.block_is_open:
            opener, bypass = self._encode(block.opening), self._encode(block.bypass)
            prompts = [prompt + opener for prompt in prompts]
            if self._reasoning_budget(prompts, block) < 0 or not (yield from self._would_write(opener, bypass)):
                self._start_answer([prompt + bypass for prompt in self._prompt.prompts])
                return
            self._reasoning_steps = [Step(token, b"", forced=True) for token in opener]
        state = dataclasses.replace(self._state, settings=dataclasses.replace(self._state.settings, logprobs=None))
        writer = Writer(state, prompts, FREE_TEXT, self._stops_at(block.closer), self._reasoning_budget(prompts, block))
        while not (yield from writer.advance()):
            self._publisher.reasoning(writer.scanner.text[: writer.scanner.settled].strip())
        self._reasoning = writer.scanner.text.strip()
        self._publisher.reasoning(self._reasoning)
        steps = self._closed(writer, block)
        self._reasoning_steps += steps
        self._start_answer([prompt + [step.token for step in steps] for prompt in prompts])

    def _closed(self, writer: Writer, block: ReasoningFormat) -> list[Step]:
        """The reasoning's steps, without any part of a closer that the model wrote, and then one whole closer."""
        rest, steps = writer.scanner.text.encode(), []
        for step in writer.steps:
            if not rest.startswith(step.piece):
                break
            steps.append(step)
            rest = rest.removeprefix(step.piece)
        padding = "" if writer.scanner.text.endswith(block.padding[1]) else block.padding[1]
        tokens = self._state.tokenizer.encode_continuation(rest) + self._encode(padding + block.closer + block.bridge)
        return steps + [Step(token, b"", forced=True) for token in tokens]

    def _would_write(self, opener: list[int], bypass: list[int]) -> Work[bool]:
        """Whether the model opens the block, at the token where that parts from the way past it."""
        shared = min(shared_length(opener, bypass), len(opener) - 1)
        with suppress(Overdue):
            yield [read := Read(self._prompt.prompts[0] + opener[:shared])]
            return samplers.greedy(read.logits[0]) == opener[shared]
        return False

    def _reasoning_budget(self, prompts: list[list[int]], block: ReasoningFormat) -> int:
        """Reasoning leaves the answer its whole budget or half of the room, and all that it needs. May be negative."""
        # Cutting the closer out of the last tokens can leave a few more than there were.
        room = self._room(prompts) - len(self._encode(block.closing)) - 4
        reserved = max(1, self._answer.shortest, min(self._answer.budget, room // 2))
        most = self._state.settings.max_reasoning_tokens
        return room - reserved if most < 0 else min(most, room - reserved)

    def _encode(self, markup: str) -> list[int]:
        return encoded_markup(markup, self._state.tokenizer)
