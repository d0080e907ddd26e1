"""Brings a call's values closer to the conversation. The model must find a change nearly as likely as its text."""

from __future__ import annotations

import math

import numpy as np

from structgen.chat.calls import Written
from structgen.chat.calls.reader import TurnReader
from structgen.decoding.calls.edits import Editor
from structgen.decoding.calls.evidence import Evidence
from structgen.decoding.calls.opinions import likelihoods
from structgen.decoding.calls.values import Draft, Value
from structgen.decoding.job import Work
from structgen.decoding.picker import Rivals
from structgen.decoding.writer import Writer

_NEARLY = -4.5  # in log-probability


class Grounding:
    """Starts from the turn as it stands."""

    def __init__(self, writer: Writer, reader: TurnReader, evidence: Evidence) -> None:
        self._writer, self._reader, self._evidence = writer, reader, evidence
        self._editor = Editor(writer)

    def mend(self, value: Value, values: list[Value]) -> Work[bool]:
        """Replaces a value by one of the conversation's that it nearly is."""
        editor, taken = self._editor, {str(other.data) for other in values}
        if not (near := [text.encode() for text in self._evidence.near(value) if text not in taken]):
            return False
        texts = [text + editor.closer(value.end) for text in (editor.data[value.start : value.end], *near)]
        head, tails = editor.spellings(value.start, texts)
        own, *scores = yield from likelihoods(self._writer.prompts[0] + head, tails, self._writer.state.n_ctx)
        lead = max(scores) - own - _NEARLY
        return lead > 0 and editor.write(value.start, texts[1 + int(np.argmax(scores))], 1 / (1 + math.exp(-lead)))

    def add_argument(self, number: int) -> Work[bool]:
        """Models leave out optional arguments that the user gave. One is added if the conversation states it."""
        editor, call = self._editor, self._calls()[number]
        values, closing = editor.values(call), editor.step_at(editor.offset(call.pieces[-1].start))
        forks = {index: editor.steps[index].rivals for index in range(closing, len(editor.steps))}
        if not (later := (yield from self._trial(forks, number))):
            return False
        kept, added = later[: len(values)], later[len(values) :]
        is_same = [(it.path, it.data) for it in kept] == [(it.path, it.data) for it in values]
        return self._keep(is_same and self._evidence.adds(added, values))

    def add_call(self) -> Work[bool]:
        """Models stop before the last of several like calls. One is added if the conversation states what is new."""
        editor, calls = self._editor, self._calls().copy()
        earlier = [value for call in calls for value in editor.values(call)]
        if not (later := (yield from self._trial({len(editor.steps): self._writer.last_rivals}, len(calls)))):
            return False
        fresh = [value for value in later if all(value.data != other.data for other in earlier)]
        return self._keep(self._calls()[len(calls)].name == calls[-1].name and self._evidence.adds(fresh, earlier))

    def _trial(self, forks: dict[int, Rivals], number: int) -> Work[list[Value]]:
        """The values of call `number` had the first likely rival among these steps won. With none, the turn is as it was."""
        editor, tokenizer = self._editor, self._writer.state.tokenizer

        def differs(index: int, token: int) -> bool:
            written = editor.data[editor.offsets[index] :].strip()
            is_respelling = written and written.startswith(tokenizer.spelled(token).strip()[: len(written)])
            return token not in tokenizer.end_tokens and not is_respelling

        def is_whole() -> bool:
            return any(call.is_whole for call in self._calls()[number:])

        likely = [(at, token) for at, rivals in forks.items() for token, share in rivals if math.log(share) > _NEARLY]
        for index, token in [fork for fork in likely if differs(*fork)][:1]:
            is_done = yield from editor.trial(index, token, is_whole)
            if is_done and (values := Draft(self._writer).values(self._calls()[number])):
                return values
            editor.undo()
        return []

    def _calls(self) -> list[Written]:
        return self._reader.read(self._writer.scanner.text, is_final=False).calls

    def _keep(self, is_better: bool) -> bool:
        if not is_better:
            self._editor.undo()
        return is_better
