"""`structgen pull`: fetch a model ahead of its first use."""

from __future__ import annotations

from typing import Annotated

import typer

from structgen.backends.llamacpp import hub
from structgen.cli.text_files import show

MODEL_HELP = f"A .gguf file, a folder, or a hub name such as owner/name:Q4_K_M. Default: {hub.DEFAULT_MODEL}."


def pull(model: Annotated[str | None, typer.Argument(metavar="MODEL", help=MODEL_HELP)] = None) -> None:
    """Download a model, convert it if need be, and print the path of its GGUF file.

    Examples:
      structgen pull
      llama-server -m "$(structgen pull HuggingFaceTB/SmolLM2-1.7B-Instruct)"
    """
    show(str(hub.pull(model)))
