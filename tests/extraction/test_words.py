import json
import random
from itertools import combinations

import pytest

from structgen.constraints.grammar import from_node
from structgen.extraction.words import boundaries, span_automaton, units


def allows(text, span):
    return from_node(span_automaton(text)).matches(json.dumps(span, ensure_ascii=False)[1:-1])


@pytest.mark.parametrize(
    ("text", "spans", "others"),
    [
        ("Ada Lovelace, 36", ["Ada", "Ada Lovelace", "Lovelace, 36"], ["", "Ad", "ada", "Ada ", " 36", "3", "Ada 36"]),
        ('say "hi"\nC:\\tmp\tnow', ['"hi"', 'hi"\nC', "C:\\tmp\tnow"], ["\nC", "hi C", "mp"]),
        ("我住在北京市。", ["北京", "京", "北京市。"], ["北市"]),
        ("東京タワーへ行くiPhone15", ["タワー", "行く", "iPhone15"], ["iPhone"]),
        ("ฉันอยู่กรุงเทพ", ["กรุงเทพ"], ["ัน"]),
        ("서울에서 왔다", ["서울"], ["서울 왔다"]),
        ("cafe\u0301 👩‍🔬 नमस्ते", ["cafe\u0301", "👩‍🔬", "नमस्ते"], ["cafe", "👩", "नम"]),
    ],
)
def test_spans_are_whole_words_of_the_text(text, spans, others):
    assert [span for span in spans + others if allows(text, span)] == spans


@pytest.mark.parametrize("seed", range(30))
def test_the_automaton_holds_exactly_the_spans(seed):
    rng = random.Random(seed)
    text, other = ("".join(rng.choices(["a", "b", " ", "-", '"', "\n", "\\", "北"], k=14)) for _ in range(2))
    cuts = [text[start:end] for start, end in combinations(sorted(boundaries(text)), 2)]
    spans = {cut for cut in cuts if cut == cut.strip()}
    grammar = from_node(span_automaton(text))
    for source in text, other:
        for start, end in combinations(range(len(source) + 1), 2):
            candidate = source[start:end]
            assert grammar.matches(json.dumps(candidate, ensure_ascii=False)[1:-1]) == (candidate in spans)


def test_the_automaton_grows_in_proportion_to_the_text():
    text = " ".join(random.Random(0).choices("abc", k=3000))
    edges, count = span_automaton(text).edges, len(units(text))
    assert len(edges) < 2 * count
    assert sum(map(len, edges)) < 3 * count
