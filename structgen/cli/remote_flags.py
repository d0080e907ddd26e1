"""The options that put a model on a server in place of a local one."""

from __future__ import annotations

from typing import Any

from structgen.backends.openai.address import client_for
from structgen.backends.openai.servers import KindName, Means
from structgen.cli.declaring import Flags, integer, option
from structgen.cli.flags import ModelFlags
from structgen.errors import Option, OptionError
from structgen.model import Model

_SHARED = ("source", "n_ctx", "n_parallel")


class RemoteFlags(Flags):
    base_url: str | None = option("Use this OpenAI-compatible server. --model is then its name there.", metavar="URL")
    api_key_env: str | None = option(
        "The environment variable with its key.", default="OPENAI_API_KEY for OpenAI, and else none", metavar="NAME"
    )
    server: KindName | None = option(
        "What it is: llama.cpp, structgen, vllm, ollama or openai.", default="as it says", metavar="KIND"
    )
    send: Means | None = option(
        "How it gets the constraint: grammar, strict, schema, json or prompt.",
        default="the strongest that it takes",
        metavar="MEANS",
    )
    retries: int | None = integer("How often to ask it again after an invalid reply.", default=2)

    def model(self, local: ModelFlags) -> Model | dict[str, Any]:
        """The model on the server, which has not been contacted yet, or else the arguments of a local one."""
        options = self.given()
        if (url := options.pop("base_url", None)) is None:
            for name in options:
                raise OptionError(Option(name), " needs ", Option("base_url"), ".")
            return local.arguments()
        for name in local.given():
            if name not in _SHARED:
                raise OptionError(
                    Option(name), " is for a local model, so it does not go with ", Option("base_url"), "."
                )
        client = client_for(url, options.pop("api_key_env", None))
        return Model.from_openai(client, local.source, n_ctx=local.n_ctx, n_parallel=local.n_parallel, **options)

    def load(self, local: ModelFlags) -> Model:
        return Model(**model) if isinstance(model := self.model(local), dict) else model
