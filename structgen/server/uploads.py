"""A file in a request: as base64 in JSON, or as a part of a form."""

from __future__ import annotations

import base64
import re
from typing import Any

import pydantic_core
from pydantic import Field
from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from structgen.documents.files import File
from structgen.server.bodies import Body
from structgen.server.failures import Failure

_MOST_PARTS = 32


class Upload(Body, extra="forbid"):
    """`data` is base64, or the bytes of a form's part. The name only tells the format: nothing is opened by it."""

    filename: str = Field("file", max_length=1024)
    data: str | bytes

    def file(self) -> File:
        name = re.split(r"[/\\]", self.filename)[-1] or "file"
        if isinstance(self.data, bytes):
            return File(self.data, name)
        # Browsers give a data URL, and `base64` wraps its lines.
        encoded = "".join(re.sub(r"^data:[^,]{0,200};base64,", "", self.data).split())
        try:
            return File(base64.b64decode(encoded, validate=True), name)
        except ValueError as error:
            raise Failure(f"must be the file's bytes in base64: {error}", param="file.data") from None


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


async def form_fields(request: Request, *, texts: set[str]) -> dict[str, Any]:
    """A form as the JSON body that it stands for. Any field but `file` and those named in `texts` holds JSON."""
    size = len(await request.body())
    parser = MultiPartParser(
        request.headers, request.stream(), max_files=_MOST_PARTS, max_fields=_MOST_PARTS, max_part_size=size
    )
    parser.spool_max_size = size  # The body is in memory already, and is to reach no disk.
    try:
        form = await parser.parse()
    except (MultiPartException, FormParserError, UnicodeError) as error:
        raise Failure(f"The body cannot be read as a form: {error}", code="invalid_form") from None
    fields: dict[str, Any] = {}
    try:
        for name, part in form.multi_items():
            if name in fields:
                raise Failure("is given more than once", param=name)
            fields[name] = await _field(name, part, is_text=name in texts)
    finally:
        await form.close()
    return fields


async def _field(name: str, part: UploadFile | str, *, is_text: bool) -> Any:
    if name == "file":
        if isinstance(part, str):
            raise Failure("must be an uploaded file, as curl sends with -F file=@invoice.pdf", param=name)
        return {"filename": part.filename, "data": await part.read()}
    try:
        text = part if isinstance(part, str) else (await part.read()).decode("utf-8-sig")
        return text if is_text else pydantic_core.from_json(text, allow_inf_nan=False)
    except ValueError as error:
        raise Failure(f"cannot be read as {'UTF-8' if is_text else 'JSON'}: {error}", param=name) from None
