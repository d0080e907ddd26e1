"""`structgen serve`: answer clients of OpenAI's API and of llama-server."""

from __future__ import annotations

import ipaddress
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from structgen.cli.flags import ModelFlags, SamplingFlags, takes
from structgen.sampling import Sampling


def _access(*flags: str, help: str, **more: Any) -> Any:
    return typer.Option(*flags, help=help, rich_help_panel="Access", show_default=False, **more)


def _limit(help: str, **more: Any) -> Any:
    return typer.Option(help=help, rich_help_panel="Limits", show_default=False, **more)


@takes("model", ModelFlags)
@takes("sampling", SamplingFlags)
def serve(
    model: ModelFlags,
    sampling: SamplingFlags,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes any free one.")] = 8080,
    alias: Annotated[str | None, typer.Option("--alias", "-a", help="The model's name in replies.")] = None,
    tool_format: Annotated[
        str | None, typer.Option(help="How the model writes calls. By default, as its template does.", metavar="NAME")
    ] = None,
    slot_save_path: Annotated[Path | None, typer.Option(help="Lets clients save slots here.", metavar="FOLDER")] = None,
    api_key: Annotated[
        list[str] | None, _access(help="Require this key, or any of several: a,b.", envvar="STRUCTGEN_API_KEY")
    ] = None,
    allow_host: Annotated[
        list[str] | None, _access(help="Also answer to this name, or * for any. May be repeated.", metavar="NAME")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, _access(help="Let this site's pages call, or * for any. May be repeated.", metavar="URL")
    ] = None,
    max_queue: Annotated[int | None, _limit("Requests that may wait. Default 64.")] = None,
    max_body_bytes: Annotated[int | None, _limit("The size of a request. Default 4 MiB.")] = None,
    compile_timeout: Annotated[float | None, _limit("For one constraint. Default 10.", metavar="SECONDS")] = None,
) -> None:
    """Serve a model to clients of OpenAI's API and of llama-server. The samplers here are the requests' defaults."""
    from structgen import server  # It needs an extra, and the other commands should not wait for it.

    limits: dict[str, Any] = {
        "max_queue": max_queue,
        "max_body_bytes": max_body_bytes,
        "compile_timeout": compile_timeout,
    }
    url_host = f"[{host}]" if ":" in host else host
    settings = server.ServerSettings(
        alias=alias,
        sampling=sampling.load() or Sampling(),
        tool_format=tool_format,
        api_keys=[key for keys in api_key or () for key in keys.split(",")],
        allowed_hosts=[*(allow_host or ()), *([url_host] if host else ())],
        allowed_origins=allow_origin or (),
        slot_save_path=slot_save_path,
        **{name: value for name, value in limits.items() if value is not None},
    )
    with server.listen(host, port) as listener, model.load() as loaded:
        address, port = listener.getsockname()[:2]
        if not settings.api_keys and not ipaddress.ip_address(address).is_loopback:
            print("warning: anyone who can reach this port can use the model. Set --api-key.", file=sys.stderr)
        print(f"Serving {loaded.path.name} at http://{url_host or address}:{port}", file=sys.stderr)
        server.run(server.create_app(loaded, settings), listener)
