"""`Grammar`: every kind of constraint, behind one immutable object."""

from __future__ import annotations

import json
import pickle
import re
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Unpack

from structgen import bundled
from structgen.errors import GrammarError, GrammarSyntaxError, InvalidOutputError, OptionError
from structgen.ir import Node
from structgen.kernel import Program
from structgen.mismatch import Mismatch, find_mismatch
from structgen.runtime import llama_grammar
from structgen.schema import Schema, SchemaOptions, Unenforced, compile_schema, snapshot
from structgen.schema.options import Settings
from structgen.schema.python_types import PythonType
from structgen.schema.scopes import Documents
from structgen.schema.shapes.numbers import read_decimal
from structgen.schema.validation import SchemaValidator
from structgen.schema.verbatim import Template
from structgen.syntax.gbnf import read_gbnf, write_gbnf
from structgen.syntax.lark import read_lark
from structgen.syntax.regex import read_regex

if TYPE_CHECKING:
    from referencing import Registry


class Grammar:
    """A set of texts. It is immutable, picklable and safe to share between threads, and it needs no model."""

    def __init__(self, root: Node) -> None:
        """From a node of `structgen.ir`. Most callers want one of the `from_` constructors."""
        self._root = root
        self._program = Program(root)

    @staticmethod
    def from_json_schema(
        schema: Schema | str,
        *,
        registry: Registry[Any] | None = None,
        base_uri: str = "",
        **options: Unpack[SchemaOptions],
    ) -> Grammar:
        """The JSON texts that satisfy `schema`, which is a dict, a bool or JSON text.

        `$ref` reaches other documents only through `registry`, and `base_uri` says where `schema` stands among them.
        The options and their defaults are `whitespace="flexible"`, `additional_properties=False`,
        `property_order="declared"`, `max_digits=15` and `strict=True`; see `SchemaOptions`.
        """
        return _SchemaGrammar(schema, registry, base_uri, options)

    @staticmethod
    def from_type(type: Any, **options: Unpack[SchemaOptions]) -> Grammar:
        """The JSON texts that Pydantic reads as `type`, which is anything that its `TypeAdapter` takes."""
        return _TypeGrammar(type, options)

    @staticmethod
    def from_regex(pattern: str | re.Pattern[str], flags: int = 0) -> Grammar:
        """The texts that `re.fullmatch` accepts."""
        return _TextGrammar(read_regex, pattern, flags)

    @staticmethod
    def from_gbnf(text: str, start: str = "root") -> Grammar:
        return _TextGrammar(read_gbnf, text, start)

    @staticmethod
    def from_lark(text: str, start: str = "start") -> Grammar:
        return _TextGrammar(read_lark, text, start)

    @staticmethod
    def builtin(name: str) -> Grammar:
        """One of the bundled grammars or schemas, such as `"json"` or `"invoice"`."""
        kind, text = bundled.load(name)
        return Grammar.from_gbnf(text) if kind == "gbnf" else Grammar.from_json_schema(text)

    @property
    def root(self) -> Node:
        return self._root

    @property
    def program(self) -> Program:
        """The kernel's copy of `root`."""
        return self._program

    @property
    def schema(self) -> Schema | None:
        """The JSON Schema that this grammar came from, if any."""
        return None

    @property
    def annotation(self) -> Any:
        """The Python type that this grammar came from, if any."""
        return None

    @property
    def unenforced(self) -> tuple[Unenforced, ...]:
        """The keywords that masks leave to `parse`. There are none unless `strict=False` was given."""
        return ()

    def to_gbnf(self) -> str:
        """GBNF that stock llama.cpp loads."""
        return write_gbnf(self._root)

    def to_llama_grammar(self) -> Any:
        """`to_gbnf()` as a `llama_cpp.LlamaGrammar`, for the `grammar` argument of a `Llama`."""
        return llama_grammar(self.to_gbnf())

    def matches(self, text: str) -> bool:
        """Whether the masks would let the whole of `text` through."""
        return self._program.matches(text)

    def check(self, text: str) -> Mismatch | None:
        """Where `text` goes wrong and what was expected there, or `None` if it matches."""
        return find_mismatch(self._program, text)

    def parse(self, text: str) -> Any:
        """The validated value of a finished text: an object for a type, JSON for a schema, and otherwise the text.

        Raises `InvalidOutputError` if it is not valid. A grammar that names tokens cannot tell from the text alone.
        """
        if not self._program.names_tokens and (mismatch := self.check(text)):
            raise InvalidOutputError(str(mismatch), text)
        return text

    def __reduce__(self) -> tuple[Any, ...]:
        return Grammar, (self._root,)


class _TextGrammar(Grammar):
    def __init__(self, read: Callable[..., Node], *source: Any) -> None:
        super().__init__(read(*source))
        self._source = (read, *source)
        if not self._program.names_tokens and self._program.is_empty:
            raise GrammarSyntaxError("no text matches this", getattr(source[0], "pattern", source[0]), 0)

    def __reduce__(self) -> tuple[Any, ...]:
        # The source is smaller than the nodes, and never too deep to pickle.
        return _TextGrammar, self._source


class _SchemaGrammar(Grammar):
    def __init__(
        self, schema: Schema | str, registry: Registry[Any] | None, base_uri: str, options: SchemaOptions
    ) -> None:
        schema = _read_json(schema) if isinstance(schema, str) else schema
        self._root, self._program, self._unenforced = compile_schema(schema, registry, base_uri, options)
        # The caller may go on to change their dict.
        self._snapshot = self._masked = snapshot(schema)
        self._registry, self._base_uri, self._options = registry, base_uri, options

    @property
    def schema(self) -> Schema:
        schema: Schema = pickle.loads(self._snapshot)
        return schema

    @property
    def unenforced(self) -> tuple[Unenforced, ...]:
        return self._unenforced

    def parse(self, text: str) -> Any:
        return self._validator.parse(text)

    @cached_property
    def _validator(self) -> SchemaValidator:
        return SchemaValidator(self.schema, registry=self._registry, base_uri=self._base_uri)

    def __reduce__(self) -> tuple[Any, ...]:
        return _SchemaGrammar, (self.schema, self._registry, self._base_uri, self._options)


class _TypeGrammar(_SchemaGrammar):
    def __init__(self, annotation: Any, options: SchemaOptions) -> None:
        self._annotation, self._type = annotation, PythonType(annotation)
        super().__init__(self._type.narrowed, None, "", options)
        self._snapshot = snapshot(self._type.schema)
        self.depends_on_clock = self._type.depends_on_clock

    @property
    def annotation(self) -> Any:
        return self._annotation

    def parse(self, text: str) -> Any:
        return self._type.parse(text)

    def __reduce__(self) -> tuple[Any, ...]:
        return _TypeGrammar, (self._annotation, self._options)


class _NarrowedGrammar(Grammar):
    def __init__(self, whole: Grammar, root: Node) -> None:
        super().__init__(root)
        self._whole = whole

    @property
    def schema(self) -> Schema | None:
        return self._whole.schema

    @property
    def annotation(self) -> Any:
        return self._whole.annotation

    @property
    def unenforced(self) -> tuple[Unenforced, ...]:
        return self._whole.unenforced

    def parse(self, text: str) -> Any:
        return self._whole.parse(text)

    def __reduce__(self) -> tuple[Any, ...]:
        return _NarrowedGrammar, (self._whole, self._root)


def narrowed(grammar: Grammar, root: Node) -> Grammar:
    """A grammar that allows only `root`, and describes, validates and parses as `grammar` does."""
    return _NarrowedGrammar(grammar, root)


@lru_cache(maxsize=64)
def verbatim_template(grammar: Grammar, everywhere: bool) -> Template:
    """The grammar of a type or a schema again, with blanks. It is spaced as `json.dumps`, so more of it is forced."""
    if not isinstance(grammar, _SchemaGrammar):
        raise OptionError("Extraction needs a type or a JSON Schema, since a regex or a grammar has no fields.")
    documents = Documents(pickle.loads(grammar._masked), grammar._registry, grammar._base_uri)
    return Template(documents, Settings.of(grammar._options | {"whitespace": "spaced"}), everywhere)


def _read_json(text: str) -> Schema:
    try:
        schema: Schema = json.loads(text, parse_float=read_decimal)
    except json.JSONDecodeError as error:
        raise GrammarSyntaxError(f"the schema is not JSON: {error.msg}", text, error.pos) from None
    except (ValueError, RecursionError) as error:
        raise GrammarError(f"The schema cannot be read as JSON: {error}") from None
    return schema


def compile_output(output: Any, **options: Unpack[SchemaOptions]) -> Grammar:
    """The grammar of a type, a JSON Schema, a `re.Pattern` or a `Grammar`, leaving to `parse` what masks cannot do.

    The 64 most recent are kept, with all that their matchers have learnt.
    """
    if isinstance(output, Grammar):
        return output
    if isinstance(output, str | bytes):
        raise OptionError("A string is ambiguous as an output. Pass re.compile(...), a dict or a Grammar.")
    options.setdefault("strict", False)
    if isinstance(output, Mapping | bool):
        return _remembered(_from_snapshot, snapshot(output), "", **options)
    if isinstance(output, re.Pattern):
        return _remembered(Grammar.from_regex, output, "")
    try:
        hash(output)
    except TypeError:
        return Grammar.from_type(output, **options)
    # Unions and literals that differ only in order are equal, but their schemas are not.
    grammar = _remembered(Grammar.from_type, output, repr(output), **options)
    is_stale = isinstance(grammar, _TypeGrammar) and grammar.depends_on_clock
    return Grammar.from_type(output, **options) if is_stale else grammar


def _from_snapshot(schema: bytes, **options: Any) -> Grammar:
    return Grammar.from_json_schema(pickle.loads(schema), **options)


@lru_cache(maxsize=64)
def _remembered(build: Callable[..., Grammar], source: Any, spelling: str, **options: Any) -> Grammar:
    return build(source, **options)
