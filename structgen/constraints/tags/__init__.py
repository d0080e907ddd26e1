"""Structural tags, as vLLM and XGrammar take them: a tree of formats, which describes a whole output."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from structgen._internal.arguments import shown
from structgen.constraints.ir import Node
from structgen.constraints.ir.binding import bindable
from structgen.constraints.kernel import Program
from structgen.constraints.schema.options import SchemaOptions, check_options
from structgen.constraints.schema.text import read_decimal
from structgen.constraints.tags.fields import TagField
from structgen.constraints.tags.formats import TagCompiler
from structgen.constraints.tags.regions import Regions
from structgen.errors import GrammarError, GrammarSyntaxError, OptionError, UnenforceableError

__all__ = ["Regions", "compile_tag", "is_structural_tag", "read_tag"]


def is_structural_tag(document: object) -> bool:
    """Whether JSON has the outline of a tag, which no schema has."""
    match document:
        case {"type": "structural_tag"} | {"format": {}} | {"structures": [*_], "triggers": [*_]}:
            return True
    return False


def read_tag(tag: Mapping[str, Any] | str) -> Any:
    if isinstance(tag, Mapping):
        return dict(tag)
    if not isinstance(tag, str):
        hint = " Pass its model_dump()." if hasattr(tag, "model_dump") else ""
        raise OptionError(f"A structural tag must be a dict or JSON text, not {shown(tag)}.{hint}", option="tag")
    try:
        return json.loads(tag, parse_float=read_decimal)
    except json.JSONDecodeError as error:
        raise GrammarSyntaxError(f"the structural tag is not JSON: {error.msg}", tag, error.pos) from None
    except (ValueError, RecursionError) as error:
        raise GrammarError(f"The structural tag cannot be read as JSON: {error}") from None


def compile_tag(tag: Any, options: SchemaOptions) -> tuple[Node, Program, Regions]:
    check_options(options)
    whole, compiler = TagField(tag, ""), TagCompiler(options)
    root = bindable(compiler.whole(whole))
    program, regions = Program(root), Regions(root, compiler.regions)
    if not program.names_tokens and program.is_empty:
        raise whole.error("no text matches this structural tag")
    if program.names_tokens and (left := regions.unenforced):
        raise UnenforceableError(
            f"{left[0].reason}. Nor can validation, since the text of a tag that names tokens cannot be read back.",
            left[0].pointer,
        )
    return root, program, regions
