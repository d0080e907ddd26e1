import json
import re

from tests.cli.running import in_scratch_folder, run, write  # noqa: F401

TAGS = "title: Tags\ntype: array\nuniqueItems: true\nitems: {type: string}\n"


def test_the_table_has_a_line_for_each_keyword():
    write({"tags.yaml": TAGS})
    rows = [re.split(r"\s{2,}", line)[:3] for line in run("explain", "tags.yaml").out.splitlines()]
    assert rows == [
        ["POINTER", "STATUS", "IN GBNF"],
        ["/title", "annotation"],
        ["/type", "masks", "yes"],
        ["/uniqueItems", "masks", "no"],
        ["/items", "masks", "yes"],
        ["/items/type", "masks", "yes"],
    ]


def test_json_holds_the_same_for_a_type():
    write({"tag_sets.py": "Tags = set[str]"})
    rows = {row["pointer"]: row for row in json.loads(run("explain", "--type", "tag_sets:Tags", "--json").out)}
    assert rows["/type"] == {"pointer": "/type", "keyword": "type", "status": "masks", "exported": True, "note": ""}


def test_only_schemas_have_keywords():
    assert "csv is not a schema" in run("explain", "csv").err


def test_a_malformed_schema_is_named():
    write({"bad.yaml": "type: text"})
    assert run("explain", "bad.yaml").err.startswith("error: bad.yaml at /type")
