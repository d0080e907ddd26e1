"""`structgen serve`: answer clients of OpenAI's API and of llama-server."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from structgen.chat.calls import FORMATS
from structgen.cli.constraint import WHITESPACE_HELP
from structgen.cli.declaring import given, option, takes
from structgen.cli.flags import ModelFlags, SamplingFlags
from structgen.constraints.schema.options import Whitespace
from structgen.model import Model
from structgen.sampling import Sampling


@dataclass(frozen=True)
class ServerFlags:
    """The fields of `ServerSettings`, which cannot be imported without the extra."""

    alias: Annotated[
        str | None,
        option("--alias", "-a", help="The model's name in replies.", default="its file's name", metavar="NAME"),
    ] = None
    tool_format: Annotated[
        str | None,
        option(help="How the model writes calls.", default="as its template does", metavar="NAME", names=FORMATS),
    ] = None
    slot_save_path: Annotated[Path | None, option(help="Let clients save slots here.", metavar="FOLDER")] = None
    api_keys: Annotated[
        list[str] | None,
        option(
            "--api-key",
            help="Require this key, or one of several, as in a,b. $STRUCTGEN_API_KEY sets it too.",
            envvar="STRUCTGEN_API_KEY",
            metavar="KEY",
        ),
    ] = None
    allowed_hosts: Annotated[
        list[str] | None,
        option("--allowed-host", help="Also answer to this name, or * for any. May be repeated.", metavar="NAME"),
    ] = None
    allowed_origins: Annotated[
        list[str] | None,
        option("--allowed-origin", help="Let this site's pages call, or * for any. May be repeated.", metavar="URL"),
    ] = None
    max_queue: Annotated[int | None, option(help="Requests that may wait.", default=64, metavar="N")] = None
    max_body_bytes: Annotated[int | None, option(help="The size of a request.", default=4 * 2**20, metavar="N")] = None
    compile_timeout: Annotated[
        float | None, option(help="The time to compile a constraint.", default=10, metavar="SECONDS")
    ] = None
    client_timeout: Annotated[
        float | None, option(help="The time to send a body, or to read on in a reply.", default=60, metavar="SECONDS")
    ] = None

    def arguments(self) -> dict[str, Any]:
        return given(self) | {"api_keys": [key for keys in self.api_keys or () for key in keys.split(",")]}


@takes("server", ServerFlags)
@takes("model", ModelFlags)
@takes("sampling", SamplingFlags, {"temperature": Sampling.temperature})
def serve(
    *,
    host: Annotated[str, option(help="Where to listen.", default="127.0.0.1", metavar="ADDRESS")] = "127.0.0.1",
    port: Annotated[int, option(help="The port, or 0 for any free one.", default=8080, metavar="N")] = 8080,
    whitespace: Annotated[Whitespace, option(help=WHITESPACE_HELP, default="auto", metavar="STYLE")] = "auto",
    server: ServerFlags,
    model: ModelFlags,
    sampling: SamplingFlags,
) -> None:
    """Serve a model to clients of OpenAI's API and of llama-server, with a playground at /. The sampling options are
    the values for a request that gives none.

    Examples:
      structgen serve
      structgen serve -m model.gguf -c 16384 --host 0.0.0.0 --api-key secret
    """
    from structgen.server import ServerSettings, listening  # They need an extra, which --help does not.

    settings = ServerSettings(sampling=sampling.load() or Sampling(), **server.arguments())
    with listening.listen(host, port) as listener, Model(whitespace=whitespace, **model.arguments()) as loaded:
        listening.run(loaded, settings, listener, host)
