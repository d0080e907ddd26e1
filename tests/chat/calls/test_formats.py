"""Each format's grammar and parser, on texts in the shape that the family's template gives."""

import json
import random
import re
from dataclasses import replace

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structgen import Grammar, Matcher, Vocabulary
from structgen.chat.calls import FORMATS, ToolChoice, ToolFormat, as_format, check_tools, compile_turn
from structgen.errors import OptionError, SchemaError
from structgen.masks import allowed_tokens
from structgen.tools import Tool, ToolCall

STOP = {"properties": {"at": {"type": "string"}, "km": {"type": "number"}}, "required": ["at"]}
TRIP = {
    "properties": {
        "to": {"type": "string"},
        "seats": {"type": "integer", "minimum": 1, "maximum": 9},
        "pets": {"type": "boolean"},
        "fare": {"enum": ["first class", "saver"]},
        "note": {"type": ["string", "null"]},
        "via": {"type": "array", "items": {"type": "object", **STOP}},
        "a:b": {"type": "object", "additionalProperties": {"type": "integer"}},
    },
    "required": ["to"],
}
TOOLS = [Tool("book", "", TRIP), Tool("book.undo"), Tool("any", "", {"type": "object"})]
BOOK = ("book", {"pets": True, "to": 'St "É"', "via": [{"at": "Ely", "km": 1.5}], "note": None})
UNDO = ("book.undo", {})
ARGS = '{"pets": true, "to": "St \\"É\\"", "via": [{"at": "Ely", "km": 1.5}], "note": null}'
XML = (
    '<parameter=pets>\nTrue\n</parameter>\n<parameter=to>\nSt "É"\n</parameter>\n'
    '<parameter=via>\n[{"at": "Ely", "km": 1.5}]\n</parameter>\n<parameter=note>\nNone\n</parameter>\n'
)
DSML = (
    '<｜DSML｜invoke name="book">\n<｜DSML｜parameter name="pets" string="false">true</｜DSML｜parameter>\n'
    '<｜DSML｜parameter name="to" string="true">St "É"</｜DSML｜parameter>\n'
    '<｜DSML｜parameter name="via" string="false">[{"at": "Ely", "km": 1.5}]</｜DSML｜parameter>\n'
    '<｜DSML｜parameter name="note" string="false">null</｜DSML｜parameter>\n</｜DSML｜invoke>\n'
)
BEGIN, END = "<｜tool▁call▁begin｜>", "<｜tool▁call▁end｜>"
BOTH = [BOOK, UNDO]


def tagged(form):
    return "".join(form.format(key, it if isinstance(it, str) else json.dumps(it)) for key, it in BOOK[1].items())


# The format, the turn with @ for ARGS, its text, and its calls.
PINNED = [
    (
        "glm-4.5",
        "Sure.\n<tool_call>book\n" + tagged("<arg_key>{}</arg_key>\n<arg_value>{}</arg_value>\n") + "</tool_call>\n"
        "<tool_call>book.undo\n</tool_call>",
        "Sure.",
        BOTH,
    ),
    (
        "glm-4.7",
        "Sure.<tool_call>book" + tagged("<arg_key>{}</arg_key><arg_value>{}</arg_value>") + "</tool_call>"
        "<tool_call>book.undo</tool_call>",
        "Sure.",
        BOTH,
    ),
    (
        "minimax-m2",
        'Sure.\n<minimax:tool_call>\n<invoke name="book">\n'
        + tagged('<parameter name="{}">{}</parameter>\n')
        + '</invoke>\n<invoke name="book.undo">\n</invoke>\n</minimax:tool_call>',
        "Sure.",
        BOTH,
    ),
    (
        "hermes",
        'Sure.\n<tool_call>\n{"name": "book", "arguments": @}\n</tool_call>\n'
        '<tool_call>\n{"name": "book.undo", "arguments": {}}\n</tool_call>',
        "Sure.",
        BOTH,
    ),
    (
        "qwen-xml",
        f"Sure.\n\n<tool_call>\n<function=book>\n{XML}</function>\n</tool_call>\n"
        "<tool_call>\n<function=book.undo>\n</function>\n</tool_call>\n",
        "Sure.",
        BOTH,
    ),
    ("llama3", '{"name": "book", "parameters": @}', "", [BOOK]),
    ("llama3", '<|python_tag|>{"type": "function", "name": "book", "parameters": @}', "", [BOOK]),
    ("llama3", 'Write {"name": "book", "parameters": {}}', 'Write {"name": "book", "parameters": {}}', []),
    ("mistral", "Sure.[TOOL_CALLS]book[ARGS]@[TOOL_CALLS]book.undo[ARGS]{}", "Sure.", BOTH),
    ("mistral", "[TOOL_CALLS]book[CALL_ID]a1B2c3D4e[ARGS]@", "", [BOOK]),
    (
        "mistral-nemo",
        '[TOOL_CALLS][{"name": "book", "arguments": @, "id": "a1B2c3D4e"}, {"name": "book.undo", "arguments": {}}]',
        "",
        BOTH,
    ),
    (
        "command-r7b",
        '<|START_ACTION|>[\n    {"tool_call_id": "0", "tool_name": "book", "parameters": @},\n'
        '    {"tool_call_id": "1", "tool_name": "book.undo", "parameters": {}}\n]<|END_ACTION|>',
        "",
        BOTH,
    ),
    ("command-r7b", "<|START_RESPONSE|>It is < 5.<|END_RESPONSE|>", "It is < 5.", []),
    (
        "command-r",
        "Sure.\nAction:\n```json\n"
        + json.dumps([{"tool_name": name, "parameters": given} for name, given in BOTH], indent=4)
        + "```\n",
        "Sure.",
        BOTH,
    ),
    ("command-r", "Action: none.", "Action: none.", []),
    (
        "deepseek-r1",
        f"<｜tool▁calls▁begin｜>{BEGIN}function<｜tool▁sep｜>book\n```json\n@\n```{END}\n"
        f"{BEGIN}function<｜tool▁sep｜>book.undo\n```json\n{{}}\n```{END}<｜tool▁calls▁end｜>",
        "",
        BOTH,
    ),
    (
        "deepseek-v3.1",
        f"Sure.<｜tool▁calls▁begin｜>{BEGIN}book<｜tool▁sep｜>@{END}{BEGIN}book.undo<｜tool▁sep｜>{{}}{END}"
        "<｜tool▁calls▁end｜>",
        "Sure.",
        BOTH,
    ),
    (
        "deepseek-v3.2",
        f'Sure.\n\n<｜DSML｜function_calls>\n{DSML}<｜DSML｜invoke name="book.undo">\n</｜DSML｜invoke>\n'
        "</｜DSML｜function_calls>",
        "Sure.",
        BOTH,
    ),
    (
        "deepseek-v4",
        f'\n\n<｜DSML｜tool_calls>\n{DSML}<｜DSML｜invoke name="book.undo">\n\n</｜DSML｜invoke>\n'
        "</｜DSML｜tool_calls>",
        "",
        BOTH,
    ),
    (
        "gemma",
        '<|tool_call>call:book{note:None,pets:true,to:<|"|>St "É"<|"|>,via:[{at:<|"|>Ely<|"|>,km:1.5}]}<tool_call|>'
        "<|tool_call>call:book.undo{}<tool_call|>",
        "",
        BOTH,
    ),
    ("gpt-oss", " to=functions.book<|channel|>commentary json<|message|>@", "", [BOOK]),
    ("gpt-oss", "<|channel|>commentary to=functions.book <|constrain|>json<|message|>@", "", [BOOK]),
    ("gpt-oss", "<|channel|>final<|message|>Hello. ", "Hello. ", []),
    ("generic", "Sure.\n<calls>\nbook @\nbook.undo {}\n</calls>", "Sure.", BOTH),
    ("generic", " <calls>\nnone\n</calls>\nAnswer:\nHello. ", "Hello. ", []),
    ("generic", "Hello.\n<calls>\nnone\n</calls>", "Hello.", []),
    ("generic", "<calls>\nnone \n</calls>\nAnswer: Or rather:\n<calls>\nbook @\n</calls>", "Or rather:", [BOOK]),
    ("generic", "A <cal", "A <cal", []),
]
pinned = pytest.mark.parametrize(
    ("name", "written", "text", "calls"),
    [pytest.param(name, written.replace("@", ARGS), *rest, id=name) for name, written, *rest in PINNED],
)
every_format = pytest.mark.parametrize("name", FORMATS)
MARKER = re.compile(r"<[|｜][^<>D]*[|｜]>|<\|\w+\|>|\[[A-Z_]+\]|</?tool_call>|<\|tool_call>|<tool_call\|>|｜DSML｜")


def turn_of(name, choice="auto", output=None, controls=(), tools=TOOLS, parallel=True):
    allowed = ToolChoice.of(choice, tools, parallel=parallel)
    return compile_turn(as_format(name), frozenset(controls), tools, allowed, output)


def calls_in(reading):
    return [(call.name, json.loads(call.json)) for call in reading.calls]


def write(name, *calls):
    return FORMATS[name].write([ToolCall("", *call) for call in calls])


def with_control_tokens(name):
    """A vocabulary of bytes in which the format's markers are control tokens, and the spelling of each token."""
    markers = sorted(set(MARKER.findall(FORMATS[name].markup)))
    pieces = [bytes([byte]) for byte in range(256)]
    special = {marker: 257 + index for index, marker in enumerate(markers)}
    vocabulary = Vocabulary(pieces + [b""] * (1 + len(markers)), [256], special=special)
    return vocabulary, special, [*pieces, b"", *(marker.encode() for marker in markers)]


def tokens_of(written, special):
    parts = enumerate(re.split(f"({MARKER.pattern})", written))
    return [token for index, part in parts for token in ([special[part]] if index % 2 else part.encode())]


def test_every_format_has_a_pinned_case():
    assert {case[0] for case in PINNED} == FORMATS.keys()


@pinned
def test_a_turn_is_accepted_and_read_back(name, written, text, calls):
    turn = turn_of(name)
    assert turn.grammar.matches(written)
    assert (turn.read(written).text, calls_in(turn.read(written))) == (text, calls)


@pinned
def test_markers_may_be_control_tokens(name, written, text, calls):
    vocabulary, special, _ = with_control_tokens(name)
    matcher = Matcher(turn_of(name, controls=special).grammar, vocabulary)
    for token in tokens_of(written, special):
        matcher.consume(token)
    assert matcher.is_accepting()


def assert_only_grows(turn, written):
    readings = [turn.read(written[:end], is_final=False) for end in range(len(written) + 1)] + [turn.read(written)]
    for earlier, later in zip(readings, readings[1:], strict=False):  # noqa: RUF007
        assert later.text.startswith(earlier.text)
        assert len(later.calls) >= len(earlier.calls)
        for one, other in zip(earlier.calls, later.calls, strict=False):
            assert (other.name, other.json[: len(one.json)]) == (one.name, one.json)


@pinned
def test_more_of_a_turn_only_adds_to_what_was_read(name, written, text, calls):
    assert_only_grows(turn_of(name), written)


@pinned
def test_a_reader_that_follows_a_turn_agrees_with_one_look_even_after_a_rewind(name, written, text, calls):
    def summary(reading):
        return reading.text, reading.start, [(call.name, call.json, call.is_whole) for call in reading.calls]

    turn = turn_of(name)
    reader = turn.reader()
    for end in [*range(len(written) + 1), *range(len(written) // 2, len(written), 7)]:
        assert summary(reader.read(written[:end], is_final=False)) == summary(turn.read(written[:end], is_final=False))
    assert summary(reader.read(written)) == summary(turn.read(written))


@every_format
def test_a_long_list_is_read_before_it_ends(name):
    written = write(name, ("book", {"to": "x", "via": [{"at": "Ely"}, {"at": "Rye"}]}))
    [call] = turn_of(name).read(written[: written.index("ye")], is_final=False).calls
    assert call.json == '{"to": "x", "via": [{"at": "Ely"}, {"at": "R'


@pytest.mark.parametrize("written", ['book {"to": nope}', 'book {"to": "\\x"}', "book.undo {}\nunknown {}"])
def test_a_text_that_the_grammar_forbids_is_read_as_far_as_it_makes_sense(written):
    [call] = turn_of("generic").read(f"<calls>\n{written}\n</calls>").calls
    assert call.is_whole == (call.name == "book.undo")


@every_format
def test_a_long_string_is_read_before_it_ends(name):
    written = write(name, ("book", {"to": "x", "note": "A long note"}))
    [call] = turn_of(name).read(written[: written.index(" note")], is_final=False).calls
    assert call.json == '{"to": "x", "note": "A long'


@every_format
@pytest.mark.parametrize(
    "call",
    [
        ("boo", {"to": "Ely"}),
        ("book", {}),
        ("book", {"to": "Ely", "seats": 10}),
        ("book", {"to": "Ely", "fare": "free"}),
        ("book", {"to": "Ely", "class": 1}),
        ("book", {"to": "Ely", "via": [{"km": 1}]}),
    ],
)
def test_a_malformed_call_is_neither_a_call_nor_text(name, call):
    assert not turn_of(name).grammar.matches(write(name, call))


@every_format
def test_the_choice_decides_what_a_turn_may_be(name):
    answer = FORMATS[name].answer.replace("$text", "Hello").translate({ord("("): "", ord(")"): ""})
    texts = [answer, write(name, BOOK), write(name, UNDO), write(name, UNDO, UNDO)]
    twice = FORMATS[name].separator is not None

    def allowed(*given, **options):
        return [turn_of(name, *given, **options).grammar.matches(text) for text in texts]

    assert allowed("auto") == [True, True, True, twice]
    assert allowed("auto", parallel=False) == [True, True, True, False]
    assert allowed("none") == [True, False, False, False]
    assert allowed("required") == [False, True, True, twice]
    assert allowed("book.undo") == [False, False, True, False]
    assert allowed("auto", Grammar.from_regex("Hello")) == [True, True, True, twice]
    assert allowed("auto", Grammar.from_regex("Bye")) == [False, True, True, twice]


def test_none_must_lead_on_to_an_answer():
    assert not turn_of("generic").grammar.matches("<calls>\nnone\n</calls>")


def test_a_typed_answer_may_look_like_a_call():
    turn = turn_of("llama3", output=Grammar.from_json_schema({"type": "object"}))
    for answer in '{"name": "book"}', '{"name": "Ada", "parameters": {}}':
        assert turn.grammar.matches(answer)
        assert (turn.read(answer).text, turn.read(answer).calls) == (answer, [])
        assert_only_grows(turn, answer)
    quoted = json.dumps("<calls>book.undo {}</calls>")
    assert turn_of("generic", output=Grammar.from_type(str)).read(quoted).text == quoted


texts = st.lists(st.sampled_from([*'a "\\\n{}[],:<>|é😀', "5", "true", "</calls>", "<tool_call>", "</parameter"])).map(
    "".join
)
trips = st.fixed_dictionaries(
    {"to": texts},
    optional={
        "seats": st.integers(1, 9),
        "fare": st.just("first class"),
        "via": st.lists(st.fixed_dictionaries({"at": texts, "km": st.sampled_from([0, -2.5, 1e-7])}), max_size=2),
        "a:b": st.dictionaries(texts, st.integers(-5, 5), max_size=2),
    },
)


@pytest.mark.parametrize("name", ["hermes", "qwen-xml", "deepseek-v4", "gemma", "generic"])
@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(trips)
def test_any_arguments_come_back_as_they_were_written(name, arguments):
    turn, written = turn_of(name), write(name, ("book", arguments), UNDO)
    assert turn.grammar.matches(written)
    assert [call.json for call in turn.read(written).calls] == [json.dumps(arguments, ensure_ascii=False), "{}"]


@every_format
@pytest.mark.parametrize("lead", ["", "Well, "])
def test_whatever_the_masks_let_through_is_read_as_valid_calls(name, lead):
    vocabulary, special, spellings = with_control_tokens(name)
    turn, row, chance = (
        turn_of(name, "auto" if lead else "required", controls=special),
        vocabulary.new_bitmask(),
        random.Random(name),
    )
    start = write(name, UNDO).partition("book")[0] if lead else ""
    opening = tokens_of(lead * FORMATS[name].follows_text + start, special)
    schemas = {tool.name: tool.parameters for tool in TOOLS}
    for walk in range(12):
        matcher, tokens = Matcher(turn.grammar, vocabulary), opening.copy()
        for token in opening:
            matcher.consume(token)
        for _ in range(chance.randrange(300)):
            matcher.fill_bitmask(row)
            if not (allowed := [token for token in allowed_tokens(row).tolist() if token != 256]):
                break
            # Heading for the end now and then gets a walk out of strings, and on to other values.
            tokens.append((matcher.completion() or allowed)[0] if chance.random() < 0.3 else chance.choice(allowed))
            matcher.consume(tokens[-1])
        written = b"".join(spellings[token] for token in tokens + matcher.completion()).decode()
        calls = calls_in(turn.read(written))
        assert calls, written
        for tool, arguments in calls:
            jsonschema.validate(arguments, schemas[tool])
        if walk < 3:
            assert_only_grows(turn, written)


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("to", "5", "5"),
        ("to", "null", "null"),
        ("seats", "5", 5),
        ("note", "null", None),
        ("note", "nullify", "nullify"),
    ],
)
def test_the_schema_says_whether_an_unquoted_value_is_a_string(key, value, expected):
    written = write("qwen-xml", ("book", {"to": "Ely", key: value}))
    assert calls_in(turn_of("qwen-xml").read(written))[0][1][key] == expected


@pytest.mark.parametrize(("name", "key"), [("qwen-xml", "a>\nb"), ("deepseek-v4", 'a" string="true">b')])
def test_a_key_that_holds_the_end_of_its_tag_cannot_be_written(name, key):
    tools = [Tool("f", "", {"properties": {key: {"type": "integer"}}})]
    assert turn_of(name, tools=tools).grammar.matches(write(name, ("f", {})))
    assert not turn_of(name, tools=tools).grammar.matches(write(name, ("f", {key: 1})))


def test_escapes_and_numbers_are_respelled_as_json_dumps_spells_them():
    written = '[TOOL_CALLS]any[ARGS]{\n  "a":"\\u00e9\\ud83d\\ude00\\/","b":[1.50,1E2]\n}'
    assert turn_of("mistral").grammar.matches(written)
    assert turn_of("mistral").read(written).calls[0].json == '{"a": "é😀/", "b": [1.5, 100.0]}'
    assert_only_grows(turn_of("mistral"), written)


def test_a_format_of_ones_own_needs_only_its_description():
    form = ToolFormat("mine", opener="@@", call="$name=$arguments;", separator="\n@@")
    written = 'Well@ @@book={"to": "Ely"};\n@@book.undo={};'
    assert turn_of(form).grammar.matches(written)
    assert calls_in(turn_of(form).read(written)) == [("book", {"to": "Ely"}), UNDO]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"call": "$arguments $name"}, r"\$name and then \$arguments"),
        ({"call": "$name"}, r"\$name and then \$arguments"),
        ({"call": "$name(<)\n:$arguments"}, "could be read as a part of it"),
        ({"call": "$name (with )$arguments"}, "optional part cannot stand just before"),
        ({"call": "(<$name>) $arguments"}, "parentheses"),
        ({"follows_text": "no"}, "follows_text must be"),
        ({"answer": ""}, r"\$text"),
        ({"call": "$name($arguments)"}, "parentheses"),
        ({"opener": "(x)\n"}, "needs an opener"),
        ({"closer": None}, "must be strings"),
    ],
)
def test_a_faulty_description_is_refused(changes, reason):
    with pytest.raises(OptionError, match=reason):
        replace(FORMATS["hermes"], **changes)


def test_a_faulty_schema_is_blamed_on_its_tool():
    with pytest.raises(SchemaError, match="the tool odd, at /properties/n") as raised:
        check_tools([*TOOLS, Tool("odd", "", {"properties": {"n": {"type": "whole"}}})])
    assert raised.value.pointer.startswith("/properties/n")
