"""Runs the command line in this process, through its real entry point."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

from structgen.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def run(*arguments, stdin=b""):
    """Standard output is ASCII, as in the poorest locale, where results must still come out as UTF-8."""
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="ascii", newline="", write_through=True), io.StringIO()
    streams = mock.patch.multiple(sys, argv=["structgen", *arguments], stdin=io.TextIOWrapper(io.BytesIO(stdin)))
    with streams, redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as exit:
        main()
    return Outcome(exit.value.code, out.buffer.getvalue().decode(), err.getvalue())


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
