from hypothesis import given, settings
from hypothesis import strategies as st

from structgen.constraints.ir import ranges

CODES = st.frozensets(st.integers(0, 20))


def spans(codes):
    return ranges.merge((code, code) for code in codes)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(CODES, CODES)
def test_ranges_combine_as_sets_do(left, right):
    assert ranges.intersect(spans(left), spans(right)) == spans(left & right)
    assert ranges.subtract(spans(left), spans(right)) == spans(left - right)
    assert {code for code in range(22) if ranges.contains(spans(left), code)} == left
