"""Writes docs/api.md from the signatures and docstrings of all that is public: `python -m scripts.api_reference`."""

import inspect
import re
from collections import Counter

import griffe

from scripts import public

PAGE = public.ROOT / "docs" / "api.md"
WIDTH = 110
INTRODUCTION = """\
# API reference

<!-- Written by `make api` from the source. Edit the docstrings, not this page. -->
<!-- fmt:off -->

All that is listed here keeps working in later releases, as do the [commands](cli.md) and the [routes](http.md). Every
other module, and every name that starts with an underscore, is internal. A class that shows no constructor is only
returned to you, and may gain fields.

An `output` is a Python type, a JSON Schema, a compiled regex, a `Grammar`, or `None` for free text. `T` is then that
type, `str` for a regex or free text, and otherwise `Any`. mypy and pyright both see it so.

The examples assume that the names of `structgen` are imported, with `asyncio`, `re` and NumPy as `np`. `model` is a
`Model`, and `Person` is a Pydantic model with a `name` and an `age`. `invoice.pdf` is a bill of one page.
`weights` and `tokenizer` are a causal model and its tokenizer, from transformers.
"""
ALIASES = "These names only shorten the signatures above, and cannot be imported."
TOPICS = {
    "Generation": "Model pull Options Sampling Result Usage Attempt TokenLogprob Candidate Stream Chunk Choice",
    "The cache": "State Activity",
    "Records from text": "ExtractOptions Extraction Alternative Free Verbatim extract_files RunSummary",
    "Learning and scoring": "Learned evaluate Evaluation",
    "Documents": "read Document Page Box",
    "Grammars": "Grammar SchemaOptions Mismatch Unenforced Explanation sample",
    "Masks": "Vocabulary Matcher fill_bitmasks apply_bitmask allowed_tokens",
    "Your own `Llama`": "LogitsProcessor StoppingCriteria",
    "Tools": "Tool ToolCall ToolCallDelta ToolFormat",
    "Agents": "Agent AgentOptions AgentResult MCPServer Transcript "
    "Event StepStarted StepFinished CallStarted CallFinished",
}


def page():
    top = public.exports("structgen")
    sections = {title: {name: top.pop(name) for name in names.split()} for title, names in TOPICS.items()}
    if unplaced := top.keys() - public.exports("structgen.errors").keys():
        raise LookupError(f"TOPICS has no place for {', '.join(sorted(unplaced))}")
    sections |= {f"`{name}`": public.exports(name) for name in public.MODULES[1:] if name != "structgen.errors"}
    contents = ["| Topic | Names |", "|---|---|"]
    seen = Counter()
    for title, names in sections.items():
        contents.append(f"| {title} | {', '.join(link(name, seen[name]) for name in names)} |")
        seen.update(list(names))
    contents += ["| `structgen.errors` | [the exceptions](#structgenerrors) |"]
    blocks = [INTRODUCTION.strip(), "\n".join(contents)]
    for title, members in sections.items():
        blocks.append(f"## {title}")
        for name, member in members.items():
            blocks += [f"### {name}", *describe(name, member)]
    blocks += ["## `structgen.errors`", "\n".join(exceptions()), "## Type aliases", ALIASES]
    blocks.append(code("\n".join(aliases([member for members in sections.values() for member in members.values()]))))
    return "\n\n".join(blocks).replace("T_co", "T") + "\n"


def link(name, earlier=0):
    """A heading that repeats `earlier` ones has their number in its anchor."""
    return f"[{name}](#{name.lower()}{f'-{earlier}' if earlier else ''})"


def describe(name, member):
    if member.is_function:
        return [code(signature(name, member)), documentation(member)]
    if member.is_attribute:
        return [code(f"{name} = {member.value}")]
    inner, constructor = public.members(member), public.constructor(member)
    parents = [base for base in public.bases(member) if base in public.exports("structgen")]
    if parents:
        inner = {name: one for name, one in inner.items() if one.parent is member}
    arguments = {parameter.name for parameter in public.parameters(constructor)} if constructor else set()
    attributes = {name: one for name, one in inner.items() if one.is_attribute and name not in arguments}
    head = [signature(name, constructor)] if constructor else []
    head += [f"{name}: {one.annotation}" for name, one in attributes.items() if not one.docstring]
    blocks = [code("\n".join(head))] if head else []
    blocks += [documentation(member), *(f"It also has all that a {link(parent)} has." for parent in parents)]
    if properties := [
        f"- `{name}: {one.annotation}`. {prose(one)}" for name, one in attributes.items() if one.docstring
    ]:
        blocks.append("\n".join(properties))
    instance = re.sub(r"(?<=.)(?=[A-Z][a-z])", "_", name).lower()
    for method, one in inner.items():
        if one.is_function and (method == "__call__" or not method.startswith("_")):
            owner = name if one.labels & {"staticmethod", "classmethod"} else instance
            blocks += [code(signature(f"{owner}.{method}".removesuffix(".__call__"), one)), documentation(one)]
    return blocks


def signature(name, function):
    parts = []
    for parameter in public.parameters(function):
        if parameter.kind.name == "keyword_only" and not any(part.startswith("*") for part in parts):
            parts.append("*")
        stars = {"var_positional": "*", "var_keyword": "**"}.get(parameter.kind.name, "")
        default = public.default(parameter)
        parts.append(f"{stars}{parameter.name}: {parameter.annotation}{f' = {default}' if default else ''}")
    start = f"{'await ' * ('async' in function.labels)}{name}("
    generic = [one.returns for one in function.overloads or () if re.search(r"\bT\b", str(one.returns))]
    end = ")" if function.name == "__init__" else f") -> {[*generic, function.returns][0]}"
    line = start + ", ".join(parts) + end
    return line if len(line) <= WIDTH else "\n".join([start, *(f"    {part}," for part in parts), end])


def aliases(objects):
    """The definitions of the internal names that the annotations of `objects` use, and of those that they use."""
    found, known = {}, {member.path for member in objects}
    waiting = [annotation for member in objects for annotation in annotations(member)]
    while waiting:
        expression = waiting.pop()
        parts = expression.iterate() if isinstance(expression, griffe.Expr) else ()
        for name in (part for part in parts if isinstance(part, griffe.ExprName)):
            if name.canonical_path.startswith("structgen.") and name.name not in found:
                member = public.find(name.canonical_path)
                if member.is_attribute and member.path not in known and "TypeVar" not in str(member.value):
                    found[name.name] = f"{name.name} = " + str(member.value).strip("'")
                    waiting.append(member.value)
    return [found[name] for name in sorted(found)]


def annotations(member):
    if member.is_class:
        inner = [*public.members(member).values(), *filter(None, [public.constructor(member)])]
        return [annotation for one in inner for annotation in annotations(one)]
    if member.is_function:
        returns = [one.returns for one in [member, *(member.overloads or ())]]
        return [*(parameter.annotation for parameter in public.parameters(member)), *returns]
    return [member.annotation]


def exceptions():
    yield from ["| Exception | Derives from | Meaning |", "|---|---|---|"]
    for name, member in public.exports("structgen.errors").items():
        yield f"| `{name}` | {', '.join(f'`{base}`' for base in member.bases)} | {prose(member)} |"


def documentation(member):
    if not member.docstring:
        raise LookupError(f"{member.path} is public, and has no docstring")
    text = inspect.cleandoc(member.docstring.value)
    return re.sub(r"(?ms)^>>> .*", lambda example: f"```pycon\n{example[0]}\n```", text)


def prose(member):
    return " ".join(documentation(member).split())


def code(text):
    return f"```py\n{text}\n```"  # Not "python", which marks the blocks that the tests run.


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
