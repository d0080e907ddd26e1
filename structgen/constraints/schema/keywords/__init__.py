"""The keywords of JSON Schema drafts 4, 6, 7, 2019-09 and 2020-12 that masks enforce. Any other is an annotation.

- Any value: `type`, `enum`, `const`, `allOf`, `anyOf`, `oneOf`, `not`, `if`, `$ref`, `$dynamicRef`, `$recursiveRef`.
- Numbers: `minimum`, `maximum`, their exclusive forms, `multipleOf`.
- Strings: `minLength`, `maxLength`, `pattern`, `format`.
- Arrays: `items`, `prefixItems`, `additionalItems`, `unevaluatedItems`, `minItems`, `maxItems`, `uniqueItems`, and
  `contains` with its counts.
- Objects: `properties`, `required`, `additionalProperties`, `patternProperties`, `unevaluatedProperties`,
  `propertyNames`, `minProperties`, `maxProperties`, `dependencies`, `dependentRequired`, `dependentSchemas`.

`$schema` chooses the draft. Without it, the draft is 2020-12 with the older spellings that do not clash, and OpenAPI's
`nullable: true` adds `null` to the `type` beside it.

Masks cannot enforce a pattern with a backreference, a negated `uniqueItems`, most formats under `not`, or a keyword
that would take too many states or alternatives. `Grammar.explain` gives the reason. Such a keyword raises
`UnenforceableError`, or with `strict=False`, which `Model` uses, is checked on the finished text.

Masks allow fewer spellings than `matches` and `check` take. An integer has no fraction or exponent, and a string with a
pattern, a format or a fixed value has no needless escapes. An object that takes no other keys has only those of its own
schema and of the one branch that it follows.
"""

from __future__ import annotations

from collections.abc import Callable

from structgen.constraints.schema.keywords import (
    arrays,
    logic,
    numbers,
    objects,
    references,
    strings,
    unevaluated,
    values,
)
from structgen.constraints.schema.reading import Meaning, Site, Vocabularies
from structgen.constraints.schema.versions import Version


def _since(first: Version) -> set[Version]:
    return {version for version in Version if version >= first}


def _with_sibling(site: Site) -> None:
    """For a keyword that only modifies another, which reads it."""


_ALL, _SINCE_6, _SINCE_7 = _since(Version.DRAFT_4), _since(Version.DRAFT_6), _since(Version.DRAFT_7)
_SINCE_2019, _SINCE_2020 = _since(Version.DRAFT_2019), _since(Version.DRAFT_2020)

_KEYWORDS: dict[str, tuple[Callable[[Site], Meaning], set[Version]]] = {
    "type": (values.type_, _ALL),
    "nullable": (_with_sibling, {Version.UNDECLARED}),
    "enum": (values.enum, _ALL),
    "const": (values.const, _SINCE_6),
    "minimum": (numbers.minimum, _ALL),
    "maximum": (numbers.maximum, _ALL),
    "exclusiveMinimum": (numbers.exclusive_minimum, _ALL),
    "exclusiveMaximum": (numbers.exclusive_maximum, _ALL),
    "multipleOf": (numbers.multiple_of, _ALL),
    "minLength": (strings.min_length, _ALL),
    "maxLength": (strings.max_length, _ALL),
    "pattern": (strings.pattern, _ALL),
    "format": (strings.format_, _ALL),
    "prefixItems": (arrays.prefix_items, _SINCE_2020),
    "items": (arrays.items, _ALL),
    "additionalItems": (arrays.additional_items, _ALL - {Version.DRAFT_2020}),
    "minItems": (arrays.min_items, _ALL),
    "maxItems": (arrays.max_items, _ALL),
    "uniqueItems": (arrays.unique_items, _ALL),
    "contains": (arrays.contains, _SINCE_6),
    "minContains": (_with_sibling, _SINCE_2019),
    "maxContains": (_with_sibling, _SINCE_2019),
    "unevaluatedItems": (unevaluated.unevaluated_items, _SINCE_2019),
    "properties": (objects.properties, _ALL),
    "required": (objects.required, _ALL),
    "patternProperties": (objects.pattern_properties, _ALL),
    "additionalProperties": (objects.additional_properties, _ALL),
    "propertyNames": (objects.property_names, _SINCE_6),
    "minProperties": (objects.min_properties, _ALL),
    "maxProperties": (objects.max_properties, _ALL),
    "dependencies": (objects.dependencies, _ALL - {Version.DRAFT_2019, Version.DRAFT_2020}),
    "dependentRequired": (objects.dependencies, _SINCE_2019),
    "dependentSchemas": (objects.dependencies, _SINCE_2019),
    "unevaluatedProperties": (unevaluated.unevaluated_properties, _SINCE_2019),
    "allOf": (logic.all_of, _ALL),
    "anyOf": (logic.any_of, _ALL),
    "oneOf": (logic.one_of, _ALL),
    "not": (logic.not_, _ALL),
    "if": (logic.if_, _SINCE_7),
    "then": (_with_sibling, _SINCE_7),
    "else": (_with_sibling, _SINCE_7),
    "$ref": (references.ref, _ALL),
    "$recursiveRef": (references.dynamic_ref, {Version.DRAFT_2019}),
    "$dynamicRef": (references.dynamic_ref, _SINCE_2020),
}

VOCABULARIES: Vocabularies = {
    version: {keyword: read for keyword, (read, versions) in _KEYWORDS.items() if version in versions}
    for version in Version
}
