"""Python types as JSON Schemas, and finished texts as their values."""

from __future__ import annotations

from typing import Any

from pydantic import PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import SchemaError

from structgen.errors import GrammarError, InvalidOutputError

__all__ = ["PythonType"]


class PythonType:
    """Anything that Pydantic's `TypeAdapter` takes, or an adapter itself.

    `schema` is Pydantic's own, to show to a model. `narrowed` is for masks: Pydantic's parser accepts all of it.
    """

    def __init__(self, annotation: Any) -> None:
        try:
            self._adapter: TypeAdapter[Any] = (
                annotation if isinstance(annotation, TypeAdapter) else TypeAdapter(annotation)
            )
            self.schema: dict[str, Any] = self._adapter.json_schema()
            self.narrowed: dict[str, Any] = self.schema
        except (PydanticUserError, PydanticUndefinedAnnotation, SchemaError, TypeError) as error:
            raise GrammarError(f"{annotation!r} has no JSON Schema: {str(error).splitlines()[0]}") from error

    def parse(self, text: str) -> Any:
        try:
            return self._adapter.validate_json(text)
        except ValidationError as error:
            first = error.errors()[0]
            raise InvalidOutputError(first["msg"], text, first["loc"]) from error
