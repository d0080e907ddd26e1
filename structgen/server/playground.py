"""The playground: its static files, and two routes that look at a constraint without running the model.

The page is the plain HTML, CSS and JavaScript modules in `static/`, with no build step and no library. `main.js` joins
the parts, and `presets.js` holds the examples. The routes serve only that page, and may change with it.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from structgen.constraints.grammar import program_of, unexported
from structgen.constraints.schema.options import Whitespace
from structgen.constraints.syntax.gbnf import NO_DISTINCT
from structgen.errors import ExportError, GrammarError, LimitError
from structgen.masks import Matcher
from structgen.masks.sample import sample
from structgen.server.bodies import read
from structgen.server.constraints import Constrained, Constraint
from structgen.server.failures import Failure
from structgen.server.service import service_of

MOST_SAMPLES = 20

# `mimetypes` asks the system, and on some systems a script is then text/plain, which browsers refuse to run.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
# A request's name is only ever a key of this table, never a part of a path.
_FILES = {path.name: path for path in Path(__file__).with_name("static").iterdir() if path.suffix in _MEDIA_TYPES}

_POLICY = [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With these two, the browser refuses to parse any string as markup or to run it as code.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
]
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    # The files' names never change, so a cached script could otherwise outlive an upgrade.
    "Cache-Control": "no-cache",
}

router = APIRouter()


class SamplesBody(Constrained):
    n: int = Field(default=5, ge=1, le=MOST_SAMPLES)
    seed: int | None = None


@router.api_route("/", methods=["GET", "HEAD"])
async def page() -> FileResponse:
    """The playground, a page for trying a constraint and seeing what its mask does to the model.

    It needs a browser from mid-2024 or later. Below a proxy's prefix, its address must end with a slash.
    """
    return await static("index.html")


@router.api_route("/static/{name}", methods=["GET", "HEAD"], include_in_schema=False)
async def static(name: str) -> FileResponse:
    if name not in _FILES:
        raise Failure("The playground has no such file.", status=404)
    return FileResponse(_FILES[name], media_type=_MEDIA_TYPES[_FILES[name].suffix], headers=_HEADERS)


@router.post("/playground/gbnf", include_in_schema=False)
async def gbnf(request: Request) -> Response:
    constraint = _required(await read(request, Constrained))
    service = service_of(request)
    export = await service.workers.run(_export, constraint, service.model.whitespace, field=constraint.field)
    if export.pop("names_tokens"):  # Only the model's vocabulary can tell whether they exist.
        try:
            await run_in_threadpool(Matcher, await service.compiler.compile(constraint), service.model.vocabulary)
        except GrammarError as error:
            raise Failure.of(error, constraint.field) from None
    # In ASCII, since a pointer may hold a lone surrogate from a schema's text.
    return Response(json.dumps(export), media_type="application/json")


@router.post("/playground/samples", include_in_schema=False)
async def random_samples(request: Request) -> dict[str, list[str]]:
    body = await read(request, SamplesBody)
    constraint = _required(body)
    texts = await service_of(request).workers.run(_draw, constraint, body.n, body.seed, field=constraint.field)
    return {"samples": texts}


def _required(body: Constrained) -> Constraint:
    if (constraint := body.constraint()) is None:
        raise Failure("Give one constraint: json_schema, regex, grammar, lark, structural_tag or builtin.")
    return constraint


def _export(constraint: Constraint, whitespace: Whitespace) -> dict[str, Any]:
    """Having no GBNF is no fault of a constraint, since masks do not need any."""
    grammar = constraint.compile(whitespace=whitespace)
    unenforced = [{"pointer": it.pointer, "keyword": it.keyword, "reason": it.reason} for it in grammar.unenforced]
    for pointer in unexported(grammar):
        unenforced.append({"pointer": pointer, "keyword": pointer.rpartition("/")[2], "reason": NO_DISTINCT})
    facts = {"unenforced": unenforced, "names_tokens": program_of(grammar).names_tokens}
    try:
        return {"gbnf": grammar.to_gbnf(), "no_gbnf": None, **facts}
    except (ExportError, LimitError) as error:
        return {"gbnf": None, "no_gbnf": str(error), **facts}


def _draw(constraint: Constraint, count: int, seed: int | None) -> list[str]:
    return sample(constraint.compile(whitespace="spaced"), count=count, seed=seed)
