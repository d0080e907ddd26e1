"""The state that all routes share."""

from __future__ import annotations

import time
from functools import cached_property

from starlette.requests import Request

from structgen.chat import ChatTemplate
from structgen.model import Model, backend_of
from structgen.sampling import with_defaults
from structgen.server.compiler import Compiler
from structgen.server.extractions import Extractions
from structgen.server.metrics import Metrics
from structgen.server.settings import ServerSettings
from structgen.server.workers import Workers


class Service:
    def __init__(self, model: Model, settings: ServerSettings) -> None:
        self.model, backend = model, backend_of(model)
        self.location = str(backend.path or backend.name)
        self.tokenizer = backend.tokenizer
        self.settings = settings
        self.sampling = with_defaults(settings.sampling, backend.default_sampling)
        self.name = settings.alias or backend.name
        self.started = int(time.time())
        self.workers = Workers(settings.compile_timeout)
        self.compiler = Compiler(self.workers, model.whitespace)
        self.extractions = Extractions(model, self.workers, settings.extractors)
        self.metrics = Metrics(model)

    @cached_property
    def template(self) -> ChatTemplate | None:
        source = backend_of(self.model).chat_template
        return None if source is None else ChatTemplate(source, self.tokenizer)


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service
