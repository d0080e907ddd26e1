"""Lark's grammar language works as in Lark, with left recursion, ambiguity, templates, `~` counts and directives.

Aliases, priorities and the marks `?` and `!` on a rule have no effect. `%import` reads only Lark's own grammars:
`common`, `unicode`, `python` and `lark`. A name from `%declare` cannot be used, so indentation cannot be described.

There is no lexer. A text is allowed if some way of cutting it into terminals fits the rules, much as with Lark's
`lexer="dynamic_complete"`. So `INT INT` allows `12`, `"let" NAME` allows `letx`, and a lookaround sees only its own
terminal. If Lark will parse the output, write the separators into the rules. Only a terminal with a lazy repeat, such
as `ESCAPED_STRING`, ends where `re.match` would end it.

Text that `%ignore` names may come first and after each terminal, without limit. A model can spend all of its tokens
there, so prefer spaces in the rules.
"""

from __future__ import annotations

from typing import TypeAlias

from lark import Token

from structgen.constraints.ir.analysis import productive
from structgen.constraints.ir.nodes import EMPTY, Node, Rule, alternation, repeat, sequence
from structgen.constraints.syntax.lark.definitions import Definition, LarkFile, Syntax, subtrees, tokens
from structgen.constraints.syntax.lark.expressions import combine
from structgen.constraints.syntax.lark.terminals import Terminals
from structgen.constraints.syntax.notation import grammar_text, suggest
from structgen.errors import GrammarSyntaxError

# A template that passes itself ever larger arguments has no end, so its expansions are counted, in operators and names.
MAX_TEMPLATE_SIZE = 50_000

# A template that is not yet applied can be the argument of another.
Value: TypeAlias = Node | Definition


def read_lark(text: str, start: str = "start") -> Node:
    """The grammar in `text`, from the rule named `start`. Raises `GrammarSyntaxError`."""
    source = LarkFile(grammar_text("Lark", text, start))
    source.check_names()
    definition = source.definitions.get(start)
    if definition is None or definition.parameters:
        others = suggest(start, (name for name in source.definitions if name != start))
        raise GrammarSyntaxError(f"there is no rule named {start} to start from{others}", source.text, 0)
    is_own = bool(definition.bodies) and definition.bodies[0][0] is source
    place = definition.name if is_own else Token("RULE", start, 0)
    root = _Rules(source).read(definition, place)
    if root not in productive(root):
        raise source.error(f"the rule {start} matches nothing: each way through it recurses forever or fails", place)
    return root


class _Rules:
    def __init__(self, source: LarkFile) -> None:
        self._source = source
        self._terminals = Terminals()
        ignored = repeat(alternation(self._terminals.named(each, source, each.name) for each in source.ignored))
        self._ignored = ignored if ignored is EMPTY else Rule("ignored", ignored)
        # Equal spellings share a node, so a template that passes itself a string comes back to the same rule.
        self._tokens: dict[Definition | tuple[Token, ...], Node] = {}
        self._rules: dict[tuple[Definition, tuple[Value, ...]], Rule] = {}
        self._unbuilt: list[tuple[Definition, tuple[Value, ...]]] = []
        self._template_size = 0

    def read(self, start: Definition, place: Token) -> Node:
        root = self._use(start, (), self._source, place)
        while self._unbuilt:
            definition, arguments = key = self._unbuilt.pop()
            bound = dict(zip(definition.parameters, arguments, strict=True))
            self._rules[key].body = alternation(self._expression(*body, bound) for body in definition.bodies)
        return sequence((self._ignored, root))

    def _expression(self, source: LarkFile, body: Syntax, bound: dict[Token, Value]) -> Node:
        built: dict[int, Value] = {}

        def node(tree: Syntax) -> Node:
            value = built[id(tree)]
            return self._use(value, (), source, tokens(tree)[0]) if isinstance(value, Definition) else value

        for tree in body.iter_subtrees():
            self._template_size += bool(bound)
            match tree.data:
                case "name":
                    [name] = tokens(tree)
                    built[id(tree)] = bound.get(name) or source.find(name)
                case "template":
                    [name] = tokens(tree)
                    arguments = tuple(built[id(argument)] for argument in subtrees(tree))
                    built[id(tree)] = self._use(bound.get(name) or source.find(name), arguments, source, name)
                case "literal" | "range":
                    if (spelling := tuple(tokens(tree))) not in self._tokens:
                        self._tokens[spelling] = sequence((self._terminals.anonymous(source, tree), self._ignored))
                    built[id(tree)] = self._tokens[spelling]
                case _:
                    built[id(tree)] = combine(source, tree, [node(part) for part in subtrees(tree)])
        return node(body)

    def _use(self, target: Value, arguments: tuple[Value, ...], source: LarkFile, name: Token) -> Node:
        if not isinstance(target, Definition) or (arguments and not target.parameters):
            raise source.error(f"{name} is not a template", name)
        if len(arguments) != len(target.parameters):
            raise source.error(f"this template is used as {name}{{{', '.join(target.parameters)}}}", name)
        if target.is_terminal:
            if target not in self._tokens:
                self._tokens[target] = sequence((self._terminals.named(target, source, name), self._ignored))
            return self._tokens[target]
        if not target.bodies:
            raise source.error(f"{name} is only declared, so there is no text for it", name)
        if (target, arguments) not in self._rules:
            if arguments and self._template_size > MAX_TEMPLATE_SIZE:
                raise source.error(f"templates expand to more than {MAX_TEMPLATE_SIZE:,} parts here", name)
            self._rules[target, arguments] = Rule(str(target.name))
            self._unbuilt.append((target, arguments))
        return self._rules[target, arguments]
