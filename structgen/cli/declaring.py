"""How commands declare their options, and share groups of them."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, get_type_hints

import typer

Command = Callable[..., None]


def option(help: str, *flags: str, default: object = None, names: Iterable[str] = (), **more: Any) -> Any:
    """`default` is only shown, since an option that is not given is left to the library. Shells complete `names`."""
    completing = (lambda: list(names)) if names else None
    return typer.Option(*flags, help=help, show_default=_spelled(default), autocompletion=completing, **more)


integer = functools.partial(option, metavar="N")
real = functools.partial(option, metavar="X")


class Flags:
    """A group of options, each declared as `name: type = option(...)`. In an instance, one not given is `None`."""

    def __init__(self, **values: Any) -> None:
        vars(self).update(values)

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


def with_flags(
    defaults: Mapping[str, object] | None = None, *, hidden: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Shows Typer the options of each `Flags` parameter in its place, and gathers their values into it.

    The command's help shows `defaults` in place of the groups' own, and leaves out the `hidden` options, which the
    command refuses.
    """
    shown = dict.fromkeys(hidden) | dict(defaults or {})

    def spread(group: type[Flags]) -> Iterator[Parameter]:
        for name, kind in get_type_hints(group).items():
            declared = copy.copy(getattr(group, name))
            if name in shown:
                declared.show_default, declared.hidden = _spelled(shown[name]), name in hidden
            yield Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, declared])

    def decorate(command: Command) -> Command:
        own = signature(command, eval_str=True).parameters
        groups = {name: it.annotation for name, it in own.items() if it.annotation in Flags.__subclasses__()}

        @functools.wraps(command)
        def gathering(**arguments: Any) -> None:
            for name, group in groups.items():
                arguments[name] = group(**{field: arguments.pop(field) for field in group.__annotations__})
            command(**arguments)

        parameters = [it for name in own for it in (spread(groups[name]) if name in groups else [own[name]])]
        gathering.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return gathering

    return decorate


def _spelled(default: object) -> str | bool:
    return ("no", "yes")[default] if isinstance(default, bool) else default is not None and str(default)
