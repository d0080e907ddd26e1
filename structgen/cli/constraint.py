"""The options that name a constraint, shared by every command that takes one."""

from __future__ import annotations

import dataclasses
import glob
from pathlib import Path
from typing import Annotated, Any

import typer

from structgen.cli.constraint_sources import ConstraintSource, as_it_says, read_source
from structgen.cli.declaring import Flags, integer, option
from structgen.constraints import bundled
from structgen.constraints.grammar import Grammar
from structgen.constraints.schema.options import PropertyOrder, Whitespace
from structgen.errors import OptionError

# Each field that names a constraint, with its flag.
_SOURCES = {
    "json_schema": "--json-schema",
    "python_type": "--type",
    "regex": "--regex",
    "grammar": "--grammar",
    "lark": "--lark",
    "structural_tag": "--structural-tag",
    "builtin": "--builtin",
}
_FLAGS = ", ".join(_SOURCES.values())
_SUFFIXES = dict.fromkeys([".json", ".yaml", ".yml"], "--json-schema") | {".gbnf": "--grammar", ".lark": "--lark"}
_BUNDLED = {name: bundled.load(name)[0] for name in bundled.names()}

WHITESPACE_HELP = "The layout of JSON: compact, spaced, flexible, any or auto."


def bundled_names(incomplete: str) -> list[str]:
    """A shell completes files only if it is offered nothing else, and the user's own files come first."""
    return [] if glob.glob(glob.escape(incomplete) + "*") else bundled.names()


Source = Annotated[
    str | None,
    typer.Argument(
        metavar="CONSTRAINT",
        help="A .json, .yaml, .gbnf or .lark file, inline JSON, or a bundled name. Or use an option below.",
        autocompletion=bundled_names,
    ),
]


def _bundled(syntax: str) -> str:
    return ", ".join(name for name, its_syntax in _BUNDLED.items() if its_syntax == syntax)


class ConstraintFlags(Flags):
    json_schema: str | None = option(
        "A JSON Schema, in a JSON or YAML file or inline. $ref may name files in or below its folder.",
        "--json-schema",
        "--json-schema-file",
        "-j",
        metavar="FILE|JSON",
    )
    python_type: str | None = option(
        "A Python type, such as models.py:Person. The module's code is run.", "--type", metavar="MODULE:NAME"
    )
    regex: str | None = option("A Python regex that the whole text matches.", metavar="PATTERN")
    grammar: str | None = option("GBNF, in a file or inline.", "--grammar", "--grammar-file", metavar="FILE|GBNF")
    lark: str | None = option("A Lark grammar, in a file or inline.", metavar="FILE|LARK")
    structural_tag: str | None = option("A structural tag, in a JSON or YAML file or inline.", metavar="FILE|JSON")
    builtin: str | None = option(
        f"A bundled schema ({_bundled('schema')}) or grammar ({_bundled('gbnf')}).",
        names=bundled.names(),
        metavar="NAME",
    )
    start: str | None = option("The first rule.", default="root in GBNF, and start in Lark", metavar="RULE")
    whitespace: Whitespace | None = option(WHITESPACE_HELP, default="flexible", metavar="STYLE")
    property_order: PropertyOrder | None = option(
        "The order of keys: declared or any.", default="declared", metavar="ORDER"
    )
    additional_properties: bool | None = option("Allow keys that a schema does not list.", default=False)
    max_digits: int | None = integer("The longest run of digits, or 0 for no limit.", default=15, min=0)
    strict: bool | None = option("Refuse keywords that a grammar cannot enforce.", default=True)

    @property
    def is_named(self) -> bool:
        return not self.given().keys().isdisjoint(_SOURCES)

    def load(self, **defaults: Any) -> Grammar | None:
        """The grammar, or `None` if no option is given. `defaults` are the command's own for the schema options."""
        return self.read().compile(**defaults) if self.given() else None

    def read(self, source: str | None = None) -> ConstraintSource:
        """The one constraint that the options, or else the argument `source`, name."""
        named = [(_SOURCES[name], value) for name, value in self.given().items() if name in _SOURCES]
        match named + ([] if source is None else [(_flag_for(source), source)]):
            case []:
                raise OptionError(f"Name a constraint, with one of {_FLAGS}.")
            case [(flag, value)]:
                document = read_source(flag, value)
                if not named:
                    document = as_it_says(document)
                return dataclasses.replace(document, settings=self._settings(document))
            case several:
                raise OptionError(f"Name one constraint, not {' and '.join(flag for flag, _ in several)}.")

    def _settings(self, document: ConstraintSource) -> dict[str, Any]:
        """The further options that were given, as the constructors of `Grammar` take them."""
        settings = {name: value for name, value in self.given().items() if name not in _SOURCES}
        if not document.has_schema:
            settings.pop("strict", None)  # Masks enforce all of any other constraint.
            if misplaced := settings.keys() - {"start"}:
                raise OptionError(f"--{min(misplaced).replace('_', '-')} applies only to schemas and types.")
        if "start" in settings and document.syntax not in ("gbnf", "lark"):
            raise OptionError("--start applies only to GBNF and Lark.")
        return settings | ({"max_digits": None} if self.max_digits == 0 else {})


def _flag_for(source: str) -> str:
    if source.lstrip().startswith("{"):
        return "--json-schema"
    if flag := _SUFFIXES.get(Path(source).suffix.lower()):
        return flag
    if source in bundled.names():
        return "--builtin"
    raise OptionError(
        f"{source} is not a {', '.join(_SUFFIXES)} file, nor one of the bundled names: {', '.join(bundled.names())}.\n"
        f"Say what it is with one of {_FLAGS}."
    )
