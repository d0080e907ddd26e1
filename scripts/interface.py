"""What the reference and --help show, as a list of facts.

`python -m scripts.interface` adds the new ones to the record. It never removes one, since a program may rely on
any that was released. tests/interface checks that all still hold.
"""

from enum import EnumType
from typing import Literal, get_args, get_origin, get_type_hints

import typer

import structgen
from scripts import http_reference, public
from structgen.chat.calls import FORMATS
from structgen.cli.app import create_app

RECORD = public.ROOT / "tests" / "interface" / "released.txt"


def facts():
    return {*python_facts(), *command_facts(), *route_facts(), *name_facts()}


def released():
    return set(RECORD.read_text("utf-8").splitlines())


def python_facts():
    for module in public.MODULES:
        for name, member in public.exports(module).items():
            yield from object_facts(f"{module}.{name}", member)


def object_facts(path, member):
    yield path
    if member.is_function:
        yield from call_facts(path, member)
    elif member.is_class:
        yield from (f"{path} is a {base}" for base in public.bases(member))
        if constructor := public.constructor(member):
            yield from call_facts(path, constructor)
        for name, inner in public.members(member).items():
            yield from object_facts(f"{path}.{name}", inner)


def call_facts(path, function):
    """One fact for each way to pass an argument, and one for all that are needed, so that a new need breaks it."""
    needed = []
    for position, parameter in enumerate(public.parameters(function)):
        kind, default = parameter.kind.name, public.default(parameter)
        if kind.startswith("var_"):
            yield f"{path}(**{parameter.annotation})" if kind == "var_keyword" else f"{path}(*)"
            continue
        if kind != "keyword_only":
            yield f"{path}({parameter.name} at {position})"
        if kind != "positional_only":
            yield f"{path}({parameter.name}={default or ''})"
        if default is None:
            needed.append(parameter.name)
    yield f"{path} needs only ({', '.join(needed)})"
    if "async" in function.labels:
        yield f"{path} is awaited"


def command_facts():
    root = typer.main.get_command(create_app())
    for name, command in [("structgen", root), *((f"structgen {name}", one) for name, one in root.commands.items())]:
        hints = get_type_hints(command.callback)
        arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
        yield from (f"$ {name} takes {'many' if argument.nargs < 0 else 'one'}" for argument in arguments)
        yield f"$ {name} needs only ({', '.join(parameter.name for parameter in command.params if parameter.required)})"
        for option in (
            parameter for parameter in command.params if parameter not in arguments and not parameter.hidden
        ):
            spellings = [*option.opts, *option.secondary_opts]
            yield from (f"$ {name} {flag}{'' if option.is_flag else ' VALUE'}" for flag in spellings)
            yield from (f"$ {name} {option.opts[0]} {choice}" for choice in choices(hints.get(option.name)))
            if option.envvar:
                yield f"$ {name} reads {option.envvar}"


def choices(annotation):
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    if isinstance(annotation, EnumType):
        return [member.value for member in annotation]
    return [choice for inner in get_args(annotation) for choice in choices(inner)]


def route_facts():
    for route in http_reference.routes():
        yield (title := http_reference.title(route))
        if body := http_reference.body_of(route):
            for name, field in body.model_fields.items():
                yield from (f"{title} {spelling}" for spelling in http_reference.spellings(name, field))


def name_facts():
    yield from (f"builtin {name}" for name in structgen.Grammar.builtin_names())
    yield from (f"tool format {name}" for name in FORMATS)


if __name__ == "__main__":
    RECORD.write_text("".join(f"{fact}\n" for fact in sorted(released() | facts())), "utf-8")
