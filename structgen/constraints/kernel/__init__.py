"""The C++ matcher. Its source is in `native/`, where each file starts by saying what it does.

It reads bytes and has no scanner, so GBNF means what it means in llama.cpp. Regular parts of a grammar become terminals
(`program`), whose derivatives are the states of one lazy DFA for each vocabulary (`lexer`). An Earley `parser` joins
them. What each token does in a lexer state is the costly part, so all grammars share it (`reaches`), and a mask is a
union of such sets (`planner`, `machine`).

Two cases are slow. An ambiguous grammar keeps every reading alive. And where the rule for one character of free text is
recursive or names a token, each new state takes a walk of the whole vocabulary.

tests/constraints/kernel/oracle.py is the slow recogniser that the masks are compared with.
"""

from importlib.util import find_spec

if find_spec("structgen.constraints.kernel._native") is None:
    raise ImportError(
        "Python found structgen's source folder, which has no compiled kernel. Start Python in another folder to use "
        "an installed structgen, or install this one in place: pip install --editable ."
    )

from structgen.constraints.kernel.program import Program, Scan

__all__ = ["Program", "Scan"]
