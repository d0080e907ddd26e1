"""The options that say how a text is read, under the keywords of `Model.extract`."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from structgen.cli.constraint import ConstraintFlags
from structgen.cli.constraint_sources import ConstraintSource
from structgen.cli.declaring import Flags, integer, option
from structgen.cli.flags import GenerationFlags, SamplingFlags
from structgen.constraints.grammar import Grammar
from structgen.errors import OptionError

_SCHEMA_DEFAULTS = {"strict": False, "whitespace": "spaced"}
DEFAULTS = _SCHEMA_DEFAULTS | {"think": False}
HIDDEN = ("regex", "grammar", "lark", "start", "whitespace")


class ExtractionFlags(Flags):
    verbatim: bool | None = option(
        "Whether every value must come from the text.", "--verbatim/--no-verbatim", default="yes"
    )
    locale: str | None = option("Settles 03/04/2026 and 1.234 where the text does not, such as en_GB.", metavar="NAME")
    today: datetime | None = option('The day that "tomorrow" counts from.', metavar="YYYY-MM-DD", formats=["%Y-%m-%d"])
    instructions: str | None = option("More for the model to know.", metavar="TEXT")
    chunk_tokens: int | None = integer("Read longer texts in parts.", default="chosen by the context's size")

    def options(self, generation: GenerationFlags, sampling: SamplingFlags) -> dict[str, Any]:
        """Those that were given."""
        converted = {"today": self.today and self.today.date(), "sampling": sampling.load()}
        return self.given() | generation.given() | {name: it for name, it in converted.items() if it is not None}


def read_schema(constraint: ConstraintFlags, command: str) -> tuple[ConstraintSource, Grammar]:
    if constraint.whitespace is not None:
        raise OptionError(f"--whitespace does not apply to {command}, which lays its JSON out in one way.")
    grammar = (source := constraint.read()).compile(**_SCHEMA_DEFAULTS)
    if grammar.schema is None:
        raise OptionError(f"{command} needs a JSON Schema or a type, since a regex or a grammar has no fields.")
    return source, grammar
