"""The C++ matcher. `native/` holds its source, and docs/architecture.md explains it."""

from structgen.kernel.program import Program, Scan

__all__ = ["Program", "Scan"]
