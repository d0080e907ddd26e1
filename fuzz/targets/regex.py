"""A regex means what `re.fullmatch` says. As a schema's pattern, its two readings enclose `re`'s and Pydantic's."""

import json
import re
from contextlib import suppress

import pydantic_core

from fuzz.grammars import briefly, check_copies, refusals_allowed, verdicts
from structgen import Grammar
from structgen.constraints.kernel import Program
from structgen.constraints.syntax.regex import read_regex, read_schema_pattern
from structgen.errors import GrammarSyntaxError, SchemaError

SEEDS = [
    rb"(?!TEST)[A-Z]{2,5}-[0-9]{1,4}",
    rb"^(a|b+?|)[^\]\d-]\x41\101$",
    rb"(?i)k[h-j](?-i:s)(?s:.)\Z",
    rb"(?x) a {2} [ ] \  # note",
    rb"(?m)(^[ab]+$\n?)+",
    rb"(?a)\b\w\B(?<!ab)(?<=\S)(?P<n>c(?#note))*",
    rb"((?!ab).){,3}(?=.*c)",
    rb"^\p{Lu}[\u{e9}\ud83d\ude00]\cJ(?<n>[^])",
    rb"a(?<!)b|(?<=)c",
    rb"(?ai)\sk",
    rb"a{1,}\.b{}{",
]
WORDS = ["(?:", "(?=", "(?!", "(?<=", "(?<!", "(?i)", "(?x)", "(?m:", "(?a:", "(?#", "[^", "[a-c]", "{2}", "{1,3}"]
WORDS += [r"\b", r"\B", r"\A", r"\Z", r"\d", r"\W", r"\s", r"\n", r"\u00e9", r"\N{DIGIT ONE}", "*?", ")*", "ß", "İ"]

# What `re` compiles and we refuse: backreferences and the like, and what passes a limit.
REFUSED = ("not supported", "at most")
# What Pydantic's engine reads in a way of its own: nested classes, word edges, and spaces in counts or classes.
RUST_SYNTAX = re.compile(r"\[.*(\[|--)|\\[<>]|\\b\{|\{[\d,]*\s|\(\?\w*x", re.DOTALL)


def check(data):
    pattern = data.decode(errors="replace")
    with refusals_allowed(pattern):
        check_python(pattern)
    with refusals_allowed(pattern), suppress(SchemaError):
        check_schema(pattern)


def compiled(pattern):
    with briefly(), suppress(re.error, OverflowError, RecursionError, ValueError):
        return re.compile(pattern)
    return None


def check_python(pattern):
    oracle = compiled(pattern)
    try:
        root = read_regex(pattern)
    except GrammarSyntaxError as error:
        if oracle and not any(words in error.reason for words in REFUSED):
            raise AssertionError("re compiles this") from error
        raise
    expected = verdicts(root, pattern)
    if oracle:
        with briefly():
            assert [text for text, matches in expected.items() if matches != bool(oracle.fullmatch(text))] == []
    check_copies(Grammar.from_regex(pattern), expected)


def check_schema(pattern):
    narrow, wide = read_schema_pattern(pattern), read_schema_pattern(pattern, widest=True)
    expected, may_match = verdicts(narrow, pattern), Program(wide).matches
    for name, search in engines(pattern).items():
        for text, matches in expected.items():
            bounds = matches, may_match(text)
            with briefly(0.05):
                assert bounds[0] <= bool(search(text)) <= bounds[1], (name, text, bounds)
    grammar = Grammar.from_json_schema({"type": "string", "pattern": pattern})
    check_copies(grammar, {json.dumps(text, ensure_ascii=False): matches for text, matches in expected.items()})


def engines(pattern):
    found = {}
    if oracle := compiled(pattern):
        found["re"] = oracle.search
    if not RUST_SYNTAX.search(pattern):
        with suppress(pydantic_core.SchemaError):
            schema = pydantic_core.core_schema.str_schema(pattern=pattern)
            found["pydantic"] = pydantic_core.SchemaValidator(schema).isinstance_python
    return found
