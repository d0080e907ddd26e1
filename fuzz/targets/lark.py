"""A Lark grammar is refused at a place in its text, or keeps its language and allows all that Lark parses."""

from contextlib import suppress

import lark

from fuzz.grammars import briefly, check_copies, refusals_allowed, verdicts
from structgen import Grammar
from structgen.constraints.syntax.lark import read_lark

SEEDS = [
    b'start: start "+" N | N\nN: "0".."9"+',
    b'?start.2: x -> one\n // note\n | "b"i ["c"]\n!x: "a"~1..3 start?',
    b'start: list{A, ","}\nlist{x, sep}: x (sep x)*\nA: "a" | B "c"\nB: "b"+\n%ignore " "',
    b"%import common (INT, WS)\n%import common.ESCAPED_STRING -> S\n%ignore WS\nstart: INT S",
    b'start: T /b|c/i\nT: "<" /.*?/s ">" | /(?!if$)[a-z]+\\b/',
    b'start: a\na: "a\\n"\n%override a: "b"\n%extend a: "\\x41" a\n%declare D',
    b"%import python.suite\nstart: suite",
    b'start: f{g}\nf{x}: x{"a"} | f{g}\ng{y}: y y',
]
WORDS = ["start", "\na: ", "\nA: ", " a ", " A ", '"a"', '"b"i', '"a".."c"', "/a*?/", "/\\b/", "~2", "~0..2", "{x}"]
WORDS += ["\n%import common.", "\n%import python.", "\n%ignore ", "\n%extend ", "\n%override ", "\n%declare ", " -> "]


def check(data):
    source = data.decode(errors="replace").lstrip("\ufeff")
    with refusals_allowed(source):
        grammar = Grammar.from_lark(source)
        expected = verdicts(read_lark(source), source)
        check_copies(grammar, expected)
        # Lark reads regexes and escapes in a way of its own, and its imports look for files.
        if not any(mark in source for mark in ("/", "\\", "%import")):
            assert parsed_by_lark(source, [text for text, matches in expected.items() if not matches]) == []


def parsed_by_lark(source, texts):
    parsed = []
    with briefly(), suppress(Exception):  # Lark refuses more grammars than we do, and not always with its own errors.
        parser = lark.Lark(source, lexer="dynamic_complete", ambiguity="forest", maybe_placeholders=False)
        for text in texts:
            with suppress(lark.UnexpectedInput):
                parser.parse(text)
                parsed.append(text)
    return parsed
