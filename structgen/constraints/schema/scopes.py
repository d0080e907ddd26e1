"""Where a reference leads. Nothing here opens a file or a socket: other documents come from the caller's registry."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, cast
from urllib.parse import unquote, urldefrag

from structgen.constraints.schema.versions import Version, version_of
from structgen.errors import OptionError

if TYPE_CHECKING:
    from referencing import Registry
    from referencing._core import Resolver


_CONTAINERS = (dict, list, tuple)
_REF_HIDES_SIBLINGS = {Version.DRAFT_4, Version.DRAFT_6, Version.DRAFT_7}
_ID_KEYWORDS = {Version.DRAFT_4: "id"}


class Unresolvable(Exception):
    """Says why a reference leads nowhere."""


class Target(NamedTuple):
    schema: Any
    scope: Scope


class Scope:
    """A schema resource: a document, or a part of one with its own `$id`."""

    def __init__(self, resource: Any, version: Version, outer: Scope | Documents) -> None:
        self.resource = resource
        self.version = version = version_of(resource, version)
        self.ref_hides_siblings = version in _REF_HIDES_SIBLINGS
        self._id_keyword = _ID_KEYWORDS.get(version, "$id")
        self._anchors: dict[str, Any] | None = None
        self._outer = outer
        self.documents: Documents = outer.documents if isinstance(outer, Scope) else outer

    def enter(self, schema: Any) -> Scope:
        """The scope of `schema`, which stands directly in this one."""
        if not isinstance(schema, dict) or self._id_keyword not in schema:
            return self
        name = schema[self._id_keyword]
        if not isinstance(name, str) or name[:1] in ("", "#") or schema is self.resource:
            return self
        if self.ref_hides_siblings and "$ref" in schema:
            return self
        return self.documents.scopes.setdefault(id(schema), Scope(schema, self.version, self))

    def resolve(self, reference: str) -> Target:
        # Nearly every reference is a pointer into its own resource, and `referencing` takes far longer over those.
        if reference == "#" or reference.startswith("#/"):
            return self._follow(reference[1:])
        from referencing import exceptions

        try:
            uri, fragment = urldefrag(reference)
            document = self.resolver.lookup(uri)
            scope = self.documents.scope_of(document.contents, self.version, document.resolver, uri)
            if not fragment or fragment.startswith("/"):
                return scope._follow(fragment)
            # `referencing` would redirect a dynamic anchor by the path that first reached this scope.
            return Target(
                scope.dynamic_anchors.get(fragment) or document.resolver.lookup(f"#{fragment}").contents, scope
            )
        except (exceptions.NoSuchAnchor, exceptions.InvalidAnchor):
            raise Unresolvable("there is no such anchor") from None
        except exceptions.Unresolvable:
            raise Unresolvable("that document was not supplied; pass it in a referencing.Registry") from None
        except (ValueError, TypeError, AttributeError) as error:
            raise Unresolvable(f"a URI, an id or an anchor in the schema is malformed ({error})") from None

    def _follow(self, pointer: str) -> Target:
        found, scope = self.resource, self
        for step in (unquote(pointer) if "%" in pointer else pointer).split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~") if "~" in step else step
            if isinstance(found, dict) and key in found:
                found = found[key]
            elif isinstance(found, list | tuple) and key.isdecimal() and len(key) < 10 and int(key) < len(found):
                found = found[int(key)]
            else:
                raise Unresolvable(f"there is no {key!r} there")
            scope = scope.enter(found)
        return Target(found, scope)

    @cached_property
    def resolver(self) -> Resolver[Any]:
        from structgen.constraints.schema.specifications import SPECIFICATIONS

        resource = SPECIFICATIONS[self.version].create_resource(self.resource)
        if isinstance(self._outer, Scope):
            return self._outer.resolver.in_subresource(resource)
        from jsonschema_specifications import REGISTRY  # type: ignore[import-untyped]

        metaschemas = cast("Registry[Any]", REGISTRY)
        base_uri, registry = self._outer.base_uri, self._outer.registry
        known = metaschemas if registry is None else metaschemas.combine(registry)
        known = known.with_resource(base_uri, resource).crawl()
        resolver: Resolver[Any] = known.resolver(base_uri)
        return resolver.in_subresource(resource)

    @property
    def dynamic_anchors(self) -> dict[str, Any]:
        """The schemas here that a `$dynamicRef` may be redirected to. `$recursiveAnchor` has the empty name."""
        if self._anchors is None:
            has_none = self.ref_hides_siblings or not isinstance(self.resource, dict)
            self._anchors = {} if has_none else self._find_dynamic_anchors()
        return self._anchors

    def _find_dynamic_anchors(self) -> dict[str, Any]:
        anchors = {"": self.resource} if self.resource.get("$recursiveAnchor") is True else {}
        stack, seen = [self.resource], set()
        while stack:
            if id(value := stack.pop()) in seen or self.enter(value) is not self:
                continue
            seen.add(id(value))
            if isinstance(value, dict):
                if isinstance(name := value.get("$dynamicAnchor"), str):
                    anchors[name] = value
                value = value.values()
            stack += [child for child in reversed(value) if isinstance(child, _CONTAINERS)]
        return anchors


class Documents:
    """The schema being compiled, and the others that its references have reached.

    `place` is the schema's own JSON Pointer, if it is a part of something else.
    """

    def __init__(
        self, schema: Any, registry: Registry[Any] | None = None, base_uri: str = "", *, place: str = ""
    ) -> None:
        if registry is not None:
            _check_registry(registry)
        if not isinstance(base_uri, str):
            raise OptionError(f"base_uri must be a str, not {type(base_uri).__name__}.")
        self.registry = registry
        self.base_uri = base_uri
        self.root = Scope(schema, Version.UNDECLARED, self)
        self.scopes = {id(schema): self.root}
        self._unindexed = [(place, schema)]
        self._pointers: dict[int, str] = {}

    def release(self) -> None:
        """Ends their use. Each scope refers back to them, which would leave the whole schema to the collector."""
        self.scopes.clear()
        del self.root

    def scope_of(self, resource: Any, version: Version, resolver: Resolver[Any], uri: str) -> Scope:
        if id(resource) not in self.scopes:
            scope = self.scopes[id(resource)] = Scope(resource, version, self)
            scope.resolver = resolver
            self._unindexed.append((f"{uri}#", resource))
        return self.scopes[id(resource)]

    def pointer(self, schema: Any) -> str:
        """Where a dict stands: a JSON Pointer, after a URI if it is in another document. Only errors ask."""
        while id(schema) not in self._pointers and self._unindexed:
            prefix, document = self._unindexed.pop(0)
            for pointer, value in _descend(document):
                self._pointers.setdefault(id(value), prefix + pointer)
        return self._pointers.get(id(schema), "")

    def positions(self) -> dict[str, int]:
        """The pointers found so far, numbered in the order of their documents."""
        return {pointer: index for index, pointer in enumerate(self._pointers.values())}


def _check_registry(registry: object) -> None:
    from referencing import Registry

    if not isinstance(registry, Registry):
        raise OptionError(f"registry must be a referencing.Registry, not {type(registry).__name__}.")


def escape(key: object) -> str:
    return str(key).replace("~", "~0").replace("/", "~1")


def _descend(document: Any) -> Iterator[tuple[str, Any]]:
    """Each dict and list in `document` with its pointer, once."""
    stack, seen = [("", document)], set()
    while stack:
        pointer, value = stack.pop()
        if isinstance(value, _CONTAINERS) and id(value) not in seen:
            seen.add(id(value))
            yield pointer, value
            entries = list(value.items() if isinstance(value, dict) else enumerate(value))
            stack += [(f"{pointer}/{escape(key)}", child) for key, child in reversed(entries)]
