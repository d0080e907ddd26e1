"""Shapes, spelled as JSON text. All narrowing of the language happens here."""

from structgen.schema.emit.emitter import Emitter

__all__ = ["Emitter"]
