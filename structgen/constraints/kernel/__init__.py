"""The C++ matcher. `native/` holds its source, and docs/architecture.md explains it."""

from importlib.util import find_spec

if find_spec("structgen.constraints.kernel._native") is None:
    raise ImportError(
        "Python found structgen's source folder, which has no compiled kernel. Start Python in another folder to use "
        "an installed structgen, or install this one in place: pip install --editable ."
    )

from structgen.constraints.kernel.program import Program, Scan

__all__ = ["Program", "Scan"]
