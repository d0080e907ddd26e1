import re
import sys
import unicodedata
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic_core import SchemaValidator, core_schema

from structgen.constraints.ir import ANY_TEXT, ranges
from structgen.constraints.kernel import Program
from structgen.constraints.syntax.regex import read_schema_pattern
from structgen.errors import GrammarSyntaxError


def verdicts(pattern, texts):
    """For each text, whether the default reading accepts it, and whether the widest does."""
    narrow, wide = (Program(read_schema_pattern(pattern, widest=widest)) for widest in (False, True))
    return [(narrow.matches(text), wide.matches(text)) for text in texts]


def pydantic_search(pattern):
    return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python


def characters(node):
    return "".join(chr(code) for low, high in node.ranges for code in range(low, high + 1))


YES, DISPUTED, NO = (True, True), (False, True), (False, False)

ATOMS = ["a", "-", "a-", ".", "[a-]", "[^a]", r"\w", r"\W", r"\d", r"[^\d-]", r"\S", r"[^\S\n]", "", "^", "$", r"\b"]
PATTERNS = st.recursive(
    st.sampled_from([*ATOMS, r"\B", "(?<!a)", r"(?<=\w-)", "(?m:^)", "(?m:$)"]),
    lambda inner: st.one_of(
        st.lists(inner, min_size=2, max_size=4).map("".join),
        st.builds("(?:{}|{})".format, inner, inner),
        st.builds("({}){}".format, inner, st.sampled_from(["*", "+", "?", "{2}", "{1,2}"])),
        st.builds("(?{}{})".format, st.sampled_from("=!"), inner),
    ),
    max_leaves=8,
)
TEXTS = ["".join(letters) for size in range(4) for letters in product("a-\n٣\u0301", repeat=size)]


@settings(derandomize=True, deadline=None, database=None, max_examples=500)
@given(PATTERNS)
def test_every_engine_lies_between_the_two_readings(pattern):
    engines = [re.compile(pattern).search, re.compile(pattern, re.ASCII).search]
    if not re.search(r"\(\?<?[=!]", pattern):
        engines.append(pydantic_search(pattern))
    for text, (narrow, wide) in zip(TEXTS, verdicts(pattern, TEXTS), strict=True):
        assert all(narrow <= bool(search(text)) <= wide for search in engines), text
        assert narrow == wide or not re.fullmatch(r"[a\n-]*[a-]", text), text


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("b", {"abc": YES, "\nb\n": YES, "ac": NO}),
        ("^a|b$", {"ax": YES, "xb": YES, "xa": NO, "bx": NO, "b\n": DISPUTED}),
        ("(^|/)a(/|$)", {"a": YES, "x/a/y": YES, "xa": NO}),
        (r"^\w$", {"a": YES, "é": DISPUTED, "\u0301": DISPUTED, "—": NO}),
        (r"^\W$", {"a": NO, "é": DISPUTED, "—": YES, "😀": YES}),
        (r"^[^\d]$", {"1": NO, "٣": DISPUTED, "é": YES}),
        (r"^\s$", {"\xa0": YES, "\x1c": DISPUTED, "\x85": DISPUTED, "\ufeff": DISPUTED, "a": NO}),
        ("^.$", {"😀": YES, "\r": DISPUTED, "\u2028": DISPUTED, "\n": NO}),
        (r"a\b", {"a-": YES, "aé": DISPUTED, "ab": NO}),
        (r"^(?!\w)", {"-": YES, "é": DISPUTED, "a": NO}),
        (r"^(?!(?!\w))", {"-": NO, "é": DISPUTED, "a": YES}),
        ("^(?!a$)", {"b": YES, "a\n": DISPUTED, "a": NO}),
        ("^(?i)[h-k]$", {"I": YES, "\u212a": YES, "İ": DISPUTED, "L": NO}),
        ("(?i)^[^i]$", {"I": NO, "İ": DISPUTED, "L": YES}),
        (r"(?i)^\P{Lu}$", {"a": DISPUTED, "A": DISPUTED, "1": YES}),
        (r"(?a)^\s\W\b.$", {" éa": YES, "\xa0éa": NO, " aa": NO}),
        ("(?ai)^k$", {"K": YES, "\u212a": NO}),
        (r"^\N{DIGIT ONE}\N$", {"1N": YES, "N{DIGIT ONE}N": NO}),
        (r"^\w(?!\w)", {"a-": YES, "aé": DISPUTED, "é-": DISPUTED}),
        ("^a{b}]{$", {"a{b}]{": YES, "ab": NO}),
        ("^a{,2}$", {"aa": YES, "a{,2}": NO}),
        (r"^\_\-\/\e\u\x$", {"_-/eux": YES}),
        (r"^[\w-.]+$", {"a-.": YES, "/": NO}),
        (r"^[+-\d]+$", {"+-1": YES, ",": NO}),
        (r"^[&\&~][!-&&][+--]&&--~~$", {"&#,&&--~~": YES, "a#,&&--~~": NO}),
        ("^(?<a$>x)(?P<b>y)$", {"xy": YES}),
        (r"^\ud83d\ude00+[\ud83d\ude00-\ud83d\ude4f]$", {"😀😀🙏": YES, "😀a": NO}),
        (r"^\u{1F600}\x{e9}\cJ\0$", {"😀é\n\0": YES}),
        ("^[^]$", {"\n": YES, "": NO}),
        ("a[]", {"a": NO, "a[]": NO}),
        ("^[^]a]$", {"b": YES, "]": NO}),
        (r"\Aa\z", {"a": YES, "a\n": NO}),
        (r"^\p{Lu}\pL\P{Letter}[\p{Script=Greek}1]$", {"Éé1λ": YES, "éé1λ": NO, "Éééλ": NO, "Éé1l": NO}),
    ],
)
def test_a_pattern_accepts_disputes_or_rejects_a_text(pattern, expected):
    assert dict(zip(expected, verdicts(pattern, expected), strict=True)) == expected


@pytest.mark.parametrize("letter", "dDsSwW")
def test_what_a_shorthand_allows_python_and_pydantic_accept(letter):
    allowed = characters(read_schema_pattern(rf"^\{letter}$"))
    assert re.fullmatch(rf"\{letter}+", allowed)
    assert pydantic_search(rf"^\{letter}+$")(allowed)


@pytest.mark.parametrize("category", ["Lu", "Nd", "Zs", "Co"])
def test_a_property_agrees_with_unicodedata_on_assigned_characters(category):
    held = read_schema_pattern(rf"^\p{{{category}}}$").ranges
    for code in [*range(0x3100), *range(0x3100, sys.maxunicode, 97)]:
        if (actual := unicodedata.category(chr(code))) != "Cn":
            assert ranges.contains(held, code) == (actual == category)


@pytest.mark.parametrize("pattern", ["^[a-z]+", "a|b", r"[\s\S]x", r"^\p{L}\z", "(?s)a.b", ".*", r"^\d*"])
def test_readings_that_agree_are_one_node(pattern):
    assert read_schema_pattern(pattern) is read_schema_pattern(pattern, widest=True)


def test_an_open_end_is_any_text():
    assert read_schema_pattern("^a").items[-1] is ANY_TEXT
    assert read_schema_pattern("a$").items[0] is ANY_TEXT
    assert read_schema_pattern(".*") is ANY_TEXT


@pytest.mark.parametrize(
    ("pattern", "offset", "reason"),
    [
        (r"(a)\1", 3, "backreferences"),
        (r"(?<n>a)\k<n>", 7, "backreferences"),
        (r"a\p{Nope}", 1, "property"),
        (r"a\p", 1, "property"),
        (r"\u{110000}", 0, "Unicode ends"),
        (r"\c1", 0, "letter"),
        ("[[:alpha:]]", 1, "POSIX"),
        ("^[a-z&&[^b]]+$", 5, "set operations"),
        ("[a&&b]", 2, "set operations"),
        ("[a-c~~b]", 4, "set operations"),
        ("[a-z--b]", 4, "set operations"),
        (r"[\w--\d]", 3, "set operations"),
        ("(?<1>a)", 0, "identifier"),
        pytest.param("".join(rf"\p{{{'_' * blanks:<20}Zl}}" for blanks in range(21)), 520, "at most 20", id="many"),
        ("*.txt", 0, "nothing"),
    ],
)
def test_a_fault_is_reported_at_its_place(pattern, offset, reason):
    with pytest.raises(GrammarSyntaxError, match=reason) as caught:
        read_schema_pattern(pattern)
    assert caught.value.offset == offset
