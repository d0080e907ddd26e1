"""What becomes of each keyword in a schema."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from structgen.constraints.ir import Members, Node, Rule
from structgen.constraints.schema.compiler import compile_documents
from structgen.constraints.schema.emit import Emitter
from structgen.constraints.schema.keywords import VOCABULARIES
from structgen.constraints.schema.options import SchemaSettings
from structgen.constraints.schema.reading import Subschema
from structgen.constraints.schema.scopes import Documents, escape
from structgen.constraints.schema.shapes import Language
from structgen.constraints.schema.versions import Version
from structgen.constraints.syntax.gbnf import NO_DISTINCT, keeps_any_order, left_out, write_gbnf
from structgen.errors import GrammarError, SchemaError

_CONTAINERS = ("$defs", "definitions")
# A keyword that has no effect without another, whose fate it shares.
_MODIFIES = {"then": "if", "else": "if", "minContains": "contains", "maxContains": "contains", "nullable": "type"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Explanation:
    """What becomes of one keyword of a schema, which `pointer` locates.

    `status` says whether `"masks"` enforce it, `"validation"` does, or it is an `"annotation"`. `exported` says whether
    the GBNF export enforces it, and `note` gives a reason where there is one.
    """

    pointer: str
    keyword: str
    status: Literal["masks", "validation", "annotation"]
    exported: bool
    note: str


def explain(documents: Documents, settings: SchemaSettings, follows_values: bool = True) -> list[Explanation]:
    """A row for each keyword that bears on the schema's values, and for the annotations beside them."""
    emitting = partial(Emitter, follows_values=follows_values)
    root, _, emitter, _ = compile_documents(documents, replace(settings, strict=False), emitting=emitting)
    failure, masks_only = _export_failure(root), left_out(root)
    rows: dict[str, Explanation] = {}
    sources = emitter.reader.subschemas()
    read = {id(source.schema) for source in sources}
    for source in sources:
        try:
            found = list(_rows(source, read, emitter))
        except SchemaError:
            continue  # The schema compiled, so the masks never needed this malformed part.
        for row in found:
            obstacle = NO_DISTINCT if row.pointer in masks_only else failure
            rows[row.pointer] = replace(row, exported=False, note=obstacle) if row.exported and obstacle else row
    positions = documents.positions()
    return sorted(rows.values(), key=lambda row: positions.get(row.pointer.rpartition("/")[0], 0))


def _export_failure(root: Node) -> str:
    try:
        write_gbnf(root)
    except GrammarError as error:
        return f"the schema has no GBNF export: {str(error).splitlines()[0]}"
    return ""


def _rows(source: Subschema, read: set[int], emitter: Emitter) -> Iterator[Explanation]:
    reader = emitter.reader
    base = reader.documents.pointer(source.schema)
    for keyword, value in source.schema.items():
        pointer = f"{base}/{escape(keyword)}"
        row = Explanation(pointer=pointer, keyword=keyword, status="annotation", exported=False, note="")
        if keyword in _CONTAINERS and isinstance(value, dict):
            for name, definition in value.items():
                if isinstance(definition, dict) and definition and id(definition) not in read:
                    yield replace(row, pointer=f"{pointer}/{escape(name)}", note="never referred to")
        elif (why := _why_inert(source, keyword)) is not None:
            yield replace(row, note=why)
        elif unenforced := reader.unenforced.get(f"{base}/{escape(_MODIFIES.get(keyword, keyword))}"):
            yield replace(row, status="validation", note=unenforced.reason.splitlines()[0])
        elif keyword in ("not", "oneOf", "if") and any(other.startswith(f"{pointer}/") for other in reader.unenforced):
            yield replace(row, status="validation", note="in part, as a keyword below it is")
        else:
            yield replace(row, status="masks", exported=True, note=_note(source, keyword, emitter))


def _why_inert(source: Subschema, keyword: str) -> str | None:
    """Why a keyword asserts nothing, which may be nothing to say. None if it does assert something."""
    if not any(keyword in vocabulary for vocabulary in VOCABULARIES.values()):
        return ""
    if keyword not in source.keywords:
        return "this draft ignores whatever stands beside $ref"
    if (site := source.site(keyword)) is None:
        version = source.scope.version
        return "not a keyword of 2020-12" if version is Version.UNDECLARED else "not a keyword of the draft in $schema"
    if keyword in _MODIFIES and _MODIFIES[keyword] not in source.schema:
        return f"has no effect without {_MODIFIES[keyword]}"
    if keyword == "if" and source.schema.keys().isdisjoint(("then", "else")):
        return "has no effect without then or else"
    if isinstance(site.value, bool) and keyword.startswith("exclusive") and f"m{keyword[10:]}" not in source.schema:
        return f"has no effect without m{keyword[10:]}"
    if keyword == "additionalItems" and not isinstance(source.schema.get("items"), list | tuple):
        return "has no effect unless items is an array"
    return "an unknown format" if keyword == "format" and Language.of_format(site.text()) is None else None


def _note(source: Subschema, keyword: str, emitter: Emitter) -> str:
    if keys := emitter.reader.discriminators.get((id(source.schema), keyword)):
        return f"the masks require {' and '.join(map(repr, sorted(keys)))}, to tell the branches apart"
    if keyword not in ("properties", "uniqueItems"):
        return ""
    for shape in source.peek():
        rule = emitter.nodes.get(id(shape), (None, None))[1]
        parts = getattr(rule.body, "items", ()) if isinstance(rule, Rule) else ()
        if any(isinstance(part, Members) and not part.ordered and not keeps_any_order(part) for part in parts):
            return "GBNF allows only the declared order here"
    return ""
