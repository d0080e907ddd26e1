"""A schema as a term: each subschema is read when its shapes are first wanted, one keyword at a time."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeAlias

from structgen.constraints.schema.algebra import Algebra, OverBudget, Shape, Shapes, restrict
from structgen.constraints.schema.literals import are_strings, describe, is_number, is_python_type
from structgen.constraints.schema.options import MOST_DIGITS
from structgen.constraints.schema.scopes import Documents, Scope, escape
from structgen.constraints.schema.shapes import ALL_SHAPES, Clause, ObjectShape
from structgen.constraints.schema.terms import ANY, NEVER, Conjunction, Cycle, Shaped, Term, Unknown
from structgen.constraints.schema.versions import Version, declared_name
from structgen.errors import Option, SchemaError, UnenforceableError

Schema: TypeAlias = dict[str, Any] | bool

# What a keyword asks: a shape for the values of one type, a term for all values, or nothing of its own.
Meaning: TypeAlias = Shape | Term | None
Vocabularies: TypeAlias = Mapping[Version, Mapping[str, Callable[["Site"], Meaning]]]
Override: TypeAlias = Callable[["Site", Callable[["Site"], Meaning]], Meaning]

WAY_OUT = ("\nPass ", Option("strict", False), " to leave it to validation.")
_TYPED_FIELDS = "A dict is read as a JSON Schema. For typed fields, pass a Pydantic model or a TypedDict"


@dataclass(frozen=True, slots=True, kw_only=True)
class Unenforced:
    """A keyword that the masks do not enforce, or not in full. Validating the finished value does.

    `pointer` is the JSON Pointer of the `keyword` in its schema, and `reason` says why masks cannot do it.
    """

    pointer: str
    keyword: str
    reason: str

    def __str__(self) -> str:
        return f"{self.pointer}: {self.reason}"


class Unsupported(Exception):
    """Says why a valid keyword cannot become a grammar. The keyword being read is then left to validation."""


class SchemaReader(Algebra):
    """One attempt at reading a schema. `override` may give a keyword another meaning than its own."""

    def __init__(
        self, documents: Documents, vocabularies: Vocabularies, strict: bool, override: Override | None
    ) -> None:
        super().__init__()
        self.documents = documents
        self.vocabularies = vocabularies
        self.strict = strict
        self.override = override
        self.unenforced: dict[str, Unenforced] = {}
        self.discriminators: dict[tuple[int, str], set[str]] = {}
        """For each `oneOf`, the optional keys that the masks require in order to tell its branches apart."""
        self.sources: dict[object, Subschema] = {}
        self.targets: dict[tuple[object, ...], Term] = {}
        """Where each reference has led."""
        self._by_type: dict[str, Term] = {}
        self._repeats: list[tuple[dict[str, Any], Scope]] = []

    def release(self) -> None:
        super().release()
        for table in self.sources, self.targets, self._by_type:
            table.clear()

    def subschemas(self) -> list[Subschema]:
        """All that have been met, with those that share another's term."""
        return [*self.sources.values(), *(Subschema(self, schema, scope, (), "") for schema, scope in self._repeats)]

    def root(self) -> Term:
        scope = self.documents.root
        if "draft-03" in declared_name(scope.resource):
            raise SchemaError("draft 3 is not supported; use draft 4 or later", "/$schema")
        if not isinstance(scope.resource, (dict, bool)):
            advice = ". A Python type goes to Grammar.from_type" * is_python_type(scope.resource)
            raise SchemaError(f"a schema must be an object or a boolean, not {describe(scope.resource)}{advice}", "")
        # As an unknown keyword, each field of `{"name": str}` would be an annotation, and any JSON would do.
        for key, value in scope.resource.items() if isinstance(scope.resource, dict) else ():
            if is_python_type(value):
                raise SchemaError(f"{describe(value)} is no JSON value. {_TYPED_FIELDS}", f"/{escape(key)}")
        return self.term(scope.resource, scope, (), "root")

    def term(self, schema: Schema, scope: Scope, dynamic: tuple[Scope, ...], name: str) -> Term:
        if not schema or schema is True:
            return NEVER if schema is False else ANY
        if scope is not self.documents.root and scope not in dynamic and scope.dynamic_anchors:
            dynamic = (*dynamic, scope)
        key = (id(schema), dynamic) if dynamic else id(schema)
        if (source := self.sources.get(key)) is None:
            source = self.sources[key] = Subschema(self, schema, scope, dynamic, name)
        return source

    def shared(self, schema: dict[str, Any], scope: Scope) -> Term | None:
        """Half of all subschemas only name one type, and all that name the same share a term. None for any other."""
        vocabulary = self.vocabularies[scope.version]
        for keyword in schema:
            if keyword in vocabulary and keyword != "type":
                return None
        # A resource of its own may have another draft's keywords.
        if type(kind := schema.get("type")) is not str or "$schema" in schema:
            return None
        if kind in self._by_type:
            self._repeats.append((schema, scope))
            return self._by_type[kind]
        term = self._by_type[kind] = self.term(schema, scope.enter(schema), (), "")
        return term


class Subschema(Term):
    """A subschema. `dynamic` holds the resources with dynamic anchors that were entered on the way here.

    `tests` says that it stands in an `if`, where `properties` asks about keys and does not declare them all.
    `keywords` is the schema, less what its draft says to ignore.
    """

    __slots__ = ("_parts", "dynamic", "keywords", "name", "reader", "schema", "scope", "tests")

    def __init__(
        self, reader: SchemaReader, schema: dict[str, Any], scope: Scope, dynamic: tuple[Scope, ...], name: str
    ):
        self.algebra = self.reader = reader
        self._shapes = self._negation = None
        self._busy = self.tests = False
        self.schema, self.scope, self.dynamic = schema, scope, dynamic
        self.name = name
        self.keywords = {"$ref": schema["$ref"]} if scope.ref_hides_siblings and "$ref" in schema else schema
        self._parts: tuple[Shapes, list[tuple[Site, Term]]] | None = None
        reader.terms.append(self)

    def forget(self) -> None:
        self._shapes = self._negation = self._parts = None

    def site(self, keyword: str) -> Site | None:
        known = keyword in self.keywords and keyword in self.reader.vocabularies[self.scope.version]
        return Site(self, keyword, self.schema[keyword]) if known else None

    @property
    def parts(self) -> tuple[Shapes, list[tuple[Site, Term]]]:
        """The shapes that this schema's own keywords give, and the terms that its other keywords add."""
        if self._parts is None:
            self._parts = self._read()
        return self._parts

    def _read(self) -> tuple[Shapes, list[tuple[Site, Term]]]:
        vocabulary, override = self.reader.vocabularies[self.scope.version], self.reader.override
        shapes, conditions, terms = ALL_SHAPES, [], []
        for keyword, value in self.keywords.items():
            if keyword not in vocabulary:
                continue
            read, site = vocabulary[keyword], Site(self, keyword, value)
            try:
                meaning = override(site, read) if override else read(site)
            except Unsupported as error:
                meaning = site.give_up(str(error))
            except OverBudget as error:
                raise error.blaming(site) from None
            if isinstance(meaning, Term):
                if keyword == "type":
                    shapes = meaning.shapes
                else:
                    terms.append((site, meaning))
            elif meaning is not None:
                conditions.append(meaning)
        for condition in conditions:
            shapes = restrict(shapes, condition)
        return shapes, terms

    def expand(self) -> Shapes:
        if self._parts is None:
            self._parts = self._read()
        shapes, terms = self._parts
        return self._within_terms(shapes, terms) if terms else shapes

    def narrow(self, shapes: Shapes) -> Shapes:
        if shapes is ALL_SHAPES:
            return self.shapes
        branches = "oneOf" in self.schema or "if" in self.schema
        if not branches or self._busy or (self._shapes is not None and "if" not in self.schema):
            return super().narrow(shapes)
        # Its branches may be disjoint only here, such as where a neighbour in `allOf` requires their discriminator.
        self._busy = True
        try:
            own, terms = self.parts
            return self._within_terms(Shaped(self.reader, own).narrow(shapes), terms)
        finally:
            self._busy = False

    def _within_terms(self, shapes: Shapes, terms: list[tuple[Site, Term]]) -> Shapes:
        for site, term in terms:
            try:
                shapes = term.narrow(shapes)
            except OverBudget as error:
                raise error.blaming(site) from None
            except Cycle:
                if self.reader.peeks:
                    raise
                raise site.error("this leads back to itself without going into an object or an array") from None
        return shapes

    @property
    def is_flat(self) -> bool:
        return self._shapes is not None or not self.parts[1]

    def is_like(self, other: Term) -> bool:
        if not isinstance(other, Subschema) or (self.scope, self.dynamic) != (other.scope, other.dynamic):
            return False
        # To Python, 1 equals True.
        return self is other or (self.schema == other.schema and repr(self.schema) == repr(other.schema))

    def negate(self) -> Term:
        shapes, terms = self.parts
        own = Shaped(self.reader, shapes)
        return Conjunction(self.reader, (own, *(term for _, term in terms))).negate() if terms else own.negate()


class Site:
    """One keyword in one subschema. Its methods check the value as they read it, and their errors point here."""

    __slots__ = ("keyword", "source", "value")

    def __init__(self, source: Subschema, keyword: str, value: Any) -> None:
        self.source = source
        self.keyword = keyword
        self.value = value

    @property
    def reader(self) -> SchemaReader:
        return self.source.reader

    @property
    def pointer(self) -> str:
        return f"{self.reader.documents.pointer(self.source.schema)}/{escape(self.keyword)}"

    @property
    def place(self) -> tuple[int, str]:
        """Identifies the keyword from one attempt to the next."""
        return id(self.source.schema), self.keyword

    def error(self, reason: str, *below: object) -> SchemaError:
        return SchemaError(reason, "/".join([self.pointer, *map(escape, below)]))

    def must_be(self, wanted: str) -> SchemaError:
        return self.error(f"{self.keyword} must be {wanted}, not {describe(self.value)}")

    def give_up(self, reason: str) -> Term:
        """Leave this keyword to validation, if that is allowed."""
        if self.reader.strict:
            raise UnenforceableError(f"{reason}.", self.pointer, *WAY_OUT)
        entry = Unenforced(pointer=self.pointer, keyword=self.keyword, reason=reason)
        self.reader.unenforced.setdefault(entry.pointer, entry)
        # The keyword may ask for keys that nothing else lists, so objects beside it stay open.
        return Unknown(self.reader, restrict(ALL_SHAPES, ObjectShape(clauses=(Clause(ANY, self),))))

    def term(self) -> Term:
        return self.subschema(self.value)

    def terms(self) -> list[Term]:
        if not isinstance(self.value, (list, tuple)):
            raise self.must_be("an array of schemas")
        return [self.subschema(schema, index) for index, schema in enumerate(self.value)]

    def named_terms(self) -> dict[str, Term]:
        return {key: self.subschema(schema, key) for key, schema in self.mapping().items()}

    def subschema(self, schema: Any, key: str | int | None = None) -> Term:
        source = self.source
        if isinstance(schema, dict):
            if not source.reader.override and (shared := source.reader.shared(schema, source.scope)):
                return shared
        elif not isinstance(schema, bool):
            below = () if key is None else (key,)
            raise self.error(f"a schema must be an object or a boolean, not {describe(schema)}", *below)
        name = key if isinstance(key, str) else source.name
        term = source.reader.term(schema, source.scope.enter(schema), source.dynamic, name)
        if (source.tests or self.keyword == "if") and isinstance(term, Subschema):
            term.tests = True
        return term

    def mapping(self) -> dict[str, Any]:
        if not isinstance(self.value, dict) or not are_strings(self.value):
            raise self.must_be("an object with string keys")
        return self.value

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.must_be("a string")
        return self.value

    def flag(self) -> bool:
        if not isinstance(self.value, bool):
            raise self.must_be("true or false")
        return self.value

    def number(self) -> int | float | Decimal:
        if not is_number(self.value):
            raise self.must_be(f"a finite number of at most {MOST_DIGITS:,} digits")
        return self.value

    def count(self) -> int:
        if not is_number(self.value) or self.value < 0 or self.value != int(self.value):
            raise self.must_be("a whole number, zero or more")
        return int(self.value)
