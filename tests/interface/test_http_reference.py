"""The reference of the HTTP API is made from the code, and leaves nothing out."""

import re

import pytest

from scripts import http_reference, public
from structgen.server import failures


@pytest.fixture(scope="module")
def pages():
    return "".join(
        http_reference.on_page_markdown((public.ROOT / "docs" / "reference" / name).read_text("utf-8"))
        for name in ("server.md", "agents.md")
    )


@pytest.mark.parametrize("route", http_reference.routes(), ids=http_reference.title)
def test_each_field_of_a_route_has_a_row(pages, route):
    named = re.findall(r"`(\w+)`", "".join(re.findall(r"^\| [^|]+", pages, re.MULTILINE)))
    fields = body.model_fields.items() if (body := http_reference.body_of(route)) else ()
    assert {spelling for field in fields for spelling in http_reference.spellings(*field)} <= set(named)


@pytest.mark.parametrize(
    "row",
    [
        "| `n`, `n_cmpl` | 1 to 16 | `1` | How many",
        "| `logit_bias` | object or array of up to 1,024 |  |",
        '| `thinking.type` | `"enabled"`, `"adaptive"`, `"disabled"` | required |',
        "| `min_keep`, `best_of` | `0` or `1` |",
        "| `structgen_requests_total` |",
        '| `llama3` | Llama 3.1 to 3.3 | `` {"name": "f", "parameters": {"k": 1}} `` | no |',
    ],
)
def test_a_row_says_what_the_code_does(pages, row):
    assert row in pages


def test_each_code_of_the_servers_own_errors_is_listed():
    source = "".join(path.read_text("utf-8") for path in (public.ROOT / "structgen" / "server").rglob("*.py"))
    assert [code for code in re.findall(r'code ?= ?"(\w+)"', source) if f"`{code}`" not in failures.__doc__] == []
