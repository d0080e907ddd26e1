"""What is public, read from the source with griffe. The record of the interface and the tests of the docs use it."""

import builtins
import functools
from pathlib import Path

import griffe

ROOT = Path(__file__).parent.parent
MODULES = [
    "structgen",
    "structgen.errors",
    "structgen.evaluation",
    "structgen.sampling.samplers",
    "structgen.testing",
    "structgen.server",
    "structgen.integrations.ray",
    "structgen.integrations.transformers",
    "structgen.integrations.torch",
    "structgen.integrations.mlx",
]
# Users get instances of the other classes from us, so their constructors are free to change.
CONSTRUCTED = {
    *("Model", "Sampling", "Vocabulary", "Matcher", "LogitsProcessor", "StoppingCriteria", "Free", "Verbatim"),
    *("Agent", "Tool", "ToolCall", "ToolFormat", "Transcript", "ServerSettings", "Actors", "ScriptedModel"),
}
PROTOCOL_METHODS = {"__call__", "__len__", "__iter__", "__aiter__", "__enter__", "__aenter__"}
ONLY_FOR_LLAMA = {"LogitsProcessor": {"__iter__"}}


@functools.cache
def package():
    return griffe.load("structgen", search_paths=[ROOT], allow_inspection=False)


def find(path):
    return _target(package().modules_collection[path])


def exports(module_name):
    """The public objects of one of `MODULES`, by name."""
    module = find(module_name)
    if module_name == "structgen":
        names = [name for name, member in module.members.items() if member.is_alias and name != "lazy_loader"]
    elif module_name == "structgen.errors":
        names = [name for name, member in module.classes.items() if not member.is_alias and name.endswith("Error")]
    else:
        names = module.exports
    found = {name: _target(module.members[name]) for name in names}
    return {name: member for name, member in found.items() if not member.is_module}


def members(kind):
    """The public attributes and methods of a class, by name. Every exception has `args`."""
    found = {name: _target(member) for name, member in kind.all_members.items() if name != "args"}
    shown = PROTOCOL_METHODS - ONLY_FOR_LLAMA.get(kind.name, set())
    return {name: member for name, member in found.items() if not name.startswith("_") or name in shown}


def constructor(kind):
    """The `__init__` that users may call, if any."""
    found = kind.all_members.get("__init__")
    return _target(found) if found is not None and kind.name in CONSTRUCTED else None


def bases(kind):
    """The names of the public classes and built-in exceptions that `kind` derives from, nearest first."""
    public = {member.path for module in MODULES for member in exports(module).values()}
    lineage = [kind, *kind.mro()]
    builtin = [str(base) for member in lineage for base in member.bases if hasattr(builtins, str(base))]
    return [member.name for member in lineage[1:] if member.path in public] + builtin


def parameters(function):
    """All that are public, without `self` and `cls`."""
    is_bound = function.parent.is_class and "staticmethod" not in function.labels
    return [parameter for parameter in list(function.parameters)[is_bound:] if not parameter.name.startswith("_")]


def default(parameter):
    """The source of a parameter's default, with the value in place of a constant's name, or `None` if it has none."""
    if parameter.kind.name.startswith("var_"):
        return None
    found = parameter.default
    if isinstance(found, griffe.ExprName):
        found = find(found.canonical_path).value
    if isinstance(found, griffe.ExprCall) and isinstance(found.function, griffe.ExprLambda):
        found = found.function.body  # A dataclass's `default_factory`.
    return None if found is None else str(found)


def _target(member):
    """What a name stands for, through imports and through a module's `name = other.name`."""
    member = member.final_target if member.is_alias else member
    if member.is_attribute and member.parent.is_module and isinstance(member.value, griffe.ExprAttribute):
        return find(member.value.canonical_path)
    return member
