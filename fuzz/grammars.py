"""What holds for a grammar in any syntax. The GBNF, regex and Lark targets share it."""

import pickle
import random
import signal
import warnings
from contextlib import contextmanager, suppress

from structgen import Grammar
from structgen.constraints.ir import Alternation, Automaton, Chars, Literal, Repeat, Rule, Sequence, children
from structgen.constraints.kernel import Program
from structgen.errors import ExportError, GrammarSyntaxError, LimitError

STEPS = 150
ODD_CHARACTERS = "aB1_ -\n\ré٣K\u2028😀"


class _SlowOracleError(BaseException):
    pass


@contextmanager
def briefly(seconds=0.2):
    """Leave the block once it has had this much of the processor, since an oracle may backtrack without end."""

    def interrupt(*_):
        raise _SlowOracleError

    previous = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        with suppress(_SlowOracleError):
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
                yield
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    finally:
        signal.signal(signal.SIGVTALRM, previous)


@contextmanager
def refusals_allowed(source):
    """Allow the errors that a text may get. One that names a place must name it in `source`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except GrammarSyntaxError as error:
        check_place(error, source)
    except LimitError:
        pass


def check_place(error, source):
    lines = source[: error.offset].split("\n")
    assert 0 <= error.offset <= len(source)
    assert (error.line, error.column) == (len(lines), len(lines[-1]) + 1)


def derive(root, chance):
    """A random text from the nodes alone, and whether it is sure to match."""
    pieces, stack, is_sure = [], [(root, 0)], True
    for _ in range(STEPS):
        if not stack:
            break
        node, state = stack.pop()
        match node:
            case Literal(text):
                pieces.append(text)
            case Chars(ranges) if ranges:
                low, high = chance.choice(ranges[: chance.choice([3, None])])
                pieces.append(chr(chance.choice([low, high, chance.randint(low, min(high, low + 128))])))
            case Sequence() | Rule():
                stack += [(child, 0) for child in reversed(children(node))]
            case Alternation(options) if options:
                stack.append((chance.choice(options), 0))
            case Repeat(item, least, most):
                count = chance.randint(least, least + 3 if most is None else min(most, least + 3))
                stack += [(item, 0)] * min(count, STEPS)
            case Automaton(edges, accepting):
                if state not in accepting or (edges[state] and chance.random() < 0.7):
                    label, target = chance.choice(edges[state])
                    stack += [(node, target), (label, 0)]
            case _:
                is_sure = False
                stack += [(child, 0) for child in children(node)[:1]]
    return "".join(pieces)[:STEPS], is_sure and not stack and sum(map(len, pieces)) <= STEPS


def wander(program, chance):
    """A random start of a text, taken byte by byte from what the kernel allows. It must meet no dead end."""
    data = b""
    for _ in range(16):
        offset, complete, expected = program.scan(data)
        assert offset == len(data), data
        assert complete or expected, data
        if not expected or (complete and chance.random() < 0.3):
            break
        data += bytes([chance.choice(expected)])
    return data.decode(errors="ignore")


def mutate(text, source, chance):
    start = chance.randint(0, len(text))
    end = start + chance.randint(0, 1)
    new = chance.choice(["", text[start:end].swapcase(), text[:2], chance.choice(source + ODD_CHARACTERS)])
    return text[:start] + new + text[end:]


def verdicts(root, source):
    """Samples of `root` and near misses, each with whether the kernel matches it."""
    program, chance = Program(root), random.Random(source)
    texts = [""] if program.is_empty else ["", wander(program, chance)]
    for _ in range(4):
        text, is_sure = derive(root, chance)
        assert not is_sure or program.matches(text), text
        texts.append(text)
    texts += [mutate(text, source, chance) for text in texts * 2]
    return {text: program.matches(text) for text in texts}


def check_copies(grammar, expected):
    """The grammar, its pickle and its export all give the `expected` verdicts."""
    copies = {"itself": grammar, "pickle": pickle.loads(pickle.dumps(grammar))}
    if (gbnf := export(grammar)) is not None:
        copies[gbnf] = read_back(gbnf)
    for name, copy in copies.items():
        for text, verdict in expected.items():
            assert copy.matches(text) == verdict, (name, text, verdict)


def export(grammar):
    try:
        return grammar.to_gbnf()
    except ExportError:
        return None


def read_back(gbnf):
    try:
        return Grammar.from_gbnf(gbnf)
    except GrammarSyntaxError as error:
        raise AssertionError(f"the export does not read back:\n{gbnf}") from error
