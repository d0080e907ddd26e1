"""How a command ends. Each status means the same in every command."""

from __future__ import annotations

import sys
from enum import IntEnum

from structgen.errors import Option, StructgenError, worded

# Each other keyword is a flag too, with dashes.
_FLAGS = {
    "source": "model",
    "name": "model",
    "api_keys": "api-key",
    "allowed_hosts": "allowed-host",
    "extractors": "extractor",
    "allowed_origins": "allowed-origin",
}


class Status(IntEnum):
    DONE = 0
    WRONG = 1  # As with grep and diff, 1 is an answer, and not a failure to give one.
    ERROR = 2  # It is also what typer gives a mistyped option.
    PARTIAL = 3
    # What a shell reports for a process that SIGINT or SIGPIPE has ended.
    INTERRUPTED = 130
    BROKEN_PIPE = 141


def complain(error: Exception) -> Status:
    print(f"error: {worded(error, option=_as_flag) if isinstance(error, StructgenError) else error}", file=sys.stderr)
    if isinstance(error, StructgenError) and error.code == "unauthorized":
        note("--api-key-env NAME sends the key that is in that environment variable.")
    return Status.ERROR


def _as_flag(option: Option) -> str:
    name = _FLAGS.get(option.name, option.name.replace("_", "-"))
    if option.value is None or isinstance(option.value, bool):
        return f"--no-{name}" if option.value is False else f"--{name}"
    return f"--{name} {option.value}"


def warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)


def note(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)
