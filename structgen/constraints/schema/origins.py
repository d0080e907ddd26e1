"""What a grammar of JSON came from, which describes its values and validates them."""

from __future__ import annotations

import copy
import pickle
from collections.abc import Hashable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from structgen.constraints.schema.options import SchemaSettings
from structgen.constraints.schema.reading import Schema
from structgen.constraints.schema.scopes import Documents
from structgen.constraints.schema.validation import SchemaValidator
from structgen.errors import InvalidOutputError, LimitError, SchemaError

if TYPE_CHECKING:
    from referencing import Registry

    from structgen.constraints.schema.python_types import PythonType


class SchemaOrigin:
    """A copy of a JSON Schema, since the caller may go on to change their dict, and all that was given beside it."""

    def __init__(self, documents: Documents, settings: SchemaSettings) -> None:
        self.settings = settings
        self._masked = self._shown = snapshot(documents.root.resource)
        self._registry: Registry[Any] | None = documents.registry
        self._base_uri = documents.base_uri
        self.is_narrowed = False  # Whether the compiler left out valid values, to keep the masks sound or small.

    @property
    def schema(self) -> Schema:
        """The schema to show."""
        schema: Schema = pickle.loads(self._shown)
        return schema

    def documents(self) -> Documents:
        """The schema that the masks come from, ready to be compiled again."""
        return Documents(pickle.loads(self._masked), self._registry, self._base_uri)

    def for_writing(self) -> SchemaOrigin:
        if not self.settings.is_for_reading:
            return self
        twin = copy.copy(self)
        twin.settings = self.settings.for_writing()
        return twin

    def parse(self, text: str) -> Any:
        return self._validator.parse(text)

    def is_valid_beyond_masks(self, text: str) -> bool:
        """Whether a grammar for reading must take `text`, though its masks refuse it."""
        settings = self.settings
        if not (self.is_narrowed and settings.is_for_reading and settings.whitespace in ("flexible", "any")):
            return False
        try:
            self._validator.parse(text)
        except InvalidOutputError:
            return False
        return True

    @property
    def minds_numerals(self) -> bool:
        """Whether validation may tell `1.0` from `1`. Of the drafts, only the fourth does."""
        return self._registry is not None or b"draft-04" in self._masked

    def faults(self, text: str) -> set[Hashable]:
        """All that validation finds in `text`, in a form that serves only to compare two texts."""
        return self._validator.faults(text)

    @cached_property
    def _validator(self) -> SchemaValidator:
        return SchemaValidator(self.schema, registry=self._registry, base_uri=self._base_uri)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_validator"}


class TypeOrigin(SchemaOrigin):
    """A Python type. Its masks come from a narrower schema than the one that is shown, and Pydantic validates."""

    def __init__(self, type: PythonType, settings: SchemaSettings) -> None:
        super().__init__(Documents(type.narrowed), settings)
        self.type = type
        self._shown = snapshot(type.schema)

    def parse(self, text: str) -> Any:
        return self.type.parse(text)

    def is_valid_beyond_masks(self, text: str) -> bool:
        return False  # Pydantic takes far more than its schema says, such as "1" for a number.

    @property
    def minds_numerals(self) -> bool:
        return True

    def faults(self, text: str) -> set[Hashable]:
        return self.type.faults(text)

    def __reduce__(self) -> tuple[Any, ...]:
        return TypeOrigin, (self.type, self.settings)


def snapshot(schema: object) -> bytes:
    """A copy that cannot change, and that serves as a key. Pickling is several times faster than `deepcopy`."""
    try:
        return pickle.dumps(schema)
    except RecursionError:
        raise LimitError("The schema nests too deeply to be copied.") from None
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise SchemaError(f"the schema holds something that is no JSON value: {error}", "") from None
