"""Every error that structgen raises. Each message names the place, the cause and, where there is one, the way out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

E = TypeVar("E", bound="StructgenError")


class Option(NamedTuple):
    """A part of a message that names an option, with a value if it advises one. Each front end has its own spelling."""

    name: str
    value: object = None

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value!r}"


class Place(str):
    """A part of a message that says where the fault is."""


class StructgenError(Exception):
    """The base of every error that structgen raises.

    `code` names the kind of fault, for programs. `option` is the argument at fault, and `place` is the file, the line
    or the JSON Pointer. Either may be `None`.
    """

    code = "error"

    def __init__(self, *parts: object, code: str | None = None, option: str | None = None) -> None:
        """The message is its `parts`, joined. An `Option` that comes first is the one at fault."""
        super().__init__("".join(map(str, parts)))
        self._parts = parts
        self.code = code or self.code
        self.option = option or next((part.name for part in parts[:1] if isinstance(part, Option)), None)
        self.place = next((str(part) for part in parts if isinstance(part, Place)), None)

    def __reduce__(self) -> tuple[Any, ...]:
        # Subclasses take other arguments than their message, so unpickling must not call `__init__`.
        return type(self).__new__, (type(self), *self.args), self.__dict__


def worded(error: StructgenError, *, option: Callable[[Option], str] = str, place: Callable[[str], str] = str) -> str:
    """The error's message, with a front end's own words for each option and place in it."""
    return "".join(
        option(part) if isinstance(part, Option) else place(part) if isinstance(part, Place) else str(part)
        for part in error._parts
    )


def reframed(error: E, *before: object, after: Sequence[object] = ()) -> E:
    """The same error and fields, with more words around its message."""
    error._parts = (*before, *error._parts, *after)
    error.args = (worded(error),)
    return error


class OptionError(StructgenError, ValueError):
    """An argument has a value that makes no sense."""

    code = "invalid_value"


class UnsupportedError(OptionError):
    """The engine behind a model cannot do what was asked."""

    code = "unsupported"


class InputError(StructgenError):
    """A file or a module that the user named cannot be read."""

    code = "unreadable_input"


class OutputError(StructgenError):
    """An output file would be overwritten, is in use, or cannot be resumed."""

    code = "unwritable_output"


class MissingExtraError(StructgenError, ImportError):
    """A feature needs packages that only an extra installs."""

    code = "missing_extra"


class GrammarError(StructgenError):
    """A constraint cannot be compiled."""

    code = "invalid_constraint"


class GrammarSyntaxError(GrammarError):
    """A fault in the text of a regex or a grammar: its `reason`, and its `offset`, `line` and `column`.

    Lines and columns count from 1.
    """

    def __init__(self, reason: str, text: str, offset: int) -> None:
        self.reason = reason
        self.offset = offset
        line, column, excerpt = locate(text, offset)
        self.line = line
        self.column = column
        super().__init__(Place(f"line {line}, column {column}"), f": {reason}\n{excerpt}")


class SchemaError(GrammarError):
    """A fault in a JSON Schema: its `reason`, and its place as a JSON `pointer`."""

    def __init__(self, reason: str, pointer: str, *way_out: object) -> None:
        self.reason = reason + "".join(map(str, way_out))
        self.pointer = pointer
        super().__init__(f"at {pointer or 'the root'}: {reason}", *way_out)
        self.place = pointer


class UnenforceableError(SchemaError):
    """A keyword that masks cannot enforce, under `strict`."""


class ExportError(GrammarError):
    """A grammar cannot be written as GBNF that llama.cpp loads."""


class LimitError(GrammarError):
    """A constraint needs more time or memory than a limit allows. The message names the limit."""

    code = "constraint_too_large"


class TokenError(StructgenError):
    """A matcher was given a token that its mask forbids, or asked to undo more than it has read."""

    code = "forbidden_token"


class ModelError(StructgenError):
    """A model cannot be found, downloaded, converted, loaded or run.

    After `close`, the code is `model_closed`. A server adds `server_unreachable`, `unauthorized` and `rate_limited`.
    """

    code = "model_error"


class StateError(StructgenError):
    """A saved state is damaged, belongs to another model, or cannot be stored or restored."""

    code = "invalid_state"


class PromptError(StructgenError, ValueError):
    """A prompt is malformed, is refused by the chat template, or is too long.

    For the last, the code is `context_length_exceeded`.
    """

    code = "invalid_prompt"


class GenerationError(StructgenError):
    """A generation ended without a result. The model stays usable.

    If a remote model or its content filter declined, the code is `refusal`.
    """

    code = "generation_failed"


class ProcessorError(GenerationError):
    """A logits processor returned scores that no token can be drawn from."""


class CancelledError(GenerationError):
    """The caller cancelled a generation."""

    code = "cancelled"


class IncompleteOutputError(GenerationError):
    """Something stopped a constrained output before it was valid. `text` is what had been written."""

    code = "incomplete_output"

    def __init__(self, reason: str, text: str) -> None:
        self.text = text
        super().__init__(f"{reason} before the output was complete: {'...' * (len(text) > 80)}{text[-80:]!r}")


class InvalidOutputError(GenerationError):
    """Validation refused the finished `text`. `path` holds the keys and indices that lead to the offending value."""

    code = "invalid_output"

    def __init__(self, reason: str, text: str, path: tuple[str | int, ...] = ()) -> None:
        self.reason = reason
        self.text = text
        self.path = path
        super().__init__(f"the output is invalid at {json_pointer(path) or 'its root'}: {reason}")
        self.place = json_pointer(path)


class UndecidedOutputError(InvalidOutputError):
    """A pattern gave no answer in time. No other output is tried, since each could hold up the loop as long."""


class RefusedOutputError(InvalidOutputError):
    """Validation refused every attempt at an output. `attempts` holds each as an `Attempt`, and this is the last."""

    def __init__(self, last: InvalidOutputError, attempts: Sequence[Any]) -> None:
        super().__init__(last.reason, last.text, last.path)
        self.attempts = tuple(attempts)
        if len(attempts) > 1:
            reframed(self, f"after {len(attempts)} attempts, ")


class NoSpanError(GenerationError):
    """The text gives no value for a required field."""

    code = "no_span"


class TokenLimitError(GenerationError):
    """A limit on tokens or time cut an output short. `result` is the `Result`, closed into a valid one."""

    code = "token_limit"

    def __init__(self, result: Any) -> None:
        self.result = result
        super().__init__(
            f"the output reached its limit after {result.usage.completion_tokens:,} tokens. Raise max_tokens, "
            "time_limit or n_ctx, or take the closed output from this error's `result`."
        )


class BatchError(GenerationError):
    """Some prompts of a batch failed. `results` holds each prompt's `Result` or error, and `errors` those by index."""

    def __init__(self, results: list[Any], errors: dict[int, BaseException]) -> None:
        self.results = results
        self.errors = errors
        index, first = next(iter(errors.items()))
        super().__init__(
            f"{len(errors):,} of {len(results):,} prompts failed, and the others are in this error's `results`. "
            f"The first was prompts[{index}]: {first}"
        )


class BudgetError(OptionError):
    """`max_tokens`, or the room left in the context, is too small for any valid output.

    For the second, the code is `context_length_exceeded`.
    """

    code = "budget_too_small"


class ToolError(StructgenError):
    """A tool failed in a way that it can explain. An agent shows the model the message alone."""

    code = "tool_failed"


class MCPServerError(StructgenError):
    """An MCP server did not start, died or hung. Its processes are gone."""

    code = "mcp_server_failed"


class TranscriptError(StructgenError):
    """A transcript is damaged, cannot be stored, or is in use by another run."""

    code = "invalid_transcript"


def json_pointer(path: Sequence[object]) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


def locate(text: str, offset: int, width: int = 100) -> tuple[int, int, str]:
    """The line and column of `offset`, and that line with a caret below it, cut to about `width` characters."""
    start = text.rfind("\n", 0, offset) + 1
    end = text.find("\n", offset)
    line = text[start : len(text) if end < 0 else end].removesuffix("\r")
    column = offset - start
    left = max(0, column - width // 2) if len(line) > width else 0
    shown = "".join(char if char.isprintable() else " " for char in line[left : left + width])
    return text.count("\n", 0, offset) + 1, column + 1, f"  {shown}\n  {' ' * (column - left)}^"
