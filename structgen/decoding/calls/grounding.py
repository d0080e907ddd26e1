"""Brings a call's values closer to the conversation. A model that is sure of what it wrote is left alone."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from structgen.chat.calls import Written
from structgen.chat.calls.reader import TurnReader
from structgen.decoding.calls.edits import TurnEditor
from structgen.decoding.calls.evidence import CallEvidence
from structgen.decoding.calls.opinions import likelihoods
from structgen.decoding.calls.values import Value, WrittenTurn
from structgen.decoding.job import Work
from structgen.decoding.picker import Rivals
from structgen.decoding.writer import Writer
from structgen.sampling.samplers import softmax

# The least probability that the model must give to a change. The more it could do, the more is asked.
_TO_ADD_VALUE, _TO_MEND, _TO_ADD_CALL, _TO_OVERRULE = 0.01, 0.03, 0.05, 0.1
_IN_DOUBT = 0.7
_SHORT = 3  # words. A longer text is meant to be the model's own.


class Grounding:
    """Starts from the turn as it stands."""

    def __init__(self, writer: Writer, reader: TurnReader, evidence: CallEvidence) -> None:
        self._writer, self._reader, self._evidence = writer, reader, evidence
        self.editor = TurnEditor(writer)

    def mend(self, value: Value, values: list[Value], schema: Mapping[str, Any]) -> Work[bool]:
        """Replaces a value by one of the conversation's that it nearly is, or by a choice that it asks for."""
        editor, taken = self.editor, {str(other.data) for other in values}
        choices = self._evidence.choices(value, schema)
        if not (near := [text.encode() for text in choices or self._evidence.near(value) if text not in taken]):
            return False
        texts = [text + editor.closer(value.end) for text in (editor.data[value.start : value.end], *near)]
        head, tails = editor.spellings(value.start, texts)
        shares = softmax(
            np.array((yield from likelihoods(self._writer.prompts[0] + head, tails, self._writer.state.n_ctx)))
        )
        best = 1 + int(np.argmax(shares[1:]))
        least = _TO_OVERRULE if choices else _TO_MEND
        return shares[best] > least and editor.write(value.start, texts[best], float(shares[best]))

    def drop_argument(self, number: int, schema: Mapping[str, Any]) -> Work[bool]:
        """Leaves out a last, optional argument whose short value is unstated and in doubt."""
        editor = self.editor
        match editor.values(self._calls()[number]):
            case [*before, last] if before and len(last.path) == 1 and last.key not in schema.get("required", ()):
                is_guess = last.chance < _IN_DOUBT and len(str(last.data).split()) <= _SHORT
                if is_guess and self._evidence.unstated([last], schema):
                    forks = self._forks(editor.step_at(before[-1].end), editor.step_at(last.start))
                    later = yield from self._trial(forks, number, _TO_OVERRULE)
                    return bool(later) and self._keep(_plain(later) == _plain(before))
        return False

    def add_value(self, number: int, schema: Mapping[str, Any]) -> Work[bool]:
        """Models leave out items and optional arguments that the user gave. One is added where the model closed."""
        editor, call = self.editor, self._calls()[number]
        values = editor.values(call)
        last_items = {value.path[:-1]: value for value in values if isinstance(value.path[-1], int)}.values()
        lists = [self._forks(at := editor.step_at(it.end), at + 2) for it in last_items if isinstance(it.data, str)]
        has_unset = schema.get("properties", {}).keys() - {value.path[0] for value in values}
        ends = (
            [self._forks(editor.step_at(editor.offset(call.pieces[-1].start)), len(editor.steps))] if has_unset else []
        )
        if not any(self._likely(forks, _TO_ADD_VALUE) for forks in lists + ends):
            return False
        # What a call seems to lack may be meant for the next.
        is_followed = yield from editor.go_on(lambda: len(self._calls()) > number + 1)
        editor.undo()
        for forks in ends if is_followed else lists + ends:
            if later := (yield from self._trial(forks, number, _TO_OVERRULE if is_followed else _TO_ADD_VALUE)):
                old = _plain(values)
                added = [value for value in later if (value.path, value.data) not in old]
                is_asked = self._evidence.adds(added, values) and all(map(self._evidence.is_meant, added))
                if self._keep(is_asked and len(later) == len(values) + len(added)):
                    return True
        return False

    def vary_repeat(self, number: int) -> Work[bool]:
        """A call that only repeats an earlier one gets another value, if the conversation has one that none has."""
        editor, calls = self.editor, self._calls()[: number + 1]
        *before, (name, text) = [(call.name, call.json) for call in calls]
        if (name, text) not in before:
            return False
        earlier, start = [value for call in calls for value in editor.values(call)], editor.offset(calls[-1].start)
        later = yield from self._trial(self._forks(editor.step_at(start), len(editor.steps)), number, _TO_ADD_CALL)
        return bool(later) and self._keep(self._evidence.adds(_fresh(later, earlier), earlier))

    def add_call(self) -> Work[bool]:
        """Models stop before the last of several like calls. One is added if the conversation states what is new."""
        editor, calls = self.editor, self._calls().copy()
        earlier = [value for call in calls for value in editor.values(call)]
        ending = {len(editor.steps): self._writer.last_rivals}
        if not (later := (yield from self._trial(ending, len(calls), _TO_ADD_CALL))):
            return False
        is_like = self._calls()[len(calls)].name == calls[-1].name
        return self._keep(is_like and self._evidence.adds(_fresh(later, earlier), earlier))

    def _forks(self, start: int, end: int) -> dict[int, Rivals]:
        return {index: step.rivals for index, step in enumerate(self.editor.steps[start:end], start)}

    def _likely(self, forks: dict[int, Rivals], least: float) -> tuple[int, int, float] | None:
        """The first rival with the `least` probability that is more than another cut of the same text, and its step."""
        editor, tokenizer = self.editor, self._writer.state.tokenizer
        for index, rivals in forks.items():
            written = editor.data[editor.offsets[index] :].strip()
            for token, share in rivals:
                is_same = written and written.startswith(tokenizer.spelled(token).strip()[: len(written)])
                if share > least and token not in tokenizer.end_tokens and not is_same:
                    return index, token, share
        return None

    def _trial(self, forks: dict[int, Rivals], number: int, least: float) -> Work[list[Value]]:
        """The values of call `number` after a likely rival. If there are none, the turn is as it was."""
        if fork := self._likely(forks, least):
            is_done = yield from self.editor.trial(*fork, lambda: any(it.is_whole for it in self._calls()[number:]))
            if is_done and (values := WrittenTurn(self._writer).values(self._calls()[number])):
                return values
            self.editor.undo()
        return []

    def _calls(self) -> list[Written]:
        return self._reader.read(self._writer.scanner.text, is_final=False).calls

    def _keep(self, is_better: bool) -> bool:
        if not is_better:
            self.editor.undo()
        return is_better


def _plain(values: list[Value]) -> list[tuple[object, object]]:
    return [(value.path, value.data) for value in values]


def _fresh(values: list[Value], earlier: list[Value]) -> list[Value]:
    return [value for value in values if all(value.data != other.data for other in earlier)]
