"""The options that name a constraint, shared by every command that takes one."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from structgen.cli import constraint_sources
from structgen.cli.constraint_sources import ConstraintSource
from structgen.cli.declaring import completing, given, option
from structgen.constraints import bundled
from structgen.constraints.grammar import Grammar
from structgen.constraints.schema.options import PropertyOrder, Whitespace
from structgen.errors import OptionError

# Each field that names a constraint, with its flag and its reader.
_SOURCES = {
    "json_schema": ("--json-schema", constraint_sources.read_schema),
    "python_type": ("--type", constraint_sources.read_type),
    "regex": ("--regex", constraint_sources.read_regex),
    "grammar": ("--grammar", constraint_sources.read_gbnf),
    "lark": ("--lark", constraint_sources.read_lark),
    "builtin": ("--builtin", constraint_sources.read_builtin),
}
_FLAGS = ", ".join(flag for flag, _ in _SOURCES.values())
_SUFFIXES = {".json": "json_schema", ".yaml": "json_schema", ".yml": "json_schema", ".gbnf": "grammar", ".lark": "lark"}


WHITESPACE_HELP = "The layout of JSON: compact, spaced, flexible, any or auto."
Source = Annotated[
    str | None,
    typer.Argument(
        metavar="CONSTRAINT",
        help="A .json, .yaml, .gbnf or .lark file, inline JSON, or a bundled name. Or use an option below.",
        autocompletion=completing(bundled.names()),
    ),
]


_BUNDLED = {name: bundled.load(name)[0] for name in bundled.names()}


def _bundled(syntax: str) -> str:
    return ", ".join(name for name, its_syntax in _BUNDLED.items() if its_syntax == syntax)


@dataclass(frozen=True)
class ConstraintFlags:
    """What the user wrote. Each field is one option, and is `None` unless it was given."""

    json_schema: Annotated[
        str | None,
        option(
            "--json-schema",
            "--json-schema-file",
            "-j",
            metavar="FILE|JSON",
            help="A JSON Schema, in a JSON or YAML file or inline.",
        ),
    ] = None
    python_type: Annotated[
        str | None, option("--type", metavar="MODULE:NAME", help="A Python type, such as models.py:Person.")
    ] = None
    regex: Annotated[str | None, option(metavar="PATTERN", help="A Python regex that the whole text matches.")] = None
    grammar: Annotated[
        str | None, option("--grammar", "--grammar-file", metavar="FILE|GBNF", help="GBNF, in a file or inline.")
    ] = None
    lark: Annotated[str | None, option(metavar="FILE|LARK", help="A Lark grammar, in a file or inline.")] = None
    builtin: Annotated[
        str | None,
        option(
            metavar="NAME",
            help=f"A bundled schema ({_bundled('schema')}) or grammar ({_bundled('gbnf')}).",
            names=bundled.names(),
        ),
    ] = None
    start: Annotated[
        str | None, option(metavar="RULE", help="The first rule.", default="root in GBNF, and start in Lark")
    ] = None
    whitespace: Annotated[Whitespace | None, option(metavar="STYLE", help=WHITESPACE_HELP, default="flexible")] = None
    property_order: Annotated[
        PropertyOrder | None, option(metavar="ORDER", help="The order of keys: declared or any.", default="declared")
    ] = None
    additional_properties: Annotated[
        bool | None, option(help="Allow keys that a schema does not list.", default=False)
    ] = None
    max_digits: Annotated[
        int | None, option(metavar="N", help="The longest run of digits, or 0 for no limit.", default=15, min=0)
    ] = None
    strict: Annotated[bool | None, option(help="Refuse keywords that a grammar cannot enforce.", default=True)] = None

    @property
    def is_named(self) -> bool:
        return not given(self).keys().isdisjoint(_SOURCES)

    def load(self, **defaults: Any) -> Grammar | None:
        """The grammar, or `None` if no option is given. `defaults` are the command's own for the schema options."""
        return self.read().compile(**defaults) if given(self) else None

    def read(self, source: str | None = None) -> ConstraintSource:
        """The one constraint that the options, or else the argument `source`, name."""
        named = [(kind, value) for kind, value in given(self).items() if kind in _SOURCES]
        match named + ([] if source is None else [(_kind_of(source), source)]):
            case []:
                raise OptionError(f"Name a constraint, with one of {_FLAGS}.")
            case [(kind, value)]:
                document = _SOURCES[kind][1](value)
                return dataclasses.replace(document, settings=self._settings(document))
            case several:
                raise OptionError(f"Name one constraint, not {' and '.join(_SOURCES[kind][0] for kind, _ in several)}.")

    def _settings(self, document: ConstraintSource) -> dict[str, Any]:
        """The further options that were given, as the constructors of `Grammar` take them."""
        settings = {name: value for name, value in given(self).items() if name not in _SOURCES}
        if not document.has_schema and (misplaced := settings.keys() - {"strict", "start"}):
            raise OptionError(f"--{min(misplaced).replace('_', '-')} applies only to schemas and types.")
        if "start" in settings and document.syntax not in ("gbnf", "lark"):
            raise OptionError("--start applies only to GBNF and Lark.")
        return settings | ({"max_digits": None} if self.max_digits == 0 else {})


def _kind_of(source: str) -> str:
    if source.lstrip().startswith("{"):
        return "json_schema"
    if kind := _SUFFIXES.get(Path(source).suffix.lower()):
        return kind
    if source in bundled.names():
        return "builtin"
    raise OptionError(
        f"{source} is not a {', '.join(_SUFFIXES)} file, nor one of the bundled names: {', '.join(bundled.names())}.\n"
        f"Say what it is with one of {_FLAGS}."
    )
