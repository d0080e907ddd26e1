"""A slow recogniser that follows the definition of each node, and shares nothing with the kernel.

It works on sets of whole texts. `language` gives every text of a grammar up to a length. `prefixes` cuts each text of
the grammar, however long, at that length, so it also says which beginnings can be finished.
"""

from itertools import combinations, permutations

from structgen import ir

# Intersections and differences cannot be cut, so their operands are listed in full. They must be this short.
LONGEST_OPERAND = 8


def language(root, length):
    return {text for text in prefixes(root, length + 1) if len(text) <= length}


def prefixes(root, length):
    """`text[:length]` for each text that `root` matches."""
    nodes = list(ir.walk(root))
    texts = dict.fromkeys(nodes, frozenset())
    while True:
        before = dict(texts)
        for node in nodes:
            texts[node] = frozenset(_texts(node, texts, length))
        if texts == before:
            return texts[root]


def _texts(node, known, length):
    def join(*parts):
        whole = {""}
        for part in parts:
            full = {text for text in whole if len(text) == length} if part else set()
            whole = full | {(left + right)[:length] for left in whole - full for right in part}
        return whole

    match node:
        case ir.Literal(text):
            return {text[:length]}
        case ir.Chars(ranges):
            return {chr(code) for low, high in ranges for code in range(low, high + 1)}
        case ir.Rule(_, body):
            return known[body]
        case ir.Sequence(items):
            return join(*(known[item] for item in items))
        case ir.Choice(options):
            return {text for option in options for text in known[option]}
        case ir.Repeat(item, least, most):
            found, texts = set(), {""}
            for count in range((least + length if most is None else most) + 1):
                found |= texts if count >= least else set()
                texts = join(texts, known[item])
            return found
        case ir.Intersection(items):
            shared = set.intersection(*(language(item, LONGEST_OPERAND) for item in items))
            return {text[:length] for text in shared}
        case ir.Difference(keep, drop):
            return {text[:length] for text in language(keep, LONGEST_OPERAND) - language(drop, LONGEST_OPERAND)}
        case ir.Automaton(edges, accepting):
            reached = [{""}] + [set() for _ in edges[1:]]
            for _ in range(length + len(edges)):
                for state, leaving in enumerate(edges):
                    for label, target in leaving:
                        reached[target] = reached[target] | join(reached[state], known[label])
            return {text for state in accepting for text in reached[state]}
        case ir.Members():
            found = set()
            for entries in _lists(node, length):
                parts = [known[part] for entry in entries for part in (node.separator, entry)]
                found |= join(*parts[1:])
            return found


def _lists(node, length):
    """Every list of entries that a Members node allows, with enough extras to fill `length`."""
    indices = range(len(node.members))
    for chosen in (subset for size in range(len(indices) + 1) for subset in combinations(indices, size)):
        if not node.required <= set(chosen):
            continue
        for total in range(
            max(node.least, len(chosen)), (len(chosen) + node.least + length if node.most is None else node.most) + 1
        ):
            for places in [range(len(chosen))] if node.ordered else permutations(range(total), len(chosen)):
                placed = dict(zip(places, chosen, strict=True))
                yield [node.members[placed[place]] if place in placed else node.extra for place in range(total)]
