"""From a request's bytes to a checked body."""

from __future__ import annotations

import json
from typing import Annotated, Any, TypeVar

import pydantic
import pydantic_core
from starlette.requests import Request

from structgen.server.failures import Failure

B = TypeVar("B", bound=pydantic.BaseModel)
T = TypeVar("T")
# A plain list reports every bad item, and a body may hold a million.
Items = Annotated[list[T], pydantic.Field(fail_fast=True)]


class Body(pydantic.BaseModel, strict=True, defer_build=True):
    """An object in a request. A null field is an absent one, and 5.0 is an integer, as it is to JavaScript."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _plain(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {name: int(value) if _is_whole(value) else value for name, value in without_nulls(data).items()}


def _is_whole(value: object) -> bool:
    return isinstance(value, float) and value.is_integer() and abs(value) < 2**53


def without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


async def read(request: Request, kind: type[B]) -> B:
    """The body as JSON, whatever its content type, since `curl -d` calls it a form."""
    try:
        # This parser also refuses lone surrogates, and nesting deeper than 200.
        data = pydantic_core.from_json(await request.body(), allow_inf_nan=False, cache_strings=False)
        json.dumps(data, allow_nan=False)  # It has read 1e999 as infinity, which no reply could echo.
    except ValueError as error:
        raise Failure(f"The body cannot be read as JSON: {error}", code="invalid_json") from None
    if not isinstance(data, dict):
        raise Failure("The body must be a JSON object.", code="invalid_json")
    return checked(data, kind)


def checked(data: Any, kind: type[B], place: str = "") -> B:
    """`data`, which stands at `place` in the body, as a `kind`."""
    try:
        return kind.model_validate(data)
    except pydantic.ValidationError as error:
        faults = [(_path(data, fault), fault) for fault in error.errors(include_url=False)[:20]]
    # A union reports a fault for each of its types. The one that got furthest says the most.
    path = max((path for path, _ in faults if path[:1] == faults[0][0][:1]), key=len)
    reasons = dict.fromkeys(_reason(fault) for other, fault in faults if other == path)
    param = place + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    raise Failure(" or ".join(reasons).replace(" or must be ", " or "), param=param.lstrip(".") or None)


def _path(data: Any, fault: pydantic_core.ErrorDetails) -> list[str | int]:
    """The fault's place, without the names of types that Pydantic puts in it."""
    path, found = [], len(fault["loc"]) - (fault["type"] == "missing")
    for step in fault["loc"][:found]:
        if (isinstance(data, dict) and step in data) or (isinstance(data, list) and step in range(len(data))):
            data = data[step]  # type: ignore[index]
            path.append(step)
    return [*path, *fault["loc"][found:]]


def _reason(fault: pydantic_core.ErrorDetails) -> str:
    if fault["type"] == "extra_forbidden":
        return "is not known here"
    if fault["type"] in ("model_type", "dict_type"):
        return "must be an object"
    return "is required" if fault["type"] == "missing" else fault["msg"].replace("Input should", "must")
