"""A table whose every text has words of its own, so that a value shows which record it came from."""

import csv
import json

# A model with random weights finds no plain string likely enough, but words that meet a pattern are taken.
SCHEMA = {
    "type": "object",
    "properties": {"word": {"type": "string", "pattern": r"^\S+$"}, "urgent": {"type": "boolean"}},
    "required": ["word", "urgent"],
}


def text(number):
    return "" if number % 10 == 7 else f"é{number}a b{number}c\nd{number}e"


def table(count):
    return "id,text\n" + "".join(f'{number},"{text(number)}"\n' for number in range(count))


def rows_of(name):
    with open(name, encoding="utf-8", newline="") as file:
        return list(map(json.loads, file) if name.endswith("jsonl") else csv.DictReader(file))


def check(rows, count, deadly=()):
    """Every record is there once, in order, with a value from its own text unless it is among the `deadly`."""
    assert [(int(row["id"]), row["text"]) for row in rows] == [(number, text(number)) for number in range(count)]
    for number, row in enumerate(rows):
        if number in deadly:
            assert (row["word"], "killed its worker" in row["_error"]) == (None, True)
            continue
        assert (row["_error"] or None) == (None if row["text"] else "the text is empty")
        if row["text"]:
            start, end = (row["_spans"] if isinstance(row["_spans"], dict) else json.loads(row["_spans"]))["/word"]
            assert row["word"] == row["text"][start:end] != ""
