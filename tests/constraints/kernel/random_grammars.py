"""Small random grammars and vocabularies, over characters of one to four bytes."""

from structgen import Vocabulary
from structgen.constraints import ir
from structgen.constraints.ir import ranges
from structgen.constraints.ir.rewrite import with_children

# The two accented letters share their first byte.
CHARACTERS = "abéè😀"


def random_grammar(rng):
    rules = [ir.Rule(f"rule{index}") for index in range(rng.randint(1, 3))]
    for rule in rules:
        rule.body = _node(rng, rules, 3)
    return rules[0]


def wide_grammar(rng, vocabulary_size):
    """One that the oracle cannot list, with long counters, intersections of any regular nodes and token terminals."""
    rules = [ir.Rule(f"rule{index}") for index in range(rng.randint(1, 2))]

    def part():
        match rng.randrange(12):
            case 0:
                tokens = sorted(rng.randint(0, vocabulary_size) for _ in range(2))
                return ir.Tokens(((tokens[0], min(tokens[1], tokens[0] + 3)),), negated=rng.random() < 0.3)
            case 1 | 2 | 3:
                return _node(rng, rules, 2)
            case 4 | 5:
                return ir.Rule("terminal", counted_terminal(rng))
        return _regular(rng, 3)

    for rule in rules:
        rule.body = rng.choice((ir.Sequence, ir.Sequence, ir.Alternation))(
            tuple(part() for _ in range(rng.randint(1, 3)))
        )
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


def spellable(root, vocabulary):
    """The grammar without the characters that have a byte with no token of its own."""
    singles = {piece[0] for piece in vocabulary.pieces if len(piece) == 1}
    lost = "".join(char for char in CHARACTERS if not singles.issuperset(char.encode()))
    if not lost:
        return root
    copies = {node: ir.Rule(node.name) for node in ir.walk(root) if isinstance(node, ir.Rule)}

    def copy(node):
        match node:
            case ir.Rule():
                return copies[node]
            case ir.Literal(text):
                return ir.NOTHING if set(text) & set(lost) else node
            case ir.Chars(chars):
                return ir.Chars(ranges.subtract(chars, ranges.of(lost)))
        return with_children(node, [copy(child) for child in ir.children(node)])

    for rule, twin in copies.items():
        twin.body = copy(rule.body)
    return copies[root]


def counted_terminal(rng):
    """A terminal of the kinds whose masks borrow from another state's: counters, under and beside intersections."""
    wide = ir.Chars(ranges.of(rng.choice(("ab", "abé", "abéè😀"))))
    length = ir.Repeat(wide, rng.choice((0, 0, 1, 3, 20)), rng.choice((20, 21, 30, 45, None)))
    word = ir.Literal("".join(rng.choices("ab", k=rng.randint(1, 9))))
    words = ir.Repeat(ir.Sequence((ir.Repeat(ir.Literal("a"), 1, 9), ir.optional(ir.Literal("b")))), 0, 10)
    return rng.choice(
        (
            length,
            ir.Intersection((length, ir.Sequence((ir.Repeat(wide), word)))),
            ir.Intersection((length, ir.Sequence((word, ir.Repeat(wide), ir.Literal("é"))))),
            ir.Difference(length, ir.Alternation((word, ir.Literal("a")))),
            ir.Difference(length, ir.Sequence((ir.Repeat(wide), word, ir.Repeat(wide)))),
            words,
            ir.Intersection((length, words)),
            ir.Repeat(wide, *rng.choice(((1, 1), (3, 3), (2, 5), (9, 12)))),
            ir.Repeat(ir.Alternation((ir.Literal("a"), ir.Literal("bb"), ir.Literal("ba"))), 2, rng.randint(2, 12)),
            ir.Sequence((ir.Repeat(wide), word, ir.Repeat(wide))),
            ir.Sequence((ir.Repeat(wide), ir.Repeat(ir.Literal("a"), 3, 3), rng.choice((wide, ir.Literal("é"))))),
        )
    )


def _leaf(rng, shortest=0):
    characters = rng.choices(CHARACTERS, weights=(5, 5, 1, 1, 1), k=rng.randint(shortest, 2))
    return ir.Literal("".join(characters)) if rng.random() < 0.6 else ir.Chars(ranges.of("".join(characters)))


def _short(rng):
    """A regular node whose texts have at most eight characters."""
    parts = [ir.Repeat(ir.Alternation((_leaf(rng), _leaf(rng))), rng.randint(0, 1), 2) for _ in range(2)]
    return (
        ir.Sequence(tuple(parts)) if rng.random() < 0.5 else ir.Repeat(ir.Chars(ranges.of("ab")), rng.randint(0, 3), 8)
    )


def _other_key(rng):
    """Has the form of a key that must differ from the declared ones."""
    keys = tuple(_leaf(rng) for _ in range(rng.randint(1, 4)))
    opener, closer = (ir.Literal(rng.choice("abé")) for _ in range(2))
    return ir.Rule("key", ir.Sequence((opener, ir.Difference(_short(rng), ir.Alternation(keys)), closer)))


def _regular(rng, depth):
    def child():
        return _regular(rng, depth - 1)

    match rng.randrange(11 if depth else 3):
        case 0 | 1:
            return _leaf(rng)
        case 2:
            return ir.Repeat(ir.Chars(ranges.of(rng.choice(("ab", "abé", CHARACTERS)))))
        case 3 | 4:
            return ir.Sequence(tuple(child() for _ in range(rng.randint(2, 3))))
        case 5:
            return ir.Alternation((child(), child()))
        case 6 | 7 | 8:
            least = rng.choice((0, 0, 1, 2, 5, 20))
            return ir.Repeat(child(), least, rng.choice((None, least + 1, least + 8, least + 13, least + 25)))
        case 9:
            return ir.Intersection((child(), child()))
    return ir.Difference(child(), child())


def _node(rng, rules, depth):
    def child():
        return _node(rng, rules, depth - 1)

    def counts():
        least = rng.choice((0, 0, 1, 2))
        return least, rng.choice((None, least, least + 1, least + 2))

    def entry():
        return ir.Sequence((_leaf(rng, 1), _node(rng, rules, 0))) if rng.random() < 0.8 else _leaf(rng, 1)

    match rng.randrange(15 if depth else 4):
        case 0:
            return rng.choice(rules)
        case 1 | 2 | 3:
            return _leaf(rng)
        case 4 | 5:
            return ir.Sequence(tuple(child() for _ in range(rng.randint(0, 3))))
        case 6 | 7:
            return ir.Alternation(tuple(child() for _ in range(rng.randint(1, 3))))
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
        case 12:
            return _other_key(rng)
    members = tuple(entry() for _ in range(rng.randint(0, 3)))
    required = frozenset(index for index in range(len(members)) if rng.random() < 0.3)
    extra = rng.choice((ir.NOTHING, _leaf(rng, 1)))
    return ir.Members(members, required, extra, _leaf(rng), rng.random() < 0.5, *counts())
