"""Tools, chat templates, agents and transcripts."""

import functools
import sys
import tempfile
from pathlib import Path

from benchmarks.limits.cases import growth, limit
from structgen import Agent, Matcher, MCPServer, Model, Sampling, Tool, ToolCall, ToolFormat, Transcript
from structgen.chat.calls import FORMATS, ToolChoice, compile_turn
from structgen.errors import MCPServerError, OptionError, PromptError
from tests.tiny_models import write_model

ROW = {"type": "object", "properties": {"item": {"type": "string"}, "count": {"type": "integer"}}}
SAVE = Tool("save", "Saves.", {"properties": {"text": {"type": "string"}, "rows": {"type": "array", "items": ROW}}})
CHARACTERS_IN_A_TOKEN = 4


def tiny(**options):
    with tempfile.TemporaryDirectory() as folder:
        return Model(write_model(Path(folder, "tiny.gguf")), n_threads=1, **options)


def calling(ids, arguments='{"text": "ab"}'):
    calls = [{"id": str(one), "type": "function", "function": {"name": "save", "arguments": arguments}} for one in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(call_id):
    return {"role": "tool", "tool_call_id": str(call_id), "content": "It is saved."}


def conversation(messages):
    rounds = ([{"role": "user", "content": "Save it."}, calling([n]), result(n)] for n in range(messages // 3))
    return [message for one in rounds for message in one]


def rendering(template):
    model = tiny(chat_template=template)
    return lambda: model.count_tokens("Hi")


@limit("Length of a tool's name", OptionError, "1 to 128")
def _():
    return lambda: Tool("a" * 129)


@limit("Nesting of a tool's parameters", OptionError, "over 300 levels")
def _():
    parameters = functools.reduce(lambda inner, _: {"properties": {"a": inner}}, range(150), {})
    return lambda: Tool("f", "", parameters)


@limit("Nesting of an earlier call's arguments", PromptError, "100 levels deep")
def _():
    return lambda: Transcript([calling([1], '{"a":' * 101 + "1" + "}" * 101)])


@limit("Time for a chat template", PromptError, "ran for over 5 seconds")
def _():
    return rendering("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}")


@limit("Text or list in a chat template", PromptError, "longer than 134,217,728")
def _():
    return rendering("{{ 'a' * (2**27 + 1) }}")


@limit("Integer in a chat template", PromptError, "too large a number")
def _():
    return rendering("{{ 2**32769 > 0 }}")


@limit("Start of an MCP server", MCPServerError, "within its timeout")
def _():
    return MCPServer.stdio(sys.executable, "-c", "import time; time.sleep(60)", timeout=1).tools


@growth("Tools, to the prompt and the first mask", 20)
def _(size):
    model = tiny(n_ctx=100_000)
    keys = [{f"{key}_{size}_{n}": {"type": "string"} for key in ("from", "to", "via")} for n in range(size)]
    tools = [Tool(f"tool_{n}", "Does a thing.", {"properties": one}) for n, one in enumerate(keys)]

    def prepare():
        model.count_tokens("Go.", tools=tools)
        turn = compile_turn(FORMATS["generic"], frozenset(), tools, ToolChoice.of("required", tools), None)
        Matcher(turn.grammar, model.vocabulary).fill_bitmask(model.vocabulary.new_bitmask())

    return prepare


def streaming(form, text):
    """Reads `text` after each token, as a stream does."""
    turn = compile_turn(form, frozenset(), [SAVE], ToolChoice.of("auto", [SAVE]), None)
    assert turn.grammar.matches(text)

    def follow():
        reader = turn.reader()
        for end in range(0, len(text), CHARACTERS_IN_A_TOKEN):
            reader.read(text[:end], is_final=False)
        assert all(call.is_whole for call in reader.read(text).calls)

    return follow


def streamed_calls(name, *arguments):
    return streaming(FORMATS[name], FORMATS[name].write([ToolCall("", "save", one) for one in arguments]))


@growth("Calls in a streamed turn", 20)
def _(size):
    return streamed_calls("hermes", *[{"text": "A short note."}] * size)


@growth("Characters of a streamed answer, with tools on offer", 4000)
def _(size):
    return streaming(FORMATS["generic"], "A line.\n" * (size // 8))


for name in "hermes", "qwen-xml", "gemma":

    @growth(f"Characters of a streamed argument ({name})", 4000)
    def _(size, name=name):
        return streamed_calls(name, {"text": "A line.\n" * (size // 8)})

    @growth(f"Rows of a streamed argument ({name})", 100)
    def _(size, name=name):
        return streamed_calls(name, {"rows": [{"item": "bolt", "count": n} for n in range(size)]})


@growth("Messages in a history, to the prompt's tokens", 300)
def _(size):
    model, messages = tiny(n_ctx=400_000), conversation(size)
    return lambda: model.count_tokens(messages, tools=[SAVE])


@growth("Messages of one role in a row, to the prompt's tokens", 2000)
def _(size):
    model, messages = tiny(n_ctx=400_000), [{"role": "user", "content": "And then?"}] * size
    return lambda: model.count_tokens(messages, tools=[SAVE])


@growth("Results of one turn in reverse order, to the prompt's tokens", 500)
def _(size):
    model, messages = tiny(n_ctx=400_000), [calling(range(size)), *map(result, reversed(range(size)))]
    return lambda: model.count_tokens(messages, tools=[SAVE])


@growth("Steps of an agent, on a tiny model", 10)
def _(size):
    model = tiny(n_ctx=20_000)
    form = ToolFormat("eager", opener="x", call="$name $arguments")
    eager = Sampling(temperature=0, logit_bias={model.tokenize("x")[0]: 100})
    agent = Agent(model, [Tool("f", function=str)], max_steps=size, max_tokens=30, tool_format=form, sampling=eager)

    def run():
        assert len(agent.run("Go.").steps) == size

    return run


@growth("Messages in a transcript, saved and loaded", 3000)
def _(size):
    transcript = Transcript(conversation(size))

    def round_trip():
        with tempfile.TemporaryDirectory() as folder:
            transcript.save(path := Path(folder, "chat.json"))
            assert Transcript.load(path) == transcript

    return round_trip
