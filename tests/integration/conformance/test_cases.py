"""What each construct means, in structgen and in stock llama.cpp. A new case is a new table in cases/.

A case has one of `gbnf`, `regex`, `lark` or `schema` (with `options`), and lists texts by their verdict: `accepted`,
`incomplete` (the start of an accepted text) or `rejected`. A text is a string, a table of strings and how often each is
repeated, or a list of those and of token ids. Where llama.cpp differs, `stock` pins what it does with the GBNF as
written ("refuses", "hangs", "aborts" or other verdicts), and `exported` pins its other verdicts on our export.
"""

import json
import tomllib
from contextlib import nullcontext
from pathlib import Path

import pytest

from structgen.constraints.grammar import Grammar, program_of
from structgen.constraints.schema.options import FOR_WRITING
from structgen.errors import GrammarSyntaxError
from tests.integration.conformance.ours import walk_tokens
from tests.integration.conformance.stock import AbortedError, HungError, RefusedError, spellings

HERE = Path(__file__).parent
CASES = {
    name: case
    for path in sorted(HERE.glob("cases/*.toml"))
    for name, case in tomllib.loads(path.read_text("utf-8")).items()
}
FAULTS = tomllib.loads((HERE / "faults.toml").read_text("utf-8"))
VERDICTS = ("accepted", "incomplete", "rejected")

each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
each_fault = pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)


def compile_case(case):
    if "schema" in case:
        return Grammar.from_json_schema(json.loads(case["schema"]), **FOR_WRITING | case.get("options", {}))
    if "regex" in case:
        return Grammar.from_regex(case["regex"])
    if "lark" in case:
        return Grammar.from_lark(case["lark"])
    with pytest.warns(SyntaxWarning, match=case["warns"]) if "warns" in case else nullcontext():
        return Grammar.from_gbnf(case["gbnf"])


def written_out(text):
    if isinstance(text, list):
        return [written_out(part) for part in text]
    return "".join(piece * times for piece, times in text.items()) if isinstance(text, dict) else text


def verdicts(*tables):
    """The verdict on each tokenisation of each text. A later table overrides an earlier one."""
    return {
        tuple(tokens): verdict
        for table in tables
        for verdict in VERDICTS
        for text in table.get(verdict, [])
        for tokens in spellings(written_out(text))
    }


def assert_ours(grammar, vocabulary, expected):
    assert {tokens: walk_tokens(grammar, vocabulary, tokens).verdict for tokens in expected} == expected


def assert_stock(stock, gbnf, expected):
    walks = stock.walk(gbnf, list(expected))
    assert {tokens: walk.verdict for tokens, walk in zip(expected, walks, strict=True)} == expected


@each_case
def test_a_case_has_texts_and_only_known_fields(case):
    assert verdicts(case)
    assert set(case) <= {"gbnf", "regex", "lark", "schema", "options", "warns", "stock", "exported", *VERDICTS}


@each_case
def test_the_matcher(case, small_vocabulary):
    grammar = compile_case(case)
    assert_ours(grammar, small_vocabulary, verdicts(case))
    if "<" not in case.get("gbnf", ""):
        for verdict in VERDICTS:
            for text in map(written_out, case.get(verdict, [])):
                assert not isinstance(text, str) or program_of(grammar).matches(text) == (verdict == "accepted")


@each_case
def test_the_export_read_back(case, small_vocabulary):
    assert_ours(Grammar.from_gbnf(compile_case(case).to_gbnf()), small_vocabulary, verdicts(case))


@each_case
def test_the_export_in_llama_cpp(case, stock):
    assert_stock(stock, compile_case(case).to_gbnf(), verdicts(case, case.get("exported", {})))


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "gbnf" in case])
def test_the_source_in_llama_cpp(name, stock):
    case = CASES[name]
    match case.get("stock", {}):
        case "refuses":
            with pytest.raises(RefusedError):
                stock.walk(case["gbnf"], [])
        case "hangs":
            with pytest.raises(HungError):
                stock.walk(case["gbnf"], [], seconds=0.3)
        case "aborts":
            with pytest.raises(AbortedError):
                stock.walk(case["gbnf"], list(verdicts(case)))
        case differences:
            assert_stock(stock, case["gbnf"], verdicts(case, differences))


@each_fault
def test_a_fault_is_reported_at_its_place(fault):
    with pytest.raises(GrammarSyntaxError) as caught:
        Grammar.from_gbnf(fault["gbnf"])
    assert [caught.value.line, caught.value.column] == fault["at"]
    assert fault["says"] in caught.value.reason
    assert str(caught.value).endswith("^")


@each_fault
def test_a_fault_in_llama_cpp(fault, stock):
    with nullcontext() if fault.get("stock_loads") else pytest.raises(RefusedError):
        stock.walk(fault["gbnf"], [])
