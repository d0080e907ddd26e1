"""llama-server's /slots: lists the sequences, and saves one's cache to a file, restores it, or erases it."""

from __future__ import annotations

import re
import time
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse

from structgen.errors import StateError, worded
from structgen.model import Model, backend_of
from structgen.requests import State
from structgen.server.bodies import Body, read
from structgen.server.failures import Failure
from structgen.server.service import service_of

router = APIRouter()

_FILE_NAME = re.compile(r"\w([\w .+@=-]*\w)?")
_LONGEST_NAME = 200


class _File(Body):
    filename: str
    """To save or restore: a plain name in the server's folder, of up to 200 bytes."""


@router.get("/slots")
async def slots(request: Request) -> Response:
    """Lists the slots, each with its `id`, `is_processing`, `n_prompt_tokens`, `n_ctx` and `speculative`.

    With `?fail_on_no_slot=1` it answers 503 while every slot is busy. Any client may ask, so it shows no text and no
    setting of another's request.
    """
    model = service_of(request).model
    uses = backend_of(model).slots()
    if request.query_params.get("fail_on_no_slot") and all(use.is_busy for use in uses):
        raise Failure("no slot available", status=503, code="no_slot", headers={"Retry-After": "1"})
    return JSONResponse(
        [
            {"id": index, "n_ctx": model.n_ctx, "speculative": use.drafts, "is_processing": use.is_busy}
            | {"n_prompt_tokens": use.tokens}
            for index, use in enumerate(uses)
        ]
    )


@router.post("/slots/{id_slot}")
async def slot_action(request: Request, id_slot: str) -> Response:
    """With `?action=save`, `restore` or `erase`, does that to a slot's cached tokens. It needs `--slot-save-path`.

    A file can be restored into any slot. Saving replaces a file of that name. llama-server's files cannot be read.
    """
    service = service_of(request)
    model, folder = service.model, service.settings.slot_save_path
    if folder is None:
        raise Failure("Start the server with --slot-save-path to use slots.", status=501, code="slots_disabled")
    if id_slot not in map(str, range(model.n_parallel)):
        raise Failure(f"must be from 0 to {model.n_parallel - 1}", param="id_slot")
    slot, action = int(id_slot), request.query_params.get("action")
    if action == "erase":
        return JSONResponse({"id_slot": slot, "n_erased": await run_in_threadpool(model.clear_cache, slot=slot)})
    if action not in ("save", "restore"):
        raise Failure("must be save, restore or erase", param="action")
    name = (await read(request, _File)).filename
    path, began = _path(Path(folder), name), time.perf_counter()
    try:
        counts = await run_in_threadpool(_save if action == "save" else _restore, model, slot, path)
    except StateError as error:
        raise Failure(worded(error, place=lambda _: name), param="filename", code=error.code) from None
    timings = {f"{action}_ms": 1000 * (time.perf_counter() - began)}
    return JSONResponse({"id_slot": slot, "filename": name, **counts, "timings": timings})


def _path(folder: Path, name: str) -> Path:
    if len(name.encode()) > _LONGEST_NAME or not _FILE_NAME.fullmatch(name):
        message = f"must be a plain name such as chat-1.bin, with no folder, of at most {_LONGEST_NAME} bytes"
        raise Failure(message, param="filename")
    if (path := folder / name).is_symlink():
        raise Failure("is a link, which could lead out of the folder", param="filename")
    return path


def _save(model: Model, slot: int, path: Path) -> dict[str, Any]:
    state = model.save_state(slot=slot)
    state.save(path)
    return {"n_saved": len(state.tokens), "n_written": path.stat().st_size}


def _restore(model: Model, slot: int, path: Path) -> dict[str, Any]:
    state = State.load(path)
    model.restore_state(state, slot=slot)
    return {"n_restored": len(state.tokens), "n_read": path.stat().st_size}
