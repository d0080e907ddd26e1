"""How commands declare their options, and share groups of them."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Annotated, Any, get_args, get_type_hints

import typer

Command = Callable[..., None]


def option(*flags: str, help: str, default: object = None, names: Iterable[str] = (), **more: Any) -> Any:
    """`default` is only shown, since an option that is not given is left to the library. Shells complete `names`."""
    return typer.Option(
        *flags,
        help=help,
        show_default=default is not None and _spelled(default),
        autocompletion=completing(names) if names else None,
        **more,
    )


def completing(names: Iterable[str]) -> Callable[[], list[str]]:
    return lambda: list(names)


def takes(
    name: str, group: type, defaults: Mapping[str, object] | None = None, *, hidden: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Gives a command an option for each field of the dataclass `group`, gathered into its parameter `name`.

    Its help shows `defaults` in place of the group's own, and leaves out the `hidden` fields, which it would refuse.
    """
    shared = get_type_hints(group, include_extras=True)
    for field in {*(defaults or ()), *hidden}:
        kind, original = get_args(shared[field])
        declared = copy.copy(original)
        declared.hidden = field in hidden
        declared.show_default = _spelled(defaults[field]) if defaults and field in defaults else False
        shared[field] = Annotated[kind, declared]
    keyword = inspect.Parameter.KEYWORD_ONLY

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathering(**arguments: Any) -> None:
            gathered = group(**{field: arguments.pop(field) for field in shared})
            command(**arguments, **{name: gathered})

        # The options stand where the group does, which is their order in the help.
        parameters = []
        for own in inspect.signature(command, eval_str=True).parameters.values():
            if own.name == name:
                parameters += [inspect.Parameter(it, keyword, default=None, annotation=shared[it]) for it in shared]
            else:
                parameters.append(own.replace(kind=keyword))
        gathering.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return gathering

    return decorate


def given(group: Any) -> dict[str, Any]:
    """The options of a group that the user gave."""
    return {name: value for name, value in vars(group).items() if value is not None}


def _spelled(default: object) -> str:
    return ("no", "yes")[default] if isinstance(default, bool) else str(default)
