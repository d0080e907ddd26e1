"""Each field in the official client's types is honoured, refused by name, or harmless to ignore."""

import dataclasses
import typing

import pytest
from anthropic import types
from anthropic.types import beta

from structgen.testing import ScriptedModel
from tests.integration.server.clients import Http
from tests.integration.server.messages.conftest import ASK, COLOUR, MESSAGES, PAINT, RESULT, USE, turns

EPHEMERAL = {"type": "ephemeral"}
FORMAT = {"type": "json_schema", "schema": COLOUR}
TEXT = {"type": "text", "text": "Hello"}
THOUGHT = {"type": "thinking", "thinking": "Hm", "signature": "x"}
TEMPLATE = "{{ messages }} {{ reasoning_effort }}"


@dataclasses.dataclass
class Part:
    """A part of a request, which `body` puts in its `place`. `tested` are the fields that other tests cover."""

    types: list
    place: str
    body: typing.Callable
    tested: str
    shown: dict = dataclasses.field(default_factory=dict)  # These change the prompt.
    refused: dict = dataclasses.field(default_factory=dict)
    ignored: dict = dataclasses.field(default_factory=dict)


PARTS = {
    "request": Part(
        [
            types.message_create_params.MessageCreateParamsStreaming,
            types.MessageCountTokensParams,
            beta.message_create_params.MessageCreateParamsStreaming,
        ],
        "",
        lambda fields: fields,
        "max_tokens messages stream stop_sequences tool_choice",
        shown={
            "system": [TEXT],
            "tools": [PAINT],
            "thinking": {"type": "enabled", "budget_tokens": 9},
            "output_config": {"format": FORMAT},
            "output_format": FORMAT,
        },
        refused={
            "container": "one",
            "compaction": {"type": "summarize"},
            "context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]},
            "mcp_servers": [{"type": "url", "name": "a", "url": "a"}],
            "resumption": {"type": "enabled"},
            "thread": {"type": "create"},
        },
        ignored={
            **dict.fromkeys(["model", "inference_geo", "user_profile_id", "workspace_id"], "any"),
            **dict.fromkeys(["billing_policy", "diagnostics", "metadata"], {"any": "thing"}),  # noqa: RUF024
            "betas": ["any"],
            "cache_control": EPHEMERAL,
            "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
            "fallback_credit_token": "any",
            "fallbacks": "default",
            "mcp_servers": [],
            "server_timeout_minutes": 15,
            "service_tier": "auto",
            "speed": "fast",
        },
    ),
    "output_config": Part(
        [types.OutputConfigParam, beta.BetaOutputConfigParam],
        "output_config.",
        lambda fields: {"output_config": fields, "thinking": {"type": "adaptive"}},
        "",
        shown={"effort": "high", "format": FORMAT},
        refused={"task_budget": {"type": "tokens", "total": 9}},
    ),
    "thinking": Part(
        [*typing.get_args(types.ThinkingConfigParam), *typing.get_args(beta.BetaThinkingConfigParam)],
        "thinking.",
        lambda fields: {"thinking": {"type": "adaptive"} | fields},
        "budget_tokens display",
        refused={"type": "between_tools"},
        ignored={"block_binding": {}},
    ),
    "tool": Part(
        [types.ToolParam, beta.BetaToolParam],
        "tools[0].",
        lambda fields: {"tools": [PAINT | fields]},
        "",
        shown={"name": "dye", "description": "Dyes.", "input_schema": {}, "input_examples": [{"colour": "red"}]},
        refused={"type": "web_search_20250305", "allowed_callers": ["code_execution_20250825"]},
        ignored={"cache_control": EPHEMERAL, "type": "custom", "allowed_callers": ["direct"]}
        | dict.fromkeys(["defer_loading", "eager_input_streaming", "strict"], True),
    ),
    "message": Part(
        [*typing.get_args(types.MessageParam), *typing.get_args(beta.BetaMessageParam)],
        "messages[1].",
        lambda fields: {"messages": [*turns("a"), {"role": "system", "content": "b"} | fields]},
        "",
        shown={"role": "user", "content": [TEXT]},
        refused={"role": "tool", "clear_at": "next_user_message", "output_config": {"effort": "low"}},
        ignored={"clear_at": "never", "content": [{"type": "text", "text": "b"}]},
    ),
    "text": Part(
        [types.TextBlockParam],
        "messages[0].content[0].",
        lambda fields: {"messages": turns([TEXT | fields])},
        "type",
        shown={"text": "Bye"},
        ignored={"cache_control": EPHEMERAL, "citations": [{"type": "char_location"}]},
    ),
    "thought": Part(
        [types.ThinkingBlockParam],
        "",
        lambda fields: {"messages": turns("a", [THOUGHT | fields, TEXT], "b")},
        "type",
        shown={"thinking": "Ah"},
        ignored={"signature": "forged"},
    ),
    "tool_use": Part(
        [types.ToolUseBlockParam],
        "messages[1].content[0].",
        lambda fields: {"messages": turns("a", [USE | fields], [RESULT])},
        "type id",
        shown={"name": "dye", "input": {"colour": "blue"}},
        refused={"name": "", "input": "{}"},
        ignored={"cache_control": EPHEMERAL, "caller": {"type": "direct"}, "toolset_name": "any"},
    ),
    "tool_result": Part(
        [types.ToolResultBlockParam],
        "messages[2].content[0].",
        lambda fields: {"messages": turns("a", [USE], [RESULT | fields])},
        "type",
        shown={"content": [TEXT], "is_error": True, "status": "failed"},
        refused={"tool_use_id": "two", "status": "running", "content": [{"type": "image"}]},
        ignored={"cache_control": EPHEMERAL, "toolset_name": "any", "status": "completed"},
    ),
}
BLOCKS = {typing.get_args(typing.get_type_hints(it)["type"])[0] for it in typing.get_args(types.ContentBlockParam)}


def cases(kind):
    return [
        pytest.param(part, {field: value}, id=f"{name}.{field}")
        for name, part in PARTS.items()
        for field, value in getattr(part, kind).items()
    ]


@pytest.fixture(scope="module")
def model():
    return ScriptedModel(lambda _: '{"colour": "red"}', strict=False, chat_template=TEMPLATE)


@pytest.fixture(scope="module")
def http(serve, model):
    return Http(serve(model))


@pytest.fixture
def prompt_of(http, model):
    def prompt_of(fields):
        reply = http.post(MESSAGES, **ASK | {"max_tokens": 20, "max_reasoning_tokens": 1} | fields)
        assert reply.status == 200, reply.text
        return model.prompts[-1]

    return prompt_of


@pytest.mark.parametrize("part", PARTS.values(), ids=PARTS)
def test_no_field_of_the_client_is_left_out(part):
    declared = {field for kind in part.types for field in kind.__annotations__}
    assert declared
    assert not declared - {*part.tested.split(), *part.shown, *part.refused, *part.ignored}


@pytest.mark.parametrize(("part", "field"), cases("shown"))
def test_the_model_is_shown_it(prompt_of, part, field):
    assert prompt_of(part.body(field)) != prompt_of(part.body({}))


@pytest.mark.parametrize(("part", "field"), cases("ignored"))
def test_it_changes_nothing(prompt_of, part, field):
    assert prompt_of(part.body(field)) == prompt_of(part.body({}))


@pytest.mark.parametrize(("part", "field"), cases("refused"))
def test_it_is_refused_by_name(http, part, field):
    for path in MESSAGES, f"{MESSAGES}/count_tokens":
        reply = http.post(path, **ASK | part.body(field))
        assert (reply.status, reply.error["message"].startswith(part.place + min(field))) == (400, True), reply.text


@pytest.mark.parametrize("kind", sorted(BLOCKS - {"text", "tool_use", "thinking", "redacted_thinking"}))
def test_any_other_block_is_refused_by_name(http, kind):
    error = http.post(MESSAGES, **ASK | {"messages": turns("a", [{"type": kind}], "b")}).error
    assert (error["param"], kind in error["message"]) == ("messages[1].content[0].type", True)


def test_consecutive_messages_are_one_turn_and_redacted_thinking_is_left_out(prompt_of):
    hidden = {"type": "redacted_thinking", "data": "x"}
    apart = [*turns("a"), *turns("b", [hidden, TEXT]), {"role": "assistant", "content": [USE]}, *turns([RESULT])]
    assert prompt_of({"messages": apart}) == prompt_of({"messages": turns("a\nb", [TEXT, USE], [RESULT])})
