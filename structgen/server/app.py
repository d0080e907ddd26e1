"""Puts the routes and the layers around them together."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware

from structgen._internal.arguments import check_type
from structgen.errors import StructgenError
from structgen.model import Model
from structgen.server import playground
from structgen.server.admission import Admission
from structgen.server.failures import Failure
from structgen.server.guard import Guard
from structgen.server.metrics import Counting
from structgen.server.routes import chat, completions, extract, messages, native, responses, slots, status, tokens
from structgen.server.service import Service
from structgen.server.settings import ServerSettings

ROUTERS = [
    it.router for it in (chat, completions, responses, messages, extract, native, tokens, slots, status, playground)
]


def create_app(model: Model, settings: ServerSettings | None = None) -> FastAPI:
    """The server with these `settings`, as an ASGI application to run or mount. You still own `model`, and may use it.

    Your ASGI server must drop clients that stop reading, as `serve` does. On Linux, also set `MALLOC_ARENA_MAX=1`, or
    each thread holds on to the memory that it has freed.

    >>> app = create_app(model, ServerSettings(alias="small"))
    """
    settings = ServerSettings() if settings is None else check_type("settings", settings, ServerSettings)
    service = Service(check_type("model", model, Model), settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        service.workers.grow()
        try:
            yield
        finally:
            await service.workers.close()

    layers = [Middleware(Counting, service.metrics)]
    if origins := list(settings.allowed_origins):
        # Outside the guard, since a browser sends its preflight without the key, and should see why it was refused.
        methods = ["GET", "POST"]
        layers.append(Middleware(CORSMiddleware, origins, methods, ["*"], expose_headers=["Retry-After"]))
    layers += [Middleware(Guard, settings), Middleware(Admission, settings, model.n_parallel + settings.max_queue)]
    # FastAPI's own documentation pages would load scripts from elsewhere.
    app = FastAPI(title="structgen", openapi_url=None, lifespan=lifespan, middleware=layers)
    app.state.service = service
    for kind in Failure, StructgenError, HTTPException, Exception:
        app.add_exception_handler(kind, _refuse)
    for router in ROUTERS:
        app.include_router(router)
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    return Failure.of(error).response(request.scope)
