"""A request with tools: its turn is written under one grammar, and read back as a text and calls."""

from __future__ import annotations

import dataclasses
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from structgen._internal.json_spans import JsonSpan, scan
from structgen.chat.calls import ParsedTurn, ToolChoice, Turn, Written
from structgen.constraints.outputs import FREE_TEXT
from structgen.decoding.calls.opinions import Opinions
from structgen.decoding.calls.review import Review, Withdrawal
from structgen.decoding.calls.values import WrittenTurn
from structgen.decoding.generation import Generation
from structgen.decoding.job import Overdue, Read, Work
from structgen.decoding.mask import Mask
from structgen.decoding.prompts import EncodedPrompt
from structgen.decoding.writer import Ending, RequestState, Writer
from structgen.errors import BudgetError, IncompleteOutputError, InvalidOutputError
from structgen.requests import Request
from structgen.requests.backend import OnChunk
from structgen.requests.result import Result, ToolCallDelta
from structgen.sampling import Stops, StopScanner
from structgen.tools import ToolCall


class CallingGeneration(Generation):
    """Stop strings apply to the text alone, since one that cut a call would break it."""

    def __init__(
        self,
        state: RequestState,
        prompt: EncodedPrompt,
        request: Request,
        on_chunk: OnChunk | None,
        turn_of: Callable[[Request], Turn],
        opinions: Opinions | None,
        *,
        can_score: bool,
    ) -> None:
        self._request, self._turn_of, self._opinions, self._can_score = request, turn_of, opinions, can_score
        self._turn = turn_of(request)
        self._reader = self._turn.reader()
        self._review: Review | None = None
        self._ids: list[str] = []
        self._shown: list[int] = []  # How much of each call's arguments the stream has shown.
        self._text = StopScanner(state.settings.stop)
        self._reading = ParsedTurn("", 0, [])
        self._calls: list[ToolCall] = []
        super().__init__(state, prompt, request, on_chunk)

    def _new_writer(self) -> Writer:
        state, prompt = self._state, self._prompt
        grammar = self._loosened(self._turn.grammar)
        writer = Writer(state, prompt.prompts, grammar, Stops(tokens=state.settings.stop.tokens), 0, prompt.healed)
        writer.weighs = bool(self._opinions and self._turn.arguments)
        return writer

    def _advance(self) -> Work[Ending | None]:
        if not self._answer.weighs:
            return (yield from self._answer.advance())
        if not self._review:
            self._review = self._new_review()
            if self._review.intervenes and not self._state.can_rewind:  # It can only come back to where a read ended.
                with suppress(Overdue):
                    yield [Read(self._answer.prompts[0][:-1], 0, is_root=True)]
        ending = yield from self._answer.advance()
        verdict = yield from self._review.after_step(self._answer, ending)
        if not isinstance(verdict, Withdrawal):
            return verdict
        if self._answer_instead(verdict.prompt):
            return None
        self._review.intervenes = False
        return ending

    def _new_review(self) -> Review:
        """Whoever steers or watches the tokens, or has begun the turn, gets just what the model then writes."""
        assert self._opinions
        it = self._state.settings
        is_steered = bool(it.sampling.logit_bias) or it.is_guided or it.is_watched or it.continue_final_message
        intervenes = it.check_calls and self._can_score and not is_steered
        may_ask, has_reasoned = self._grammar is FREE_TEXT, bool(self._reasoning_steps)
        return Review(self._turn, self._opinions, intervenes=intervenes, may_ask=may_ask, has_reasoned=has_reasoned)

    def _answer_instead(self, prompt: list[int] | None) -> bool:
        """Starts the turn again, without calls, unless no answer fits the budget."""
        turn, writer = self._turn, self._answer
        settings = dataclasses.replace(self._request.settings, tool_choice=ToolChoice())
        self._turn = self._turn_of(dataclasses.replace(self._request, settings=settings))
        self._answer = self._new_writer()
        for prompts in [[prompt], writer.prompts] if prompt else [writer.prompts]:
            with suppress(BudgetError):
                self._start_answer(prompts)
                self._reader = self._turn.reader()
                if turn.has_bare_answer:  # The model still wants the call, and would spell out what it can of it.
                    self._answer.restore([], banned=Mask(turn.only_calls, self._state.vocabulary).allowed())
                return True
        self._turn, self._answer = turn, writer
        return False

    def _can_take_back(self) -> bool:
        # From the first call that may hold a repeat, a stream has shown only that call's name.
        return bool(self._reading.calls) or super()._can_take_back()

    def _mend_sets(self, is_final: bool) -> bool:
        return self._rewinder.mend_sets(self._answer, is_final, self._answer_within)

    def _observe(self) -> Ending | None:
        has_stops = bool(self._state.settings.stop.patterns)
        if has_stops or (self._publisher.is_streamed and not self._answer.is_jumping):
            self._read(is_final=False)
            if self._text.match is not None:
                return Ending.STOP_TEXT
            # Nothing can be added to a text that calls follow, so no stop can come to include its end.
            text = self._text.text if self._reading.calls else self._text.text[: self._text.settled]
            self._publisher.answer(self._answer, text, self._reading.start)
            self._show_calls(is_final=False)
        return None

    def _settle(self, ending: Ending) -> Result[Any] | None:
        # Where a limit left no room for a call, the text may end with the start of one.
        is_cut = self._grammar is FREE_TEXT and self._answer.closed_from is not None
        self._read(is_final=not is_cut and ending is not Ending.STOP_TEXT)
        text, calls = self._text.text, self._reading.calls
        if self._text.match is not None:
            ending = Ending.STOP_TEXT
        elif self._is_cut_in_a_call():
            raise IncompleteOutputError(ending.value, self._answer.scanner.text)
        if calls and not self._validate_calls(ending):
            return None
        try:
            value = self._validate(text, ending) if self._grammar is FREE_TEXT or not calls else None
        except InvalidOutputError as error:
            may_rewind = ending is not Ending.TIME and self._publisher.can_take_back
            self._rewinder.rewind(self._answer, error, may_rewind, lambda data: scan(self._answer_within(data)))
            return None
        result = self._result(value, self._text, ending, self._reading.start)
        if not calls:
            return result
        self._publisher.answer(self._answer, text, self._reading.start)
        self._show_calls(is_final=True)
        result = dataclasses.replace(result, tool_calls=tuple(self._calls))
        return result if result.finish_reason == "length" else dataclasses.replace(result, finish_reason="tool_calls")

    def _read(self, is_final: bool) -> None:
        writer = self._answer
        reading = self._reader.read(writer.scanner.text, is_final)
        if not reading.text.startswith(self._reading.text):  # After a rewind.
            self._text, self._reading = StopScanner(self._state.settings.stop), ParsedTurn("", 0, [])
        self._text.feed(reading.text[len(self._reading.text) :].encode())
        calls = reading.calls if self._text.match is None else []
        if writer.closed_from is not None:
            # A further call whose very name came from closing the turn is none of the model's.
            chosen = len(writer.data[: writer.offsets[writer.closed_from]].decode(errors="ignore"))
            calls = calls[:1] + [call for call in calls[1:] if call.start <= chosen]
        self._reading = dataclasses.replace(reading, calls=calls)
        self._ids += [f"call_{secrets.token_hex(12)}" for _ in calls[len(self._ids) :]]

    def _is_cut_in_a_call(self) -> bool:
        """Whether a stop token or a criterion has ended the turn within a call, or within the markup before one."""
        writer, reading = self._answer, self._reading
        if writer.mask.matcher.is_accepting():
            return False
        if reading.calls:
            return not reading.calls[-1].is_whole
        return self._turn.read(writer.scanner.text, is_final=False).text.strip() != reading.text.strip()

    def _validate_calls(self, ending: Ending) -> bool:
        """Whether all calls are valid. If one is not, the writer is readied for another try at it."""
        self._calls, calls = [], self._reading.calls
        confidences = self._review.confidences(self._answer, calls) if self._review else [None] * len(calls)
        for index, call in enumerate(self._reading.calls):
            try:
                arguments = self._turn.arguments[call.name].validator.parse(call.json)
            except InvalidOutputError as error:
                fault = type(error)(f"{error.reason}, in a call of {call.name}", error.text, error.path)
                may_rewind = ending is not Ending.TIME and not any(self._shown[index:])
                self._rewinder.rewind(self._answer, fault, may_rewind, partial(self._outline, call))
                return False
            self._calls.append(ToolCall(self._ids[index], call.name, arguments, confidence=confidences[index]))
        return True

    def _outline(self, call: Written, _: bytes) -> JsonSpan | None:
        return WrittenTurn(self._answer).outline(call)

    def _show_calls(self, is_final: bool) -> None:
        """From the first call that validation may refuse, all is held back until the end, but for that call's name."""
        deltas = []
        for index, call in enumerate(self._reading.calls if self._publisher.is_streamed else ()):
            if not is_final and self._review and self._review.holds(index):
                break
            is_held = not is_final and self._turn.arguments[call.name].may_refuse
            text = "" if is_held else call.json
            if index == len(self._shown):
                self._shown.append(0)
                deltas.append(ToolCallDelta(index=index, id=self._ids[index], name=call.name, arguments=""))
            if more := text[self._shown[index] :]:
                deltas.append(ToolCallDelta(index=index, id=self._ids[index], name=None, arguments=more))
                self._shown[index] += len(more)
            if is_held:
                break
        self._publisher.calls(tuple(deltas))

    def _answer_within(self, data: bytes) -> bytes:
        """The answer at its place in `data`, with spaces for the markup before it. It is empty in a turn of calls."""
        text = data.decode(errors="ignore")
        reading = self._turn.read(text, is_final=self._answer.mask.matcher.is_accepting())
        return b"" if reading.calls else b" " * len(text[: reading.start].encode()) + reading.text.encode()
