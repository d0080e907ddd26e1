import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structgen.cli.schema_files import parse_schema
from structgen.errors import InputError

BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("enum: [on, off, no, NO, y]", {"enum": ["on", "off", "no", "NO", "y"]}),
        ("enum: [true, False, null, ~, 'true']", {"enum": [True, False, None, None, "true"]}),
        ("enum: [2024-01-01, 12:30, 1_000, =]", {"enum": ["2024-01-01", "12:30", "1_000", "="]}),
        ("enum: [1e3, 010, 0x1F, -.5, 1.]", {"enum": [1000.0, 10, 31, -0.5, 1.0]}),
        ("enum: [!!str 1, !!float 1]", {"enum": ["1", 1.0]}),
        ("{200: a, on: b, 1.10: c, null: d, true: e}", {"200": "a", "on": "b", "1.10": "c", "null": "d", "true": "e"}),
        ("a: &s {type: string}\nb: *s", {"a": {"type": "string"}, "b": {"type": "string"}}),
        ("a: &s {x: 1, y: 2}\nb: {y: 3, <<: *s}", {"a": {"x": 1, "y": 2}, "b": {"y": 3, "x": 1}}),
        ("{<<: [{x: 1}, {x: 2, y: 2}], y: 3, '<<': 4}", {"x": 1, "y": 3, "<<": 4}),
        ('const: "\\ud83d\\ude00"', {"const": "😀"}),
        ("---\n# A comment.\npattern: ^\\d+$\n", {"pattern": "^\\d+$"}),
    ],
)
def test_yaml_means_what_its_author_meant(text, value):
    assert repr(parse_schema(text, "s.yaml")) == repr(value)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("s.json", " \n", "is empty"),
        ("s.json", '{\n  "type": string\n}', r"line 2, column 11: not valid JSON(.|\n)*\^"),
        ("s.json", '{"minimum": 1, "minimum": 2}', '"minimum" appears twice'),
        ("s.json", '{"maximum": NaN}', "NaN is not a finite number"),
        ("s.json", '{"maximum": 1e99999999999999999999}', "out of range"),
        pytest.param("s.json", "[" * 100_000, "nested too deeply", id="deep JSON"),
        pytest.param("s.yaml", "[" * 100_000, "nested too deeply", id="deep YAML"),
        pytest.param("s.yaml", BOMB, "aliases expand to more than", id="alias bomb"),
        ("s.yaml", "# Nothing yet.", "only comments"),
        ("s.yaml", "a: 1\na: 2", "line 2, column 1: the key a appears twice"),
        ("s.yaml", "a: &a\n  items: *a", "an alias of itself"),
        ("s.yaml", "a: *b", "undefined alias"),
        ("s.yaml", "? [a]\n: 1", "a key must be text"),
        ("s.yaml", "maximum: .inf", "line 1, column 10: inf is not a finite number"),
        ("s.yaml", "a: !!python/object/apply:os.getcwd []", "has no meaning in JSON"),
        ("s.yaml", "a: !!binary aGk=", "has no meaning in JSON"),
        ("s.yaml", "a:\n\tb: 1", "line 2, column 1: YAML allows no tab"),
        ("s.yaml", "a: 1\n---\nb: 2", "expected a single document"),
        ("s.yaml", "a: \x00", "U\\+0000"),
        ("s.yaml", "a: 1\nb:\xa02\nc: 3", "line 2, column 3: .*no-break space"),
        ("s.yaml", "a:\n\xa0\xa0b: 1", "line 2, column 1: .*no-break space"),
        ("s.yaml", "<<: 1", "merges only mappings"),
    ],
)
def test_what_could_be_misread_is_refused(name, text, message):
    with pytest.raises(InputError, match=f"^{name}.*{message}"):
        parse_schema(text, name)


def test_without_a_suffix_the_text_tells_the_syntax():
    assert parse_schema('\t{"a":\t1}', "standard input") == parse_schema("a: 1", "standard input") == {"a": 1}


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=20), inner),
    max_leaves=10,
)


@settings(derandomize=True, deadline=None, database=None)
@given(VALUES)
def test_json_reads_the_same_as_yaml(value):
    text = json.dumps(value)
    assert parse_schema(text, "s.yaml") == parse_schema(text, "s.json") == value


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.text("a1:-[]{}&*!<, \n'\"\\U|?#%", max_size=16))
def test_any_text_gives_a_json_value_or_an_error(text):
    try:
        value = parse_schema(text, "s.yaml")
    except InputError:
        return
    assert json.loads(json.dumps(value, allow_nan=False)) == value
