"""A constraint that has been read, from a file, the command line or a module, but not yet compiled."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from structgen.cli.exits import warn
from structgen.cli.schema_files import parse_schema
from structgen.cli.schema_folder import SchemaFolder
from structgen.cli.text_files import STANDARD_INPUT, display_name, read_text
from structgen.constraints import bundled
from structgen.constraints.grammar import COMPILERS, Grammar
from structgen.constraints.schema.options import FOR_WRITING
from structgen.constraints.tags import is_structural_tag
from structgen.errors import GrammarError, InputError, OptionError, SchemaError, reframed


@dataclass(frozen=True)
class ConstraintSource:
    """`name` is what errors call it, and `settings` are the options that the user gave for its kind of constraint."""

    name: str
    syntax: Literal["schema", "type", "regex", "gbnf", "lark", "structural_tag"]
    content: Any
    folder: SchemaFolder | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def has_schema(self) -> bool:
        return self.syntax in ("schema", "type", "structural_tag")

    def compile(self, **defaults: Any) -> Grammar:
        """`defaults` are the command's own for the schema options."""
        options = {**FOR_WRITING, **defaults, **self.settings} if self.has_schema else self.settings
        if self.folder:
            options |= {"registry": self.folder.registry, "base_uri": self.folder.base_uri}
        with self.naming_errors(), warnings.catch_warnings(record=True) as caught:
            grammar = COMPILERS[self.syntax](self.content, **options)
        for warning in caught:
            warn(f"{self.name}: {warning.message}")
        return grammar

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        """Makes the library's errors name this source."""
        try:
            yield
        except GrammarError as error:
            cause = ["\n", self.folder.failure] if self.folder and self.folder.failure else []
            reframed(error, self.name, " " if isinstance(error, SchemaError) else ": ", after=cause)
            raise


def read_source(flag: str, value: str) -> ConstraintSource:
    match flag:
        case "--json-schema":
            return _read_schema(value)
        case "--structural-tag":
            name, tag = _read_json(flag, value, "structural tag")
            return ConstraintSource(name, "structural_tag", tag)
        case "--type":
            return _read_type(value)
        case "--regex":
            return ConstraintSource(flag, "regex", value)
        case "--builtin":
            form, text = bundled.load(value)
            return ConstraintSource(value, form, parse_schema(text, f"{value}.json") if form == "schema" else text)
        case "--lark":
            return _read_grammar(flag, value, "lark", mark=":")
    return _read_grammar(flag, value, "gbnf", mark="::=")


def as_it_says(source: ConstraintSource) -> ConstraintSource:
    """For JSON that no option has named the kind of. It is a schema, unless it has the outline of a structural tag."""
    if is_structural_tag(source.content):
        name = "--structural-tag" if source.name == "--json-schema" else source.name
        return ConstraintSource(name, "structural_tag", source.content)
    return source


def _read_grammar(flag: str, value: str, syntax: Literal["gbnf", "lark"], *, mark: str) -> ConstraintSource:
    if mark in value and not os.path.exists(value) and not value.lower().endswith(f".{syntax}"):
        return ConstraintSource(flag, syntax, value)
    return ConstraintSource(display_name(value), syntax, read_text(value))


def _read_schema(value: str) -> ConstraintSource:
    name, schema = _read_json("--json-schema", value, "schema")
    folder = SchemaFolder(Path(value), schema) if value != STANDARD_INPUT and os.path.isfile(value) else None
    return ConstraintSource(name, "schema", schema, folder)


def _read_json(flag: str, value: str, noun: str) -> tuple[str, Any]:
    """What errors call `value`, and what it holds, inline or in a file."""
    if not os.path.exists(value) and (value.lstrip().startswith(("{", "[")) or value in ("true", "false")):
        return flag, parse_schema(value, flag)
    content = parse_schema(read_text(value), name := display_name(value))
    if isinstance(content, str):  # YAML reads any prose as a string, which the compiler would take for JSON text.
        raise InputError(f"{name} holds a string, not a {noun}.")
    return name, content


def _read_type(reference: str) -> ConstraintSource:
    """What `package.module:Name` or `path/to/file.py:Name` names. Modules are sought in the current folder too."""
    module, _, name = reference.rpartition(":")
    if not module or not name:
        raise OptionError(f"--type takes MODULE:NAME, such as models:Person, not {reference}.")
    file = Path(module).absolute() if module.endswith(".py") else None
    sys.path.insert(0, str(file.parent if file else Path.cwd()))
    try:
        imported = _import_file(file) if file else importlib.import_module(module)
        return ConstraintSource(reference, "type", functools.reduce(getattr, name.split("."), imported))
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
