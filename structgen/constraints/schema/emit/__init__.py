"""Shapes, spelled as JSON text. All narrowing of the language happens here."""

from structgen.constraints.schema.emit.emitter import Emitter

__all__ = ["Emitter"]
