"""What code reads from the look of a text, before any model is asked."""

import pytest

from structgen.extraction.questions.addresses import blocks, is_address
from structgen.extraction.questions.amounts import number_cues
from structgen.extraction.questions.names import Glossary, wants_name
from structgen.extraction.questions.tables import tables
from tests.extraction.passages import NUMBER, field_named, passage_of


def first_cells(text):
    passage = passage_of(text)
    return [[passage.text[slice(*row.cells[0])] for row in table.rows] for table in tables(passage)]


@pytest.mark.parametrize("gap", ["  ", "\t", " | "])
def test_a_table_goes_on_past_notes_and_a_repeated_header_and_ends_at_another(gap):
    header = "Item;Count;Price;Sum"
    lines = [header, "Tea;2;1.50;3.00", "loose leaf", "Milk;1 l;0.90;0.90", "Page 2", header, "Jam;1;2.00;2.00"]
    lines += ["Total;5.90", "Rate;Base;Tax", "Low;5.90;0.41"]
    assert first_cells("\n".join(lines).replace(";", gap)) == [["Tea", "Milk", "Jam"], ["Low"]]


def test_rows_with_single_spaces_are_cut_before_their_last_numbers():
    assert first_cells("Order\nGreen tea 2 1.50 3.00\nMilk 1 0.90 0.90\nTotal 3.90") == [["Green tea", "Milk"]]


def test_a_table_needs_no_numbers():
    assert first_cells("| Name | Role | Town |\n|---|---|---|\n| Ana | cook | Porto |\n| Bo | pilot | Oslo |") == [
        ["Ana", "Bo"]
    ]


def test_prose_has_no_table():
    assert first_cells("Ana is 36 and Bo is 41.\nThey met on 3 May 2020.") == []


@pytest.mark.parametrize(
    ("text", "addresses"),
    [
        ("Acme Ltd\n12 High Street\nLeeds LS1 4AB\nTel 0113 496 0000", ["12 High Street Leeds LS1 4AB"]),
        ("Anschrift:  Hauptstraße 5\n10115 Berlin\nDatum: 03.03.2026", ["Hauptstraße 5 10115 Berlin"]),
        ("Acme, Inc.\n1 Main St,\nSuite 2\nAustin, TX 78701,\nUSA", ["1 Main St, Suite 2 Austin, TX 78701, USA"]),
        (
            "From: 1 Rue Vert\n75001 Paris\nShip to: 2 Via Roma\n00184 Roma",
            ["1 Rue Vert 75001 Paris", "2 Via Roma 00184 Roma"],
        ),
        ("Order 10115\nTotal 12.00", []),
    ],
)
def test_an_address_runs_from_a_house_number_to_a_postcode(text, addresses):
    passage = passage_of(text)
    assert [passage.text[slice(*block.span)] for block in blocks(passage)] == addresses


@pytest.mark.parametrize(
    ("key", "is_one"), [("billingAddress", True), ("email_address", False), ("street_address", False)]
)
def test_only_a_postal_address_is_widened(key, is_one):
    assert is_address(field_named(key)) == is_one


@pytest.mark.parametrize(
    ("text", "total"),
    [
        ("Ware 100,00\nSteuer 19,00\nZu zahlen 119,00\nBar 150,00\nZurück 31,00", "119,00"),
        ("A 4.00\nB 5.00\nNet 9.00\nTax 0.92\nSum 9.92\nRounding -0.02\nPay 9.90", "9.90"),
        ("Ref 40012345678\nVAT 20%\nPay £12", "12"),
    ],
)
def test_a_total_looks_like_money_and_is_what_earlier_amounts_come_to(text, total):
    passage = passage_of(text)
    cues = number_cues(passage, field_named("total", NUMBER))
    best = [passage.text[slice(*span)] for span, cue in cues.items() if cue == max(cues.values())]
    assert best == [total]


def test_a_role_that_a_long_document_defines_is_no_name():
    text = 'Harbour Tools Ltd (the "Seller") sells. ' + "The Seller shall give notice. Notice is due. " * 100
    glossary = Glossary(text := text + "Signed for it by Ana Ruiz today.")
    assert [glossary.is_term(words) for words in ("the Seller", "Sellers", "Harbour Tools Ltd")] == [True, True, False]
    assert [glossary.is_name(words) for words in ("Ana Ruiz", "Notice", "give notice")] == [True, False, False]
    shown = " ".join(text[start:end] for start, end in glossary.excerpts(text))
    assert ("Harbour Tools" in shown, "Ana Ruiz" in shown, len(shown) < 300) == (True, True, True)


@pytest.mark.parametrize(
    ("key", "text", "is_name"),
    [
        ("name", "Ana signs. ", True),
        ("file_name", "Ana signs. ", False),
        ("name", "北京 A ", False),
        ("name", "ana ", False),
    ],
)
def test_only_a_proper_name_in_a_cased_script_needs_its_capitals(key, text, is_name):
    assert wants_name(passage_of(text * 1100), field_named(key)) == is_name
