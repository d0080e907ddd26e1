"""A schema's JSON text, read so that no number changes."""

from __future__ import annotations

import json
from decimal import Decimal, InvalidOperation

from structgen.constraints.schema.reading import Schema
from structgen.errors import GrammarError, GrammarSyntaxError


def read_schema(text: str) -> Schema:
    try:
        schema: Schema = json.loads(text, parse_float=read_decimal)
    except json.JSONDecodeError as error:
        raise GrammarSyntaxError(f"the schema is not JSON: {error.msg}", text, error.pos) from None
    except (ValueError, RecursionError) as error:
        raise GrammarError(f"The schema cannot be read as JSON: {error}") from None
    return schema


def read_decimal(text: str) -> float | Decimal:
    """A float, unless that would change the number."""
    try:
        written = Decimal(text)
    except InvalidOperation:
        raise ValueError(f"{text} is out of range") from None
    return float(text) if Decimal(repr(float(text))) == written else written
