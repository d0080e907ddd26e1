"""The assistant's turn in a request with tools: the grammar of its text and its calls."""

from __future__ import annotations

import pickle
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache

from structgen.chat.calls import markup
from structgen.chat.calls.choice import ToolChoice
from structgen.chat.calls.formats import Format
from structgen.chat.calls.notations import Arguments, Notation
from structgen.chat.calls.notations.plain import Json
from structgen.chat.calls.reader import ParsedTurn, TurnReader
from structgen.constraints import ir
from structgen.constraints.grammar import Grammar, from_node, program_of, root_of
from structgen.constraints.ir import Node, alternation, optional, repeat, sequence
from structgen.constraints.ir.binding import is_bindable
from structgen.constraints.schema import snapshot
from structgen.errors import GrammarError, Option, OptionError, SchemaError, reframed
from structgen.tools import Tool, masked_parameters


class Turn:
    """Calls, or an answer that `output` allows. Only a free answer can also come before calls."""

    def __init__(
        self,
        form: Format,
        controls: frozenset[str],
        arguments: Mapping[str, Arguments],
        allowed: ToolChoice,
        output: Grammar | None,
    ) -> None:
        self.arguments = {name: arguments[name] for name in allowed.names}
        self._form, self._controls = form, controls
        self._is_anchored = output is not None or not form.follows_text
        calls = self._calls(allowed.is_single)
        text = self._free_text() if output is None else self._answer_under(output, allowed)
        lead, trail = map(self._node, form.answer.split("$text"))
        answer = sequence((lead, text, trail))
        self.has_bare_answer = output is None and lead is ir.EMPTY
        if output is None and trail is not ir.EMPTY:
            # The generic format's trail is also the start of its lead, and would end the turn before any answer.
            answer = sequence((lead, alternation((text, sequence((ir.Difference(text, repeat(markup.GAP)), trail))))))
        self.may_answer, self._only_calls = not allowed.is_required, sequence((markup.GAP, calls))
        roots = [self._only_calls]
        if not allowed.is_required:
            roots.append(answer if self._is_anchored else sequence((answer, optional(calls))))
        self.grammar = from_node(alternation(roots))

    @cached_property
    def only_calls(self) -> Grammar:
        """The turns that open with a call."""
        return from_node(self._only_calls)

    def reader(self) -> TurnReader:
        """For one generation, which it follows as it grows."""
        return TurnReader(self._form, self.arguments, self._is_anchored)

    def read(self, text: str, is_final: bool = True) -> ParsedTurn:
        """One look at a text."""
        return self.reader().read(text, is_final)

    def _calls(self, is_single: bool) -> Node:
        form = self._form
        # What comes before the name is shared, so that the parser does not read it once for each tool.
        before, _, after = form.head.partition("$name")
        rest = self._node(after)
        named = alternation(
            sequence((markup.exactly(name, ()), rest, one.root)) for name, one in self.arguments.items()
        )
        call = ir.Rule("call", sequence((self._node(before), named, self._node(form.tail))))
        more = ir.EMPTY if is_single or form.separator is None else repeat(sequence((self._node(form.separator), call)))
        calls = sequence((self._node(form.opener), call, more, self._node(form.closer), markup.GAP))
        return calls if self.arguments else ir.NOTHING

    def _free_text(self) -> Node:
        opener = markup.node(self._form.opener)
        start = ir.ANY_TEXT if self._form.follows_text else repeat(markup.GAP)
        return ir.Difference(ir.ANY_TEXT, sequence((start, opener, ir.ANY_TEXT)))

    def _answer_under(self, output: Grammar, allowed: ToolChoice) -> Node:
        """An answer that began like a call would be read as one, though its arguments had no mask."""
        root, program, form = root_of(output), program_of(output), self._form
        if output.schema is not None or allowed.is_required or program.names_tokens:
            return root
        heads = [markup.written(form.opener + form.head, str, name).encode() for name in self.arguments]
        if not any(program.scan(gap + head).offset == len(gap + head) for head in heads for gap in (b"", b" ", b"\n")):
            return root
        apart = ir.Difference(root, sequence((repeat(markup.GAP), markup.node(form.opener), ir.ANY_TEXT)))
        if not is_bindable(root):
            with suppress(GrammarError):  # Only a regular grammar can leave something out.
                return root_of(from_node(apart))
        raise OptionError(
            "this output can begin like a call, so it cannot go beside ",
            Option("tools"),
            ". Describe the calls in the output itself, and pass ",
            Option("tool_choice", "none"),
            " to only show the tools.",
        )

    def _node(self, text: str) -> Node:
        return markup.node(text, self._controls)


def compile_turn(
    form: Format, controls: frozenset[str], tools: Sequence[Tool], allowed: ToolChoice, output: Grammar | None
) -> Turn:
    """`controls` are the format's markers that are control tokens. Recent turns, and recent tools, are kept."""
    return _turn(
        form, controls, tuple((tool.name, snapshot(masked_parameters(tool))) for tool in tools), allowed, output
    )


def check_tools(tools: Sequence[Tool]) -> None:
    """Compiles the tools' schemas without a model, and raises what a request with them would."""
    for tool in tools:
        _named_arguments(tool.name, snapshot(masked_parameters(tool)), Json(), frozenset())


@lru_cache(maxsize=16)
def _turn(
    form: Format,
    controls: frozenset[str],
    schemas: tuple[tuple[str, bytes], ...],
    allowed: ToolChoice,
    output: Grammar | None,
) -> Turn:
    arguments = {name: _named_arguments(name, schema, form.notation, controls) for name, schema in schemas}
    return Turn(form, controls, arguments, allowed, output)


def _named_arguments(name: str, schema: bytes, notation: Notation, controls: frozenset[str]) -> Arguments:
    try:
        return _arguments(schema, notation, controls)
    except GrammarError as error:
        reframed(error, f"the parameters of the tool {name}", ", " if isinstance(error, SchemaError) else ": ")
        error.option = "tools"
        raise


@lru_cache(maxsize=1024)
def _arguments(schema: bytes, notation: Notation, controls: frozenset[str]) -> Arguments:
    return notation.compile(pickle.loads(schema), controls)
