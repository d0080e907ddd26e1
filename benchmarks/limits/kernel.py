"""The kernel, `Vocabulary`, `Matcher` and `sample`. Vocabularies are made up here, so no model is needed."""

import json
import random
import string
from typing import Annotated

from pydantic import AfterValidator

from benchmarks.limits.cases import growth, limit
from structgen import Grammar, Matcher, Vocabulary
from structgen.constraints import ir
from structgen.constraints.grammar import from_node
from structgen.constraints.syntax.regex import read_regex
from structgen.errors import GrammarError, LimitError
from structgen.masks.sample import sample

BYTES = [bytes([byte]) for byte in range(256)]
RECORD = {"type": "object", "properties": {"id": {"type": "integer"}, "note": {"type": "string", "maxLength": 500}}}
AMBIGUOUS = 'root ::= root root | "(" root ")" | [a-z ] | ""'


def pieces(size):
    """Every byte, then words of two to twelve letters with the spaces and punctuation that real tokens have."""
    rng, found = random.Random(0), dict.fromkeys(BYTES)
    while len(found) < size:
        word = "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 12)))
        found[(rng.choice(["", " ", " ", '"']) + word + rng.choice([*[""] * 20, '"', '",'])).encode()] = None
    return list(found)


def vocabulary(size=32_000):
    texts = pieces(size)
    return Vocabulary([*texts, b""], [len(texts)])


def masks_along(grammar, text):
    """The call that fills a mask before each byte of `text`."""
    matcher = Matcher(grammar, vocabulary())
    row = matcher.vocabulary.new_bitmask()

    def call():
        for byte in text.encode():
            matcher.fill_bitmask(row)
            matcher.consume(byte)

    return call


def records(size):
    return json.dumps([{"id": 1000 + index, "note": "a short note on the row"} for index in range(size // 50)])


@limit("Tokens in a vocabulary", LimitError, "4,194,304 tokens")
def _():
    texts = [b"a"] * (2**22 + 1)
    return lambda: Vocabulary(texts, [])


@limit("Length of a token", LimitError, "1,024 bytes")
def _():
    return lambda: Vocabulary([b"a" * 1025], [])


@limit("Nesting of a terminal", LimitError, "500 deep")
def _():
    node = ir.Literal("a")
    for _ in range(501):
        node = ir.Difference(node, ir.Literal("b"))
    return lambda: from_node(node)


@limit("Work to prove that a terminal matches something", LimitError, "60 million steps")
def _():
    both = ir.Intersection((read_regex("(a|b)*a(a|b){40}"), read_regex("(a|b)*b(a|b){40}")))
    return lambda: Matcher(from_node(both), Vocabulary(BYTES, []))


@limit("Work for all of a grammar's terminals", LimitError, "512 MB")
def _():
    texts = (ir.Sequence((ir.Literal(f"{'a' * 4000}{number}"), ir.ANY_TEXT)) for number in range(2000))
    grammar = from_node(ir.Alternation(tuple(ir.Rule("apart", text) for text in texts)))
    return lambda: Matcher(grammar, Vocabulary(BYTES, []))


@limit("Work to check 32 bytes", LimitError, "60 million steps")
def _():
    grammar = Grammar.from_gbnf(AMBIGUOUS)
    return lambda: grammar.matches("a" * 10_000)


@limit("Memory to check one text", LimitError, "1 GB")
def _():
    grammar = Grammar.from_regex("a{0,100000000}")
    text = "a" * 20_000_000
    return lambda: grammar.matches(text)


@limit("Work for one mask or token", LimitError, "600 million steps")
def _():
    matcher = Matcher(Grammar.from_gbnf(AMBIGUOUS), Vocabulary([*BYTES, b"a" * 1024], []))
    return lambda: matcher.consume(len(BYTES))


@limit("Length of a completion", LimitError, "4 MB")
def _():
    return Matcher(Grammar.from_regex(f"x{{{2**22 + 1}}}"), Vocabulary(BYTES, [])).completion


@limit("Samples in a row that fail validation", GrammarError, "200 random texts")
def _():
    def never(value):
        raise ValueError("never")

    grammar = Grammar.from_type(Annotated[int, AfterValidator(never)])
    return lambda: sample(grammar)


@growth("Checking JSON records, by bytes", 100_000)
def _(size):
    grammar, text = Grammar.from_json_schema({"type": "array", "items": RECORD}), records(size)
    return lambda: grammar.check(text)


@growth("Checking nested JSON, by depth", 10_000)
def _(size):
    grammar, text = Grammar.from_json_schema({}), "[" * size + "]" * size
    return lambda: grammar.check(text)


@growth("Masks along JSON records, by tokens", 10_000)
def _(size):
    return masks_along(Grammar.from_json_schema({"type": "array", "items": RECORD}), records(size))


@growth("Masks along a counted string, by `maxLength`", 10_000)
def _(size):
    return masks_along(Grammar.from_json_schema({"type": "string", "maxLength": size}), json.dumps("a" * size))


@growth("Masks along an ambiguous grammar, by tokens", 30)
def _(size):
    return masks_along(Grammar.from_gbnf('root ::= root "+" root | "(" root ")" | "1"'), "1+" * (size // 2))


@growth("A vocabulary and its masks for one record, by tokens", 32_000)
def _(size):
    grammar, texts = Grammar.from_json_schema(RECORD), pieces(size)

    def call():
        matcher = Matcher(grammar, Vocabulary(texts, []))
        row = matcher.vocabulary.new_bitmask()
        for byte in b'{"id": 1, "note": "a short note"}':
            matcher.fill_bitmask(row)
            matcher.consume(byte)

    return call


@growth("A completion, by bytes", 100_000)
def _(size):
    return Matcher(Grammar.from_json_schema({"type": "string", "minLength": size}), vocabulary()).completion


@growth("Samples of an invoice, by count", 5)
def _(size):
    grammar = Grammar.builtin("invoice")
    return lambda: sample(grammar, count=size, seed=0)
