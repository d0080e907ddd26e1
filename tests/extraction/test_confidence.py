from hypothesis import given, settings
from hypothesis import strategies as st

from structgen.extraction.confidence import calibrate
from structgen.extraction.routes import fields_by_route
from structgen.extraction.values import Leaf, RecordDraft
from tests.extraction.passages import MAYBE, NUMBER, planned, record

FIELDS = fields_by_route(planned(record(name=MAYBE, size=NUMBER, kind={"enum": ["a", "b"]})))
SHARE = st.floats(0, 1)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.sampled_from([*FIELDS, ("free",)]), SHARE, SHARE, SHARE)
def test_calibration_keeps_the_order_the_cap_and_a_sum_of_at_most_one(keys, one, other, most):
    leaves = [
        Leaf("1", min(share, most), others=[Leaf("2", 1 - share), Leaf("null", 0.0)], most=most)
        for share in sorted([one, other])
    ]
    for leaf in leaves:
        calibrate(RecordDraft({keys: leaf}), FIELDS)
        assert leaf.confidence + sum(it.confidence for it in leaf.others) <= 1 + 1e-9
        assert leaf.others[1].confidence == 0
    assert leaves[0].confidence <= leaves[1].confidence <= most
