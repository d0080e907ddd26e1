"""What a journal says of its run, so that `structgen review` needs no other argument."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

from referencing import Registry, Resource
from referencing.jsonschema import DRAFT202012

from structgen._internal import exact_json
from structgen.constraints.grammar import Grammar, origin_of
from structgen.constraints.schema.origins import TypeOrigin
from structgen.constraints.schema.text import read_decimal
from structgen.documents.formats import InputFormat
from structgen.documents.inputs import InputOptions
from structgen.runs.layout import Layout


@dataclass(frozen=True, kw_only=True)
class RunDescription:
    """The schemas are JSON. `referenced` has those that `schema` refers to, by their URI.

    `columns`, `columns_schema`, `is_open` and `unlisted` make up the layout. The records' sources count from `folder`,
    and the output was in `output_folder`. `examples` has the `text_key` of each example, and `reviewed` is a digest of
    those that came from corrections. A Python type is never named here. `narrowed` stands in for it: the
    schema that its masks came from, which knows a `Decimal` from a string.
    """

    schema: str
    referenced: dict[str, str] = field(default_factory=dict)
    base_uri: str = ""
    narrowed: str | None = None
    columns: tuple[str, ...]
    columns_schema: str | None = None
    is_open: bool = False
    unlisted: tuple[str, ...] = ()
    folder: str
    output_folder: str
    input_format: InputFormat | None = None
    encoding: str | None = None
    sheet: str | None = None
    locale: str | None = None
    examples: tuple[str, ...] = ()
    reviewed: str = ""

    @classmethod
    def of(cls, grammar: Grammar, layout: Layout, reading: InputOptions, output: Path, **more: Any) -> RunDescription:
        schema, columns_schema = schema_text(grammar.schema), schema_text(layout.schema)
        base_uri, referenced = _referenced(grammar, schema)
        return cls(
            schema=schema,
            referenced=referenced,
            base_uri=base_uri,
            narrowed=schema_text(origin.type.narrowed)
            if isinstance(origin := origin_of(grammar), TypeOrigin)
            else None,
            columns=tuple(layout.kept),
            columns_schema=None if columns_schema == schema else columns_schema,
            is_open=layout.is_open,
            unlisted=layout.unlisted,
            folder=os.getcwd(),
            output_folder=os.path.abspath(output.parent),
            input_format=reading.format,
            encoding=reading.encoding,
            sheet=reading.sheet,
            **more,
        )

    def grammar(self) -> Grammar:
        resources = (
            (uri, Resource.from_contents(_schema(text), default_specification=DRAFT202012))
            for uri, text in self.referenced.items()
        )
        registry = Registry[Any]().with_resources(resources) if self.referenced else None
        return Grammar.from_json_schema(
            self.narrowed or self.schema,
            registry=registry,
            base_uri=self.base_uri,
            strict=False,
            additional_properties=self.is_open,
            property_order="declared",
        )

    def layout(self, optional: tuple[str, ...]) -> Layout:
        schema = _schema(self.columns_schema or self.schema)
        return Layout(self.columns, schema, is_open=self.is_open, optional=optional, unlisted=self.unlisted)

    @property
    def reading(self) -> InputOptions:
        return InputOptions(format=self.input_format, encoding=self.encoding, sheet=self.sheet)

    def places_of(self, source: str, output: Path) -> Iterator[Path]:
        """Where a record's file may be by now: it may have moved with the output, or have stayed."""
        with suppress(ValueError):  # Windows has no relative path to another drive.
            yield output.parent / os.path.relpath(self.folder, self.output_folder) / source
        yield from (Path(self.folder, source), Path(source))


def schema_text(schema: Any) -> str:
    def exact(part: Any) -> Any:
        match part:
            case dict():
                return {str(key): exact(item) for key, item in part.items()}
            case list() | tuple():
                return list(map(exact, part))
            case Decimal():
                return exact_json.Number(str(part))
        return part if isinstance(part, str | int | float | None) else str(part)

    return exact_json.dumps(exact(schema))


def _schema(text: str) -> Any:
    return json.loads(text, parse_float=read_decimal)


def _referenced(grammar: Grammar, schema: str) -> tuple[str, dict[str, str]]:
    """The base URI, and the documents that compiling asks the registry for."""
    origin = origin_of(grammar)
    assert origin
    documents = origin.documents()
    if (registry := documents.registry) is None or not re.search(r'"\$(ref|dynamicRef)": "(?!#)', schema):
        return "", {}
    found = {}

    def retrieve(uri: str) -> Resource[Any]:
        resource: Resource[Any] = registry.crawl().get_or_retrieve(uri).value
        found[uri] = schema_text(resource.contents)
        return resource

    recording = Registry[Any](retrieve=retrieve)  # type: ignore[call-arg]  # attrs renames the field `_retrieve`.
    Grammar.from_json_schema(schema, registry=recording, base_uri=documents.base_uri, strict=False)
    return documents.base_uri, found
