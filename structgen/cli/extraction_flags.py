"""The options that the commands for extraction share."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any

from structgen.cli.constraint import ConstraintFlags
from structgen.cli.constraint_sources import ConstraintSource
from structgen.cli.declaring import Flags, integer, option
from structgen.cli.flags import GenerationFlags, SamplingFlags
from structgen.constraints.grammar import Grammar
from structgen.documents.formats import InputFormat
from structgen.documents.inputs import InputOptions
from structgen.documents.records import TEXT
from structgen.errors import OptionError

_SCHEMA_DEFAULTS = {"strict": False, "whitespace": "spaced"}
DEFAULTS = _SCHEMA_DEFAULTS | {"think": False}
HIDDEN = ("regex", "grammar", "lark", "start", "whitespace")

LABELS_HELP = "Labelled documents, in any form that --examples takes."
ExamplesFlag = Annotated[
    str | None, option("Labels to learn from: a sheet, JSON Lines, an output, or a learned file.", metavar="FILE")
]
LabelColumnFlag = Annotated[
    str | None, option("The labels' column or key with the text.", default=TEXT, metavar="NAME")
]


class InputFlags(Flags):
    column: str | None = option(
        "The column or key with the text. It makes a workbook a table.", default=TEXT, metavar="NAME"
    )
    sheet: str | None = option("The one sheet of a workbook to read.", metavar="NAME")
    input_format: InputFormat | None = option(
        f"One of {', '.join(InputFormat)}.", default="as each file's name says", metavar="FORMAT"
    )
    delimiter: str | None = option(
        "The character between cells.", default="whichever of , ; | and tab fits", metavar="CHAR"
    )
    encoding: str | None = option("For files that are not Unicode, such as cp1251.", default="guessed", metavar="NAME")

    def load(self) -> InputOptions:
        return InputOptions(
            format=self.input_format,
            column=self.column,
            sheet=self.sheet,
            delimiter=self.delimiter and self.delimiter.replace("\\t", "\t"),
            encoding=self.encoding,
        )


class ExtractionFlags(Flags):
    """Under the keywords of `Model.extract`."""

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
