"""How a command ends. Each status means the same in every command."""

from __future__ import annotations

import sys
from enum import IntEnum


class Status(IntEnum):
    DONE = 0
    WRONG = 1  # As with grep and diff, 1 is an answer, and not a failure to give one.
    ERROR = 2  # It is also what typer gives a mistyped option.
    PARTIAL = 3
    # What a shell reports for a process that SIGINT or SIGPIPE has ended.
    INTERRUPTED = 130
    BROKEN_PIPE = 141


def complain(error: Exception) -> Status:
    print(f"error: {error}", file=sys.stderr)
    return Status.ERROR


def warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)
