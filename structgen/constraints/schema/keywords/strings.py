"""Keywords for strings."""

from __future__ import annotations

from structgen.constraints.schema.reading import Site, Unsupported
from structgen.constraints.schema.shapes import Language, StringShape
from structgen.constraints.schema.validation.strings import backtracker
from structgen.errors import GrammarError, LimitError


def min_length(site: Site) -> StringShape:
    return StringShape(least=site.count())


def max_length(site: Site) -> StringShape:
    return StringShape(most=site.count())


def pattern(site: Site) -> StringShape:
    return StringShape(languages=(read_pattern(site.text(), site),))


def format_(site: Site) -> StringShape | None:
    language = Language.of_format(site.text())
    return StringShape(languages=(language,), site=site if language.is_disputed else None) if language else None


def read_pattern(text: str, site: Site) -> Language:
    try:
        return Language.of_pattern(text)
    except GrammarError as error:
        try:
            backtracker(text)
        except LimitError as excess:
            raise site.error(str(excess)) from None
        except GrammarError:
            raise site.error(f"this is no regular expression: {error}") from None
        raise Unsupported(f"masks cannot enforce this pattern: {error}") from None
