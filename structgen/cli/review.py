"""`structgen review`: check and correct the values of an output, in a page on this machine."""

from __future__ import annotations

import signal
import sys
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from structgen.cli.constraint import ConstraintFlags
from structgen.cli.declaring import integer, option, real, with_flags
from structgen.cli.exits import Status, note, warn
from structgen.cli.extraction_flags import DEFAULTS, HIDDEN, InputFlags, read_schema
from structgen.cli.text_files import expanded
from structgen.errors import OptionError


@with_flags(DEFAULTS, hidden=HIDDEN)
def review(
    *,
    output: Annotated[Path, typer.Argument(metavar="OUTPUT", help="A file that structgen extract wrote.")],
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="[INPUT]...", help="Its inputs, if they have moved or an earlier release made it."),
    ] = None,
    threshold: Annotated[float, real("A value with less confidence is doubtful.", default=0.9, min=0, max=1)] = 0.9,
    port: Annotated[int, integer("The port on 127.0.0.1.", default="any free one", min=0, max=65535)] = 0,
    browser: Annotated[bool, option("Whether to open the page.", "--browser/--no-browser", default="yes")] = True,
    inputs: InputFlags,
    locale: Annotated[
        str | None, option("Settles a 03/04/2026 or 1.234 that you type.", default="the run's", metavar="NAME")
    ] = None,
    constraint: ConstraintFlags,
) -> None:
    """Check an output's values in a local page, doubtful ones first. Corrections reach the output, and the next
    extract learns from them.

    Press ? on the page for its keys, and Ctrl-C here to stop. Each correction is saved at once. With --type, the type's
    validators check your corrections. The page is served to this machine alone, so use ssh -L from another.

    Examples:
      structgen review invoices.xlsx
      structgen review bookings.jsonl --type models.py:Booking
    """
    from structgen.review.opening import NamedSchema, open_review  # --help need not wait for these.
    from structgen.review.serving import ReviewServer

    if inputs.given() and not files:
        raise OptionError("The options on how to read files apply only with INPUT.")
    schema = None
    if constraint.given():
        source, grammar = read_schema(constraint, "review")
        schema = NamedSchema(grammar, source.settings, source.folder.referenced if source.folder else ())
    with open_review(
        output, expanded(files or ()), inputs.load(), schema, locale=locale, threshold=threshold, notify=note
    ) as session:
        with ReviewServer(session, port) as server, suppress(KeyboardInterrupt):
            _stop_as_for_ctrl_c()
            print(server.url, flush=True)
            print(f"Reviewing {output} at that address. Press Ctrl-C when you are done.", file=sys.stderr)
            if browser:
                # A browser that runs in the terminal would not return.
                threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
            server.serve_forever()
        problem = session.finish()
        print(session.summary(), file=sys.stderr)
    if problem:
        warn(problem)
        raise typer.Exit(Status.PARTIAL)


def _stop_as_for_ctrl_c() -> None:
    """So that the output is written when the terminal is closed, too."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and (name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN):
            signal.signal(number, signal.default_int_handler)
