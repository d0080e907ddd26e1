"""GBNF is refused at a place in its text, or keeps its language through the kernel, a pickle and an export."""

from fuzz.grammars import check_copies, export, read_back, refusals_allowed, verdicts
from structgen import Grammar
from structgen.constraints.kernel import Program
from structgen.constraints.syntax.gbnf import read_gbnf

SEEDS = [
    b'root ::= root "+" n | n\nn ::= [0-9]{1,3}',
    b'root ::= a b\na ::= b? "x" | ""\nb ::= a root | [^a-c\\]] # note\n',
    b'root ::= ("a"? | "b"*)+ "\\u00e9\\n" . []',
    b'root ::= ("ab" | "ac" | "a"){2,2500} x_y{3,}\nx_y ::= "(" root? ")"',
    b'root ::= <think> !<[1,5-9]>* <[7]> | "a"\nunused ::= <[3]>',
    b'root ::= a\na ::= b "1" | c\nb ::= c? a "2" | "3"\nc ::= (a | b){0,2} "4"?',
    b'root ::= "a\r\nb ::= ("c"',
]
WORDS = ["root", " ::= ", "\na ::= ", "\nb ::= ", '"a"', '""', "[a-c]", "[^", "{2}", "{0,3}", "{2001,}", " | ", ")*"]
WORDS += ["\\x41", "\\uD800", "\\U0001F600", "<[1]>", "!<a>", " a ", " b ", ")?"]


def check(data):
    source = data.decode(errors="replace").lstrip("\ufeff")
    with refusals_allowed(source):
        grammar, root = Grammar.from_gbnf(source), read_gbnf(source)
        if not Program(root).names_tokens:
            check_copies(grammar, verdicts(root, source))
        elif (gbnf := export(grammar)) is not None:
            read_back(gbnf)
