"""/v1/extract: a record out of a text or a file, with the place and the confidence of each value."""

from __future__ import annotations

import dataclasses
import datetime
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import ConfigDict, Field
from starlette.concurrency import run_in_threadpool

from structgen import errors
from structgen._internal import exact_json
from structgen.candidates import check_locale
from structgen.constraints.grammar import Grammar
from structgen.documents.document import Document
from structgen.documents.records import listing
from structgen.extraction import Extraction, ExtractOptions
from structgen.server import shapes
from structgen.server.bodies import Body, Items, checked, read
from structgen.server.constraints import Constrained, Constraint
from structgen.server.failures import Failure
from structgen.server.service import Service, service_of
from structgen.server.uploads import Upload, form_fields, is_form

router = APIRouter()

# From more examples the model learns, which takes minutes and writes to the disk.
MOST_EXAMPLES = 4
_TEXTS = {"model", "text", "extractor", "instructions", "locale", "today", "json_schema", "builtin"}
_TEXTS |= {"whitespace", "property_order", "regex", "grammar", "lark"}


class _InlineExample(Body, extra="forbid"):
    text: str
    value: Any = None


class _Extract(Constrained):
    """No other API has this route, so an unknown field is a mistake and not another server's option."""

    model_config = ConfigDict(extra="forbid")

    model: str | None = None
    """It is ignored."""
    text: str | None = None
    """The text to read. Give either this or `file`."""
    file: Upload | None = None
    """`{"filename": "a.pdf", "data": "<base64>"}`. The name only tells the format."""
    extractor: str | None = None
    """The name of one of the server's extractors, in place of a schema, `examples`, `instructions` and `verbatim`."""
    examples: Items[_InlineExample] = Field(default_factory=list)
    """Up to four of `{"text": ..., "value": ...}`. For more, serve an extractor."""
    instructions: str | None = None
    """As in `ExtractOptions`."""
    locale: str | None = None
    """As in `ExtractOptions`."""
    today: str | None = None
    """As in `ExtractOptions`, written `2026-03-23`."""
    verbatim: bool | None = None
    """As in `ExtractOptions`."""
    max_tokens: int | None = None
    """As in `ExtractOptions`."""
    time_limit: float | None = Field(None, ge=0)
    """As in `ExtractOptions`."""

    def check(self) -> None:
        if (self.text is None) == (self.file is None):
            raise Failure("give either a text or a file", param="text")
        if len(self.examples) > MOST_EXAMPLES:
            reason = (
                f"takes at most {MOST_EXAMPLES}. For more, run structgen learn, and serve its file with --extractor"
            )
            raise Failure(reason, param="examples")

    def schema_given(self) -> Constraint | None:
        """`None` if the request names an extractor."""
        constraint = self.constraint()
        # Any of these would make the model learn again from all the extractor's examples.
        own = {"examples": self.examples or None, "instructions": self.instructions, "verbatim": self.verbatim}
        clashes = [constraint.field] if constraint else [name for name, given in own.items() if given is not None]
        if self.extractor is not None and clashes:
            message = "cannot be used together with extractor, which has its own"
            raise Failure(message, param=clashes[0], code="conflicting_constraints")
        if self.extractor is None and not constraint:
            raise Failure("is required, unless builtin or extractor names a schema", param="json_schema")
        if constraint and constraint.kind != "schema":
            reason = "extraction needs a JSON Schema, since a regex or a grammar has no fields"
            raise Failure(reason, param=constraint.field, code="invalid_constraint")
        return constraint

    def options(self) -> ExtractOptions:
        try:
            today = None if self.today is None else datetime.date.fromisoformat(self.today)
        except ValueError:
            raise Failure("must be a date such as 2026-03-23", param="today") from None
        options: ExtractOptions = {
            "instructions": self.instructions,
            "locale": None if self.locale is None else check_locale(self.locale),
            "today": today,
            "max_tokens": self.max_tokens,
            "time_limit": self.time_limit,
        }
        return options if self.verbatim is None else options | {"verbatim": self.verbatim}


@router.post("/v1/extract")
async def extract(request: Request) -> Response:
    """Reads one record out of a text or a file, as `Model.extract` does.

    The body may also be `multipart/form-data`. There `file` is an upload, strings are written as they are, and other
    fields as JSON. The constraint must be a schema. An unknown field is refused, and the server's sampling settings do
    not apply.

    | In the reply | Holds |
    |---|---|
    | `value` | the record |
    | `spans`, `confidence`, `alternatives`, `boxes` | as in `Extraction`, by JSON Pointer. Spans count code points |
    | `text` | for a file, the text that was read from it |
    | `notes` | labels that could not be used, and remarks on how the file was read |
    | `finish_reason` | `stop`, or `length` if a limit closed the record early |
    | `id`, `object`, `created`, `model`, `usage`, `timings` | as in a chat completion |
    """
    service = service_of(request)
    if is_form(request):
        body = checked(await form_fields(request, texts=_TEXTS), _Extract)
    else:
        body = await read(request, _Extract)
    body.check()
    constraint = body.schema_given()
    try:
        options = body.options() | {"cancel": request.state.ended}
        grammar, notes = await _prepare(service, body, constraint, options)
        document = await service.extractions.read(body.file.file()) if body.file else Document(body.text or "")
        record = await service.extractions.extract(document, grammar, options)
    except errors.MissingExtraError as error:
        # The rest of its message is a command for the server's owner.
        message = f"{str(error).partition('. ')[0]}, which this server lacks."
        raise Failure(message, status=501, code=error.code) from None
    except errors.StructgenError as error:
        raise Failure.of(error, _field_at_fault(error, body, constraint)) from None
    service.metrics.count(record.usage)
    reply = shapes.heading("extr-", "extraction", service.name) | {"notes": [*notes, *document.notes]}
    reply |= {"text": document.text} if body.file else {}
    return Response(await run_in_threadpool(_spelled, reply, record), media_type="application/json")


async def _prepare(
    service: Service, body: _Extract, constraint: Constraint | None, options: ExtractOptions
) -> tuple[Grammar, list[str]]:
    """The grammar, and the notes on the examples, which are added to `options`."""
    if constraint is None:
        if not (named := service.extractions.named.get(body.extractor or "")):
            known = f"It has {listing(names)}" if (names := service.extractions.named) else "Start it with --extractor"
            message = f"this server has none called {body.extractor!r}. {known}."
            raise Failure(message, status=404, param="extractor", code="extractor_not_found")
        options["examples"] = named.learned
        return named.grammar, []
    grammar = await service.compiler.compile_for_extraction((constraint, body.verbatim is not False))
    notes: list[str] = []
    if pairs := [(example.text, example.value) for example in body.examples]:
        options["examples"], notes = await service.extractions.learn(pairs, constraint, grammar, options)
    return grammar, notes


def _field_at_fault(error: errors.StructgenError, body: _Extract, constraint: Constraint | None) -> str | None:
    match error:
        case errors.InputError():
            return "file"
        case errors.StructgenError(option=str(option)):
            return option
        case errors.PromptError() if error.code != "context_length_exceeded":
            return "file" if body.file else "text"
        case errors.GrammarError() | errors.InvalidOutputError() | errors.NoSpanError():
            return constraint.field if constraint else "extractor"
    return None


def _spelled(reply: shapes.Json, record: Extraction[Any]) -> bytes:
    """Each number keeps the digits that the record has."""
    alternatives = {
        pointer: [{"value": exact_json.loads(it.json), "confidence": it.confidence, "span": it.span} for it in others]
        for pointer, others in record.alternatives.items()
    }
    found = {
        "value": exact_json.loads(record.text),
        "spans": record.spans,
        "confidence": record.confidence,
        "alternatives": alternatives,
        "boxes": {pointer: [*map(dataclasses.asdict, boxes)] for pointer, boxes in record.boxes.items()},
        "finish_reason": record.finish_reason,
    }
    return exact_json.dumps(reply | found | shapes.totals([record], 1), ",", ":").encode(errors="backslashreplace")
