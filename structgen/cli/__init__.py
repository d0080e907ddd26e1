"""The `structgen` command. Results go to standard output, and all else to standard error."""

import os
import sys

from structgen.cli.exits import Status, complain
from structgen.errors import StructgenError


def main() -> None:
    try:
        from structgen.cli.app import create_app  # Here, a Ctrl-C during the imports is caught too.

        # A shell that asks for completions passes its line in one of these.
        line = os.environ.get("COMP_WORDS") or os.environ.get("_TYPER_COMPLETE_ARGS", "")
        named = [word for word in sys.argv[1:] or line.split()[1:] if not word.startswith("-")][:1]
        # On Windows, typer would otherwise read the regex .* as a pattern of file names.
        create_app(loaded=named)(prog_name="structgen", windows_expand_args=False)
    except (StructgenError, OSError) as error:
        sys.exit(complain(error))
    except KeyboardInterrupt:
        sys.exit(Status.INTERRUPTED)
