"""From a user's prompt to the tokens that the model reads."""

from __future__ import annotations

import bisect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from structgen._internal.arguments import check_number
from structgen._internal.extras import has_learning
from structgen.chat import ChatTemplate, Parts, ReasoningFormat, fallbacks, reasoning
from structgen.chat.calls import Dialect, ToolFormat, markup
from structgen.chat.calls.history import has_calls
from structgen.chat.calls.shortlist import shortlist, usual_count
from structgen.chat.continuing import unfinished_turn
from structgen.chat.messages import Message, as_messages, checked_text, with_instructions, with_last_user_turn
from structgen.chat.template import with_bos
from structgen.decoding import bare_values
from structgen.errors import Option, PromptError
from structgen.masks import Tokenizer
from structgen.requests import AnyPrompt, Request
from structgen.requests.options import Settings
from structgen.tools import Tool

SHORTEN = (" Shorten it, or raise ", Option("n_ctx"), ".")


@dataclass(frozen=True)
class EncodedPrompt:
    """Where a generation starts: the prompt's tokens, and then the negative prompt's if there is guidance.

    `healed` was cut from the prompt's end. If `block` is set, the prompt has opened it or else the model may.
    `parts` is the first prompt before it was cut into tokens. `answer_end` is markup that the model closes a text with.

    `begun` is the text of a continued message where the masks have to read it too. Then it is no part of the prompts:
    the answer starts with `begun_tokens`, which spell it and any markup before it.

    `lead` stands between the prompt, or its reasoning, and an answer that is one of the `bare_values`.
    """

    parts: Parts
    prompts: list[list[int]]
    healed: str = ""
    block: ReasoningFormat | None = None
    block_is_open: bool = False
    answer_end: str = ""
    begun: str = ""
    begun_tokens: tuple[int, ...] = ()
    lead: tuple[int, ...] = ()


class Prompter:
    """`template` is Jinja source or a fallback's name. Some models keep a `tool_template` apart for tools."""

    def __init__(
        self, tokenizer: Tokenizer, template: str | None, context_size: int, tool_template: str | None = None
    ) -> None:
        self.source = fallbacks.source_of(template, tokenizer.markers)
        self._tokenizer = tokenizer
        self._template = None if self.source is None else ChatTemplate(self.source, tokenizer)
        self._tool_template = None if tool_template is None else ChatTemplate(tool_template, tokenizer)
        self.context_size = context_size
        self.shortens = has_learning()  # Whether, unasked, it shows only some of many tools.
        self.leads = True  # Whether it begins the answer for a bare value.
        self._dialects: dict[ToolFormat | None, Dialect] = {}

    def dialect(self, wanted: ToolFormat | None) -> Dialect:
        if not (dialect := self._dialects.get(wanted)):
            dialect = Dialect(self._tool_template or self._template, self._tokenizer, wanted, self.context_size)
            if self._tool_template and not dialect.is_native:  # It is of use only for its own format.
                dialect = Dialect(self._template, self._tokenizer, wanted, self.context_size)
            self._dialects[wanted] = dialect
        return dialect

    def shown_tools(self, messages: list[Message], settings: Settings) -> tuple[Tool, ...]:
        tools, choice = settings.tools, settings.tool_choice
        count = settings.max_tools or (usual_count(tools, self.context_size) if self.shortens else len(tools))
        chosen = choice.names if len(choice.names) < len(tools) else ()
        return tools if len(tools) <= count else shortlist(tools, messages, count, chosen)

    def open(self, request: Request) -> EncodedPrompt:
        if request.settings.continue_final_message:
            return self._continued(request)
        if self.leads and (asked := bare_values.as_field(request)):
            lead = self._tokenizer.encode_continuation(bare_values.LEAD.encode())
            return replace(self._opened(asked, self._variants(asked)), lead=tuple(lead))
        return self._opened(request, self._variants(request))

    def _variants(self, request: Request) -> list[Parts]:
        prompt, settings, instructions = request.prompt, request.settings, request.instructions
        variants = [self.render(prompt, settings, instructions)]
        if settings.is_guided:
            negative = checked_text(settings.sampling.cfg_negative_prompt, "cfg_negative_prompt")
            variants.append(self.render(prompt, settings, instructions, negative))
        return variants

    def _continued(self, request: Request) -> EncodedPrompt:
        """As in llama-server, a schema covers the whole message, and any other grammar only what the model adds."""
        prompt: Any = request.prompt
        messages, settings = as_messages(prompt), request.settings
        thought, text, is_thinking = unfinished_turn(messages, self._chat_template().thoughts)
        is_thinking &= settings.think is not False
        if messages[-1]["content"] or thought:
            settings = replace(settings, think=bool(thought) or is_thinking)
        request = replace(request, prompt=messages[:-1], settings=settings)
        variants = self._variants(request)
        if not (thought or text or is_thinking):
            return self._opened(request, variants)
        block, more = self._block(settings), []
        if block and block.is_open(self._tail(variants[0])):
            more = [thought, *([] if is_thinking else self._tokenizer.split(block.closing))]
        else:
            is_thinking = False
        form = self.dialect(settings.tool_format).format.answer if settings.tools else ""
        lead = markup.written(form.partition("$text")[0], str)
        begun = text if lead or request.grammar.schema is not None else ""
        self._refuse_hopeless(len(begun))
        more = [part for part in [*more, "" if begun else text] if part != ""]
        encoded = self._opened(request, [extended(parts, more) for parts in variants])
        tokens = encoded_markup(lead, self._tokenizer) + self._tokenizer.encode_continuation(begun.encode())
        encoded = replace(encoded, begun=begun, begun_tokens=tuple(tokens) if begun else ())
        return replace(encoded, block=block if is_thinking else None, block_is_open=is_thinking)

    def _opened(self, request: Request, variants: list[Parts]) -> EncodedPrompt:
        settings = request.settings
        is_described = bool(request.instructions) and not settings.raw
        encoded = EncodedPrompt(variants[0], [self.encode(parts, is_described) for parts in variants])
        block, tail = self._block(settings), self._tail(variants[0])
        if block and not settings.raw:
            encoded = replace(encoded, answer_end=block.end)
        if block and block.is_open(tail):
            return replace(encoded, block=block, block_is_open=True)
        if settings.raw:
            # The negative prompt would have to be followed by the healed text too, which is no part of it.
            return self._healed(encoded) if settings.heal and not settings.is_guided else encoded
        return replace(encoded, block=block if block and settings.think is None and not block.is_closed(tail) else None)

    def render(self, prompt: AnyPrompt, settings: Settings, instructions: str, instead: str | None = None) -> Parts:
        """The prompt, with its reasoning block as `think` asks. `instead` replaces the user's own words."""
        if settings.raw:
            parts = self._raw(prompt if instead is None else instead)
        else:
            parts = self._chat(prompt, settings, instructions, instead)
        block, tail = self._block(settings), self._tail(parts)
        if block is None or (settings.raw and not settings.think and not block.is_open(tail)):
            return parts
        # A template may take a low effort to mean none.
        if settings.think and not (settings.reasoning_effort == "low" and block.is_closed(tail)):
            return parts if block.is_open(tail) else extended(parts, self._tokenizer.split(block.opening))
        if settings.think is False or block.is_closed(tail):
            return extended(parts, self._tokenizer.split(block.way_to_answer(tail)))
        return parts

    def encode(self, parts: Parts, is_described: bool = False) -> list[int]:
        """The tokens of a prompt that leaves room for at least one more."""
        self._refuse_hopeless(sum(len(part) for part in parts if isinstance(part, str)), is_described)
        tokens = self._tokenizer.encode(parts)
        if len(tokens) >= self.context_size:
            raise self._too_long(f"{len(tokens):,}", is_described)
        if not tokens:
            raise PromptError("a raw prompt is empty, and this model has no BOS token to start from")
        return tokens

    def _refuse_hopeless(self, characters: int, is_described: bool = False) -> None:
        """A text that cannot possibly fit is refused before the time is spent on rendering or cutting it."""
        if (least := characters // self._tokenizer.longest_piece) >= self.context_size:
            raise self._too_long(f"at least {least:,}", is_described)

    def _too_long(self, count: str, is_described: bool) -> PromptError:
        reason = f"the prompt has {count} tokens, which leaves no room in a context of {self.context_size:,}."
        hint = [" It includes the schema, which ", Option("describe", False), " leaves out."] if is_described else []
        return PromptError(reason, *SHORTEN, *hint, code="context_length_exceeded")

    def _block(self, settings: Settings) -> ReasoningFormat | None:
        block = self._native_block(settings) or (reasoning.ASKED if settings.think else None)
        return self.dialect(settings.tool_format).leading_to_calls(block) if block and settings.tools else block

    def _native_block(self, settings: Settings) -> ReasoningFormat | None:
        return self._template.thoughts.block(settings.reasoning_effort) if self._template else None

    def _chat_template(self) -> ChatTemplate:
        if self._template is None:
            names = f", pass Jinja source or one of {', '.join(fallbacks.NAMES)}. A raw prompt needs none."
            raise PromptError("this model has no chat template. As ", Option("chat_template"), names)
        return self._template

    def _chat(self, prompt: Any, settings: Settings, instructions: str, instead: str | None) -> Parts:
        template = self._chat_template()
        messages = [template.thoughts.apart(message) for message in as_messages(prompt)]
        tools = self.shown_tools(messages, settings)
        if instead is not None:
            messages = with_last_user_turn(messages, instead)
        # A template may trim a turn, and drop an assistant's reasoning.
        self._refuse_hopeless(sum(len(turn["content"].strip()) for turn in messages if turn["role"] != "assistant"))
        if settings.think and not self._native_block(settings):
            instructions = f"{instructions}\n\n{reasoning.REQUEST}".lstrip()
        if instructions:
            messages = with_instructions(messages, instructions)
        variables = {
            **settings.chat_template_kwargs,
            **template.thoughts.variables(settings.think, settings.reasoning_effort),
        }
        if settings.tools or has_calls(messages):
            return self.dialect(settings.tool_format).render(messages, tools, variables)
        return template.render(messages, **variables)

    def _raw(self, prompt: AnyPrompt) -> Parts:
        items = [prompt] if isinstance(prompt, str) else prompt
        if not isinstance(items, list | tuple) or any(isinstance(item, Mapping) for item in items):
            raise PromptError("a raw prompt is a string, or a list of strings and token ids")
        parts: Parts = []
        last = len(self._tokenizer) - 1
        for item in items:
            if isinstance(item, str):
                parts.append(checked_text(item, "the prompt"))
            else:
                parts.append(check_number("a token id in the prompt", item, int, 0, last, of="prompt"))
        if all(part == "" for part in parts):  # Even a model that takes no BOS needs a token to continue from.
            return [] if self._tokenizer.bos is None else [self._tokenizer.bos]
        # As in llama-server, whoever starts with a token id has chosen how the prompt starts.
        joined = extended([], [part for part in parts if part != ""])
        return with_bos(joined, self._tokenizer) if isinstance(parts[0], str) else joined

    def _tail(self, parts: Parts) -> str:
        return "".join(part if isinstance(part, str) else self._tokenizer.spelling(part) for part in parts[-16:])

    def _healed(self, encoded: EncodedPrompt) -> EncodedPrompt:
        """Cuts off the longest run of final tokens that could be the start of one longer token."""
        tokens, tail = encoded.prompts[0], b""
        for kept in range(len(tokens) - 1, 0, -1):
            piece = self._tokenizer.pieces[tokens[kept]]
            tail = piece + tail
            if not piece or len(tail) > self._tokenizer.longest_piece:
                break
            after = bisect.bisect_right(self._sorted_pieces, tail)
            can_grow = after < len(self._sorted_pieces) and self._sorted_pieces[after].startswith(tail)
            if can_grow and (text := tail.decode(errors="ignore")).encode() == tail:
                encoded = replace(encoded, prompts=[tokens[:kept]], healed=text)
        return encoded

    @cached_property
    def _sorted_pieces(self) -> list[bytes]:
        return sorted(self._tokenizer.pieces)


def encoded_markup(text: str, tokenizer: Tokenizer) -> list[int]:
    """The tokens of markup in the middle of a turn, whose markers are tokens of their own."""
    tokens = []
    for part in tokenizer.split(text):
        tokens += [part] if isinstance(part, int) else tokenizer.encode_continuation(part.encode())
    return tokens


def extended(parts: Parts, more: Parts) -> Parts:
    """Both in one list, with neighbouring texts joined so that they are cut into tokens as one."""
    joined = list(parts)
    for part in more:
        if joined and isinstance(part, str) and isinstance(last := joined[-1], str):
            joined[-1] = last + part
        else:
            joined.append(part)
    return joined
