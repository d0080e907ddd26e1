"""JSON Schema and Python types, compiled to the IR.

`keywords/` reads a schema into `terms`, which normalise it into unions of `shapes/`, which `emit/` spells as JSON.

All that the root can reach is compiled before the first mask. `strict` and `unenforced` need it read, and deferring the
rest would make masks call into Python.
"""

from structgen.constraints.schema.explanation import Explanation
from structgen.constraints.schema.options import SchemaOptions
from structgen.constraints.schema.origins import snapshot
from structgen.constraints.schema.reading import Schema, Unenforced

__all__ = ["Explanation", "Schema", "SchemaOptions", "Unenforced", "snapshot"]
