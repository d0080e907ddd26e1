"""`structgen pull`: fetch a model ahead of its first use."""

from __future__ import annotations

from typing import Annotated

import typer

from structgen import hub

MODEL_HELP = f"A .gguf file, a folder or a hub name such as owner/name:Q4_K_M. The default is {hub.DEFAULT_MODEL}."


def pull(model: Annotated[str | None, typer.Argument(help=MODEL_HELP, show_default=False)] = None) -> None:
    """Download a model, convert it if need be, and print the path of its GGUF file."""
    print(hub.resolve(model))
