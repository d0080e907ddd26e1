"""The columns of the output: the input's own, one for each field of the schema, and notes on the extraction."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from structgen.tables import exact_json
from structgen.tables.outcomes import Outcome
from structgen.tables.records import Record

VERSION = 1
VALUE = "value"
NOTES = ("_error", "_confidence", "_confidences", "_spans", "_source", "_version")

_BRANCHES = ("allOf", "anyOf", "oneOf", "then", "else")
_OPENINGS = (
    "additionalProperties",
    "unevaluatedProperties",
    "patternProperties",
    "minProperties",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "$dynamicRef",
    "$recursiveRef",
    "not",
    "const",
    "enum",
)


class Layout:
    """Where the schema does not list every key that a value can have, the whole value takes one column.

    The input's columns keep their names, and `renamed` holds the added ones that had to give way.
    """

    def __init__(self, kept: Iterable[str], schema: Any, *, is_open: bool = False) -> None:
        self.kept = list(kept)
        self.fields = None if is_open else fields_of(schema)
        taken = {name.casefold() for name in self.kept}

        def claim(name: str) -> str:
            # Spreadsheets and databases do not tell names apart by case.
            while name.casefold() in taken:
                name = f"extracted_{name.removeprefix('_')}"
            taken.add(name.casefold())
            return name

        self.note_columns = {name: claim(name) for name in NOTES}
        self.field_columns = {name: claim(name) for name in self.fields or [VALUE]}
        self.renamed = {old: new for old, new in (self.note_columns | self.field_columns).items() if old != new}

    @property
    def columns(self) -> list[str]:
        return [*self.kept, *self.field_columns.values(), *self.note_columns.values()]

    def checked(self, outcome: Outcome) -> Outcome:
        """`outcome`, or a failure that quotes its value, if the columns cannot hold that."""
        if self.fields is None or outcome.json is None:
            return outcome
        if isinstance(value := exact_json.loads(outcome.json), dict) and value.keys() <= self.fields.keys():
            return outcome
        return Outcome(error=f"the value does not fit the schema's columns: {outcome.json}")

    def row(self, record: Record, outcome: Outcome) -> dict[str, Any]:
        value = None if outcome.json is None else exact_json.loads(outcome.json)
        return record.cells | self.added(value, outcome, record.source)

    def added(self, value: Any, outcome: Outcome, source: str | None) -> dict[str, Any]:
        """The cells for an outcome that is `checked`."""
        if self.fields is None:
            value = {VALUE: value}
        notes = (outcome.error, outcome.confidence, outcome.confidences, outcome.spans, source, VERSION)
        cells = {column: (value or {}).get(name) for name, column in self.field_columns.items()}
        return cells | dict(zip(self.note_columns.values(), notes, strict=True))


def fields_of(schema: Any) -> dict[str, Any] | None:
    """Each key of the objects that `schema` describes, with its schema. `None` unless it plainly lists them all."""
    fields: dict[str, Any] = {}
    mentioned: list[str] = []  # Keys that may occur, with nothing known of their values.
    parts = [(schema, False)]
    for part, is_condition in parts:  # It grows, and holds each part once.
        if not isinstance(part, dict) or any(part.get(keyword, False) is not False for keyword in _OPENINGS):
            return None
        if part.get("type", "object") not in ("object", ["object"]):
            return None
        for name, field in part.get("properties", {}).items():
            if is_condition:
                mentioned.append(name)
            else:
                fields[name] = field if fields.get(name, field) == field else True
        if isinstance(required := part.get("required"), list):
            mentioned += required
        below = [(resolve(part["$ref"], schema), is_condition)] if "$ref" in part else []
        for branch in (part[keyword] for keyword in _BRANCHES if keyword in part):
            below += [(item, is_condition) for item in (branch if isinstance(branch, list) else [branch])]
        below += [(part["if"], True)] if "if" in part else []
        parts += [new for new in below if not any(new[0] is old[0] and new[1] == old[1] for old in parts)]
    return fields | {name: True for name in mentioned if name not in fields} if fields else None


def resolve(reference: str, root: Any) -> Any:
    """What a pointer within `root` leads to, or `None` for any other kind of reference."""
    if not reference.startswith("#/"):
        return None
    for step in unquote(reference[2:]).split("/"):
        root = root.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(root, dict) else None
    return root
