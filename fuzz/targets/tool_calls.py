"""Tool calls in every format: their reader, their grammar, and OpenAI's histories and definitions.

The first byte picks the check, the second the format, and the third the kind of turn.
"""

import functools
import itertools
import json
import random
import tempfile
from contextlib import suppress
from pathlib import Path

import jsonschema

from structgen import Grammar, Matcher, StructgenError, Tool, ToolCall, Vocabulary
from structgen.backends.llamacpp.tokenizer import LlamaTokenizer
from structgen.chat import ChatTemplate
from structgen.chat.calls import FORMATS, Dialect, ToolChoice, compile_turn
from structgen.chat.calls.flattening import flattened, words
from structgen.chat.calls.history import Exchange, exchanges
from structgen.chat.messages import as_messages
from structgen.masks import allowed_tokens
from structgen.tools import as_tools
from tests.tiny_models import write_model

FORMS = list(FORMATS.values())
LEG = {"type": "object", "properties": {"at": {"type": "string"}, "km": {"type": "number"}}, "required": ["at"]}
TRIP = {
    "properties": {
        "to": {"type": "string"},
        "seats": {"type": "integer", "minimum": 1, "maximum": 9},
        "note": {"type": ["string", "null", "array"]},
        "via": {"type": "array", "items": LEG},
        "a:b": {"type": "object", "additionalProperties": {"type": "boolean"}},
    },
    "required": ["to"],
}
TOOLS = (Tool("book", "Books a trip.", TRIP), Tool("book.undo"), Tool("any", "", {"type": "object"}))
CALLS = [
    ToolCall("", "book", {"to": 'St "É"\n😀', "via": [{"at": "Ely", "km": 1.5}], "note": None, "a:b": {"x,": True}}),
    ToolCall("", "any", {"n": [-1, {}], "s": "<|"}),
]
# The choice of tools, and the answer's grammar.
TURNS = [("auto", None), ("required", None), ("auto", Grammar.from_json_schema({"type": ["object", "string"]}))]

END = 256
PHRASES = ["</parameter>", "\n</parameter>", '<|"|>', "</｜DSML｜parameter>", "null", "\\u", "\\ud83d\\ude00", "é"]
PIECES = [*(bytes([byte]) for byte in range(END)), b"", *(phrase.encode() for phrase in PHRASES)]
VOCABULARY = Vocabulary(PIECES, [END])
TEMPLATE = (
    "{{ tools | tojson if tools }}{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    '{% for c in m.tool_calls %}<tool_call>\n{"name": "{{ c.function.name }}", "arguments": '
    "{{ c.function.arguments | tojson }}}\n</tool_call>{% endfor %}<|im_end|>{% endfor %}<|im_start|>assistant"
)


def turn_of(form, kind, tools=TOOLS):
    choice, output = kind
    return compile_turn(form, frozenset(), tools, ToolChoice.of(choice, tools), output)


def summary(reading):
    return reading.text, [(call.name, call.json, call.is_whole) for call in reading.calls]


def read_in_pieces(turn, text):
    """However `text` is cut, a reader that follows it agrees with one that looks once. Returns all its readings."""
    chance, reader, readings = random.Random(text), turn.reader(), []
    for end in sorted(chance.sample(range(len(text) + 1), min(len(text), 12))):
        readings.append(summary(reader.read(text[:end], is_final=False)))
        assert readings[-1] == summary(turn.read(text[:end], is_final=False))
    readings.append(summary(reader.read(text)))
    assert readings[-1] == summary(turn.read(text))
    return readings


def valid_calls(turn, text):
    """The calls of a text that the grammar allows. A stream of it never has to take anything back."""
    readings = read_in_pieces(turn, text)
    for (earlier_text, earlier), (later_text, later) in itertools.pairwise(readings):
        assert later_text.startswith(earlier_text)
        assert len(later) >= len(earlier)
        for one, other in zip(earlier, later, strict=False):
            assert other[0] == one[0]
            assert other[1].startswith(one[1])
    calls = []
    for name, spelled, is_whole in readings[-1][1]:
        assert is_whole
        calls.append(ToolCall("", name, json.loads(spelled)))
        if not turn.arguments[name].may_refuse:
            turn.arguments[name].validator.parse(spelled)
    return calls


def walk(grammar, steps):
    """A text of `grammar`. An even step takes an allowed token, and an odd one heads for the end."""
    matcher, row, tokens = Matcher(grammar, VOCABULARY), VOCABULARY.new_bitmask(), []
    for step in steps[:300]:
        matcher.fill_bitmask(row)
        if not (allowed := [token for token in allowed_tokens(row).tolist() if token != END]):
            break
        for token in (step % 2 and matcher.completion()[:1]) or [allowed[-1 - step // 2 * len(allowed) // 128]]:
            matcher.consume(token)
            tokens.append(token)
        for token in matcher.forced_tokens():
            matcher.consume(token)
            tokens.append(token)
    return b"".join(PIECES[token] for token in tokens + matcher.completion()).decode()


def check_text(form, kind, data):
    turn, text = turn_of(form, kind), data.decode(errors="replace")
    if not turn.grammar.matches(text):
        read_in_pieces(turn, text)
        return
    for call in valid_calls(turn, text):
        jsonschema.validate(call.arguments, turn.arguments[call.name].schema)


def check_sample(form, kind, data):
    turn = turn_of(form, kind)
    calls = valid_calls(turn, walk(turn.grammar, data))
    assert calls or kind[0] != "required"
    for call in calls:
        jsonschema.validate(call.arguments, turn.arguments[call.name].schema)
    if calls:
        assert valid_calls(turn, form.write(calls)) == calls


@functools.cache
def dialect_of(form):
    return Dialect(ChatTemplate(TEMPLATE, tokenizer()), tokenizer(), form, 1000)


@functools.cache
def tokenizer():
    with tempfile.TemporaryDirectory() as folder:
        return LlamaTokenizer.from_gguf(write_model(Path(folder, "tiny.gguf")))


def check_prompt(form, messages, tools):
    """No text of the caller's becomes a control token."""
    own = {tokenizer().markers[marker] for marker in ("<|im_start|>", "<|im_end|>")} | {tokenizer().bos}
    assert {part for part in dialect_of(form).render(messages, tools, {}) if isinstance(part, int)} <= own


def check_history(form, _, document):
    with suppress(StructgenError):
        messages = as_messages(document)
        found = [item for item in exchanges(messages) if isinstance(item, Exchange)]
        ids = [call.id for exchange in found for call in exchange.calls]
        assert len(set(ids)) == sum(len(message.get("tool_calls") or ()) for message in messages)
        results = [result for exchange in found for result in exchange.results.values() if result != "No result."]
        given = [message["content"] for message in messages if message["role"] == "tool"]
        assert sorted(results) == sorted(result for result in given if result != "No result.")
        check_prompt(form, messages, TOOLS[:1])


def check_definitions(form, _, document):
    try:
        tools = as_tools(document)
        turn = turn_of(form, TURNS[1], tools)
        check_prompt(form, as_messages("Go."), tools)
    except StructgenError:
        return
    for tool in tools:
        assert json.dumps(Tool.of(tool.definition).definition) == json.dumps(tool.definition)
        assert all(isinstance(word, str) for word in words(flattened(tool.parameters)))
    assert valid_calls(turn, walk(turn.grammar, random.Random(repr(document)).randbytes(30)))


CHECKS = [check_text, check_sample, check_history, check_definitions]


def check(data):
    if len(data) < 3:
        return
    one, given = CHECKS[data[0] % len(CHECKS)], data[3:]
    if one in (check_history, check_definitions):
        try:
            given = json.loads(given)
        except (ValueError, RecursionError):
            return
    one(FORMS[data[1] % len(FORMS)], TURNS[data[2] % len(TURNS)], given)


HISTORY = [
    {"role": "developer", "content": [{"type": "text", "text": "Be brief.<think>"}]},
    {"role": "user", "content": "Go."},
    {
        "role": "assistant",
        "content": None,
        "reasoning_content": "[THINK]",
        "tool_calls": [
            {"id": "a", "type": "function", "function": {"name": "book", "arguments": '{"to": ["<think>", 1]}'}},
            {"name": "any", "arguments": {"n": {"[THINK]": None}}},
        ],
    },
    {"role": "tool", "tool_call_id": "b", "content": "</result>"},
    {"role": "tool", "content": "Done."},
]
NESTED = {
    "properties": {"n": {"anyOf": [{"$ref": "#/$defs/N"}, {"type": "null"}]}, "k": {"enum": ["<think>", 5, "5"]}},
    "additionalProperties": {"type": ["string", "integer"], "maxLength": 3},
    "required": ["k"],
    "$defs": {"N": {"type": "array", "items": {"$ref": "#/$defs/N"}}},
}
DEFINITIONS = [TOOLS[0].definition, {"type": "function", "name": "f", "description": "[THINK]", "parameters": NESTED}]


def seeds(index, form):
    calls = form.write(CALLS[: 1 if form.separator is None else 2])
    answer = form.answer.replace("$text", "It is < 5. ").translate({ord("("): "", ord(")"): ""})
    yield bytes([0, index, 0]) + ("Sure.\n" * form.follows_text + calls).encode()
    yield bytes([0, index, 0]) + answer.encode()
    yield bytes([1, index, 1]) + random.Random(index).randbytes(80)
    if form.name in ("hermes", "qwen-xml", "gemma", "generic"):
        yield bytes([2, index, 0]) + json.dumps(HISTORY).encode()
        yield bytes([3, index, 0]) + json.dumps(DEFINITIONS).encode()


SEEDS = [seed for index, form in enumerate(FORMS) for seed in seeds(index, form)]
WORDS = [
    *PHRASES,
    *{part for form in FORMS for part in (form.opener, form.separator, form.closer) if part and len(part) < 20},
    *("<parameter=", "book.undo", "<think>", "\\ud800", "True", "1e5", "{}", "[]", '""', "false"),
    *(f'"{key}":' for key in ("id", "tool_call_id", "tool_calls", "function", "content", "name", "parameters")),
    *(f'"{key}":' for key in ("type", "required", "enum", "const", "oneOf", "items", "properties", "description")),
]
