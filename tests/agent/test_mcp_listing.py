"""What servers list and return, well formed or not."""

import json

import pytest

from structgen import Agent
from structgen.errors import MCPServerError, ToolError
from structgen.testing import ScriptedModel
from tests.agent.servers import old_server
from tests.agent.test_mcp import call


def entry(name, **fields):
    return {"name": name, "inputSchema": {"type": "object"}} | fields


def page(*tools, **more):
    return {"tools": [entry(tool) if isinstance(tool, str) else tool for tool in tools], **more}


def serving(pages):
    return old_server(env={"PAGES": json.dumps(pages)})


def names(server):
    return [tool.name for tool in server.tools()]


@pytest.mark.parametrize(
    ("pages", "warning"),
    [
        ({"first": page("a", nextCursor=""), "": page("b")}, ""),
        ({"first": page(nextCursor="1"), "1": page("a", "b", nextCursor=None)}, ""),
        # These mean an empty cursor as the end: one starts again when it gets that, and the others fail.
        ({"first": page("a", nextCursor="1"), "1": page("b", nextCursor=""), "": page("a", nextCursor="1")}, ""),
        ({"first": page("a", "b", nextCursor="")}, ""),
        ({"first": page("a", "b", nextCursor=""), "": -32603}, ""),
        ({"first": page("a", "b", nextCursor=""), "": {"tools": None}}, ""),
        ({"first": page("a", nextCursor="1"), "1": page("b", nextCursor="1")}, "gave the cursor '1' twice"),
    ],
)
def test_every_page_is_read_once(pages, warning, caplog):
    with serving(pages) as server:
        assert names(server) == ["a", "b"]
    assert warning in caplog.text
    assert len(caplog.records) == bool(warning)


def test_a_page_that_cannot_be_read_is_an_error():
    with pytest.raises(MCPServerError, match="no such cursor"):
        serving({"first": page("a", nextCursor="1")}).tools()


def test_a_server_that_exits_at_an_empty_cursor_did_not_start():
    with pytest.raises(MCPServerError, match="did not start"):
        serving({"first": page("a", nextCursor=""), "": "exit"}).tools()


def test_each_name_becomes_a_distinct_one_that_reaches_its_own_tool():
    listed = ["x" * 200 + "a", "x" * 200 + "b", "", "a b", "a,b", "c d", "c?d", "a_b", "x" * 128, "größe"]
    with serving({"first": page(*listed)}) as server:
        fitted = names(server)
        assert [call(server, name) for name in fitted] == listed
        assert (fitted[5], fitted[7:]) == ("c_d", listed[7:])
        Agent(ScriptedModel([]), [server])


FAULTY = {
    "remote": (entry("remote", inputSchema={"type": "object", "properties": {"a": {"$ref": "#/b"}}}), "#/b"),
    "array": (entry("array", inputSchema={"type": "array"}), "inputSchema.type"),
    "loose": (entry("loose", inputSchema={"type": "object", "required": True}), "inputSchema.required"),
    "task": (entry("task", execution={"taskSupport": "required"}), "only as a task"),
    "good": (entry("good", description="Another."), "same name"),
    None: ({"inputSchema": {"type": "object"}}, "name: Field required"),
    5: (5, "its entry"),
}


def test_a_tool_that_cannot_be_called_is_left_out_with_one_warning(caplog):
    with serving({"first": page("good", *(tool for tool, _ in FAULTY.values()), "last")}) as server:
        assert names(server) == names(server) == ["good", "last"]
        Agent(ScriptedModel([]), [server])
    assert len(caplog.messages) == len(FAULTY)
    for name, (_, reason) in FAULTY.items():
        assert any(f"a tool {name!r} that is left out" in line and reason in line for line in caplog.messages)


def test_a_fault_that_does_not_matter_is_passed_over(caplog):
    tools = [
        {"name": "no_schema"},
        entry("empty", inputSchema={}),
        entry("untyped", inputSchema={"properties": {"a": {"type": "integer"}}}),
        entry("nulls", inputSchema={"type": "object", "properties": None, "required": None}),
        entry("icons", icons="none", description="Kept."),
        entry("output", outputSchema={"type": "array"}),
    ]
    with serving({"first": page(*tools)}) as server:
        assert [call(server, name) for name in names(server)] == [tool["name"] for tool in tools]
        assert server.tools()[2].parameters["properties"] == {"a": {"type": "integer"}}
        assert server.tools()[4].description == "Kept."
    assert caplog.messages == []


@pytest.fixture(scope="module")
def mirror():
    with serving({"first": page("reply")}) as server:
        yield lambda **result: call(server, "reply", result=result)


def texts(*contents):
    return [{"type": "text", "text": content} for content in contents]


@pytest.mark.parametrize(
    ("content", "data", "expected"),
    [
        (texts("Found one."), {"id": 7}, 'Found one.\n{"id": 7}'),
        (texts("Found one.", '{\n"id":7}'), {"id": 7}, 'Found one.\n{\n"id":7}'),
        (texts('{"id": 7}'), {"id": 7, "more": 1}, '{"id": 7}\n{"id": 7, "more": 1}'),
        (texts("7"), {"result": "7"}, "7"),
        (texts("7"), {"result": 7, "unit": "kg"}, '7\n{"result": 7, "unit": "kg"}'),
        (texts("a", "b"), {"result": ["a", "b"]}, "a\nb"),
        (texts("a", "b"), {"result": ["a", "c"]}, 'a\nb\n{"result": ["a", "c"]}'),
        ([], {"result": []}, '{"result": []}'),
        (None, {"id": 7}, '{"id": 7}'),
        ([{"type": "image", "data": "", "mimeType": "image/png"}], {}, "[image, which cannot be shown]\n{}"),
    ],
)
def test_structured_content_is_added_unless_the_text_has_it(mirror, content, data, expected):
    assert mirror(content=content, structuredContent=data) == expected


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ({"content": texts("No."), "structuredContent": {"retry": 5}}, 'No.\n{"retry": 5}'),
        ({"content": []}, "no reason"),
        ({}, "no reason"),
    ],
)
def test_an_error_keeps_its_structured_content_and_is_never_blank(mirror, result, message):
    with pytest.raises(ToolError) as caught:
        mirror(isError=True, **result)
    assert message in str(caught.value)


LINK = {"type": "resource_link", "uri": "file:///1", "name": "q3.csv"}


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        (LINK, "[resource: file:///1, q3.csv]"),
        (
            LINK | {"title": "Sales", "description": "By region.", "mimeType": "text/csv", "size": 0},
            "[resource: file:///1, q3.csv, Sales, text/csv, 0 bytes] By region.",
        ),
        ({"type": "resource", "resource": {"uri": "file:///1", "text": "a,b"}}, "[resource: file:///1]\na,b"),
        (
            {"type": "resource", "resource": {"uri": "file:///1", "mimeType": "application/pdf", "blob": ""}},
            "[resource: file:///1, application/pdf, which cannot be shown]",
        ),
    ],
)
def test_a_resource_keeps_what_the_server_says_of_it(mirror, block, expected):
    assert mirror(content=[block]) == expected


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ({"type": "video", "uri": "file:///1"}, "[video, which cannot be shown]"),
        ({"type": "image"}, "[image, which cannot be shown]"),
        ({"type": "text", "text": "Kept.", "annotations": 5}, "Kept."),
        (5, "[a block, which cannot be shown]"),
    ],
)
def test_an_unknown_or_malformed_block_costs_only_itself(mirror, block, expected):
    assert mirror(content=[*texts("Hi."), block]) == f"Hi.\n{expected}"
