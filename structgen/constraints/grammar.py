"""`Grammar`: every kind of constraint, behind one immutable object.

Its nodes and its program are no part of the interface. The rest of the package reaches them by the functions below it.
"""

from __future__ import annotations

import pickle
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Never, Unpack
from weakref import WeakKeyDictionary

from structgen._internal.arguments import check_type
from structgen._internal.engines import engine_module
from structgen.constraints import bundled
from structgen.constraints.ir import Node
from structgen.constraints.ir.binding import TokenNames, bind, is_bindable
from structgen.constraints.kernel import Program
from structgen.constraints.mismatch import Mismatch, find_mismatch
from structgen.constraints.respelling import check_json
from structgen.constraints.schema.compiler import compile_documents, compile_schema
from structgen.constraints.schema.explanation import Explanation, explain
from structgen.constraints.schema.options import SchemaOptions, SchemaSettings
from structgen.constraints.schema.origins import SchemaOrigin, TypeOrigin, snapshot
from structgen.constraints.schema.reading import Schema, Unenforced
from structgen.constraints.schema.scopes import Documents
from structgen.constraints.schema.text import read_schema
from structgen.constraints.syntax.gbnf import left_out, read_gbnf, write_gbnf
from structgen.constraints.syntax.lark import read_lark
from structgen.constraints.syntax.regex import read_regex
from structgen.constraints.tags import Regions, compile_tag, read_tag
from structgen.errors import GrammarSyntaxError, InvalidOutputError, OptionError

if TYPE_CHECKING:
    from referencing import Registry


class Grammar:
    """A set of texts, made by `builtin` or one of the `from_` methods.

    It is immutable, picklable and safe to share between threads, and it needs no model.
    """

    _program: Program
    _origin: SchemaOrigin | None
    _unenforced: tuple[Unenforced, ...]
    _regions: Regions | None
    # The program for each vocabulary, if that makes a difference.
    _bound: WeakKeyDictionary[TokenNames, Program] | None = None
    # The grammar to write with in its place, once that has been asked for.
    _writing: Grammar | None = None
    # The call that compiles it again. A source is smaller than its nodes, and never too deep to pickle.
    _reduced: tuple[Callable[..., Grammar], tuple[Any, ...]] | None = None

    def __init__(self, *_: Never) -> None:
        raise OptionError(
            "Make a Grammar with from_json_schema, from_type, from_regex, from_gbnf, from_lark or from_structural_tag."
        )

    @cached_property
    def _root(self) -> Node:
        """A grammar for reading seldom needs its nodes, which would burden the garbage collector, so it drops them."""
        assert self._origin
        return compile_documents(self._origin.documents(), self._origin.settings).root

    @staticmethod
    def from_json_schema(
        schema: Schema | str,
        *,
        registry: Registry[Any] | None = None,
        base_uri: str = "",
        **options: Unpack[SchemaOptions],
    ) -> Grammar:
        """The JSON texts that satisfy `schema`, which is a dict, a bool or JSON text. `SchemaOptions` lists the
        `options`.

        `$ref` never opens a file or a URL. It reaches other documents only through `registry`, a
        `referencing.Registry`, and `base_uri` says where `schema` stands among them.

        >>> Grammar.from_json_schema({"type": "integer", "maximum": 9}).matches("10")
        False
        """
        documents = Documents(read_schema(schema) if isinstance(schema, str) else schema, registry, base_uri)
        settings = SchemaSettings.of(options, documents.root.resource)
        return _from_origin(SchemaOrigin(documents, settings.for_reading(options, takes_point_zero=True)), documents)

    @staticmethod
    def from_type(type: object, **options: Unpack[SchemaOptions]) -> Grammar:
        """The JSON texts that Pydantic reads as `type`, which is anything that its `TypeAdapter` takes.

        `SchemaOptions` lists the `options`.

        >>> Grammar.from_type(list[int]).parse("[1, 2]")
        [1, 2]
        """
        # Pydantic takes longer to import than most schemas take to compile.
        from structgen.constraints.schema.python_types import PythonType

        python_type = PythonType(type)
        settings = SchemaSettings.of(options, python_type.narrowed)
        # To a strict `IntEnum`, 1.0 is no member.
        return _from_origin(TypeOrigin(python_type, settings.for_reading(options, takes_point_zero=False)))

    @staticmethod
    def from_regex(pattern: str | re.Pattern[str], *, flags: int = 0) -> Grammar:
        """The texts that `re.fullmatch` accepts for `pattern`, with the `flags` of the `re` module.

        >>> Grammar.from_regex("yes|no", flags=re.IGNORECASE).matches("Yes")
        True
        """
        return _from_text(read_regex, pattern, flags)

    @staticmethod
    def from_gbnf(text: str, *, start: str = "root") -> Grammar:
        """The texts that the rule `start` matches, in `text`, which is a grammar written in llama.cpp's GBNF.

        >>> grammar = Grammar.from_gbnf('root ::= "yes" | "no"')
        """
        return _from_text(read_gbnf, text, start)

    @staticmethod
    def from_lark(text: str, *, start: str = "start") -> Grammar:
        """The texts that the rule `start` matches, in `text`, which is a grammar written in Lark's syntax.

        >>> grammar = Grammar.from_lark('start: "yes" | "no"')
        """
        return _from_text(read_lark, text, start)

    @staticmethod
    def from_structural_tag(tag: Mapping[str, Any] | str, **options: Unpack[SchemaOptions]) -> Grammar:
        """The texts that a structural `tag` describes, such as free text in which a trigger opens a region of JSON.

        The `tag` is a dict or JSON text, as vLLM and XGrammar take it: with a `format`, or with `structures` and
        `triggers`. The `options` apply to each schema in it, and `SchemaOptions` lists them.

        >>> age = {"begin": "<age>", "schema": {"type": "integer"}, "end": "</age>"}
        >>> grammar = Grammar.from_structural_tag({"structures": [age], "triggers": ["<age"]})
        >>> grammar.matches("She is <age>36</age>."), grammar.matches("She is <age>old</age>.")
        (True, False)
        """
        return _from_tag(snapshot(read_tag(tag)), options)

    @staticmethod
    def builtin(name: str) -> Grammar:
        """The bundled grammar or schema called `name`, such as `"json"` or `"invoice"`.

        >>> Grammar.builtin("json").matches("{}")
        True
        """
        kind, text = bundled.load(name)
        return Grammar.from_gbnf(text) if kind == "gbnf" else Grammar.from_json_schema(text)

    @staticmethod
    def builtin_names() -> list[str]:
        """Every name that `builtin` takes, in alphabetical order.

        >>> "invoice" in Grammar.builtin_names()
        True
        """
        return bundled.names()

    @property
    def schema(self) -> Schema | None:
        """A copy of the JSON Schema that this grammar came from, or of its type's. `None` for any other grammar."""
        return self._origin.schema if self._origin else None

    @property
    def unenforced(self) -> tuple[Unenforced, ...]:
        """The keywords that masks leave to `parse`. There are none unless `strict=False` was given."""
        return self._unenforced

    def explain(self) -> list[Explanation]:
        """What becomes of each keyword of the schema, in the schema's order.

        For a type, the keywords are those of the narrower schema that its masks come from. A structural tag has
        those of all its schemas, and any other grammar has none.

        >>> [(row.pointer, row.status) for row in Grammar.from_json_schema({"minimum": 0}).explain()]
        [('/minimum', 'masks')]
        """
        if self._regions:
            return self._regions.explain()
        return explain(self._origin.documents(), self._origin.settings.for_writing()) if self._origin else []

    def to_gbnf(self) -> str:
        """GBNF that stock llama.cpp loads. Raises `ExportError` if there is none.

        Keys are in their declared order, unless `property_order="any"` was given.

        >>> print(Grammar.from_regex("yes|no").to_gbnf().strip())
        root ::= "yes" | "no"
        """
        return write_gbnf(for_writing(self)._root)

    def to_llama_grammar(self) -> Any:
        """`to_gbnf()` as a `llama_cpp.LlamaGrammar`, for the `grammar` argument of a `Llama`.

        >>> grammar = Grammar.from_type(bool).to_llama_grammar()
        """
        return engine_module("llamacpp.high_level").llama_grammar(self.to_gbnf())

    def matches(self, text: str) -> bool:
        """Whether the masks would let the whole of `text` through.

        For a schema or a type, a string may have any escapes, and a number any spelling within `max_digits`.

        >>> Grammar.from_regex("[0-9]+").matches("42")
        True
        >>> Grammar.from_json_schema({"type": "integer"}).matches("4.2e1")
        True
        """
        return self.check(text) is None if self._origin else self._program.matches(text)

    def check(self, text: str) -> Mismatch | None:
        """Where `text` goes wrong and what was expected there, or `None` if it matches.

        >>> Grammar.from_regex("[0-9]+").check("4x").offset
        1
        """
        if self._origin is None:
            return find_mismatch(self._program, text)
        mismatch = check_json(self._program, self._origin, text)
        return None if mismatch and self._origin.is_valid_beyond_masks(text) else mismatch

    def parse(self, text: str) -> Any:
        """The validated value of a finished `text`: an object for a type, JSON for a schema, and otherwise the text.

        Raises `InvalidOutputError` if it is not valid. A grammar that names tokens cannot tell from the text alone.

        >>> Grammar.from_type(tuple[int, bool]).parse("[1, true]")
        (1, True)
        """
        check_type("text", text, str)
        if self._origin:
            return self._origin.parse(text)
        if not self._program.names_tokens and (mismatch := self.check(text)):
            raise InvalidOutputError(str(mismatch), text)
        if self._regions:
            self._regions.validate(text)
        return text

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced or (_assemble, (self._root, None, self._origin, self._unenforced, self._regions))


# For front ends, by the kind of source.
COMPILERS: dict[str, Callable[..., Grammar]] = {
    "schema": Grammar.from_json_schema,
    "type": Grammar.from_type,
    "regex": Grammar.from_regex,
    "gbnf": Grammar.from_gbnf,
    "lark": Grammar.from_lark,
    "structural_tag": Grammar.from_structural_tag,
}


def from_node(root: Node, *, like: Grammar | None = None, unenforced: tuple[Unenforced, ...] = ()) -> Grammar:
    """The grammar of a node. It describes, validates and parses its texts as `like` does, if that is given.

    `unenforced` are keywords that the node leaves to validation, beside those of `like`.
    """
    if like is None:
        return _assemble(root)
    left = tuple(dict.fromkeys(like._unenforced + unenforced))
    return _assemble(root, None, like._origin and like._origin.for_writing(), left, like._regions)


def for_writing(grammar: Grammar) -> Grammar:
    """`grammar`, or its twin with the shortest spellings, and in the declared order if the user chose none.

    That order forces more tokens, and lets a field for reasoning come before the answer.
    """
    if grammar._origin is None or not grammar._origin.settings.is_for_reading:
        return grammar
    if grammar._writing is None:
        grammar._writing = _from_origin(grammar._origin.for_writing())
    return grammar._writing


def unexported(grammar: Grammar) -> list[str]:
    """The JSON Pointers of the keywords that masks enforce, and `to_gbnf` leaves out."""
    written = for_writing(grammar)
    return left_out(written._root) if written._program.has_distinct else []


def root_of(grammar: Grammar) -> Node:
    return grammar._root


def program_of(grammar: Grammar) -> Program:
    """The kernel's copy of the root."""
    return grammar._program


def program_for(grammar: Grammar, names: TokenNames) -> Program:
    """The program for one vocabulary, whose control tokens may spell a structural tag's markers."""
    if grammar._bound is None:
        return grammar._program
    if (program := grammar._bound.get(names)) is None:
        root = bind(grammar._root, names)
        program = grammar._bound[names] = grammar._program if root is grammar._root else Program(root)
    return program


def origin_of(grammar: Grammar) -> SchemaOrigin | None:
    return grammar._origin


def annotation_of(grammar: Grammar) -> Any:
    """The Python type that `grammar` came from, or `None`."""
    return grammar._origin.type.annotation if isinstance(grammar._origin, TypeOrigin) else None


def pickle_compiled(grammar: Grammar) -> bytes:
    """A pickle that loads without compiling the source again, unless the nodes are too deep for that."""
    try:
        return pickle.dumps(
            _assemble(grammar._root, grammar._program, grammar._origin, grammar._unenforced, grammar._regions)
        )
    except RecursionError:
        return pickle.dumps(grammar)


def _assemble(
    root: Node | None,
    program: Program | None = None,
    origin: SchemaOrigin | None = None,
    unenforced: tuple[Unenforced, ...] = (),
    regions: Regions | None = None,
) -> Grammar:
    grammar = Grammar.__new__(Grammar)
    if root:
        grammar._root = root
    grammar._origin, grammar._unenforced, grammar._regions = origin, unenforced, regions
    grammar._program = program or Program(grammar._root)
    if origin is None and is_bindable(grammar._root):
        grammar._bound = WeakKeyDictionary()
    return grammar


def _from_origin(origin: SchemaOrigin, documents: Documents | None = None) -> Grammar:
    """`documents`, if they are at hand, spare the origin making a copy."""
    root, program, unenforced, origin.is_narrowed = compile_schema(documents or origin.documents(), origin.settings)
    grammar = _assemble(root, program, origin, unenforced)
    grammar._reduced = _from_origin, (origin,)
    return grammar


def _from_tag(tag: bytes, options: SchemaOptions) -> Grammar:
    root, program, regions = compile_tag(pickle.loads(tag), options)
    grammar = _assemble(root, program, None, regions.unenforced, regions)
    grammar._reduced = _from_tag, (tag, options)
    return grammar


def _from_text(read: Callable[..., Node], source: str | re.Pattern[str], option: int | str) -> Grammar:
    grammar = _assemble(read(source, option))
    if not grammar._program.names_tokens and grammar._program.is_empty:
        raise GrammarSyntaxError("no text matches this", source if isinstance(source, str) else source.pattern, 0)
    grammar._reduced = _from_text, (read, source, option)
    return grammar
