import json

from hypothesis import given, settings
from hypothesis import strategies as st

from structgen._internal.json_spans import Scanner, scan

texts = st.text('a"\\é[]{},: \n', max_size=4)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(values, st.sampled_from([None, 2]), st.booleans(), st.integers(0, 60))
def test_each_finished_span_of_any_prefix_holds_the_value_at_its_path(value, indent, ensure_ascii, cut):
    whole = json.dumps([value], indent=indent, ensure_ascii=ensure_ascii).encode()
    assert scan(whole).end == len(whole)
    data = whole[: max(1, len(whole) - cut)]
    stack = [(scan(data), [value], ())]
    while stack:
        span, expected, path = stack.pop()
        assert span.path == path
        if span.end:
            assert json.loads(data[span.start : span.end]) == expected
            assert len(span.children) == (len(expected) if span.is_container else 0)
        stack += [(child, expected[key], (*path, key)) for key, child in span.children.items()]


@settings(derandomize=True, deadline=None, database=None, max_examples=100)
@given(values, st.integers(1, 5))
def test_a_text_that_arrives_in_parts_gives_the_same_spans_and_each_once(value, step):
    data, scanner = json.dumps([value]).encode(), Scanner()
    finished = [span for end in range(step, len(data) + step, step) for span, _ in scanner.read(data[:end])]
    outlines = [[(span.path, span.start, span.end) for span in root.walk()] for root in (scanner.root, scan(data))]
    assert outlines[0] == outlines[1]
    assert sorted(span.start for span in finished) == [span.start for span in scan(data).walk() if not is_key(span)]


def is_key(span):
    return span.start > 0 and not span.path


def test_a_trail_skips_what_names_nothing():
    trail = scan(b'{"pets": [{"name": "Rex"}]}').trail(["pets", 0, "Dog", "name", "[key]"])
    assert [span.path for span in trail] == [(), ("pets",), ("pets", 0), ("pets", 0, "name")]
