"""Checks each call of a turn before it is shown: whether to call at all, which tool, and with which values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from structgen.chat.calls import Turn, Written
from structgen.decoding.calls.edits import Editor
from structgen.decoding.calls.evidence import Evidence, shape_of
from structgen.decoding.calls.opinions import MOST_BIAS, Opinions, likelihoods
from structgen.decoding.calls.values import Draft, Value
from structgen.decoding.job import Overdue, Work
from structgen.decoding.writer import Ending, Writer
from structgen.errors import PromptError
from structgen.masks import Matcher

# These three are log-odds. Small models call too readily, so a call must beat an answer by a margin.
_MARGIN = 1.5
_BEYOND_DOUBT = 4.0
_WORTH_A_TRIAL = -4.5  # Of a token that the model passed over.
_HELD_BYTES = 300  # A call is checked when it ends, or when its arguments are this long and a stream should go on.
_MADE_UP = 0.1  # What is left of the confidence in a call with a value that was made up.


@dataclass(frozen=True)
class Withdrawal:
    """The turn is to be an answer instead. If the call lacked arguments, `prompt` leads the model to ask for them."""

    prompt: list[int] | None = None


class Review:
    """Follows one writer, and may set it on another way. A stream may show the first `passed` calls.

    Unless it `intervenes`, it only gives confidences. It `may_ask` for a value where the answer is free text. A model
    that `has_reasoned` is taken at its word on which tool to call.
    """

    def __init__(
        self, turn: Turn, writer: Writer, opinions: Opinions, *, intervenes: bool, may_ask: bool, has_reasoned: bool
    ) -> None:
        self.passed = 0 if intervenes else math.inf
        self._turn, self._reader, self._writer, self._opinions = turn, turn.reader(), writer, opinions
        self._may_answer, self._may_ask = turn.may_answer, may_ask and turn.may_answer
        self._evidence = Evidence(opinions.messages)
        # After a result the model has its answer at hand, and needs no help to prefer it.
        self._follows_user = opinions.messages[-1]["role"] == "user"
        self._has_reasoned = has_reasoned
        self._odds: float | None = None
        self._is_named = False
        self._tried: set[tuple[object, ...]] = set()

    def after_step(self, writer: Writer, ending: Ending | None) -> Work[Ending | Withdrawal | None]:
        """How the turn goes on, given how the writer's last step did."""
        self._writer = writer
        if self.passed == math.inf or ending not in (None, Ending.COMPLETE):
            return ending
        steps = self._writer.steps
        verdict = None
        with suppress(Overdue, PromptError):  # There is no time or no room for a question, so the turn stands.
            verdict = yield from self._check(has_ended=ending is not None)
        return verdict or (ending if self._writer.steps is steps else None)

    def confidences(self, writer: Writer, calls: Sequence[Written]) -> list[float]:
        """For each call: the chance that any is wanted, times that of the least likely token of its name and values."""
        draft, confidences = Draft(writer), []
        wanted = 1 / (1 + math.exp(-(self._odds_of_calling(draft, calls[0]) - _MARGIN * self._follows_user)))
        for call in calls:
            values = draft.values(call)
            chances = [step.chance for step in draft.steps_within(*draft.name_of(call))]
            weakest = min([1.0, *chances, *(chance for value in values for chance in value.chances)])
            confidences.append(wanted * weakest * (_MADE_UP if self._made_up(call, values) else 1))
        return confidences

    def _check(self, has_ended: bool) -> Work[Ending | Withdrawal | None]:
        reading = self._reader.read(self._writer.scanner.text, is_final=False)
        calls, opens_turn = reading.calls, not reading.text.strip()
        if len(calls) <= self.passed:
            if has_ended and calls:
                yield from self._try_further_call(calls)
            return None
        call = calls[int(self.passed)]
        if not self._is_named:
            self._is_named = True
            if self._follows_user and opens_turn and not self._has_reasoned:
                return (yield from self._decide(call))
        if not call.is_whole and len(call.json) < _HELD_BYTES:
            return None
        values = (editor := Editor(self._writer)).values(call)
        for value in values:
            if self._is_new("mend", value.path) and (yield from self._mend(editor, value, values)):
                return None
        if missing := self._missing(call, values):
            before = calls[: int(self.passed)]
            if before and self._may_answer and editor.end_at(editor.offset(before[-1].pieces[-1].end)):
                return Ending.COMPLETE  # The calls before it may give what it lacks.
            if not before and self._may_ask and opens_turn:
                return self._question(call, missing)
        if call.is_whole and (yield from self._try_further_argument(editor, call, values)):
            return None
        self.passed += 1
        return None

    def _decide(self, call: Written) -> Work[Withdrawal | None]:
        """Once the first call has its name: is it the right tool, and is any?"""
        editor = Editor(self._writer)
        odds = self._odds = self._odds_of_calling(editor, call)
        name = yield from self._best_tool(editor, call)
        if odds < _BEYOND_DOUBT and (tool := self._opinions.tools.get(name)):
            tokens = self._writer.prompts[0] + [step.token for step in self._writer.steps]
            self._odds = odds + (yield from self._opinions.on_fit(tool, tokens))
            if self._odds < _MARGIN:
                return Withdrawal()
        return None

    def _odds_of_calling(self, draft: Draft, call: Written) -> float:
        """At each token up to the name, those that only an answer could have count against calling."""
        if self._odds is not None:
            return self._odds
        if not self._may_answer:
            return math.inf
        matcher, chance = Matcher(self._turn.only_calls, self._writer.state.vocabulary), 1.0
        for step in draft.steps[: draft.step_at(draft.name_of(call)[1] - 1) + 1]:
            if not matcher.allows(step.token):  # The model has said what it is about to do.
                return math.inf
            chance *= 1 - sum(share for token, share in step.rivals if not matcher.allows(token))
            matcher.consume(step.token)
        return math.inf if chance >= 1 else math.log(max(chance, 1e-9) / (1 - chance))

    def _best_tool(self, editor: Editor, call: Written) -> Work[str]:
        """Scores the tool against those that the model nearly named, and puts the best in its place."""
        start, end = editor.name_of(call)
        after, pieces = editor.closer(end), self._writer.state.tokenizer.pieces
        near = [
            (editor.data[: editor.offsets[index]] + pieces[token])[start:]
            for index in range(editor.step_at(start), min(editor.step_at(end) + 1, len(editor.steps)))
            for token, share in editor.steps[index].rivals
            if math.log(share) > -MOST_BIAS
        ]
        texts = {name: name.encode() + after for name in self._turn.arguments if name in self._opinions.tools}
        rivals = [name for name, text in texts.items() if any(it and text.startswith(it[: len(text)]) for it in near)]
        names = list(dict.fromkeys([call.name, *rivals]))
        if len(names) == 1:
            return call.name
        head, tails = editor.spellings(start, [name.encode() + after for name in names])
        scores = yield from self._opinions.on_names(self._writer.prompts[0], head, tails)
        best = int(np.argmax(scores))
        return names[best] if editor.write(start, names[best].encode() + after, math.exp(scores[best])) else call.name

    def _mend(self, editor: Editor, value: Value, values: list[Value]) -> Work[bool]:
        """Replaces a value by one of the conversation's that it nearly is, if the model finds that likely enough."""
        taken = {str(other.data) for other in values}
        texts = [text.encode() for text in self._evidence.near(value) if text not in taken]
        if not texts:
            return False
        written = editor.data[value.start : value.end]
        after = editor.closer(value.end)
        head, tails = editor.spellings(value.start, [text + after for text in (written, *texts)])
        own, *scores = yield from likelihoods(self._writer.prompts[0] + head, tails, self._writer.state.n_ctx)
        best = int(np.argmax(scores))
        lead = scores[best] - own - _WORTH_A_TRIAL
        return lead > 0 and editor.write(value.start, texts[best] + after, 1 / (1 + math.exp(-lead)))

    def _made_up(self, call: Written, values: list[Value]) -> list[Value]:
        schema = self._turn.arguments[call.name].schema
        return [value for value in values if self._evidence.lacks(value, values, schema)]

    def _missing(self, call: Written, values: list[Value]) -> list[str]:
        """The required arguments that were made up."""
        required = self._turn.arguments[call.name].schema.get("required", ())
        return list(dict.fromkeys(it.key for it in self._made_up(call, values) if it.path[0] == it.key in required))

    def _question(self, call: Written, keys: list[str]) -> Withdrawal:
        with suppress(PromptError):
            return Withdrawal(self._opinions.asking_for(call.name, keys))
        return Withdrawal()

    def _try_further_argument(self, editor: Editor, call: Written, values: list[Value]) -> Work[bool]:
        """Models leave out optional arguments that the user gave. One is kept if the conversation states it."""
        given = {value.path[0] for value in values}
        properties = self._turn.arguments[call.name].schema.get("properties", {})
        if not values or given >= properties.keys() or not self._is_new("argument", len(given)):
            return False
        # Only the last token before the arguments' end is tried: earlier ones would change a value.
        index = editor.step_at(editor.offset(call.pieces[-1].start))
        number = int(self.passed)
        if not (later := (yield from self._trial(editor, index, editor.steps[index].rivals, number))):
            return False
        added = later[len(values) :]
        is_same = [(it.path, it.data) for it in later[: len(values)]] == [(it.path, it.data) for it in values]
        is_news = all(it.path[0] not in given and self._is_news(it, values) for it in added)
        if not (is_kept := bool(added) and is_same and is_news):
            editor.undo()
        return is_kept

    def _try_further_call(self, calls: list[Written]) -> Work[None]:
        """Models stop before the last of several like calls. One is kept if the conversation states its news."""
        editor, name, number = Editor(self._writer), calls[-1].name, len(calls)
        earlier = [value for call in calls for value in editor.values(call)]
        if not self._is_new("call", number):
            return
        later = yield from self._trial(editor, len(editor.steps), self._writer.last_rivals, number)
        fresh = [value for value in later if all(value.data != other.data for other in earlier)]
        is_like = bool(later) and self._calls()[number].name == name
        if later and not (is_like and fresh and all(self._is_news(value, earlier) for value in fresh)):
            editor.undo()

    def _trial(self, editor: Editor, index: int, rivals: Sequence[tuple[int, float]], number: int) -> Work[list[Value]]:
        """The values of call `number` if the best of `rivals` were step `index`. With none, the turn is as it was."""
        tokenizer, written = self._writer.state.tokenizer, editor.data[editor.offsets[index] :].strip()
        for token, share in rivals:
            piece = tokenizer.spelled(token).strip()
            is_same = token in tokenizer.end_tokens or (written and written.startswith(piece[: len(written)]))
            if math.log(share) > _WORTH_A_TRIAL and not is_same:
                is_over = yield from editor.trial(
                    index, token, lambda: any(it.is_whole for it in self._calls()[number:])
                )
                if is_over and (values := Draft(self._writer).values(self._calls()[number])):
                    return values
                editor.undo()
                break
        return []

    def _is_news(self, value: Value, others: list[Value]) -> bool:
        """Whether the conversation states it, and no other argument has it already."""
        text = str(value.data).casefold()
        if shape_of(value) == "other" and isinstance(value.data, str):
            is_taken = any(text in str(other.data).casefold() for other in others)
        else:
            is_taken = any(text == str(other.data).casefold() for other in others)
        return not is_taken and self._evidence.states(value)

    def _calls(self) -> list[Written]:
        return self._reader.read(self._writer.scanner.text, is_final=False).calls

    def _is_new(self, *attempt: object) -> bool:
        """Each change is tried once for each call, so that the review ends."""
        is_new = (key := (self.passed, *attempt)) not in self._tried
        self._tried.add(key)
        return is_new
