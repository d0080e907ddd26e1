"""A schema and a text, prepared as extraction prepares them."""

from structgen import Vocabulary
from structgen.candidates import Finder
from structgen.constraints.outputs import compile_output
from structgen.extraction.passage import Passage
from structgen.extraction.planning import plan
from structgen.extraction.template import template_of

BYTES = Vocabulary([b"", *(bytes([byte]) for byte in range(256))], [0])
STRING, MAYBE, NUMBER = {"type": "string"}, {"type": ["string", "null"]}, {"type": ["number", "null"]}


def record(**fields):
    return {"type": "object", "properties": fields, "required": list(fields)}


def passage_of(text, output=str, everywhere=True, **conventions):
    template = template_of(compile_output(output), everywhere)
    return Passage(text, (0, len(text)), Finder(text, **conventions), template, BYTES)


def planned(output, everywhere=True):
    grammar = compile_output(output)
    return plan(template_of(grammar, everywhere), grammar)


def field_named(key, schema=MAYBE, **more):
    return planned(record(**{key: schema | more})).form.fields[0]
