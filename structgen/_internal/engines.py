"""Loads a part of an engine by name, for the few public methods below `backends` that hand work to one."""

from importlib import import_module
from typing import Any


def engine_module(name: str) -> Any:
    """The caller works without that engine until this is called."""
    return import_module(f"structgen.backends.{name}")
