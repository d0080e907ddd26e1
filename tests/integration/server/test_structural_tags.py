"""`response_format` as vLLM's clients send it."""

import json

import pytest

from tests.constraints.tags.building import INTEGER, compiled, schema, tag, triggered
from tests.integration.server.clients import CHAT, HELLO, tool

FORMAT = triggered(["<f"], tag("<f>", INTEGER, "</f>"))
CURRENT = {"type": "structural_tag", "format": FORMAT}
STRUCTURE = {"begin": "<f>", "schema": {"type": "integer"}, "end": "</f>"}
LEGACY = {"type": "structural_tag", "structures": [STRUCTURE], "triggers": ["<f"]}


def answer(client, response_format, **fields):
    reply = client.chat.completions.create(
        model="m", messages=HELLO, temperature=0, response_format=response_format, **fields
    )
    return reply.choices[0].message.content


@pytest.mark.parametrize("given", [CURRENT, LEGACY])
@pytest.mark.parametrize("fields", [{}, {"tools": [tool("paint", colour={"type": "string"})], "tool_choice": "none"}])
def test_free_text_passes_and_a_trigger_constrains_what_follows(client, script, given, fields):
    script.wants("a <f>12</f> b")
    assert answer(client, given, **fields) == "a <f>12</f> b"
    script.wants("a <f>twelve</f>")
    text = answer(client, given, max_tokens=40, **fields)
    assert text.startswith("a <f>")
    assert compiled(FORMAT).matches(text)


@pytest.mark.parametrize("given", [CURRENT, json.dumps(LEGACY)])
def test_a_tag_may_come_in_a_field_of_its_own(client, script, given):
    script.wants("a <f>twelve</f>")
    text = answer(client, {"type": "text"}, max_tokens=40, extra_body={"structural_tag": given})
    assert text.startswith("a <f>")
    assert compiled(FORMAT).matches(text)


def test_a_keyword_that_masks_leave_out_is_validated(http, script):
    words = schema({"type": "array", "items": {"type": "string"}, "uniqueItems": True})
    given = {"type": "structural_tag", "format": tag("<f>", words, "</f>")}
    script.wants('<f>["a", "a"]</f>')
    reply = http.post(CHAT, messages=HELLO, temperature=0, response_format=given)
    assert reply.error["code"] == "invalid_output"
