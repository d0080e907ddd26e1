"""What each format allows. XGrammar 0.2.9 gives the same verdicts, except where a comment says otherwise."""

import json
import pickle
import random
from itertools import product

import pytest

from structgen import Grammar, sample
from structgen.constraints.grammar import pickle_compiled
from structgen.errors import GrammarError, GrammarSyntaxError, LimitError, OptionError, SchemaError
from tests.constraints.tags.building import (
    ANY,
    INTEGER,
    compiled,
    const,
    dispatch,
    in_turn,
    schema,
    tag,
    token,
    triggered,
)

F, G = tag("<f=a>", INTEGER, "</f>"), tag("<f=b>", const("x"), "</f>")
CALL = "<f=a>1</f>"
SEPARATED = {"type": "tags_with_separator", "tags": [F, G], "separator": ","}
CASES = [
    (const("é\n"), ["é\n"], ["", "é"]),
    (const(""), [""], ["a"]),
    (INTEGER, ["12"], [" 12", "12 ", "x"]),
    ({"type": "regex", "pattern": r"\d\w."}, ["1a\n"], ["٣a.", "1é."]),
    ({"type": "grammar", "grammar": 'root ::= "(" root ")" | in_it\nin_it ::= "a"'}, ["((a))"], ["(a"]),
    ({"type": "grammar", "grammar": 'start: "a"+', "syntax": "lark"}, ["aa"], [""]),
    (ANY | {"excludes": ["ab"], "max_chars": 3, "max_tokens": None}, ["", "ééé", "ba"], ["aab", "aaaa"]),
    ({"type": "or", "elements": [const("a"), INTEGER]}, ["a", "1"], ["a1", ""]),
    ({"type": "optional", "content": const("a")}, ["", "a"], ["aa"]),
    ({"type": "plus", "content": const("a")}, ["a", "aa"], [""]),
    ({"type": "star", "content": const("a")}, ["", "aa"], ["b"]),
    ({"type": "repeat", "min": 2, "max": 3, "content": const("a")}, ["aa", "aaa"], ["a", "aaaa"]),
    ({"type": "repeat", "min": 1, "max": -1, "content": const("a")}, ["a" * 99], [""]),
    (tag("[", ANY, ["]", "))"]), ["[]", "[a)b))"], ["[a]]", "[a))]", "[a"]),
    (tag("[", ANY, "aa"), ["[aa", "[aaa"], ["[aaaa"]),
    (tag("[", in_turn(ANY, const("m")), "]"), ["[am]"], ["[]m]"]),
    (tag("[", tag("(", ANY, ")"), "]"), ["[(])]"], ["[())]"]),
    ({"begin": "[", "content": in_turn({"value": "a"}, {"json_schema": True}), "end": "]"}, ["[a1]"], ["[1]", "[a]"]),
    (SEPARATED, ["", CALL, f"{CALL},<f=b>x</f>"], [CALL * 2, f"{CALL},", f" {CALL}"]),
    (SEPARATED | {"at_least_one": True}, [CALL], [""]),
    (SEPARATED | {"stop_after_first": True}, ["", CALL], [f"{CALL},{CALL}"]),
    (triggered(["<f="], F, G), ["", "a <f", f"<<f{CALL}b<f=b>x</f>c"], ["<f=", "<f=c>", "<f=a>x</f>", "<f=a>1"]),
    (triggered(["<f="], F, at_least_one=True), [CALL, f"{CALL}a{CALL}b"], ["", "a", f"a{CALL}"]),
    (triggered(["<f="], F, stop_after_first=True), ["a", f"a{CALL}"], [f"{CALL}a", CALL * 2]),
    (triggered(["<f="], F, at_least_one=True, stop_after_first=True), [CALL], ["", f"a{CALL}", f"{CALL}a"]),
    (triggered(["<f="], F, excludes=["1", "x<"]), [f"a{CALL}"], [f"1{CALL}", f"{CALL}1", f"x{CALL}"]),
    (tag("[", triggered(["<f="], F), "]"), [f"[a{CALL}]"], [f"[]{CALL}]"]),
    (dispatch(["aab", const("1")]), ["aaab1", "aab1aab1a"], ["aaab", "aaabx"]),
    (dispatch(["aba", const("1")]), ["aba1", "aba1ba"], ["ababa1"]),
    (dispatch(["a", const("1")], loop=False), ["x", "xa1"], ["xa1x"]),
    (dispatch(["ab", const("1")], ["b", const("2")]), ["ab1", "xb2"], ["ab2"]),
    (dispatch(["a", const("1")], ["ab", const("2")]), ["a1", "ab2"], ["ab"]),
    (tag("[", dispatch(["a", ANY]), "]"), ["[]]", "[a]"], ["["]),
    # XGrammar overlooks a trigger in the middle of a longer one, or of an excluded string, and takes the second texts.
    (dispatch(["abc", const("1")], ["b", const("2")]), ["abc1", "ab2"], ["abx"]),
    (dispatch(["<", const("a")], excludes=["<bb"]), ["<a"], ["<b"]),
]


@pytest.mark.parametrize(("format", "good", "bad"), CASES)
def test_a_format_allows_its_texts_however_the_grammar_travels(format, good, bad):
    grammar = compiled(format)
    copies = [
        Grammar.from_structural_tag(json.dumps({"format": format})),
        Grammar.from_gbnf(grammar.to_gbnf()),
        pickle.loads(pickle.dumps(grammar)),
        pickle.loads(pickle_compiled(grammar)),
    ]
    for one in (grammar, *copies):
        assert [text for text in good + bad if one.matches(text)] == good
    assert [grammar.parse(text) for text in good] == good
    assert all(map(grammar.matches, sample(grammar, count=2, seed=0)))


@pytest.mark.parametrize("given", [{"type": "integer"}, '{"type": "integer"}'])
def test_the_legacy_form_is_free_text_with_tags_of_json(given):
    structures = [{"begin": "<f=a>", "schema": given, "end": "</f>"}]
    grammar = Grammar.from_structural_tag({"type": "structural_tag", "structures": structures, "triggers": ["<f"]})
    assert grammar.to_gbnf() == compiled(triggered(["<f"], F)).to_gbnf()


def scans(text, triggers, excludes):
    """Reads a character at a time. The trigger at index i must be followed by the digit i."""
    free, rest = "", iter(text)
    for char in rest:
        free += char
        if free.endswith(excludes):
            return False
        if found := max((trigger for trigger in triggers if free.endswith(trigger)), key=len, default=None):
            if next(rest, None) != str(triggers.index(found)):
                return False
            free = ""
    return True


@pytest.mark.parametrize("seed", range(25))
def test_free_text_stops_at_the_first_trigger_however_they_overlap(seed):
    rng = random.Random(seed)
    words = []
    while len(words) < 3:
        word = "".join(rng.choices("ab", k=rng.randint(2, 4)))
        words = [*words, word] if all(word not in other and other not in word for other in words) else words[1:]
    triggers, excludes = words[:2], tuple(words[2 : 2 + seed % 2])
    grammar = compiled(dispatch(*([word, const(str(i))] for i, word in enumerate(triggers)), excludes=excludes))
    starts = ["".join(letters) for size in range(7) for letters in product("ab", repeat=size)]
    texts = [start + end for start in starts for end in ("", "0", "1", f"0{rng.choice(starts)}1")]
    assert [grammar.matches(text) for text in texts] == [scans(text, triggers, excludes) for text in texts]


def test_a_mismatch_says_what_the_trigger_asks_for():
    mismatch = compiled(triggered(["<f="], F, G)).check("one\nand <f=c>")
    assert (mismatch.line, mismatch.column, mismatch.expected) == (2, 8, "'a' or 'b'")


def test_the_grammar_keeps_its_own_copy_of_the_tag():
    grammar = compiled(format := const("a"))
    format["value"] = "b"
    assert pickle.loads(pickle.dumps(grammar)).matches("a")


TOKEN_TAGS = {"type": "token_triggered_tags", "trigger_tokens": [1], "tags": [tag(token(1), ANY, "")]}


@pytest.mark.parametrize(
    ("format", "pointer", "words"),
    [
        ([], "", "must be an object"),
        ({"content": ANY}, "/type", "is missing"),
        ({"value": "a", "pattern": "b"}, "/pattern", "const_string has no such key"),
        ({"type": "any_txt"}, "/type", "Did you mean any_text?"),
        (ANY | {"exclude": ["a"]}, "/exclude", "Did you mean excludes?"),
        (ANY | {"max_tokens": 5}, "/max_tokens", "Use max_chars"),
        (ANY | {"max_chars": True}, "/max_chars", "an integer"),
        (ANY | {"excludes": "ab"}, "/excludes", "a list"),
        (ANY | {"excludes": [""]}, "/excludes/0", "not empty"),
        (const("\ud800"), "/value", "surrogate"),
        (in_turn(), "/elements", "not empty"),
        (in_turn(ANY, const(1)), "/elements/1/value", "a string, not 1"),
        ({"type": "repeat", "min": 2, "max": 1, "content": ANY}, "/max", "at least the min"),
        (schema({"items": {"type": "text"}}), "/json_schema/items/type", "text"),
        (schema(False), "/json_schema", "no value"),
        (schema("{}"), "/json_schema", "a JSON Schema"),
        (schema({"$ref": "#/format"}), "/json_schema/$ref", "there is no"),
        (schema({}, style="yaml"), "/style", "qwen_xml"),
        (schema({}, any_order="yes"), "/any_order", "true or false"),
        ({"type": "grammar", "grammar": "", "syntax": "peg"}, "/syntax", "ebnf, lark"),
        (triggered(["<g"], F), "/tags/0/begin", "starts with none"),
        (triggered(["<", "<f"], F), "/tags/0/begin", "'<' and '<f'"),
        (triggered(["<f", "<g"], F), "/triggers/1", "no tag begins"),
        (triggered(["<f"], F, excludes=["f"]), "/triggers/0", "never be written"),
        (tag("[", triggered(["<f"], F), "<"), "/content/triggers/0", "never be written"),
        (triggered(["<f"], ANY), "/tags/0/type", '"tag"'),
        (triggered(["<f"], tag(token(1), ANY, "")), "/tags/0/begin", "a string"),
        (dispatch(["a"]), "/rules/0", "a pair"),
        (token(-1), "/token", "an integer from 0"),
        (TOKEN_TAGS | {"trigger_tokens": [2]}, "/tags/0/begin", "one of trigger_tokens"),
        (TOKEN_TAGS | {"trigger_tokens": [1, 2]}, "/trigger_tokens/1", "no tag begins"),
        (TOKEN_TAGS | {"exclude_tokens": [1]}, "/trigger_tokens/0", "excluded too"),
    ],
)
def test_a_fault_is_named_with_its_place(format, pointer, words):
    with pytest.raises(SchemaError) as raised:
        compiled(format)
    assert raised.value.pointer == f"/format{pointer}"
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("given", "error", "words"),
    [
        (None, OptionError, "a dict or JSON text"),
        ('{"format": }', GrammarSyntaxError, "line 1, column 12"),
        ("[" * 100_000, GrammarError, "cannot be read"),
        ("[]", SchemaError, "at the root: this must be an object"),
        ({}, SchemaError, "at /format: .* is missing"),
        (ANY, SchemaError, 'at /type: .* under the key "format"'),
        ({"format": ANY, "triggers": ["a"]}, SchemaError, "at /triggers"),
        ({"structures": [{"begin": "a", "end": "b"}], "triggers": ["a"]}, SchemaError, "at /structures/0/schema"),
        ({"format": {"type": "regex", "pattern": "a(b"}}, GrammarSyntaxError, "in /format/pattern, line 1, column 2"),
        ({"format": {"type": "grammar", "grammar": "root ::= b"}}, GrammarSyntaxError, "in /format/grammar, line 1"),
        ({"format": {"type": "regex", "pattern": "(?=a)b"}}, GrammarError, "no text matches"),
        ({"format": ANY | {"excludes": ["a" * 1001]}}, LimitError, "/format/excludes/0: .* 1,000"),
        ({"format": ANY | {"excludes": ["a" * 1000] * 11}}, LimitError, "/format/excludes/10: .* 10,000"),
        ({"format": tag("", in_turn(*[ANY] * 1001), "a" * 1000)}, LimitError, "/elements/1000: .* 1,000,000"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_tag_that_cannot_be_read_is_refused(given, error, words):
    with pytest.raises(error, match=words):
        Grammar.from_structural_tag(given)


def test_an_unknown_option_is_refused_even_without_a_schema():
    with pytest.raises(OptionError, match="colour"):
        compiled(ANY, colour="red")


def test_formats_that_hold_themselves_or_multiply_meet_a_limit():
    cyclic = {"type": "star"}
    cyclic["content"] = cyclic
    with pytest.raises(LimitError, match="nest over 100 deep"):
        compiled(cyclic)
    doubled = const("a")
    for _ in range(60):
        doubled = in_turn(doubled, doubled)
    with pytest.raises(LimitError, match="number over 100,000"):
        compiled(doubled)


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from places(value[key])


def test_a_damaged_tag_compiles_or_is_refused_as_a_grammar():
    rng, refused = random.Random(0), 0
    junk = [None, True, -1, 2**40, 1.5, "", "<", [], [[]], {}, {"type": []}, ["a", {}], token("a"), ANY, F]
    formats = [case[0] for case in CASES] + [TOKEN_TAGS, {"type": "token_dispatch", "rules": [["a", ANY]]}]
    for _ in range(1500):
        given = json.loads(json.dumps({"format": rng.choice(formats)}))
        parent, key = rng.choice(list(places(given)))
        parent[key] = rng.choice(junk)
        try:
            Grammar.from_structural_tag(given)
        except GrammarError:
            refused += 1
    assert 1000 < refused < 1500
