"""From a call's arguments to a job for the engine."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from structgen.arguments import check_number
from structgen.chat.calls import Turn, compile_turn
from structgen.generation.calling import CallingSequence
from structgen.generation.drafts import Drafts
from structgen.generation.job import Job, Meter, Work
from structgen.generation.mask import FREE_TEXT
from structgen.generation.options import Options, Settings
from structgen.generation.picker import Picker
from structgen.generation.prompts import AnyPrompt, Opening, Prompter, describe
from structgen.generation.result import Chunk, Result
from structgen.generation.sequence import Sequence
from structgen.generation.writer import Kit
from structgen.grammar import Grammar
from structgen.matching import Vocabulary
from structgen.outputs import compile_output
from structgen.runtime import Tokenizer
from structgen.schema.options import Whitespace

T = TypeVar("T")


@dataclass(frozen=True)
class Requests:
    """Builds one model's jobs, in the caller's thread, so that a slow or bad request holds up no other."""

    tokenizer: Tokenizer
    vocabulary: Vocabulary
    prompter: Prompter
    drafts: Drafts | None
    whitespace: Whitespace
    n_ctx: int
    n_parallel: int

    def job(
        self, prompt: AnyPrompt, output: object, options: Options, post: Callable[[Chunk[Any]], None] | None = None
    ) -> Job[Result[Any]]:
        settings = self.settings(options)
        grammar, opening = self.open(prompt, output, settings)
        kit = self.kit(settings)
        if settings.tools:
            sequence: Sequence = CallingSequence(kit, opening, grammar, self.turn(grammar, settings), self.n_ctx, post)
        else:
            sequence = Sequence(kit, opening, grammar, self.n_ctx, post)
        return job_of(sequence.run(), kit)

    def settings(self, options: Options) -> Settings:
        settings = Settings.of(options, len(self.tokenizer))
        self.checked_slot(settings.slot)
        return settings

    def kit(self, settings: Settings) -> Kit:
        drafts = self.drafts if settings.drafts else None
        return Kit(self.tokenizer, self.vocabulary, settings, Picker(settings), drafts, Meter())

    def open(self, prompt: AnyPrompt, output: object, settings: Settings) -> tuple[Grammar, Opening]:
        """The answer's grammar, and the tokens that come before it."""
        grammar = FREE_TEXT if output is None else compile_output(output, whitespace=self.whitespace)
        is_described = settings.describe and grammar.schema is not None
        instructions = describe(grammar.schema, bool(settings.tools)) if is_described else ""
        return grammar, self.prompter.open(prompt, settings, instructions)

    def turn(self, grammar: Grammar, settings: Settings) -> Turn:
        """The calls that `settings` allow, or an answer in `grammar`."""
        dialect, output = self.prompter.dialect(settings.tool_format), None if grammar is FREE_TEXT else grammar
        return compile_turn(dialect.format, dialect.controls, settings.tools, settings.tool_choice, output)

    def checked_slot(self, slot: int | None) -> int | None:
        return None if slot is None else check_number("slot", slot, int, 0, self.n_parallel - 1)


def job_of(work: Work[T], kit: Kit) -> Job[T]:
    """Runs `work` as the kit's settings ask. Their slot must have been checked."""
    settings = kit.settings
    return Job(
        work,
        time_limit=settings.time_limit,
        cancel=settings.cancel,
        meter=kit.meter,
        slot=settings.slot,
        shares=settings.cache is not False,
        repeatable=settings.is_repeatable,
    )
