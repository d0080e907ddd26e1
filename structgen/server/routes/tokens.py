"""llama-server's /tokenize, /detokenize and /apply-template."""

from __future__ import annotations

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import Field
from starlette.responses import JSONResponse

from structgen.masks import Tokenizer
from structgen.server import shapes
from structgen.server.bodies import Body, Items, read
from structgen.server.failures import Failure
from structgen.server.previews import Preview
from structgen.server.prompts import with_markers
from structgen.server.routes.chat import ChatBody
from structgen.server.service import service_of

router = APIRouter()

_LONGEST = 2**20  # In characters or tokens. A reply may be many times the size of its request.


class _Tokenize(Body):
    content: str | Items[str | int] = ""
    """A text, or a list of texts and token ids, of up to 1,048,576 characters."""
    add_special: bool = False
    """Adds the BOS token, if the model takes one."""
    parse_special: bool = True
    """Reads a name such as `<|im_start|>` as a control token."""
    with_pieces: bool = False
    """Gives each token as its `id` and its `piece`."""


class _Detokenize(Body):
    tokens: Items[int] = Field(default_factory=list, max_length=_LONGEST)
    """The ids."""


@router.post("/tokenize")
async def tokenize(request: Request) -> Response:
    """The ids of a text's tokens, in `tokens`."""
    body, tokenizer = await read(request, _Tokenize), service_of(request).tokenizer
    return await shapes.reply(lambda: {"tokens": _tokens(body, tokenizer)})


@router.post("/detokenize")
async def detokenize(request: Request) -> Response:
    """The text of some tokens, in `content`."""
    body, tokenizer = await read(request, _Detokenize), service_of(request).tokenizer

    def answer() -> dict[str, str]:
        _check_ids(body.tokens, tokenizer, "tokens")
        return {"content": tokenizer.text_of(body.tokens)}

    return await shapes.reply(answer)


@router.post("/apply-template")
async def apply_template(request: Request) -> Response:
    """The `prompt` that a chat completion would give the model, with its tools and schema. The model does not run."""
    return JSONResponse({"prompt": await Preview(request, await read(request, ChatBody)).text()})


def _tokens(body: _Tokenize, tokenizer: Tokenizer) -> list[Any]:
    items: list[str | int] = [body.content] if isinstance(body.content, str) else body.content
    if sum(len(item) if isinstance(item, str) else 1 for item in items) > _LONGEST:
        raise Failure(f"may have {_LONGEST:,} characters at most", param="content")
    _check_ids(items, tokenizer, "content")
    tokens = tokenizer.encode(with_markers(items, tokenizer) if body.parse_special else items)
    if body.add_special and tokenizer.adds_bos and tokenizer.bos is not None:
        tokens.insert(0, tokenizer.bos)
    if not body.with_pieces:
        return tokens
    entries = {token: {"id": token, "piece": _piece(token, tokenizer)} for token in set(tokens)}
    return [entries[token] for token in tokens]


def _piece(token: int, tokenizer: Tokenizer) -> str | list[int]:
    piece = tokenizer.spelled(token)
    try:
        return piece.decode()
    except UnicodeDecodeError:
        return list(piece)


def _check_ids(items: list[Any], tokenizer: Tokenizer, field: str) -> None:
    for index, item in enumerate(items):
        if isinstance(item, int) and not 0 <= item < len(tokenizer):
            raise Failure(f"ids run from 0 to {len(tokenizer) - 1}", param=f"{field}[{index}]")
