"""How the context is shared out between the prompt, a text and the answer."""

from __future__ import annotations

from dataclasses import dataclass

from structgen._internal.arguments import check_number
from structgen.chat.messages import with_last_user_turn
from structgen.constraints.grammar import from_node
from structgen.constraints.ir import Literal
from structgen.errors import BudgetError, Option, PromptError
from structgen.extraction.prompt import ExtractionPrompt
from structgen.extraction.template import Template
from structgen.masks import Matcher, Vocabulary
from structgen.requests import Backend, Request
from structgen.requests.options import Settings

_SMALLEST_CHUNK = 16
_SLACK = 8  # A text's first and last tokens may be cut otherwise within the prompt, and a question adds a few.
_QUESTION_TOKENS = 512
_MOST_FOR_EXAMPLES = 1024


@dataclass(frozen=True)
class Room:
    backend: Backend
    settings: Settings
    prompt: ExtractionPrompt

    def overhead(self) -> int:
        """The tokens of the prompt without a text, and of the negative prompt if there is guidance."""
        prompts = [self.prompt.about("")]
        if self.settings.is_guided:
            prompts.append(with_last_user_turn(prompts[0], self.settings.sampling.cfg_negative_prompt))
        try:
            return sum(self.backend.count_tokens(Request(prompt, self.settings)) for prompt in prompts)
        except PromptError:
            if not self.prompt.has_builtin_examples:
                raise
            return self.backend.n_ctx

    def for_examples(self) -> int:
        return min(_MOST_FOR_EXAMPLES, (self.backend.n_ctx - self.overhead()) // (3 + 3 * self.settings.is_guided))

    def shortest_answer(self, template: Template, vocabulary: Vocabulary) -> int:
        """Its tokens, if each grounded value took no room. A `max_tokens` below that is too small for any text."""
        blanks = dict.fromkeys(template.blanks, Literal('""'))
        least = len(Matcher(from_node(template.fill(blanks)), vocabulary).completion())
        if (most := self.settings.max_tokens) is not None and most < least:
            raise BudgetError(
                Option("max_tokens"), f" is {most:,}, but the shortest valid output takes {least:,} tokens"
            )
        return least

    def for_text(self, wanted: int | None, answer: int, examples: int, *, has_questions: bool) -> int:
        """A chunk leaves the answer `max_tokens`, or else its shortest form and half of the room beyond that."""
        n_ctx, is_guided = self.backend.n_ctx, self.settings.is_guided
        room = n_ctx - self.overhead() - examples * (1 + is_guided) - _SLACK
        most = room - min((room + answer) // 2, max(self.settings.max_tokens or room, _QUESTION_TOKENS * has_questions))
        if is_guided:
            most //= 2  # The answer is held twice.
        if most < _SMALLEST_CHUNK:
            reason = f"the schema, the instructions and the examples leave no room for a text in {n_ctx:,} tokens."
            raise PromptError(reason, " Shorten them, or raise ", Option("n_ctx"), ".", code="context_length_exceeded")
        return most if wanted is None else min(most, check_number("chunk_tokens", wanted, int, _SMALLEST_CHUNK))
