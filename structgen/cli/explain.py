"""`structgen explain`: what becomes of each keyword of a schema."""

from __future__ import annotations

import dataclasses
import json
from typing import Annotated

from structgen.cli.constraint import ConstraintFlags, Source
from structgen.cli.declaring import option, with_flags
from structgen.cli.text_files import show
from structgen.constraints.schema import Explanation
from structgen.errors import OptionError

_DEFAULTS = {"strict": False}


@with_flags(_DEFAULTS)
def explain(
    *,
    source: Source = None,
    as_json: Annotated[bool, option("Print a JSON array in place of the table.", "--json")] = False,
    constraint: ConstraintFlags,
) -> None:
    """Say which keywords of a schema masks enforce, which validation does, and which the GBNF export keeps.

    Statuses:
      masks       the model cannot write a text that breaks it
      validation  it is checked on the finished value
      annotation  it asserts nothing, as with a misspelt keyword

    Examples:
      structgen explain invoice
      structgen explain '{"type": "array", "uniqueItems": true}' --json
    """
    document = constraint.read(source)
    if not document.has_schema:
        raise OptionError(f"{document.name} is not a schema or a type, so it has no keywords. Masks enforce all of it.")
    grammar = document.compile(**_DEFAULTS)
    with document.naming_errors():
        keywords = grammar.explain()
    show(json.dumps(list(map(dataclasses.asdict, keywords)), indent=2) if as_json else _table(keywords))


def _table(keywords: list[Explanation]) -> str:
    """Plain columns that are never wrapped or cut, so that each keyword is one line for grep."""
    rows = [("POINTER", "STATUS", "IN GBNF", "NOTE")]
    for keyword in keywords:
        exported = "" if keyword.status == "annotation" else "yes" if keyword.exported else "no"
        pointer = keyword.pointer if keyword.pointer.isprintable() else ascii(keyword.pointer)
        rows.append((pointer, keyword.status, exported, keyword.note))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
