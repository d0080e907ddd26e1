"""From a call's arguments to a job for the engine."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from structgen.generation.drafts import Drafts
from structgen.generation.job import Job, Meter
from structgen.generation.mask import FREE_TEXT
from structgen.generation.options import Options, Settings
from structgen.generation.picker import Picker
from structgen.generation.prompts import AnyPrompt, Opening, Prompter, describe
from structgen.generation.result import Chunk, Result
from structgen.generation.sequence import Sequence
from structgen.generation.writer import Kit
from structgen.grammar import Grammar, compile_output
from structgen.matching import Vocabulary
from structgen.runtime import Tokenizer
from structgen.sampling.settings import check_number
from structgen.schema.options import Whitespace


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
        settings = Settings.of(options, len(self.tokenizer))
        slot = self.checked_slot(settings.slot)
        grammar, opening = self.open(prompt, output, settings)
        drafts, meter = self.drafts if settings.drafts else None, Meter()
        kit = Kit(self.tokenizer, self.vocabulary, settings, Picker(settings), drafts, meter)
        return Job(
            Sequence(kit, opening, grammar, self.n_ctx, post).run(),
            time_limit=settings.time_limit,
            cancel=settings.cancel,
            meter=meter,
            slot=slot,
            shares=settings.cache is not False,
            repeatable=settings.is_repeatable,
        )

    def open(self, prompt: AnyPrompt, output: object, settings: Settings) -> tuple[Grammar, Opening]:
        """The answer's grammar, and the tokens that come before it."""
        grammar = FREE_TEXT if output is None else compile_output(output, whitespace=self.whitespace)
        instructions = describe(grammar.schema) if settings.describe and grammar.schema is not None else ""
        return grammar, self.prompter.open(prompt, settings, instructions)

    def checked_slot(self, slot: int | None) -> int | None:
        return None if slot is None else int(check_number("slot", slot, int, 0, self.n_parallel - 1))
