import re

import pytest

from structgen import Grammar, sample
from structgen.constraints.tags.styles import STYLES
from structgen.errors import SchemaError, UnenforceableError
from tests.constraints.tags.building import compiled, schema

ARGUMENTS = {
    "type": "object",
    "properties": {"s": {"type": "string"}, "n": {"type": "array", "items": {"type": "integer", "maximum": 8}}},
    "required": ["s", "n"],
}
M = "]<]minimax[>["
# Each spells {"s": "a<b", "n": [7]}, and XGrammar 0.2.9 takes it.
SPELLED = {
    "json": '{"s": "a<b", "n": [7]}',
    "gemma": '{s:<|"|>a<b<|"|>,n:[7]}',
    "qwen_xml": "<parameter=s>\na<b\n</parameter>\n<parameter=n>\n[7]\n</parameter>",
    "minimax_xml": '<parameter name="s">a<b</parameter>\n<parameter name="n">[7]</parameter>\n',
    "minimax_m3_xml": f"{M}<s>a<b{M}</s>{M}<n>{M}<item>7{M}</item>{M}</n>",
    "deepseek_xml": '<｜DSML｜parameter name="s" string="true">a<b</｜DSML｜parameter>\n'
    '<｜DSML｜parameter name="n" string="false">[7]</｜DSML｜parameter>\n',
    "deepseek_v4_1_xml": '<｜DSML｜ parameter name="s" string="true">a<b</｜DSML｜ parameter>\n'
    '<｜DSML｜ parameter name="n" string="false">[7]</｜DSML｜ parameter>\n',
    "glm_xml": "<arg_key>s</arg_key>\n<arg_value>a<b</arg_value><arg_key>n</arg_key><arg_value>[7]</arg_value>",
    "cohere_xml": '<cofl:value name="s" type="raw">a<b</cofl:value>'
    '<cofl:value name="n" type="list"><cofl:value type="json">7</cofl:value></cofl:value>',
    "kimi_k3_xml": '<|open|>argument key="s" type="string"<|sep|>a<b<|close|>argument<|sep|>'
    '<|open|>argument key="n" type="array"<|sep|>[7]<|close|>argument<|sep|>',
}


@pytest.mark.parametrize("style", STYLES)
def test_a_style_spells_the_values_of_its_schema(style):
    grammar, text = compiled(schema(ARGUMENTS, style=style)), SPELLED[style]
    for one in grammar, Grammar.from_gbnf(grammar.to_gbnf()):
        assert one.matches(text)
        assert not any(map(one.matches, ["", text.replace("7", "9"), text.replace("7", "x"), text * 2]))
    assert not compiled(schema(ARGUMENTS, style=style, excludes=["<b"])).matches(text)


@pytest.mark.parametrize("style", STYLES)
def test_a_style_spells_a_recursive_schema_and_an_empty_one(style):
    tree = {"type": "object", "properties": {"t": {"type": "array", "items": {"$ref": "#"}}, "b": {"type": "boolean"}}}
    grammar = compiled(schema(tree, style=style))
    assert all(map(grammar.matches, sample(grammar, count=5, seed=0)))
    empty = compiled(schema({"type": "object", "properties": {}}, style=style))
    assert empty.matches("{}" if style in ("json", "gemma") else "")


def test_the_deprecated_format_is_a_style():
    assert compiled({"type": "qwen_xml_parameter", "json_schema": ARGUMENTS}).matches(SPELLED["qwen_xml"])


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [("ab", True), ("\nab\n", True), ("\na\n", False), ("\n\na", False), ("ab</parameter>", False)],
)
def test_the_newlines_around_qwens_string_do_not_count_towards_its_length(text, is_valid):
    grammar = compiled(schema({"properties": {"s": {"type": "string", "minLength": 2}}}, style="qwen_xml"))
    assert grammar.matches(f"<parameter=s>{text}</parameter>") == is_valid


def test_an_attribute_says_which_type_a_value_has():
    grammar = compiled(schema({"additionalProperties": {"enum": ["a", 1]}}, style="deepseek_xml"))
    spelled = '<｜DSML｜parameter name="k" string="{}">{}</｜DSML｜parameter>'.format
    assert [grammar.matches(spelled(kind, value)) for kind in ("true", "false") for value in "a1"] == [1, 0, 0, 1]


def test_a_key_in_an_attribute_is_escaped():
    grammar = compiled(schema({"properties": {'a&"': {"type": "null"}}}, style="cohere_xml"))
    assert grammar.matches('<cofl:value name="a&amp;&quot;" type="json">null</cofl:value>')


@pytest.mark.parametrize(
    ("style", "given", "words"),
    [
        ("qwen_xml", {"type": "string"}, "spells an object"),
        ("qwen_xml", {"properties": {"a>b": {}}}, "cannot spell the key 'a>b'"),
        ("gemma", {"properties": {"a:b": {}}}, "cannot spell the key 'a:b'"),
        ("minimax_m3_xml", {"type": "object"}, "must list its properties"),
    ],
)
def test_what_a_style_cannot_spell_is_refused(style, given, words):
    with pytest.raises(SchemaError, match=f"at /format/json_schema: .*{words}"):
        compiled(schema(given, style=style))


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize("style", [style for style in STYLES if style != "json"])
def test_only_json_can_leave_a_keyword_to_validation(style, strict):
    given = {"properties": {"a": {"type": "array", "items": {"type": "string"}, "uniqueItems": True}}}
    with pytest.raises(UnenforceableError, match=f"/properties/a/uniqueItems: .*not {style}"):
        compiled(schema(given | {"type": "object"}, style=style), strict=strict)


def test_excludes_filter_keys_and_strings_but_leave_a_pattern_alone():
    properties = {"free": {"type": "string"}, "one": {"enum": ["x", "y"]}, "own": {"pattern": "x"}, "x": {}}
    grammar = compiled(schema({"properties": properties, "additionalProperties": True}, excludes=["x", ":"]))
    good = ['{"free": "a", "one": "y", "own": "x", "more": ["b"]}']
    bad = ['{"free": "axa"}', '{"free": "\\u0078"}', '{"one": "x"}', '{"x": 1}', '{"mox": 1}', '{"more": ["x"]}']
    bad += ['{"free": "a"b"}', '{"free": "\\"}', '{"one": "y", "on\\u0065": 1}']
    assert [text for text in good + bad if grammar.matches(text)] == good


def test_any_order_still_asks_for_each_required_key_once():
    grammar = compiled(schema(ARGUMENTS, any_order=True))
    assert grammar.matches('{"n": [], "s": ""}')
    assert not grammar.matches('{"n": [], "n": []}')
    assert not compiled(schema(ARGUMENTS)).matches('{"n": [], "s": ""}')


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"type": "array", "maxItems": 0},
        {"type": "array", "prefixItems": [{"type": "null"}]},
        {"type": "array", "items": {"enum": [1, 2]}, "uniqueItems": True},
        {"type": "array", "contains": {"const": 1}, "minContains": 0, "maxContains": 1},
        {"type": "object", "properties": {"a": {"type": "null"}}},
    ],
)
def test_no_run_of_white_space_is_longer_than_its_cap(given):
    grammar = compiled(schema(given, max_whitespace_cnt=2))
    left, right = "{}" if given.get("type") == "object" else "[]"
    assert [grammar.matches(left + " " * size + right) for size in range(5)] == [True, True, True, False, False]
    for text in sample(grammar, count=10, seed=0):
        assert not re.search(r"\s{3}", re.sub(r'"(\\.|[^"\\])*"', "s", text))


def test_the_options_apply_to_each_schema():
    assert compiled(schema({}, max_whitespace_cnt=2)).matches("[1 ,\n\t2]")
    assert not compiled(schema({}, max_whitespace_cnt=2), whitespace="compact").matches("[1, 2]")
    assert not compiled(schema({"type": "integer"}), max_digits=2).matches("100")
    assert not compiled(schema({}), whitespace="any").matches(" 1")
