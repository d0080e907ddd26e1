"""Every error that structgen raises. Each message names the place, the cause and, where there is one, the way out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from structgen.generation.result import Attempt, Result


class StructgenError(Exception):
    """The base of every error that structgen raises."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Subclasses take other arguments than their message, so unpickling must not call `__init__`.
        return type(self).__new__, (type(self), *self.args), self.__dict__


class OptionError(StructgenError, ValueError):
    """An argument has a value that makes no sense."""


class InputError(StructgenError):
    """A file or a module that the user named cannot be read."""


class OutputError(StructgenError):
    """An output file would be overwritten, is in use, or cannot be resumed."""


class MissingExtraError(StructgenError, ImportError):
    """A feature needs packages that only an extra installs."""

    def __init__(self, feature: str, extra: str) -> None:
        from structgen.extras import install_command  # It reads the package's metadata, which is slow to import.

        super().__init__(f"{feature} needs structgen's [{extra}] extra. To add it, run:\n  {install_command(extra)}")


class GrammarError(StructgenError):
    """A constraint cannot be compiled."""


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
        super().__init__(f"line {line}, column {column}: {reason}\n{excerpt}")


class SchemaError(GrammarError):
    """A fault in a JSON Schema: its `reason`, and its place as a JSON `pointer`."""

    def __init__(self, reason: str, pointer: str) -> None:
        self.reason = reason
        self.pointer = pointer
        super().__init__(f"at {pointer or 'the root'}: {reason}")


class UnenforceableError(SchemaError):
    """A keyword that masks cannot enforce, under `strict`."""


class ExportError(GrammarError):
    """A grammar cannot be written as GBNF that llama.cpp loads."""


class LimitError(GrammarError):
    """A constraint needs more time or memory than one of the documented limits allows."""


class TokenError(StructgenError):
    """A matcher was given a token that its mask forbids, or asked to undo more than it has read."""


class ModelError(StructgenError):
    """A model cannot be found, downloaded, converted, loaded or run."""


class StateError(StructgenError):
    """A saved state is damaged, belongs to another model, or cannot be stored or restored."""


class PromptError(StructgenError, ValueError):
    """A prompt is malformed, is refused by the chat template, or leaves no room in the context."""


class GenerationError(StructgenError):
    """A generation ended without a result. The model stays usable."""


class ProcessorError(GenerationError):
    """A logits processor returned scores that no token can be drawn from."""


class CancelledError(GenerationError):
    """The caller cancelled a generation."""


class IncompleteOutputError(GenerationError):
    """Something stopped a constrained output before it was valid. `text` is what had been written."""

    def __init__(self, reason: str, text: str) -> None:
        self.text = text
        super().__init__(f"{reason} before the output was complete: {'...' * (len(text) > 80)}{text[-80:]!r}")


class InvalidOutputError(GenerationError):
    """Validation refused the finished `text`. `path` holds the keys and indices that lead to the offending value."""

    def __init__(self, reason: str, text: str, path: tuple[str | int, ...] = ()) -> None:
        self.reason = reason
        self.text = text
        self.path = path
        pointer = "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)
        super().__init__(f"the output is invalid at {pointer or 'its root'}: {reason}")


class UndecidedOutputError(InvalidOutputError):
    """A pattern gave no answer in time. No other output is tried, since each could hold up the loop as long."""


class RefusedOutputError(InvalidOutputError):
    """Validation refused every attempt at an output. `attempts` holds each as an `Attempt`, and this is the last."""

    def __init__(self, last: InvalidOutputError, attempts: list[Attempt]) -> None:
        super().__init__(last.reason, last.text, last.path)
        self.attempts = tuple(attempts)
        if len(attempts) > 1:
            self.args = (f"after {len(attempts)} attempts, {self}",)


class NoSpanError(GenerationError):
    """A required verbatim field has no span of the text that fits it."""


class TokenLimitError(GenerationError):
    """A limit on tokens or time cut an output short. `result` is the `Result`, closed into a valid one."""

    def __init__(self, result: Result[Any]) -> None:
        self.result = result
        super().__init__(
            f"the output reached its limit after {result.usage.completion_tokens:,} tokens. Raise max_tokens, "
            "time_limit or n_ctx, or take the closed output from this error's `result`."
        )


class BatchError(GenerationError):
    """Some prompts of a batch failed. `results` holds each prompt's `Result` or error, and `errors` those by index."""

    def __init__(self, results: list[Result[Any] | BaseException], errors: dict[int, BaseException]) -> None:
        self.results = results
        self.errors = errors
        index, first = next(iter(errors.items()))
        super().__init__(
            f"{len(errors):,} of {len(results):,} prompts failed, and the others are in this error's `results`. "
            f"The first was prompts[{index}]: {first}"
        )


class BudgetError(OptionError):
    """`max_tokens`, or the room left in the context, is too small for any valid output."""


class ToolError(StructgenError):
    """A tool failed in a way that it can explain. An agent shows the model the message alone."""


class MCPServerError(StructgenError):
    """An MCP server did not start, died or hung. Its processes are gone."""


class TranscriptError(StructgenError):
    """A transcript is damaged, cannot be stored, or is in use by another run."""


def locate(text: str, offset: int, width: int = 100) -> tuple[int, int, str]:
    """The line and column of `offset`, and that line with a caret below it, cut to about `width` characters."""
    start = text.rfind("\n", 0, offset) + 1
    end = text.find("\n", offset)
    line = text[start : len(text) if end < 0 else end].removesuffix("\r")
    column = offset - start
    left = max(0, column - width // 2) if len(line) > width else 0
    shown = "".join(char if char.isprintable() else " " for char in line[left : left + width])
    return text.count("\n", 0, offset) + 1, column + 1, f"  {shown}\n  {' ' * (column - left)}^"
