"""Errors have OpenAI's shape, or Anthropic's on its routes and for a request with an `anthropic-version` header.

Each has a `message`, a `type`, a `code`, and the field at fault in `param`. A fault in a constraint adds its `reason`,
and either a JSON `pointer` into the schema or a `line`, `column` and `offset`. A stream is checked before its status is
sent. If it fails later, it ends with the error as an event, and without `[DONE]`.

| Status | `code` | Cause |
|---|---|---|
| 400 | `invalid_json`, `invalid_form`, `invalid_value`, `unsupported_parameter` | the body, or one of its fields |
| 400 | `invalid_constraint`, `conflicting_constraints`, `constraint_too_large` | the constraint or the tools |
| 400 | `invalid_prompt`, `context_length_exceeded` | the prompt |
| 400 | `budget_too_small` | no valid output fits the limit on tokens |
| 400 | `invalid_state`, `unreadable_input` | a slot's file, or an upload |
| 401, 403 | `invalid_api_key`, `host_not_allowed`, `origin_not_allowed` | the client may not ask |
| 404, 405 | `not_found`, `extractor_not_found`, `invalid_request` | no such route, extractor or method |
| 408, 413 | `body_timeout`, `body_too_large` | `--client-timeout`, `--max-body-bytes` |
| 422 | `invalid_output` | validation refused every attempt |
| 422 | `incomplete_output` | a `stop` fired inside a constrained output |
| 422 | `no_span` | the text gives no value for a required field |
| 429, 503 | `queue_full`, `compilers_busy`, `no_slot` | the server is busy, and sends `Retry-After` |
| 500 | `model_error`, `internal_error` | the model or the server failed |
| 501 | `slots_disabled`, `missing_extra` | the server was not set up for it |
"""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Mapping
from typing import Any

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import Scope

from structgen import errors

_log = logging.getLogger("structgen.server")

_LONGEST_MESSAGE = 2000  # Some messages quote the request, which may be megabytes long.
_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    500: "server_error",
    501: "not_supported_error",
    503: "unavailable_error",
}
_ANTHROPIC_TYPES = {408: "timeout_error", 500: "api_error", 501: "api_error", 503: "overloaded_error"}
_ANTHROPIC_PATH = re.compile(r"/v1/messages(/|$)")
# Any other error of the library's is the model's. Clients retry a 5xx, so an output that the request spoilt is a 422.
_STATUSES = {
    400: (errors.GrammarError, errors.PromptError, errors.OptionError, errors.StateError, errors.InputError),
    422: (errors.IncompleteOutputError, errors.InvalidOutputError, errors.NoSpanError),
}


class Failure(Exception):
    """Ends a request. `param` is the field at fault, which is put before the message."""

    def __init__(
        self,
        message: str,
        *,
        status: int = 400,
        param: str | None = None,
        code: str = "invalid_value",
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(f"{param}: {message}" if param else message)
        self.status = status
        self.param = param
        self.code = code
        self.headers = headers
        self.details: dict[str, Any] = {}

    @classmethod
    def of(cls, error: Exception, param: str | None = None, fields: Mapping[str, str] | None = None) -> Failure:
        """`fields` has the request's names for the library's options, where those differ."""
        if isinstance(error, Failure):
            return error
        if isinstance(error, HTTPException):
            code = "not_found" if error.status_code == 404 else "invalid_request"
            return cls(error.detail, status=error.status_code, code=code, headers=error.headers)
        if isinstance(error, errors.StructgenError):
            names = fields or {}
            status = next((status for status, kinds in _STATUSES.items() if isinstance(error, kinds)), 500)
            message = errors.worded(error, option=lambda option: _as_field(option, names))
            subject = error.option or (error.place or "").partition("[")[0]
            is_named = names.get(subject, subject) == param
            failure = cls(message, status=status, param=None if is_named else param)
            failure.param, failure.details = param, _place(error)
            failure.code = "model_error" if status == 500 else error.code
            return failure
        _log.error("A request failed.", exc_info=error)
        return cls("The server failed. Its log has the cause.", status=500, code="internal_error")

    def body(self) -> dict[str, Any]:
        kind = _TYPES.get(self.status, "invalid_request_error")
        fields = {"message": str(self), "type": kind, "param": self.param, "code": self.code, **self.details}
        return {"error": {key: _shown(value) if isinstance(value, str) else value for key, value in fields.items()}}

    def body_for(self, scope: Scope) -> dict[str, Any]:
        """In the shape that this request's client reads."""
        if not is_anthropic(scope):
            return self.body()
        error = self.body()["error"]
        return {"type": "error", "error": error | {"type": _ANTHROPIC_TYPES.get(self.status, error["type"])}}

    def response(self, scope: Scope) -> JSONResponse:
        return JSONResponse(self.body_for(scope), self.status, self.headers)


def unsupported(param: str) -> Failure:
    return Failure("this server does not support it", param=param, code="unsupported_parameter")


def is_anthropic(scope: Scope) -> bool:
    """Whether a request is one of Anthropic's API. Only its header tells on a path that OpenAI's has too."""
    return bool(_ANTHROPIC_PATH.search(scope["path"])) or "anthropic-version" in Headers(scope=scope)


def _as_field(option: errors.Option, names: Mapping[str, str]) -> str:
    name = names.get(option.name, option.name)
    return name if option.value is None else f'"{name}": {json.dumps(option.value)}'


def _place(error: Exception) -> dict[str, Any]:
    if isinstance(error, errors.GrammarSyntaxError):
        return {"reason": error.reason, "offset": error.offset, "line": error.line, "column": error.column}
    if isinstance(error, errors.SchemaError):
        return {"reason": error.reason, "pointer": error.pointer}
    return {}


def _shown(text: str) -> str:
    cut = text if len(text) <= _LONGEST_MESSAGE else text[:_LONGEST_MESSAGE] + "..."
    return cut.encode(errors="backslashreplace").decode()
