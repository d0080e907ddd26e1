import json

import pytest

from tests.cli.running import in_scratch_folder, run, write  # noqa: F401

VALID, WRONG, TROUBLE, INCOMPLETE = 0, 1, 2, 3
PERSON = json.dumps(
    {
        "type": "object",
        "properties": {
            "name": {"type": "string"},
            "age": {"type": "integer", "minimum": 0},
            "born": {"type": "string", "format": "date"},
            "tags": {"type": "array", "items": {"type": "string"}, "uniqueItems": True},
        },
        "required": ["name", "age"],
    }
)


@pytest.mark.parametrize(
    ("text", "status", "report"),
    [
        ('{"name": "Ada", "age": 36}', VALID, ": valid"),
        ('\r\n{\r\n\t"age" : 36,\r\n\r\n\t"pet": [],\r\n\t"name": "Ada"\r\n}\r\n\r\n', VALID, ": valid"),
        ('{"n\\u0061me": "A\\/", "age": 3.6e1}', VALID, ": valid"),
        ('{"name": "Ada", "age": 123456789012345678901234567890}', VALID, ": valid"),
        ('{"name": "Ada",\n "age": "36"}', WRONG, ":2:9: wrong: at /age: '36' is not of type 'integer'; expected"),
        ('{"name": "Ada"}', WRONG, ":1:15: wrong: 'age' is a required property; expected"),
        ('{"name": "Ada", "age": 1, "born": "2023-02-29"}', WRONG, ":1:45: wrong: at /born"),
        ('{"name": "Ada", "age": 1,\n"tags": ["a", "a"]}', WRONG, ":2:17: wrong: at /tags"),
        ('{"age": 3.6e1, "name": "Ada", "tags": ["a", 5]}', WRONG, ":1:45: wrong: at /tags/1"),
        ('{"name": "Zoë 😀", "age": 1, "tags": ["é", "é"]}', WRONG, ":1:45: wrong: at /tags"),
        ('{"name": "Ada", "age": 36,}', WRONG, ":1:27: wrong: expected"),
        ('{"name": "Ada", "age": 36} {}', WRONG, "wrong: expected"),
        ('{"name": "Ada", "ag\n', INCOMPLETE, ":1:20: incomplete: expected"),
        ('{"age": 3.6e1, "name": "Ad', INCOMPLETE, ":1:27: incomplete: expected"),
        ('{"age": 3.6e1, "name": Ada}', WRONG, ":1:24: wrong: expected"),
        ('{"n\\u0061me": "A\\u00', INCOMPLETE, "incomplete: expected"),
        ('{"age": "36", "name": "Ad', WRONG, ":1:9: wrong: expected"),
        ("", INCOMPLETE, ":1:1: incomplete: expected"),
    ],
)
def test_a_json_file_is_judged_by_its_value_and_not_its_spelling(text, status, report):
    write({"ada.json": text})
    outcome = run("check", "-j", PERSON, "ada.json")
    assert (outcome.status, outcome.err) == (status, "")
    assert outcome.out.startswith("ada.json:")
    assert report in outcome.out


@pytest.mark.parametrize(
    ("option", "text"),
    [
        (["--exact"], '{"age": 36, "name": "Ada"}'),
        (["--exact"], r'{"n\u0061me": "Ada", "age": 36}'),
        (["--exact"], '{"name": "Ada", "age": 36.0}'),
        (["--property-order", "declared"], '{"age": 36, "name": "Ada"}'),
        (["--whitespace", "compact"], '{"name": "Ada", "age": 36}'),
        (["--no-additional-properties"], '{"name": "Ada", "age": 36, "pet": 1}'),
        (["--max-digits", "3"], '{"name": "Ada", "age": 36000}'),
    ],
)
def test_an_option_that_narrows_the_grammar_is_held_to(option, text):
    assert [run("check", PERSON, "--text", text, *more).status for more in ([], option)] == [VALID, WRONG]


def test_a_types_own_validators_run():
    source = "from pydantic import AfterValidator, BaseModel\nfrom typing import Annotated\n"
    source += "def even(n):\n    assert n % 2 == 0, 'odd'\n    return n\n"
    write({"pairs.py": source + "class Pairs(BaseModel):\n    counts: list[Annotated[int, AfterValidator(even)]]"})
    outcome = run("check", "--type", "pairs:Pairs", "--text", '{"counts": [2]}', "--text", '{"counts": [2, 3]}')
    assert outcome.status == WRONG
    assert outcome.out.startswith("--text: valid\n--text:1:16: wrong: at /counts/1:")


def test_a_fault_shows_its_line_with_a_caret():
    outcome = run("check", "--regex", "(é[ab]\n)+", stdin="éa\néc\n".encode())
    assert outcome.out == "standard input:2:2: wrong: expected 'a' or 'b'\n  éc\n   ^\n"


@pytest.mark.parametrize(
    ("name", "data", "status", "exact_status"),
    [
        ("semver", b"1.2.3", VALID, VALID),
        ("semver", b"1.2.3\n", VALID, WRONG),
        ("semver", "1.2.3\r\n".encode("utf-16"), VALID, WRONG),
        ("semver", b"1.2\n", INCOMPLETE, WRONG),
        ("semver", b"1.2.3 \n", WRONG, WRONG),
        ("markdown-list", b"- a\r\n- b\r\n", VALID, WRONG),
        ("markdown-list", b"- a\n- b", VALID, INCOMPLETE),
        ("markdown-list", b"- a\n- b\n\n", VALID, WRONG),
        ("markdown-list", b"- a\r\n* b\r\n", WRONG, WRONG),
        ("csv", b"", INCOMPLETE, INCOMPLETE),
        ("csv", b"caf\xe9\n", TROUBLE, TROUBLE),
    ],
)
def test_an_editors_line_ends_matter_only_when_exact(name, data, status, exact_status):
    assert [run("check", name, *more, stdin=data).status for more in ([], ["--exact"])] == [status, exact_status]


@pytest.mark.parametrize(("text", "found"), [("1.2.3 ", "' '"), ("1.2.\uff13", r"'\uff13'")])
def test_a_character_that_the_caret_cannot_show_is_spelled_out(text, found):
    assert f"but found {found}\n" in run("check", "semver", "--text", text).out


def test_a_grammar_may_ask_for_crlf():
    assert [run("check", "--regex", r"a\r\nb", stdin=data).status for data in (b"a\r\nb\r\n", b"a\nb")] == [
        VALID,
        WRONG,
    ]


@pytest.mark.parametrize(
    ("files", "status"),
    [("valid cut", INCOMPLETE), ("wrong cut", WRONG), ("cut wrong valid", WRONG), ("missing wrong", TROUBLE)],
)
def test_every_file_is_reported_and_the_gravest_sets_the_status(files, status):
    write({"valid": "1.2.3", "cut": "1.2", "wrong": "v1"})
    outcome = run("check", "semver", *files.split())
    assert outcome.status == status
    assert all(f"{name}:" in outcome.out + outcome.err for name in files.split())


@pytest.mark.parametrize("constraint", [["--regex", "("], ["-j", '{"type": 1}'], ["missing.gbnf"], [], ["-j", "-"]])
def test_a_bad_constraint_is_neither_wrong_nor_incomplete(constraint):
    outcome = run("check", *constraint, stdin=b"{}")
    assert (outcome.status, outcome.out, outcome.err[:6]) == (TROUBLE, "", "error:")


def test_lines_are_checked_one_by_one():
    outcome = run("check", "semver", "--lines", stdin=b"1.0.0\r\n \r\n1.x\r\n2.0.0\r\n2\r\n")
    places = [line.split(": ")[0] for line in outcome.out.splitlines()[::3]]
    assert (outcome.status, places) == (WRONG, ["standard input:3:3", "standard input:5:2"])


@pytest.mark.parametrize(
    ("constraint", "text", "status"),
    [
        (["json"], json.dumps([{"id": n, "name": "x" * 30} for n in range(20_000)]), VALID),
        (["--grammar", 'root ::= "a" ("," root)?'], ",".join("a" * 100_000), VALID),
        (["-j", "{}"], "[" * 5000 + "]" * 5000, VALID),
        (["-j", "{}"], "[" * 5000, INCOMPLETE),
        (["-j", "{}"], "[" * 5000 + "}", WRONG),
    ],
    ids=["a megabyte", "right recursion", "deep", "deep and open", "deep and wrong"],
)
def test_long_and_deep_texts_overflow_nothing(constraint, text, status):
    assert run("check", *constraint, stdin=text.encode()).status == status


def test_a_tags_keyword_that_masks_leave_out_is_checked():
    schema = {"type": "array", "items": {"type": "string"}, "uniqueItems": True}
    tag = json.dumps({"structures": [{"begin": "<a>", "schema": schema, "end": "</a>"}], "triggers": ["<a"]})
    outcomes = [run("check", "--structural-tag", tag, stdin=text) for text in (b'<a>["x"]</a>', b'<a>["x", "x"]</a>')]
    assert [outcome.status for outcome in outcomes] == [0, 1]


def test_a_tag_without_a_type_is_not_taken_for_a_schema_that_allows_anything():
    tag = json.dumps({"structures": [{"begin": "<a>", "schema": {"const": 1}, "end": "</a>"}], "triggers": ["<a"]})
    assert [run("check", tag, "--text", text).status for text in ("so <a>1</a>", '"<a>2</a>"')] == [0, 1]
