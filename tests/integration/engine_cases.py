"""Constraints that every serving engine must follow, each with a check that does not use structgen."""

import json
import os
import re

import jsonschema

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Further arguments for the engine, as JSON: those that this hardware needs, or those of speculative decoding.
OPTIONS = json.loads(os.environ.get("STRUCTGEN_TEST_ENGINE_OPTIONS", "{}"))
PROMPT = "<|im_start|>user\nDescribe Ada Lovelace, aged 36, in one line of JSON.<|im_end|>\n<|im_start|>assistant\n"

AGE = {"type": "integer", "minimum": 30, "maximum": 39}
SCHEMAS = [
    {
        "type": "object",
        "properties": {"name": {"type": "string", "maxLength": 8}, "age": AGE},
        "required": ["name", "age"],
    },
    {"type": "array", "items": {"enum": ["é", "日本", None]}, "minItems": 2, "uniqueItems": True},
    {
        "oneOf": [
            {"type": "string", "format": "date"},
            {"type": "integer", "multipleOf": 7, "minimum": 1, "maximum": 99},
        ]
    },
]
REGION = {"type": "tag", "begin": "<age>", "content": {"type": "json_schema", "json_schema": AGE}, "end": "</age>"}
TAG = {
    "type": "structural_tag",
    "format": {
        "type": "triggered_tags",
        "triggers": ["<age"],
        "tags": [REGION],
        "at_least_one": True,
        "stop_after_first": True,
    },
}


def satisfies(schema):
    validator = jsonschema.Draft202012Validator(schema, format_checker=jsonschema.FormatChecker())
    return lambda text: validator.is_valid(json.loads(text))


# The kind of constraint, its text, and what says whether an output is right.
GOOD = [
    *(("json_schema", json.dumps(schema), satisfies(schema)) for schema in SCHEMAS),
    ("regex", r"[A-Z]{2}-[0-9]{3}", re.compile(r"[A-Z]{2}-[0-9]{3}").fullmatch),
    ("gbnf", 'root ::= "(" ("yes" | "no") ")"', re.compile(r"\((yes|no)\)").fullmatch),
    ("lark", 'start: "[" ("up" | "down") "]"', re.compile(r"\[(up|down)\]").fullmatch),
    ("structural_tag", json.dumps(TAG), re.compile(r"<age>\s*3[0-9]\s*</age>").fullmatch),
]
# The kind of constraint, its text, and words of the error.
BAD = [
    ("json_schema", "{", "not JSON"),
    ("json_schema", '{"type": "text"}', "/type"),
    ("json_schema", '{"type": "array", "not": {"uniqueItems": true}}', "Leave it out of the schema"),
    ("regex", "(a", "line 1"),
    ("gbnf", "root ::= missing", "missing"),
    ("structural_tag", '{"type": "structural_tag", "format": {"type": "poem"}}', "poem"),
]
