"""Every refusal and fault, in the shape of OpenAI's errors."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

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
# The first match counts. Clients retry a 5xx, so an output that the request itself spoilt is a 422.
_KINDS: list[tuple[type[Exception], int, str]] = [
    (errors.LimitError, 400, "constraint_too_large"),
    (errors.GrammarError, 400, "invalid_constraint"),
    (errors.PromptError, 400, "invalid_prompt"),
    (errors.BudgetError, 400, "budget_too_small"),
    (errors.OptionError, 400, "invalid_value"),
    (errors.StateError, 400, "invalid_state"),
    (errors.IncompleteOutputError, 422, "incomplete_output"),
    (errors.InvalidOutputError, 422, "invalid_output"),
    (errors.StructgenError, 500, "model_error"),
]


class Failure(Exception):
    """Ends a request. `param` is the field at fault, and `details` join the error's own keys."""

    def __init__(
        self,
        message: str,
        *,
        status: int = 400,
        param: str | None = None,
        code: str = "invalid_value",
        headers: Mapping[str, str] | None = None,
        details: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(f"{param}: {message}" if param and not message.startswith(param) else message)
        self.status = status
        self.param = param
        self.code = code
        self.headers = headers
        self.details = details or {}

    @classmethod
    def of(cls, error: Exception, param: str | None = None) -> Failure:
        if isinstance(error, Failure):
            return error
        if isinstance(error, HTTPException):
            code = "not_found" if error.status_code == 404 else "invalid_request"
            return cls(error.detail, status=error.status_code, code=code, headers=error.headers)
        for kind, status, code in _KINDS:
            if isinstance(error, kind):
                is_overflow = isinstance(error, errors.PromptError | errors.BudgetError) and "n_ctx" in str(error)
                code = "context_length_exceeded" if is_overflow else code
                return cls(str(error), status=status, param=param, code=code, details=_place(error))
        _log.error("A request failed.", exc_info=error)
        return cls("The server failed. Its log has the cause.", status=500, code="internal_error")

    def body(self) -> dict[str, Any]:
        kind = _TYPES.get(self.status, "invalid_request_error")
        fields = {"message": str(self), "type": kind, "param": self.param, "code": self.code, **self.details}
        return {"error": {key: _shown(value) if isinstance(value, str) else value for key, value in fields.items()}}

    def response(self) -> JSONResponse:
        return JSONResponse(self.body(), self.status, self.headers)


def _place(error: Exception) -> dict[str, Any]:
    if isinstance(error, errors.GrammarSyntaxError):
        return {"reason": error.reason, "offset": error.offset, "line": error.line, "column": error.column}
    if isinstance(error, errors.SchemaError):
        return {"reason": error.reason, "pointer": error.pointer}
    return {}


def _shown(text: str) -> str:
    cut = text if len(text) <= _LONGEST_MESSAGE else text[:_LONGEST_MESSAGE] + "..."
    return cut.encode(errors="backslashreplace").decode()
