"""The drafts of JSON Schema, and how a document names its own."""

from __future__ import annotations

from enum import IntEnum
from typing import Any


class Version(IntEnum):
    DRAFT_4 = 4
    DRAFT_6 = 6
    DRAFT_7 = 7
    DRAFT_2019 = 2019
    DRAFT_2020 = 2020
    UNDECLARED = 9999
    """2020-12, with the older spellings that do not clash with it, and OpenAPI's `nullable`."""


_BY_NAME = {
    "json-schema.org/draft-04/schema": Version.DRAFT_4,
    "json-schema.org/draft-06/schema": Version.DRAFT_6,
    "json-schema.org/draft-07/schema": Version.DRAFT_7,
    "json-schema.org/draft/2019-09/schema": Version.DRAFT_2019,
    "json-schema.org/draft/2020-12/schema": Version.DRAFT_2020,
}


def declared_name(schema: Any) -> str:
    uri = schema.get("$schema") if isinstance(schema, dict) else None
    return uri.partition("://")[2].removesuffix("#") if isinstance(uri, str) else ""


def version_of(schema: Any, default: Version = Version.UNDECLARED) -> Version:
    return _BY_NAME.get(declared_name(schema), default)
