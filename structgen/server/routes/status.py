"""What the server says about itself."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any

from fastapi import APIRouter, Request, Response
from prometheus_client import generate_latest
from starlette.responses import JSONResponse

from structgen import __version__
from structgen.server import shapes
from structgen.server.failures import is_anthropic
from structgen.server.service import service_of

router = APIRouter()


@router.api_route("/health", methods=["GET", "HEAD"])
@router.api_route("/v1/health", methods=["GET", "HEAD"], include_in_schema=False)
async def health() -> Response:
    """Answers `{"status": "ok"}`. It needs no key."""
    return JSONResponse({"status": "ok"})


@router.get("/v1/models")
@router.get("/models", include_in_schema=False)
async def models(request: Request) -> Response:
    """Lists the one model, in OpenAI's shape or in Anthropic's."""
    card = _card(request)
    page = {"has_more": False, "first_id": card["id"], "last_id": card["id"]} if is_anthropic(request.scope) else {}
    return JSONResponse({"object": "list", "data": [card]} | page)


@router.get("/v1/models/{name:path}")
async def model(request: Request) -> Response:
    """Describes the model, whatever the name."""
    return JSONResponse(_card(request))


@router.get("/props")
async def props(request: Request) -> Response:
    """The model's file, context and chat template, and the sampling settings in effect, as in llama-server."""
    service = service_of(request)
    model, tokenizer = service.model, service.tokenizer
    defaults = shapes.generation_settings({"sampling": service.sampling})
    return JSONResponse(
        {
            "default_generation_settings": {"params": defaults, "n_ctx": model.n_ctx},
            "total_slots": model.n_parallel,
            "model_alias": service.name,
            "model_path": service.location,
            "modalities": {"vision": False, "audio": False},
            "endpoint_slots": True,
            "endpoint_props": False,
            "endpoint_metrics": True,
            "chat_template": model.chat_template or "",
            "bos_token": "" if tokenizer.bos is None else tokenizer.spelling(tokenizer.bos),
            "eos_token": "" if tokenizer.eos is None else tokenizer.spelling(tokenizer.eos),
            "build_info": f"structgen {__version__}",
            "is_sleeping": False,
        }
    )


@router.get("/metrics")
async def metrics(request: Request) -> Response:
    """Figures in Prometheus's text format."""
    return Response(generate_latest(service_of(request).metrics.registry), media_type="text/plain; version=0.0.4")


def _card(request: Request) -> dict[str, Any]:
    service = service_of(request)
    if is_anthropic(request.scope):
        created = datetime.fromtimestamp(service.started, UTC).isoformat()
        names = {"id": service.name, "display_name": service.name, "type": "model", "lifecycle": "active"}
        return names | {"created_at": created, "max_input_tokens": service.model.n_ctx}
    meta = {"n_vocab": len(service.tokenizer), "n_ctx": service.model.n_ctx}
    return {"id": service.name, "object": "model", "created": service.started, "owned_by": "structgen", "meta": meta}
