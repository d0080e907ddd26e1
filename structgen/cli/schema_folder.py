"""The documents that a schema file may refer to: the files in and below its folder, and nothing else."""

from __future__ import annotations

from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from referencing import Registry, Resource, Specification
from referencing.jsonschema import DRAFT202012, specification_with

from structgen.cli.schema_files import parse_schema
from structgen.cli.text_files import read_text
from structgen.errors import InputError

# An `$id` often leaves out its file's suffix.
_SUFFIXES = ("", ".json", ".yaml", ".yml", ".schema.json")


class SchemaFolder:
    """Serves the neighbours of the schema at `path`. `failure` says why the last one asked for could not be."""

    def __init__(self, path: Path, schema: Any) -> None:
        self._folder = path.parent.resolve()
        self._version = _version(schema, DRAFT202012)
        self._resources: dict[str, Resource[Any]] = {}
        # A relative reference arrives joined to its document's `$id`, which may be any address. So each address under
        # which a file is known stands for that file's folder.
        self._folders = {"": self._folder}
        self.base_uri = (self._folder / path.name).as_uri()
        self.failure: InputError | None = None
        self._adopt(self.base_uri, self._folder / path.name, schema)

    @property
    def registry(self) -> Registry[Any]:
        return Registry(retrieve=self._retrieve)  # type: ignore[call-arg]  # attrs renames the field `_retrieve`.

    @property
    def referenced(self) -> list[Any]:
        """The neighbours that have been read."""
        return [resource.contents for uri, resource in self._resources.items() if uri != self.base_uri]

    def _retrieve(self, uri: str) -> Resource[Any]:
        if uri not in self._resources:
            try:
                path = self._find(uri)
                self._adopt(uri, path, parse_schema(read_text(path), str(path)))
            except InputError as error:
                self.failure = error
                raise
        return self._resources[uri]

    def _adopt(self, uri: str, path: Path, schema: Any) -> None:
        version = _version(schema, self._version)
        self._resources[uri] = version.create_resource(schema)
        declared = schema.get("$id", schema.get("id")) if isinstance(schema, dict) else None
        for address in [uri, *_joined(uri, declared)]:
            # The folders above are known too, as far as the schema's own, so that `../x.json` is found from below.
            for folder in path.parents:
                if not folder.is_relative_to(self._folder) or "/" not in urlsplit(address).path:
                    break
                address = address.rpartition("/")[0]
                self._folders.setdefault(address + "/", folder)

    def _find(self, uri: str) -> Path:
        prefix = max((known for known in self._folders if uri.startswith(known)), key=len)
        if not prefix and (urlsplit(uri).scheme or uri.startswith("/")):
            raise InputError(f"Only files in or below {self._folder} are read, and nothing is downloaded.")
        wanted = self._folders[prefix] / unquote(uri.removeprefix(prefix))
        for suffix in _SUFFIXES:
            if (path := Path(f"{wanted}{suffix}")).is_file():
                if not path.resolve().is_relative_to(self._folder):
                    raise InputError(f"{path} leads outside {self._folder}, so it is not read.")
                return path
        raise InputError(f"There is no file {wanted}.")


def _version(schema: Any, default: Specification[Any]) -> Specification[Any]:
    dialect = schema.get("$schema") if isinstance(schema, dict) else None
    return specification_with(dialect, default=default) if isinstance(dialect, str) else default


def _joined(base: str, identifier: object) -> list[str]:
    if not isinstance(identifier, str):
        return []
    try:
        parts = urlsplit(urljoin(base, identifier))
    except ValueError:  # The compiler reports a malformed `$id`, with its place.
        return []
    return [parts._replace(path=parts.path or "/", query="", fragment="").geturl()]
