import json
import socket
from pathlib import Path

import pytest

from structgen.constraints.grammar import Grammar
from tests.cli.running import in_scratch_folder, run, write  # noqa: F401

FILES = {
    "s.json": '{"enum": [1, 2]}',
    "s.yml": "enum: [1, 2]".encode("utf-16"),
    "g.gbnf": 'root ::= one |\r\n\t"2"\r\none ::= "1"'.encode("utf-8-sig"),
    "tag.json": '{"type": "structural_tag", "format": {"type": "regex", "pattern": "[12]"}}',
    "tag.yaml": "format: {type: regex, pattern: '[12]'}",
    "g.lark": 'start: "1"\r\n\t| "2"',
    "small_numbers.py": "from typing import Literal\nclass Outer:\n    Small = Literal[1, 2]",
    "lib/tiny_numbers.py": "from typing import Literal\nTiny = Literal[1, 2]",
    "lib/types.py": "from pydantic import RootModel\nfrom typing import Literal\n"
    "class Tiny(RootModel):\n    root: 'Later'\nLater = Literal[1, 2]",
}


def compiled(*arguments, **more):
    outcome = run("compile", *arguments, **more)
    assert (outcome.status, outcome.err) == (0, "")
    return Grammar.from_gbnf(outcome.out)


@pytest.mark.parametrize(
    "arguments",
    [
        ["s.json"],
        ["s.yml"],
        ["g.gbnf"],
        ["g.lark"],
        ['{"enum": [1, 2]}'],
        ["-j", "s.json"],
        ["-j", "-"],
        ["--json-schema", '{"enum": [1, 2], "title": "%s"}' % ("long" * 2000)],
        ["--type", "small_numbers:Outer.Small"],
        ["--type", "lib/tiny_numbers.py:Tiny"],
        ["--type", "lib/types.py:Tiny"],
        ["--regex", "[12]"],
        ["--grammar", "root ::= [12]"],
        ["--grammar-file", "g.gbnf"],
        ["--lark", 'start: "1" | "2"'],
        ["tag.json"],
        ["tag.yaml"],
        ["--structural-tag", "tag.yaml"],
        ["--structural-tag", '{"format": {"type": "regex", "pattern": "[12]"}}'],
        ["--structural-tag", '{"format": {"type": "json_schema", "json_schema": {"enum": [1, 2]}}}', "--no-strict"],
        ["--lark", 'small: "1" | "2"', "--start", "small"],
        ["--grammar", 'root ::= "3"\nsmall ::= [12]', "--start", "small"],
    ],
    ids=lambda arguments: " ".join(arguments)[:40],
)
def test_each_way_of_naming_a_constraint_compiles_to_it(arguments):
    write(FILES)
    grammar = compiled(*arguments, stdin=b"enum: [1, 2]")
    assert [text for text in ("1", "2", "3", "12") if grammar.matches(text)] == ["1", "2"]


@pytest.mark.parametrize(
    ("option", "text"),
    [
        (["--whitespace", "any"], '{"a"\n\n\n:1}'),
        (["--property-order", "any"], '{"b":1,"a":1}'),
        (["--additional-properties"], '{"a":1,"c":1}'),
        (["--max-digits", "20"], json.dumps({"a": 10**19})),
        (["--max-digits", "0"], json.dumps({"a": 10**99})),
    ],
)
def test_schema_options_reach_the_compiler(option, text):
    schema = '{"type": "object", "properties": {"a": {"type": "integer"}, "b": {}}}'
    assert (compiled(schema).matches(text), compiled(schema, *option).matches(text)) == (False, True)


def test_compile_refuses_what_gbnf_would_lose_unless_told_otherwise():
    write({"tags.json": '{"type": "array", "items": {"type": "string"}, "uniqueItems": true}'})
    refused, allowed = run("compile", "tags.json"), run("compile", "tags.json", "--no-strict")
    assert (refused.status, refused.out) == (2, "")
    assert refused.err.startswith("error: tags.json at /uniqueItems")
    assert "--no-strict" in refused.err
    assert allowed.err.startswith("warning: the grammar does not enforce /uniqueItems")
    assert Grammar.from_gbnf(allowed.out).matches('["a","b"]')


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name a constraint"),
        (["--regex", "a", "--builtin", "json"], "not --regex and --builtin"),
        (["--regex", "a", "--whitespace", "any"], "--whitespace applies only to schemas"),
        (["--regex", "a", "--start", "b"], "--start applies only to GBNF"),
        (["notes.txt"], "nor one of the bundled names"),
        (["--builtin", "jsn"], "The names are"),
        (["missing.json"], "missing.json: No such file"),
        (["--grammar", "missing"], "missing: No such file"),
        (["--structural-tag", '{"format": {"type": "text"}}'], "--structural-tag at /format/type: 'text' is no type"),
        (["--lark", "C:/missing.lark"], "C:/missing.lark: No such file"),
        (["-j", "{type: string}"], "--json-schema: line 1, column 2"),
        (["bad.json"], "bad.json at /properties/a/type"),
        (["-j", "notes.txt"], "notes.txt holds a string, not a schema"),
        (["bad.gbnf"], "bad.gbnf: line 2, column 7"),
        (["--regex", "a("], "--regex: line 1"),
        (["--type", "Person"], "MODULE:NAME"),
        (["--type", "no_such_module:A"], "No module named"),
        (["--type", "json:Missing"], "no attribute 'Missing'"),
        (["--type", "raises_on_import:A"], "ZeroDivisionError"),
        (["--type", "exits_on_import:A"], "SystemExit"),
        (["--type", "nowhere/decimal.py:Decimal"], "No such file"),
        (["--type", "threading:Thread"], "threading:Thread"),
    ],
)
def test_a_bad_constraint_is_named(arguments, message):
    write({"bad.json": '{"properties": {"a": {"type": "text"}}}', "bad.gbnf": "root ::= a\na ::= b"})
    write({"raises_on_import.py": "1 / 0", "exits_on_import.py": "raise SystemExit", "notes.txt": "Some notes."})
    outcome = run("compile", *arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_a_warning_names_the_file():
    write({"twice.gbnf": 'root ::= "a"\nroot ::= "b"'})
    outcome = run("compile", "twice.gbnf")
    assert (outcome.status, outcome.out) == (0, 'root ::= "b"\n')
    assert outcome.err.startswith("warning: twice.gbnf: line 2, column 1")


def write_schemas(documents):
    write({name: json.dumps(schema) for name, schema in documents.items()})


SEVEN = {"const": 7}
SITE = "https://example.com/schemas/"


@pytest.mark.parametrize(
    ("root", "others"),
    [
        ({"$ref": "n.json"}, {"n.json": SEVEN}),
        ({"$ref": "./my%20n.yaml#/$defs/n"}, {"my n.yaml": {"$defs": {"n": SEVEN}}}),
        ({"$ref": "sub/a.json"}, {"sub/a.json": {"$ref": "../n.json"}, "n.json": SEVEN}),
        ({"$ref": "a.json", "$defs": {"n": SEVEN}}, {"a.json": {"$ref": "root.json#/$defs/n"}}),
        ({"$id": SITE + "root.json", "$ref": "n.json"}, {"n.json": SEVEN}),
        ({"$id": SITE + "root", "$ref": "n"}, {"n.json": {"$id": SITE + "n", **SEVEN}}),
        ({"$id": "https://example.com", "$ref": "n.json"}, {"n.json": SEVEN}),
        ({"$id": "urn:example:root", "$ref": "n.json"}, {"n.json": SEVEN}),
        ({"$ref": "sub/a.json"}, {"sub/a.json": {"$id": SITE + "sub/a.json", "$ref": "../n.json"}, "n.json": SEVEN}),
        (
            {"$schema": "http://json-schema.org/draft-04/schema#", "id": SITE + "root#", "allOf": [{"$ref": "n.json"}]},
            {"n.json": {"enum": [7]}},
        ),
    ],
)
def test_a_schema_file_refers_to_the_files_beside_it(root, others):
    write_schemas({f"api/{name}": schema for name, schema in {"root.json": root, **others}.items()})
    # Only validation accepts the second spelling, so it has to find the files too.
    statuses = [run("check", "api/root.json", "--text", text).status for text in ("7", "0.7e1", "8")]
    assert statuses == [0, 0, 1]


@pytest.mark.parametrize("identifier", [{}, {"$id": SITE + "root.json"}])
@pytest.mark.parametrize("reference", ["../n.json", "%2E%2E/n.json", "link.json", "{uri}", "{path}", "/{path}"])
def test_a_reference_never_leaves_the_schemas_folder(identifier, reference):
    outside = Path("n.json").absolute()
    reference = reference.format(uri=outside.as_uri(), path=outside)
    write_schemas({"n.json": SEVEN, "api/root.json": {"$ref": reference, **identifier}})
    Path("api/link.json").symlink_to(outside)
    outcome = run("compile", "api/root.json")
    assert (outcome.status, outcome.out) == (2, "")
    assert outcome.err.startswith("error: api/root.json at /$ref")


def test_a_reference_never_opens_a_socket():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        write_schemas({"root.json": {"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/n.json"}})
        assert "nothing is downloaded" in run("compile", "root.json").err
        with pytest.raises(BlockingIOError):
            server.accept()


def test_an_inline_schema_has_no_neighbours():
    write_schemas({"n.json": SEVEN})
    assert run("compile", "-j", '{"$ref": "n.json"}').status == 2


@pytest.mark.parametrize(("name", "message"), [("bad.json", "bad.json: line 1, column 2"), ("no.json", "no file")])
def test_a_neighbour_that_cannot_be_read_is_named(name, message):
    write({"root.json": json.dumps({"$ref": name}), "bad.json": "{oops}"})
    assert run("compile", "root.json").err.count(message) == 1
