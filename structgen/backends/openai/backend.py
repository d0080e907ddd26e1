"""A model on an OpenAI-compatible server, as a backend."""

from __future__ import annotations

import hashlib
import threading
import weakref
from concurrent.futures import Future
from functools import cached_property
from typing import Any, NoReturn, get_args

from structgen._internal.arguments import check_number, check_type, shown
from structgen.backends.openai.address import as_client, origin_of
from structgen.backends.openai.asking import Asking, RemoteModel
from structgen.backends.openai.attempts import RemoteGeneration
from structgen.backends.openai.connection import ServerConnection
from structgen.backends.openai.messages import estimate
from structgen.backends.openai.rejections import Rejection
from structgen.backends.openai.servers import KindName, Means, discover
from structgen.backends.openai.workers import RequestPool
from structgen.errors import CancelledError, Option, OptionError, PromptError, UnsupportedError
from structgen.requests import Activity, Backend, Request, Result
from structgen.requests.backend import OnChunk

_MOST_RETRIES = 16


class RemoteBackend(Backend):
    """Nothing is sent until the model is first used. The arguments are those of `Model.from_openai`."""

    def __init__(
        self,
        client: object,
        name: str | None,
        *,
        server: KindName | None,
        send: Means | None,
        retries: int,
        n_ctx: int | None,
        n_parallel: int | None,
    ) -> None:
        if name is not None and not check_type("name", name, str).strip():
            raise OptionError(Option("name"), " is empty")
        self._model, self._kind, self._first_means = (
            name,
            _one_of("server", server, KindName),
            _one_of("send", send, Means),
        )
        self._retries = check_number("retries", retries, int, 0, _MOST_RETRIES)
        self._n_ctx = None if n_ctx is None else check_number("n_ctx", n_ctx, int, 2)
        self._n_parallel = None if n_parallel is None else check_number("n_parallel", n_parallel, int, 1, 256)
        self._client, self._owns_client = as_client(client), isinstance(client, str)
        self._connection, self._origin = ServerConnection(self._client), origin_of(str(self._client.base_url))
        self.name = f"{name or 'the model'} at {self._origin}"
        self._pool, self._lock = RequestPool(), threading.Lock()
        self._found: RemoteModel | None = None
        self._connection.redact.guard_logs()
        weakref.finalize(self, self._connection.redact.leave_logs)

    @cached_property
    def n_ctx(self) -> int:  # type: ignore[override]  # It is only ever read.
        return self._remote.served.n_ctx

    @cached_property
    def n_parallel(self) -> int:  # type: ignore[override]
        return self._remote.served.n_parallel

    @property
    def identity(self) -> str:
        """llama-server answers to any name, so its own name for the file counts. That holds on another port too."""
        served = self._remote.served
        if served.size:
            return f"{served.id} of {served.size} bytes on {served.kind.name}"
        path = self._client.base_url.path.strip("/").removesuffix("v1")  # It may name a deployment, or hold a key.
        return f"{served.id} at {self._origin}" + f" {hashlib.sha256(path.encode()).hexdigest()[:8]}" * bool(path)

    def submit(self, request: Request, on_chunk: OnChunk | None = None) -> Future[Result[Any]]:
        self._pool.check_open()
        asking = Asking(remote := self._discovered(request.settings.cancel), request)
        if remote.served.kind.truncates or self._n_ctx:  # Otherwise the server is the better judge.
            self._counted(asking)
        generation = RemoteGeneration(remote, request, asking, on_chunk)
        return self._pool.start(generation.run, request.settings.cancel, self.n_parallel)

    def count_tokens(self, request: Request | str) -> int:
        """An estimate, since few servers can count, and extraction counts too often to ask."""
        return estimate(request) if isinstance(request, str) else self._counted(Asking(self._remote, request))

    def activity(self) -> Activity:
        pool = self._pool
        return Activity(running=pool.running, waiting=pool.waiting, cached_tokens=0, decode_calls=0, decoded_tokens=0)

    def close(self) -> None:
        """A client that the user made stays open."""
        self._pool.close()
        if self._owns_client:
            self._client.close()

    def __reduce__(self) -> NoReturn:
        raise UnsupportedError(f"{self.name} cannot be pickled, which would copy its key")

    def _counted(self, asking: Asking) -> int:
        if (count := asking.prompt_tokens()) >= self.n_ctx:
            raise PromptError(*asking.too_long(count), code="context_length_exceeded")
        return count

    @property
    def _remote(self) -> RemoteModel:
        return self._discovered(None)

    def _discovered(self, cancel: threading.Event | None) -> RemoteModel:
        def check() -> None:
            self._pool.check_open()
            if cancel and cancel.is_set():
                raise CancelledError("the generation was cancelled")

        with self._lock:
            if self._found is None:
                try:
                    served = discover(self._connection, self._origin, self._model, self._kind, check)
                except Rejection as rejection:
                    raise rejection.as_error(self.name) from None
                served.n_ctx, served.n_parallel = self._n_ctx or served.n_ctx, self._n_parallel or served.n_parallel
                self._found = RemoteModel(self.name, self._connection, served, self._first_means, self._retries)
            return self._found


def _one_of(name: str, value: Any, choices: Any) -> Any:
    if value is not None and value not in get_args(choices):
        raise OptionError(Option(name), f" must be one of {', '.join(get_args(choices))}, not {shown(value)}")
    return value
