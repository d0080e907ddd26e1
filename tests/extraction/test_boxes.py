import json
from pathlib import Path

import pytest

from structgen import Box, Document
from structgen.documents.document import joined
from structgen.errors import PromptError
from structgen.testing import ScriptedModel
from tests.documents.test_document import page


def extracted(document, value, **options):
    with ScriptedModel(lambda _: json.dumps(value)) as model:
        return model.extract(document, {}, verbatim=False, **options)


def test_a_string_has_its_page_and_box_and_a_text_has_none():
    document = joined([page("Invoice"), page("Sold by Acme Ltd")])
    record = extracted(document, {"seller": "Acme Ltd", "note": "not there", "paid": True})
    assert (record.boxes, record.spans) == ({"/seller": [Box(2, 80, 0, 160, 15)]}, {"/seller": (17, 25)})
    assert extracted(document.text, {"seller": "Acme Ltd"}).boxes == {}


@pytest.mark.parametrize(
    ("value", "spelled", "decoys"),
    [
        (1131.5, "1.131,50", "11131.50 1131.55 1131"),
        (1131.5, "€1,131.50", "21131.5"),
        (-12, "-12.00", "12.50 112 12:30 3/12"),
        ("9.90", "9,9", "19.90"),
        ("2026-03-04", "04.03.2026", "14.03.2026 04.03.2025"),
        ("2026-03-04", "3/4/26", "3/4/2612"),
        ("2026-03-04", "4-Mar-2026", "4-May-2026"),
    ],
)
def test_a_number_or_a_date_is_found_by_its_spelling(value, spelled, decoys):
    assert extracted(page(decoys, spelled), {"a": value}).boxes == {"/a": [Box(1, 0, 20, 10 * len(spelled), 35)]}
    assert extracted(page(decoys), {"a": value}).boxes == {}


def test_an_items_number_is_on_its_own_line():
    value = {"lines": [{"count": 2, "item": "Milk"}, {"count": 2, "item": "Tea"}]}
    boxes = extracted(page("Page 2", "Milk 2", "Salt 2", "Tea 2"), value).boxes
    assert [boxes[f"/lines/{index}/count"][0].top for index in (0, 1)] == [20, 60]


def test_ocrs_doubt_lowers_the_confidence_of_the_values_that_hold_the_word():
    value = {"seller": "Acme", "number": "A17", "total": 12.5}
    document = joined([page("Acme"), page("A17 12.50", confidence=0.5)])
    sure, doubted = (extracted(source, value).confidence for source in (document.text, document))
    assert {pointer: doubted[pointer] / sure[pointer] for pointer in sure} == {
        "/seller": 1,
        "/number": 0.5,
        "/total": 0.5,
    }


def test_a_document_serves_as_an_example():
    with ScriptedModel(['"b"']) as model:
        model.extract(Document("b c"), str, examples=[(Document("the example"), "the")])
        assert "Text: the example" in model.prompts[0]


def test_a_path_is_told_to_be_read_first():
    with pytest.raises(PromptError, match=r"structgen\.read\(path\)"):
        extracted(Path("a.pdf"), {})
