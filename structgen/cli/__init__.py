"""The `structgen` command. Results go to standard output, and all else to standard error."""

from __future__ import annotations

import sys

import typer

from structgen.cli.check import check
from structgen.cli.compile import compile
from structgen.cli.explain import explain
from structgen.cli.extract import extract
from structgen.cli.generate import generate
from structgen.cli.pull import pull
from structgen.cli.sample import sample
from structgen.cli.serve import serve
from structgen.errors import StructgenError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

# One line for each command, in the order that --help lists them.
app.command()(generate)
app.command()(extract)
app.command()(serve)
app.command()(compile)
app.command()(check)
app.command()(sample)
app.command()(explain)
app.command()(pull)


@app.callback()
def _describe() -> None:
    """Make local language models produce exactly the output you ask for."""


def main() -> None:
    try:
        app(prog_name="structgen")
    except (StructgenError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
