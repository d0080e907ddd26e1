"""Short ways to write formats."""

from structgen import Grammar

ANY = {"type": "any_text"}
INTEGER = {"type": "json_schema", "json_schema": {"type": "integer"}}


def compiled(format, **options):
    return Grammar.from_structural_tag({"type": "structural_tag", "format": format}, **options)


def const(value):
    return {"type": "const_string", "value": value}


def schema(json_schema, **more):
    return {"type": "json_schema", "json_schema": json_schema, **more}


def token(name):
    return {"type": "token", "token": name}


def tag(begin, content, end):
    return {"type": "tag", "begin": begin, "content": content, "end": end}


def in_turn(*elements):
    return {"type": "sequence", "elements": list(elements)}


def triggered(triggers, *tags, **more):
    return {"type": "triggered_tags", "triggers": triggers, "tags": list(tags), **more}


def dispatch(*rules, **more):
    return {"type": "dispatch", "rules": list(rules), **more}
