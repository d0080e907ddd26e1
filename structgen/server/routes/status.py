"""What the server says about itself."""

from __future__ import annotations

from typing import Any

from fastapi import APIRouter, Request, Response
from prometheus_client import generate_latest
from starlette.responses import JSONResponse

from structgen import __version__
from structgen.server import shapes
from structgen.server.service import Service, service_of

router = APIRouter()


@router.api_route("/health", methods=["GET", "HEAD"])
@router.api_route("/v1/health", methods=["GET", "HEAD"])
async def health() -> Response:
    return JSONResponse({"status": "ok"})


@router.get("/v1/models")
@router.get("/models")
async def models(request: Request) -> Response:
    return JSONResponse({"object": "list", "data": [_card(service_of(request))]})


@router.get("/v1/models/{name:path}")
async def model(request: Request) -> Response:
    return JSONResponse(_card(service_of(request)))


@router.get("/props")
async def props(request: Request) -> Response:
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
            "endpoint_slots": False,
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
    return Response(generate_latest(service_of(request).metrics.registry), media_type="text/plain; version=0.0.4")


def _card(service: Service) -> dict[str, Any]:
    meta = {"n_vocab": len(service.tokenizer), "n_ctx": service.model.n_ctx}
    return {"id": service.name, "object": "model", "created": service.started, "owned_by": "structgen", "meta": meta}
