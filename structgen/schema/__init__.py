"""JSON Schema and Python types, compiled to the IR.

`keywords/` reads a schema into `terms`, which normalise it into unions of `shapes/`, which `emit/` spells as JSON.
"""

from structgen.schema.compiler import compile_schema, snapshot
from structgen.schema.explanation import Keyword, explain
from structgen.schema.options import SchemaOptions
from structgen.schema.reading import Schema, Unenforced

__all__ = ["Keyword", "Schema", "SchemaOptions", "Unenforced", "compile_schema", "explain", "snapshot"]
