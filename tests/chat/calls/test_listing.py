from typing import Literal

import pytest
from pydantic import BaseModel, Field

from structgen.chat.calls.listing import listing
from structgen.tools import Tool


class Part(BaseModel):
    name: str = Field(description="As on\nthe label.")
    parts: list["Part"] = []


def build(plan: Part, spare: Part | None, speed: Literal["slow", "fast"], copies: int = Field(1, ge=1)):
    """Builds a thing.

    Args:
        plan: What to build.
    """


def test_a_listing_shows_all_that_the_schema_says():
    assert listing(Tool.of(build)).splitlines() == [
        "build: Builds a thing.",
        "- plan (Part): What to build.",
        "  - name (string): As on the label.",
        "  - parts (Part[], default [], optional)",
        "- spare (Part or null)",
        '- speed ("slow" or "fast")',
        "- copies (integer, default 1, minimum 1, optional)",
    ]


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({}, "f"),
        ({"anyOf": [{"required": ["a"]}]}, 'f (anyOf [{"required": ["a"]}])'),
        (
            {"properties": {"a": True}, "required": 1, "additionalProperties": False},
            "f (required 1)\n- a (any, optional)",
        ),
        (
            {"properties": {"a": {"type": "array", "items": {"type": ["string", "null"]}}}, "required": ["a"]},
            "f\n- a ((string or null)[])",
        ),
        (
            {"properties": {"a": {"oneOf": [{"properties": {"b": {}}}, {"properties": {"c": {}}}]}}, "required": ["a"]},
            "f\n- a (object or object)\n  - b (any, optional)\n  or\n  - c (any, optional)",
        ),
    ],
)
def test_any_schema_has_a_listing(parameters, expected):
    assert listing(Tool("f", "", parameters)) == expected
