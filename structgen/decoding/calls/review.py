"""Checks each call of a turn before it is shown, and says how sure the model was of it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from structgen.chat.calls import Turn, Written
from structgen.decoding.calls.decision import MARGIN, WIDE_MARGIN, decide, odds_of_calling
from structgen.decoding.calls.evidence import CallEvidence
from structgen.decoding.calls.grounding import Grounding
from structgen.decoding.calls.opinions import Opinions
from structgen.decoding.calls.values import Value, WrittenTurn
from structgen.decoding.job import Overdue, Work
from structgen.decoding.writer import Ending, Writer
from structgen.errors import PromptError

_HELD_CHARACTERS = 300  # A call is checked when it ends, or when its arguments are so long that a stream should go on.
_MADE_UP = 0.1  # What is left of the confidence in a call with a value that was made up.


@dataclass(frozen=True)
class Withdrawal:
    """The turn is to be an answer instead. If the call lacked arguments, `prompt` leads the model to ask for them."""

    prompt: list[int] | None = None


class Review:
    """Follows the writer of one turn, and may set it on another way, but never within a call that has passed.

    Unless it `intervenes`, it only gives confidences. It `may_ask` for a value where the answer is free text. A model
    that `has_reasoned` is taken at its word on whether to call, and what.
    """

    def __init__(self, turn: Turn, opinions: Opinions, *, intervenes: bool, may_ask: bool, has_reasoned: bool) -> None:
        self.intervenes = intervenes
        self._turn, self._reader, self._opinions = turn, turn.reader(), opinions
        self._evidence = CallEvidence(opinions.messages)
        self._may_ask = may_ask and turn.may_answer
        # After a result the model has its answer at hand, and needs no help to prefer it.
        self._decides = opinions.messages[-1]["role"] == "user" and not has_reasoned
        self._odds: float | None = None
        self._passed = 0
        self._tried: set[tuple[object, ...]] = set()

    def holds(self, index: int) -> bool:
        """Whether that call may yet be changed or withdrawn."""
        return self.intervenes and index >= self._passed

    def after_step(self, writer: Writer, ending: Ending | None) -> Work[Ending | Withdrawal | None]:
        """How the turn goes on, given how the writer's last step did."""
        if not self.intervenes or ending not in (None, Ending.COMPLETE):
            return ending
        steps, verdict = writer.steps, None
        with suppress(Overdue, PromptError):  # There is no time or no room for a question, so the turn stands.
            verdict = yield from self._check(writer, has_ended=ending is not None)
        return verdict or (ending if writer.steps is steps else None)  # Any change gives the writer a new list.

    def confidences(self, writer: Writer, calls: Sequence[Written]) -> list[float]:
        """For each call: the chance that any is wanted, times that of its least likely name, value or changed token."""
        odds = odds_of_calling(self._turn, writer, calls[0]) if self._odds is None else self._odds
        written, wanted = WrittenTurn(writer), 1 / (1 + math.exp(WIDE_MARGIN / 2 * self._decides - odds))
        confidences, end = [], 0
        for call in calls:
            values, start, end = written.values(call), end, written.offset(call.pieces[-1].end)
            changes = [step for step in written.steps_within(start, end) if not step.rivals]
            chances = [step.chance for step in (*changes, *written.steps_within(*written.name_of(call)))]
            weakest = min([*chances, *(chance for value in values for chance in value.chances)])
            confidences.append(wanted * weakest * (_MADE_UP if self._made_up(call, values) else 1))
        return confidences

    def _check(self, writer: Writer, has_ended: bool) -> Work[Ending | Withdrawal | None]:
        reading = self._reader.read(writer.scanner.text, is_final=False)
        if len(reading.calls) <= self._passed:
            if has_ended and reading.calls and self._is_first_try("call"):
                yield from Grounding(writer, self._reader, self._evidence).add_call()
            return None
        call, opens_turn = reading.calls[self._passed], not (self._passed or reading.text.strip())
        if opens_turn and self._decides and self._is_first_try("decision"):
            self._odds = yield from decide(self._turn, writer, call, self._opinions)
            return Withdrawal() if self._odds < MARGIN else None
        if call.is_whole or len(call.json) >= _HELD_CHARACTERS:
            return (yield from self._check_values(writer, reading.calls, opens_turn))
        return None

    def _check_values(self, writer: Writer, calls: list[Written], opens_turn: bool) -> Work[Ending | Withdrawal | None]:
        grounding = Grounding(writer, self._reader, self._evidence)
        call, editor = calls[self._passed], grounding.editor
        values, schema = editor.values(call), self._turn.arguments[call.name].schema
        for value in values:
            if self._is_first_try("value", value.path) and (yield from grounding.mend(value, values, schema)):
                return None
        required = schema.get("required", ())
        missing = [it.key for it in self._made_up(call, values) if it.key in required and it.path[0] == it.key]
        if missing and opens_turn and self._may_ask:
            return Withdrawal(self._opinions.asking_for(call.name, missing))
        if missing and self._passed and editor.end_at(editor.offset(calls[self._passed - 1].pieces[-1].end)):
            return Ending.COMPLETE  # The calls before it may give what it lacks.
        is_doubtful = opens_turn and self._odds is not None and self._odds < WIDE_MARGIN
        if is_doubtful and any(it.path[0] in required for it in self._evidence.unstated(values, schema)):
            return Withdrawal()
        if call.is_whole and self._is_first_try("arguments", len(values)):
            number = self._passed
            for change in (
                grounding.vary_repeat(number),
                grounding.drop_argument(number, schema),
                grounding.add_value(number, schema),
            ):
                if (yield from change):
                    return None
        self._passed += 1
        return None

    def _made_up(self, call: Written, values: list[Value]) -> list[Value]:
        return self._evidence.made_up(values, self._turn.arguments[call.name].schema)

    def _is_first_try(self, *change: object) -> bool:
        """Each change is tried once for each call, so that the review ends."""
        is_first = (key := (self._passed, *change)) not in self._tried
        self._tried.add(key)
        return is_first
