"""`structgen completion`: Typer's script for a shell."""

from __future__ import annotations

from typing import Annotated, Literal

import typer
from typer.completion import get_completion_script  # type: ignore[attr-defined]

from structgen.cli.text_files import show


def completion(
    shell: Annotated[Literal["bash", "zsh", "fish"], typer.Argument(metavar="SHELL", help="bash, zsh or fish.")],
) -> None:
    """Print a script that completes commands, options and their values.

    Examples:
      structgen completion bash > ~/.structgen.bash  # and source it in ~/.bashrc
      structgen completion zsh > ~/.structgen.zsh    # likewise, after compinit
      structgen completion fish > ~/.config/fish/completions/structgen.fish
    """
    show(get_completion_script(prog_name="structgen", complete_var="_STRUCTGEN_COMPLETE", shell=shell))
