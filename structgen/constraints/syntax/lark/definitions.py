"""The statements of a Lark grammar: what it defines, imports and ignores."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import TypeAlias

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from structgen.constraints.syntax.notation import MAX_NESTING, suggest
from structgen.errors import GrammarSyntaxError

Syntax: TypeAlias = Tree[Token]

IMPORTABLE = ("common", "lark", "python", "unicode")

_STRAY = {
    '"': "this string is never closed",
    "/": "this regex is never closed",
    "'": "strings take double quotes",
    "%": "the directives are %import, %ignore, %declare, %override and %extend",
}
# What the parser wanted, by the first terminal here that it could have taken.
_WANTED = {
    "IMPORT": "a rule, a terminal or a directive",
    "COLON": "a colon after the name. Rules are in lower case, and terminals in upper case",
    "REGEX": "a string, a regex, a name or a group",
    "STRING": "a string",
    "NUMBER": "a number",
    "RULE": "a name",
    "RBRACE": "a comma or a closing }",
    "_NEWLINE": "the end of the line",
}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


@dataclass(eq=False)
class Definition:
    """A rule, a template or a terminal. `%extend` adds to its bodies, and one that is only declared has none."""

    name: Token
    parameters: list[Token]
    bodies: list[tuple[LarkFile, Syntax]]

    @property
    def is_terminal(self) -> bool:
        return self.name.type == "TERMINAL"


class LarkFile:
    """One grammar's text, and what each name in it stands for.

    One of Lark's own grammars has an `importer`: the source that imports it, and the place where that first names it.
    """

    def __init__(
        self, text: str, statements: list[Syntax] | None = None, importer: tuple[LarkFile, Token] | None = None
    ) -> None:
        self.text = text
        self._importer = importer
        self.definitions: dict[str, Definition] = {}
        self.ignored: list[Definition] = []
        self._imported: dict[str, LarkFile] = {}
        statements = _parse(text) if statements is None else statements
        # Imports hold for the whole text, wherever they stand.
        for statement in sorted(statements, key=lambda statement: statement.data != "load"):
            match statement.data:
                case "load":
                    self._import(statement)
                case "definition":
                    definition = self._definition(statement)
                    self._define(definition.name, definition)
                case "amendment":
                    self._amend(tokens(statement)[0], self._definition(subtrees(statement)[0]))
                case "declare":
                    for name in tokens(statement):
                        self._define(name, Definition(name, [], []))
                case "ignore":
                    name = tokens(statement)[0].update("TERMINAL", "IGNORED")
                    self.ignored.append(Definition(name, [], [(self, subtrees(statement)[0])]))

    def error(self, reason: str, place: Token, skip: int = 0) -> GrammarSyntaxError:
        """An error `skip` characters into `place`, or at the import, if the user did not write this text."""
        if self._importer:
            source, name = self._importer
            return source.error(f"in Lark's {name} grammar, {reason}", name)
        return GrammarSyntaxError(reason, self.text, (place.start_pos or 0) + skip)

    def find(self, name: Token) -> Definition:
        if name not in self.definitions:
            raise self.error(f"the {name.type.lower()} {name} is not defined{suggest(name, self.definitions)}", name)
        return self.definitions[name]

    def check_names(self) -> None:
        """Raise for a name that is used but not defined, even where the start rule does not reach it."""
        for definition in (*self.definitions.values(), *self.ignored):
            for source, body in definition.bodies:
                for name in names_in(body):
                    if name not in definition.parameters:
                        source.find(name)

    def _definition(self, statement: Syntax) -> Definition:
        [name] = tokens(statement)
        parameters, _, body = subtrees(statement)
        definition = Definition(name, tokens(parameters), [(self, body)])
        if definition.parameters and definition.is_terminal:
            raise self.error("only a rule can be a template", name)
        if len(set(definition.parameters)) < len(definition.parameters):
            raise self.error(f"two parameters of {name} have the same name", name)
        return definition

    def _define(self, name: Token, definition: Definition) -> None:
        if self.definitions.setdefault(str(name), definition) is not definition:
            raise self.error(f"{name} is defined twice. To change it, use %override or %extend", name)

    def _amend(self, directive: Token, new: Definition) -> None:
        old = self.find(new.name)
        if directive == "%extend":
            if old.parameters != new.parameters:
                raise self.error(f"%extend must repeat the parameters of {new.name}", new.name)
            old.bodies = new.bodies + old.bodies
        elif old.is_terminal:
            # As in Lark, imported terminals that were built from the old one keep it, and imported rules do not.
            self.definitions[new.name] = new
        else:
            old.parameters, old.bodies = new.parameters, new.bodies

    def _import(self, statement: Syntax) -> None:
        directive, *alias = tokens(statement)
        path, *listed = map(tokens, subtrees(statement))
        names = listed[0] if listed else [path.pop()]
        if not path:
            raise self.error("%import needs a grammar and a name, as in %import common.NUMBER", directive)
        if len(path) > 1 or path[0] not in IMPORTABLE:
            raise self.error(f"only Lark's own grammars can be imported: {', '.join(IMPORTABLE)}", path[0])
        if path[0] not in self._imported:
            self._imported[path[0]] = LarkFile(*_importable(str(path[0])), importer=(self, path[0]))
        offered = self._imported[path[0]].definitions
        for name, local in zip(names, alias or names, strict=True):
            if name not in offered:
                raise self.error(f"{path[0]} does not define {name}{suggest(name, offered)}", name)
            if local.type != name.type:
                raise self.error(f"{name} is a {name.type.lower()}, so its new name must be in the same case", local)
            self._define(local, offered[name])


def tokens(tree: Syntax) -> list[Token]:
    return [child for child in tree.children if isinstance(child, Token)]


def subtrees(tree: Syntax) -> list[Syntax]:
    return [child for child in tree.children if isinstance(child, Tree)]


def names_in(body: Syntax) -> list[Token]:
    return [tokens(tree)[0] for tree in body.iter_subtrees() if tree.data in ("name", "template")]


@cache
def _importable(name: str) -> tuple[str, list[Syntax]]:
    text = files("lark").joinpath("grammars").joinpath(f"{name}.lark").read_text(encoding="utf-8")
    return text, _parse(text)


@cache
def _parser() -> Lark:
    return Lark(files(__package__).joinpath("syntax.lark").read_text(encoding="utf-8"), parser="lalr")


def _parse(text: str) -> list[Syntax]:
    parser = _parser().parse_interactive(text + "\n")
    groups: list[Token] = []
    try:
        for token in parser.iter_parse():
            if token in _CLOSERS:
                groups.append(token)
                if len(groups) > MAX_NESTING:
                    raise GrammarSyntaxError(
                        f"groups can be nested at most {MAX_NESTING:,} deep", text, token.start_pos or 0
                    )
            elif groups and token == _CLOSERS[groups[-1]]:
                groups.pop()
        return subtrees(parser.feed_token(Token("$END", "", len(text))))
    except UnexpectedCharacters as error:
        reason, offset = _STRAY.get(error.char, f"unexpected {error.char!r}"), error.pos_in_stream
    except UnexpectedToken as error:
        reason, offset = _explain(error, groups)
    raise GrammarSyntaxError(reason, text, min(offset or 0, len(text)))


def _explain(error: UnexpectedToken, groups: list[Token]) -> tuple[str, int | None]:
    token = error.token
    if groups and token.type in ("_NEWLINE", "$END"):
        return f"this {groups[-1]} is not closed on its line", groups[-1].start_pos
    if token in _CLOSERS.values():
        return f"unexpected {token}", token.start_pos
    wanted = next((words for name, words in _WANTED.items() if name in error.expected), "something else")
    return f"expected {wanted}", token.start_pos
