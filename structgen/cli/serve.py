"""`structgen serve`: answer clients of OpenAI's API and of llama-server."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from structgen.chat.calls import FORMATS
from structgen.cli.constraint import WHITESPACE_HELP
from structgen.cli.declaring import Flags, integer, option, with_flags
from structgen.cli.flags import ModelFlags, SamplingFlags
from structgen.constraints.schema.options import Whitespace
from structgen.errors import OptionError
from structgen.extraction import Learned
from structgen.model import Model
from structgen.sampling import Sampling


class ServerFlags(Flags):
    """The fields of `ServerSettings`, which cannot be imported without the extra."""

    alias: str | None = option(
        "The model's name in replies.", "--alias", "-a", default="its file's name", metavar="NAME"
    )
    tool_format: str | None = option(
        "How the model writes calls.", default="as its template does", names=FORMATS, metavar="NAME"
    )
    max_tools: int | None = integer("Tools that the model is shown.", default="all of a few, or 10 of many")
    slot_save_path: Path | None = option("Let clients save slots here.", metavar="FOLDER")
    extractors: list[str] | None = option(
        "Serve a file from `learn` at /v1/extract. May be repeated.", "--extractor", metavar="NAME=FILE"
    )
    api_keys: list[str] | None = option(
        "Require this key, or one of several, as in a,b. $STRUCTGEN_API_KEY sets it too.",
        "--api-key",
        envvar="STRUCTGEN_API_KEY",
        metavar="KEY",
    )
    allowed_hosts: list[str] | None = option(
        "Also answer to this name, or * for any. May be repeated.", "--allowed-host", metavar="NAME"
    )
    allowed_origins: list[str] | None = option(
        "Let this site's pages call, or * for any. May be repeated.", "--allowed-origin", metavar="URL"
    )
    max_queue: int | None = integer("Requests that may wait.", default=64)
    max_body_bytes: int | None = integer("The size of a request.", default=4 * 2**20)
    compile_timeout: float | None = option("The time to compile a constraint.", default=10, metavar="SECONDS")
    client_timeout: float | None = option(
        "The time to send a body, or to read on in a reply.", default=60, metavar="SECONDS"
    )

    def arguments(self) -> dict[str, Any]:
        api_keys = [key for keys in self.api_keys or () for key in keys.split(",")]
        return self.given() | {"api_keys": api_keys, "extractors": _load_extractors(self.extractors or [])}


def _load_extractors(flags: list[str]) -> dict[str, Learned]:
    extractors = {}
    for flag in flags:
        name, _, path = flag.partition("=")
        if not (name and path):
            raise OptionError(f"--extractor takes NAME=FILE, as in bills=bills.learned, not {flag!r}.")
        if name in extractors:
            raise OptionError(f"--extractor has the name {name!r} twice.")
        extractors[name] = Learned.load(Path(path).expanduser())
    return extractors


@with_flags({"temperature": f"the model's own, or {Sampling.temperature}"})
def serve(
    *,
    host: Annotated[str, option("Where to listen.", default="127.0.0.1", metavar="ADDRESS")] = "127.0.0.1",
    port: Annotated[int, integer("The port, or 0 for any free one.", default=8080)] = 8080,
    whitespace: Annotated[Whitespace, option(WHITESPACE_HELP, default="auto", metavar="STYLE")] = "auto",
    base_url: Annotated[str | None, option("It is refused.", hidden=True)] = None,
    server: ServerFlags,
    model: ModelFlags,
    sampling: SamplingFlags,
) -> None:
    """Serve a model to clients of OpenAI's API and of llama-server, with a playground at /. The sampling options are
    the values for a request that gives none.

    Examples:
      structgen serve
      structgen serve -m model.gguf -c 16384 --host 0.0.0.0 --api-key secret
      structgen serve --extractor receipts=receipts.learned
    """
    if base_url is not None:
        raise OptionError("--base-url does not apply to serve, whose routes need the tokens of a local model.")
    from structgen.server import ServerSettings, listening  # They need an extra, which --help does not.

    settings = ServerSettings(sampling=sampling.load() or Sampling(), **server.arguments())
    with listening.listen(host, port) as listener, Model(whitespace=whitespace, **model.arguments()) as loaded:
        listening.run(loaded, settings, listener, host)
