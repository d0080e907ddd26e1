"""The options that name a constraint, shared by every command that takes one."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import importlib.util
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, Literal

import typer

from structgen import bundled
from structgen.cli.flags import takes
from structgen.cli.schema_files import parse_schema
from structgen.cli.schema_folder import SchemaFolder
from structgen.cli.text_files import STANDARD_INPUT, display_name, read_text
from structgen.errors import GrammarError, InputError, OptionError, SchemaError
from structgen.grammar import Grammar


class Whitespace(StrEnum):
    compact = "compact"
    spaced = "spaced"
    flexible = "flexible"
    any = "any"
    auto = "auto"


class PropertyOrder(StrEnum):
    declared = "declared"
    any = "any"


def _source(*flags: str, metavar: str, help: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=help, rich_help_panel="Constraint", show_default=False)


def _setting(flag: str, help: str, **more: Any) -> Any:
    return typer.Option(flag, help=help, rich_help_panel="Schema options", show_default=False, **more)


Source = Annotated[
    str | None,
    typer.Argument(
        metavar="[CONSTRAINT]", help="A .json, .yaml, .gbnf or .lark file, or a bundled name.", show_default=False
    ),
]

_FLAGS = {
    "json_schema": "--json-schema",
    "python_type": "--type",
    "regex": "--regex",
    "grammar": "--grammar",
    "lark": "--lark",
    "builtin": "--builtin",
}
_SUFFIXES = {".json": "json_schema", ".yaml": "json_schema", ".yml": "json_schema", ".gbnf": "grammar", ".lark": "lark"}
_SETTINGS = ("whitespace", "property_order", "additional_properties", "max_digits", "strict")


@dataclass(frozen=True)
class Constraint:
    """What the user wrote. Each field is one option, and is `None` unless it was given."""

    json_schema: Annotated[
        str | None,
        _source("--json-schema", "-j", metavar="FILE|JSON", help="A JSON Schema: a JSON or YAML file, or inline JSON."),
    ] = None
    python_type: Annotated[
        str | None, _source("--type", metavar="MODULE:NAME", help="A Python type, such as a Pydantic model.")
    ] = None
    regex: Annotated[
        str | None, _source("--regex", metavar="PATTERN", help="A Python regex that the whole text matches.")
    ] = None
    grammar: Annotated[
        str | None, _source("--grammar", "--grammar-file", metavar="FILE|GBNF", help="A GBNF file, or inline GBNF.")
    ] = None
    lark: Annotated[str | None, _source("--lark", metavar="FILE|LARK", help="A Lark file, or inline Lark.")] = None
    builtin: Annotated[
        str | None, _source("--builtin", metavar="NAME", help=f"A bundled one: {', '.join(bundled.names())}.")
    ] = None
    whitespace: Annotated[
        Whitespace | None, _setting("--whitespace", "compact, spaced, flexible, any or auto.", metavar="STYLE")
    ] = None
    property_order: Annotated[
        PropertyOrder | None, _setting("--property-order", "declared or any.", metavar="ORDER")
    ] = None
    additional_properties: Annotated[
        bool | None,
        _setting("--additional-properties/--no-additional-properties", "Allow keys that a schema does not list."),
    ] = None
    max_digits: Annotated[
        int | None, _setting("--max-digits", "The longest run of digits, or 0 for no limit.", min=0, metavar="N")
    ] = None
    strict: Annotated[
        bool | None, _setting("--strict/--no-strict", "Refuse keywords that a grammar cannot enforce.")
    ] = None

    def load(self, **defaults: Any) -> Grammar | None:
        """The grammar, or `None` if none is named. `defaults` are the command's own for the schema options."""
        return self.read().compile(**defaults) if self._given() or self.settings else None

    def read(self, source: str | None = None) -> Document:
        """The one constraint that the options, or else the argument `source`, name."""
        given = self._given() + ([(_kind_of(source), source)] if source is not None else [])
        if not given:
            raise OptionError(f"Name a constraint, with one of {', '.join(_FLAGS.values())}.")
        if len(given) > 1:
            raise OptionError(f"Name one constraint, not {' and '.join(_FLAGS[kind] for kind, _ in given)}.")
        document = _read(*given[0])
        if document.syntax not in ("schema", "type") and (misplaced := self.settings.keys() - {"strict"}):
            raise OptionError(f"--{min(misplaced).replace('_', '-')} applies only to schemas and types.")
        return dataclasses.replace(document, settings=self.settings)

    @property
    def is_named(self) -> bool:
        return bool(self._given())

    @property
    def settings(self) -> dict[str, Any]:
        """The schema options that were given, as `Grammar.from_json_schema` takes them."""
        given = {name: value for name in _SETTINGS if (value := getattr(self, name)) is not None}
        plain = {name: value.value if isinstance(value, StrEnum) else value for name, value in given.items()}
        return plain | ({"max_digits": None} if self.max_digits == 0 else {})

    def _given(self) -> list[tuple[str, str]]:
        return [(kind, value) for kind in _FLAGS if (value := getattr(self, kind)) is not None]


@dataclass(frozen=True)
class Document:
    """A constraint that has been read but not compiled. `name` is what errors call it."""

    name: str
    syntax: Literal["schema", "type", "regex", "gbnf", "lark"]
    content: Any
    folder: SchemaFolder | None = None
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)

    def options(self, **defaults: Any) -> dict[str, Any]:
        references = {"registry": self.folder.registry, "base_uri": self.folder.base_uri} if self.folder else {}
        return defaults | self.settings | references

    def compile(self, **defaults: Any) -> Grammar:
        with self.naming_errors(), warnings.catch_warnings(record=True) as caught:
            grammar = self._compile(self.options(**defaults))
        for warning in caught:
            print(f"warning: {self.name}: {warning.message}", file=sys.stderr)
        return grammar

    def _compile(self, options: dict[str, Any]) -> Grammar:
        match self.syntax:
            case "schema":
                return Grammar.from_json_schema(self.content, **options)
            case "type":
                return Grammar.from_type(self.content, **options)
            case "regex":
                return Grammar.from_regex(self.content)
            case "gbnf":
                return Grammar.from_gbnf(self.content)
            case "lark":
                return Grammar.from_lark(self.content)

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        """Make the library's errors name this document, and speak of flags in place of arguments."""
        try:
            yield
        except GrammarError as error:
            message = f"{self.name}{' ' if isinstance(error, SchemaError) else ': '}{error}"
            if self.folder and self.folder.failure and str(self.folder.failure) not in message:
                message += f"\n{self.folder.failure}"
            error.args = (message.replace("strict=False", "--no-strict"),)
            raise


takes_constraint = takes("constraint", Constraint)


def _kind_of(source: str) -> str:
    if source.lstrip().startswith("{"):
        return "json_schema"
    if kind := _SUFFIXES.get(Path(source).suffix.lower()):
        return kind
    if source in bundled.names():
        return "builtin"
    raise OptionError(
        f"{source} is not a {', '.join(_SUFFIXES)} file, nor one of the bundled names: {', '.join(bundled.names())}.\n"
        f"Say what it is with one of {', '.join(_FLAGS.values())}."
    )


def _read(kind: str, value: str) -> Document:
    flag = _FLAGS[kind]
    match kind:
        case "json_schema":
            return _schema(value)
        case "python_type":
            return Document(value, "type", _import_type(value))
        case "regex":
            return Document(flag, "regex", value)
        case "builtin":
            form, text = bundled.load(value)
            return Document(value, form, parse_schema(text, f"{value}.json") if form == "schema" else text)
    syntax: Literal["gbnf", "lark"] = "gbnf" if kind == "grammar" else "lark"
    mark = "::=" if syntax == "gbnf" else ":"
    if mark in value and not os.path.exists(value) and not value.lower().endswith(f".{syntax}"):
        return Document(flag, syntax, value)
    return Document(display_name(value), syntax, read_text(value))


def _schema(value: str) -> Document:
    if not os.path.exists(value) and (value.lstrip().startswith(("{", "[")) or value in ("true", "false")):
        return Document("--json-schema", "schema", parse_schema(value, "--json-schema"))
    schema = parse_schema(read_text(value), display_name(value))
    if isinstance(schema, str):  # YAML reads any prose as a string, which the compiler would take for JSON text.
        raise InputError(f"{display_name(value)} holds a string, not a schema.")
    is_file = value != STANDARD_INPUT and os.path.isfile(value)
    return Document(display_name(value), "schema", schema, SchemaFolder(Path(value), schema) if is_file else None)


def _import_type(reference: str) -> Any:
    """What `package.module:Name` or `path/to/file.py:Name` names. Modules are sought in the current folder too."""
    module, _, name = reference.rpartition(":")
    if not module or not name:
        raise OptionError(f"--type takes MODULE:NAME, such as models:Person, not {reference}.")
    file = Path(module).absolute() if module.endswith(".py") else None
    sys.path.insert(0, str(file.parent if file else Path.cwd()))
    try:
        imported = _import_file(file) if file else importlib.import_module(module)
        return functools.reduce(getattr, name.split("."), imported)
    except (Exception, SystemExit) as error:  # Importing runs the user's code, which may raise anything.
        raise InputError(f"{reference}: {type(error).__name__}: {error}") from error


def _import_file(path: Path) -> ModuleType:
    """That very file, even if another module has its name, as one has that of `types.py`."""
    name = f"{path.stem} at {path}" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    # Pydantic looks a module up by name to resolve its forward references.
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
