"""Small random grammars and vocabularies, over characters of one to four bytes."""

from structgen import Vocabulary, ir
from structgen.ir import ranges

# The two accented letters share their first byte.
CHARACTERS = "abéè😀"


def random_grammar(rng):
    rules = [ir.Rule(f"rule{index}") for index in range(rng.randint(1, 3))]
    for rule in rules:
        rule.body = _node(rng, rules, 3)
    return rules[0]


def random_vocabulary(rng, longest, **options):
    """Most single bytes, some longer pieces that start and end anywhere in a character, a control token and an end."""
    singles = sorted(set(CHARACTERS.encode()))
    pieces = [bytes([byte]) for byte in singles if rng.random() > 0.03]
    for _ in range(rng.randint(5, 60)):
        data = "".join(rng.choices(CHARACTERS, weights=(5, 5, 1, 1, 1), k=longest)).encode()
        start = rng.randrange(len(data))
        pieces.append(data[start : start + rng.randint(1, longest)])
    rng.shuffle(pieces)
    return Vocabulary([*pieces, b"", b"<end>"], [len(pieces) + 1], **options)


def _leaf(rng, shortest=0):
    characters = rng.choices(CHARACTERS, weights=(5, 5, 1, 1, 1), k=rng.randint(shortest, 2))
    return ir.Literal("".join(characters)) if rng.random() < 0.6 else ir.Chars(ranges.of("".join(characters)))


def _short(rng):
    """A regular node whose texts have at most eight characters."""
    parts = [ir.Repeat(ir.Choice((_leaf(rng), _leaf(rng))), rng.randint(0, 1), 2) for _ in range(2)]
    return (
        ir.Sequence(tuple(parts)) if rng.random() < 0.5 else ir.Repeat(ir.Chars(ranges.of("ab")), rng.randint(0, 3), 8)
    )


def _node(rng, rules, depth):
    def child():
        return _node(rng, rules, depth - 1)

    def counts():
        least = rng.choice((0, 0, 1, 2))
        return least, rng.choice((None, least, least + 1, least + 2))

    def entry():
        return ir.Sequence((_leaf(rng, 1), _node(rng, rules, 0)))

    match rng.randrange(13 if depth else 4):
        case 0:
            return rng.choice(rules)
        case 1 | 2 | 3:
            return _leaf(rng)
        case 4 | 5:
            return ir.Sequence(tuple(child() for _ in range(rng.randint(0, 3))))
        case 6 | 7:
            return ir.Choice(tuple(child() for _ in range(rng.randint(1, 3))))
        case 8 | 9:
            return ir.Repeat(child(), *counts())
        case 10:
            return (
                ir.Intersection((_short(rng), _short(rng)))
                if rng.random() < 0.5
                else ir.Difference(_short(rng), _short(rng))
            )
        case 11:
            states = range(rng.randint(1, 3))
            edges = tuple(tuple((_leaf(rng, 1), rng.choice(states)) for _ in range(rng.randint(0, 2))) for _ in states)
            return ir.Automaton(edges, frozenset(state for state in states if rng.random() < 0.5))
    members = tuple(entry() for _ in range(rng.randint(0, 2)))
    required = frozenset(index for index in range(len(members)) if rng.random() < 0.3)
    extra = rng.choice((ir.NOTHING, _leaf(rng, 1)))
    return ir.Members(members, required, extra, _leaf(rng), rng.random() < 0.5, *counts())
