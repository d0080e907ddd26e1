"""The rules of OpenAI's strict mode, as its guide to Structured Outputs states them."""

import re

KEYWORDS = {
    "object": {"properties", "required", "additionalProperties"},
    "array": {"items", "minItems", "maxItems"},
    "string": {"pattern", "format", "enum"},
    "number": {"multipleOf", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "enum"},
    "boolean": {"enum"},
    "null": set(),
}
KEYWORDS["integer"] = KEYWORDS["number"]
FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}


def broken_rules(root):
    definitions = root.get("$defs", {})
    tops = [{name: value for name, value in root.items() if name != "$defs"}, *definitions.values()]
    parts = [found for top in tops for found in walk(top, 0)]
    faults = [fault for part, _ in parts for fault in faults_of(part, definitions)]
    keys = [key for part, _ in parts for key in part.get("properties", ())]
    values = [value for part, _ in parts for value in part.get("enum", ())]
    limits = {
        "the root must be an object": root.get("type") != "object",
        "over 10 levels": max(depth for _, depth in parts) > 10,
        "over 5000 properties": len(keys) > 5000,
        "over 1000 enum values": len(values) > 1000,
        "over 120,000 characters": sum(len(it) for it in [*keys, *values, *definitions] if type(it) is str) > 120_000,
    }
    return faults + [rule for rule, is_broken in limits.items() if is_broken]


def walk(schema, depth):
    yield schema, (depth := depth + (schema.get("type") == "object"))
    for part in [*schema.get("anyOf", ()), *schema.get("properties", {}).values(), schema.get("items")]:
        yield from () if part is None else walk(part, depth)


def faults_of(schema, definitions):
    if "$ref" in schema:
        if len(schema) > 1 or schema["$ref"].removeprefix("#/$defs/") not in definitions:
            yield "$ref must stand alone, and name a definition"
        return
    allowed = {"anyOf"} if "anyOf" in schema else {"type"} | KEYWORDS.get(schema.get("type"), set())
    yield from (f"{name} is not permitted" for name in schema.keys() - allowed - {"description", "title"})
    if not {"anyOf", "type"} & schema.keys():
        yield "a schema must have a type"
    if schema.get("type") == "object":
        if schema.get("additionalProperties") is not False:
            yield "additionalProperties must be false"
        if sorted(schema.get("required", ())) != sorted(schema.get("properties", ())):
            yield "every key must be required"
    if schema.get("type") == "array" and "items" not in schema:
        yield "an array must have items"
    if schema.get("format", "date") not in FORMATS:
        yield "this is not a valid format"
    if re.search(r"\(\?<?[=!]", schema.get("pattern", "")):
        yield "regex lookaround is not supported"
