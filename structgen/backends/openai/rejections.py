"""What a server's errors mean: whether to wait, what to change, or what to raise."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Callable, Iterable, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from structgen.errors import GenerationError, ModelError, Option, PromptError, StructgenError

_LONGEST_QUOTE = 400
_TOO_LONG = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum (context|model) length|(prompt|input) is too long"
    r"|(exceeds?|greater than|longer than) .{0,40}context (length|window|size)|reduce the length of the messages",
    re.IGNORECASE,
)
_FILTERED = re.compile(r"content_filter|content_policy_violation|invalid_prompt.*usage policy")
_ABOUT_CONSTRAINT = re.compile(r"schema|grammar|(?<![a-z])format|structured|json_object|json mode|regex", re.IGNORECASE)
# Other words that servers have for a field.
_OTHER_WORDS = {"reasoning_effort": "reasoning_effort|thinking|reasoning", "stream": "[Ss]tream(?:ing)?"}


class Rejection(Exception):
    """A request that came to nothing. Its `status` is 0 if no answer came, or if the answer broke off.

    It holds no secret, and never leaves this package.
    """

    def __init__(self, status: int, message: str, *, param: str = "", code: str = "", delay: float | None = None):
        super().__init__(message)
        self.status, self.param, self.code, self.delay = status, param, code, delay
        self.message = " ".join(message.split())[:_LONGEST_QUOTE]

    @classmethod
    def of(cls, status: int, body: Any, headers: Mapping[str, str], redact: Callable[[str], str]) -> Rejection:
        """`body` is an error in any server's shape. Within a stream, it may carry its own status."""
        body = body[0] if isinstance(body, list) and body else body
        while isinstance(body, dict) and body.get("error"):
            body = body["error"]
        fields = body if isinstance(body, dict) else {"message": body}
        if not status and fields.get("code") in range(400, 600):
            status = int(fields["code"])
        message = fields.get("message") or fields.get("detail") or body or "it gave no reason"
        code = f"{fields.get('code') or ''} {fields.get('type') or ''}"
        param = str(fields.get("param") or "")
        return cls(status, redact(str(message)), param=redact(param), code=redact(code), delay=_delay(headers))

    @property
    def is_rate_limit(self) -> bool:
        return self.status == 429 and "insufficient_quota" not in self.code

    @property
    def may_pass(self) -> bool:
        is_trouble = self.status in (0, 408, 409) or (self.status >= 500 and self.status != 501)
        return self.is_rate_limit or (is_trouble and not self.is_about_constraint and not self.is_about_length)

    @property
    def is_about_length(self) -> bool:
        return bool(_TOO_LONG.search(f"{self.code} {self.message}"))

    @property
    def is_about_constraint(self) -> bool:
        """Ollama and llama-server answer a schema that they cannot convert with a 500."""
        is_final = self.status in (400, 422, 500, 501) and not self.is_about_length
        return self.status == 413 or (is_final and bool(_ABOUT_CONSTRAINT.search(f"{self.param} {self.message}")))

    @property
    def is_vague(self) -> bool:
        """Whether it may be about any field. Gateways often keep the reason to themselves."""
        is_explained = self.param or self.is_about_length or _FILTERED.search(f"{self.code} {self.message}")
        return self.status in (400, 422) and not is_explained

    def blamed(self, fields: Iterable[str]) -> str | None:
        """Which of the request's `fields` the server will not take: its `param`, or else the first that it names."""
        if self.status not in (400, 403, 422, 500, 501) or self.is_about_length:
            return None
        for text in self.param, self.message:
            found = ((re.search(rf"\b(?:{_OTHER_WORDS.get(name, name)})\b", text), name) for name in fields)
            if places := [(match.start(), name) for match, name in found if match]:
                return min(places)[1]
        return None

    def as_error(self, backend: str) -> StructgenError:
        """A `ModelError` is no fault of the prompt's, so a run stops and can be resumed."""
        said = self.message.removesuffix(".")
        if self.is_about_length or self.status == 413:
            reason = f"the prompt is too long for {backend}: {said}. Shorten it, or lower "
            return PromptError(reason, Option("n_ctx"), " to what the server has.", code="context_length_exceeded")
        if _FILTERED.search(f"{self.code} {self.message}"):
            return GenerationError(f"{backend} declined the prompt: {said}", code="refusal")
        if self.status == 401:  # What it says often quotes a part of the key.
            return ModelError(f"{backend} needs a key, or has refused the one that it got.", code="unauthorized")
        if self.status == 429:
            wait = f" It asks to wait {self.delay:,.0f} seconds." if self.delay else ""
            return ModelError(f"{backend} takes no more requests for now: {said}.{wait}", code="rate_limited")
        if not self.status:
            return ModelError(f"{backend} did not answer: {said}", code="server_unreachable")
        hint = ". Check the model's name, and that the URL ends as the server's docs say, often in /v1."
        return ModelError(f"{backend} answered with status {self.status}: {said}{hint * (self.status == 404)}")


def _delay(headers: Mapping[str, str]) -> float | None:
    """Retry-After is a number of seconds or a date. OpenAI also sends it in milliseconds."""
    readers: list[Callable[[], float]] = [
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: mktime_tz(date) - time.time() if (date := parsedate_tz(headers["retry-after"])) else math.nan,
    ]
    for read in readers:
        try:
            if math.isfinite(seconds := read()):
                return max(0.0, seconds)
        except (KeyError, ValueError, OverflowError):
            continue
    return None
