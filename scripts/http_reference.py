"""Writes the reference of the HTTP API, and the table of tool formats, from the code.

MkDocs calls it, as mkdocs.yml says. It replaces each line such as `<!-- from the code: routes -->`.
"""

import ast
import functools
import inspect
import itertools
import json
import re
import textwrap
from collections import defaultdict
from typing import get_args

from pydantic import BaseModel

from structgen import ToolCall
from structgen.chat.calls import FORMATS
from structgen.server import fields
from structgen.server.app import ROUTERS
from structgen.server.constraints import Constrained
from structgen.server.metrics import Metrics
from structgen.server.options import OTHER_NAMES, SAMPLING_FIELDS, Generating
from structgen.server.prompts import Continuation, Conversation
from structgen.testing import ScriptedModel

# The bodies that several routes build on, each with its heading.
SHARED = {
    Constrained: "Constraints",
    Generating: "Generation",
    Conversation: "Conversations",
    Continuation: "Completions",
}


def on_page_markdown(markdown, **_):
    return re.sub(r"<!-- from the code: (.+?) -->", lambda marker: "\n\n".join(PARTS[marker[1]]()), markdown)


def routes():
    """Those that we promise. The server also answers to other servers' spellings of some, and to the playground."""
    return [route for router in ROUTERS for route in router.routes if route.include_in_schema]


def title(route):
    (method,) = route.methods - {"HEAD"}
    return f"{method} {route.path}"


def body_of(route):
    """A route reads its own body, into a model that its code names."""
    return next(filter(is_body, map(route.endpoint.__globals__.get, route.endpoint.__code__.co_names)), None)


def is_body(value):
    return isinstance(value, type) and issubclass(value, BaseModel)


def spellings(name, field):
    return getattr(field.validation_alias, "choices", [field.alias or name])


def route_sections():
    first_with = {}
    for route in routes():
        yield f"### {title(route).replace(':path', '')}"
        yield inspect.cleandoc(route.endpoint.__doc__)
        if (body := body_of(route)) in first_with:
            yield f"It takes the body of `{first_with[body]}`."
        elif body:
            first_with[body] = title(route)
            if shared := [f"[{name}](#{name.lower()})" for base, name in SHARED.items() if issubclass(body, base)]:
                yield f"It takes the fields under {', '.join(shared)}{'.' if body in SHARED else ', and these:'}"
            if body not in SHARED:
                yield field_table(body)


def shared_sections():
    for body, heading in SHARED.items():
        yield from (f"### {heading}", body.__doc__, field_table(body))
        if body is Generating:
            others = (f"`{theirs}` stands for `{ours}`" for theirs, ours in OTHER_NAMES.items())
            yield f"Sampling has {codes(sorted(SAMPLING_FIELDS - body.model_fields.keys()))}. {', and '.join(others)}."


def field_table(body):
    return table(["Field", "Takes", "Default", "Meaning"], field_rows(body))


def field_rows(body, prefix=""):
    """The fields that the class itself declares, each of which needs a docstring. Within one, those that have it."""
    schema, meanings = body.model_json_schema(), docstrings(body)
    for name in meanings if prefix else filter(body.model_fields.__contains__, inspect.get_annotations(body)):
        field = body.model_fields[name]
        names = [prefix + spelling for spelling in spellings(name, field)]
        default = "required" if field.is_required() else "" if field.default_factory else shown(field.default)
        yield codes(names), kind(schema["properties"][spellings(name, field)[0]]), default, meanings[name]
        for inner in filter(is_body, get_args(field.annotation) or [field.annotation]):
            yield from field_rows(inner, f"{names[0]}.")


@functools.cache
def docstrings(body):
    """The string that follows each field in the class's source."""
    statements = ast.parse(textwrap.dedent(inspect.getsource(body))).body[0].body
    return {
        field.target.id: " ".join(after.value.value.split())
        for field, after in itertools.pairwise(statements)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def kind(schema):
    """A JSON Schema in a few words, with its bounds."""
    match schema:
        case {"anyOf": options, "maxLength": most}:
            return f"{kind({'anyOf': options})} of up to {most:,}"
        case {"anyOf": options}:
            return " or ".join(dict.fromkeys(kind(option) for option in options if option != {"type": "null"}))
        case {"enum": values}:
            return ", ".join(map(shown, values))
        case {"const": value}:
            return shown(value)
        case {"minimum": least, "maximum": most}:
            return f"{least:,}" if least == most else f"{least:,} to {most:,}"
        case {"minimum": least, "type": name}:
            return f"{name} from {least:,}"
        case {"maxLength": most}:
            return f"string of up to {most:,} characters"
        case {"maxItems": most} | {"maxProperties": most}:
            return f"{schema['type']} of up to {most:,}"
    return schema.get("type", "object")


def refused_fields():
    for lead, refused in [
        ("A route refuses each of these, unless it is listed above for that route:", fields.UNSUPPORTED),
        ("`/v1/messages` also refuses these:", fields.UNSUPPORTED_IN_MESSAGES),
    ]:
        groups = defaultdict(list)
        for name, harmless in refused.items():
            groups[" or ".join(map(shown, harmless))].append(name)
        yield lead
        yield table(["Fields", "Accepted only as"], ((codes(names), it or "`null`") for it, names in groups.items()))


def metrics():
    families = Metrics(ScriptedModel([])).registry.collect()
    rows = (
        (f"`{family.name}{'_total' * (family.type == 'counter')}`", family.documentation)
        for family in families
        if not family.name.startswith("process_")
    )
    yield table(["Name", "Holds"], [*sorted(rows), ("`process_*`", "Memory and processor time, on Linux.")])


def tool_formats():
    call = ToolCall("", "f", {"k": 1})
    rows = (
        (
            f"`{name}`",
            form.models,
            f"`` {' '.join(form.write([call]).split())} ``",
            "no" if form.separator is None else "yes",
        )
        for name, form in FORMATS.items()
    )
    yield table(["Name", "Models", "The call `f(k=1)`", "Several in a turn"], rows)


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def codes(names):
    return ", ".join(f"`{name}`" for name in names)


def shown(value):
    return "" if value is None else f"`{json.dumps(value)}`"


PARTS = {
    "routes": route_sections,
    "shared fields": shared_sections,
    "refused fields": refused_fields,
    "metrics": metrics,
    "tool formats": tool_formats,
}
