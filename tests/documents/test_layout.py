import random
import textwrap

import pytest

from structgen.documents.document import Word
from structgen.documents.layout import Placed, arranged_apart

PROSE = (
    "The supplier shall provide the services that the schedule describes, with reasonable skill and care and in "
    "keeping with all laws that apply. The customer shall pay each invoice within thirty days of its receipt, and "
    "late payments bear interest at four points above the base rate until the whole amount is settled. Either party "
    "may end this agreement by written notice, which takes effect on the last day of the month that follows the one "
    "in which it came."
)


def words(x, y, text, size=10, space=0.3):
    """A line whose baseline starts at that point. Each letter is half as wide as it is high."""
    placed = []
    for word in text.split():
        edges = (x, y - 0.8 * size, x + len(word) * size / 2, y + 0.2 * size)
        placed.append(Placed(Word(word, edges), *edges))
        x = edges[2] + space * size
    return placed


def stack(x, y, lines, pitch=12, size=10):
    return [word for number, line in enumerate(lines) for word in words(x, y + number * pitch, line, size)]


def table(y, columns, rows, pitch=12):
    return [
        word for x, cells in zip(columns, zip(*rows, strict=True), strict=True) for word in stack(x, y, cells, pitch)
    ]


def text_of(placed):
    return "".join(piece if isinstance(piece, str) else piece.text for piece in arranged_apart([placed]))


def lines_of(rows):
    return "\n".join("  ".join(filter(None, row)) for row in rows)


def shaken(placed, seed):
    """As OCR gives them: in any order, and with uneven edges."""
    rng = random.Random(seed)
    return [
        Placed(it.word, *(edge + rng.uniform(-0.6, 0.6) for edge in it[1:5])) for it in rng.sample(placed, len(placed))
    ]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("offset", [0, 5])
@pytest.mark.parametrize("count", [2, 3])
def test_columns_are_read_in_turn_between_a_title_and_a_footer(count, offset, seed):
    lines = textwrap.wrap(PROSE, 30)
    length = -(-len(lines) // count)
    title, footer = (
        "An agreement on services between the two parties named below",
        "Signed in two copies by both parties on the day named above",
    )
    page = words(0, -30, "Acme") + words(280, -30, "Page 3") + words(0, 20, title, 12) + words(0, 170, footer)
    for column in range(count):
        page += stack(165 * column, 40 + offset * (column % 2), lines[column * length : (column + 1) * length])
    assert text_of(shaken(page, seed) if seed else page).split() == f"Acme Page 3 {title} {PROSE} {footer}".split()


def test_a_footer_close_under_the_columns_belongs_to_neither():
    lines = textwrap.wrap(PROSE, 40)
    page = stack(0, 0, lines[:6]) + stack(220, 0, lines[6:]) + words(0, 76, "Acme") + words(380, 76, "1/9")
    assert text_of(page).split() == [*PROSE.split(), "Acme", "1/9"]


def test_a_table_under_columns_keeps_its_rows():
    lines, rows = textwrap.wrap(PROSE, 40), [["Hosting", "12.00"], ["Domain", "3.00"]]
    text = text_of(stack(0, 0, lines[:6]) + stack(220, 0, lines[6:]) + table(95, [0, 220], rows))
    assert text.split()[:-4] == PROSE.split()
    assert text.endswith(f"\n\n{lines_of(rows)}")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "rows",
    [
        [["Name", "Jo Bloggs"], ["Street", "12 High Street"], ["Town", "10115 Berlin"], ["Country", "Germany"]],
        [
            ["Name", "Acme", "Zeta"],
            ["Street", "12 High Street", "3 Low Road"],
            ["Town", "10115 Berlin", "80331 Munich"],
        ],
        [["Anna", "10115 Berlin"], ["Bob", "80331 Munich"], ["Cleo", "20095 Hamburg"], ["Dan", "50667 Cologne"]],
        [["Name of the insured person:", "Johann Wolfgang von Goethe"]] * 5,
        [["Place of birth of that person", "Frankfurt am Main, Hesse"]] * 5,
        [["repair of the roof and its gutters", "done by our own staff in May", "120.00"]] * 5,
        [["Subtotal", "", "10.00"], ["VAT", "19%", "1.90"], ["Total", "", "11.90"]],
        [["Milk", "2", "1.98"], ["Bakery", "", ""], ["Bread", "1", "2.50"], ["Thank you", "", ""]],
        [["1", "Bolts", "4", "2.00"], ["2", "Free sample", "1", ""], ["3", "Nuts", "4", "1.00"]],
        [["01.02.", "Rent", "500.00", ""], ["", "Salary", "", "900.00"], ["02.02.", "Shop", "5.00", ""]],
    ],
    ids=lambda rows: rows[0][0],
)
def test_a_table_is_read_row_by_row(rows, seed):
    page = table(0, range(0, 190 * len(rows[0]), 190), rows)
    assert text_of(shaken(page, seed) if seed else page) == lines_of(rows)


@pytest.mark.parametrize("level", [0, 0.5, 1], ids=["top", "middle", "bottom"])
@pytest.mark.parametrize("count", [2, 3, 4])
def test_a_row_with_a_wrapped_cell_is_one_line(count, level):
    lines = ["Repair of the roof", "and its gutters, with", "all materials that", "were needed"][:count]
    page = table(0, [0, 130, 170], [["Item", "Qty", "Amount"]])
    for top in (18, 24 + 12 * count):
        page += stack(0, top, lines) + table(top + level * 12 * (count - 1), [130, 170], [["2", "80.00"]])
    assert text_of(page) == lines_of([["Item", "Qty", "Amount"], *[[" ".join(lines), "2", "80.00"]] * 2])


def test_a_table_of_sentences_keeps_its_cells_side_by_side():
    rows = [
        [
            "Cancellation by the guest more than thirty days before arrival",
            "The deposit is paid back in full within ten days of the notice",
        ],
        [
            "Cancellation by the guest in the last week before the date of arrival, for whatever reason",
            "The whole price is due unless the room is let to another guest",
        ],
        [
            "Cancellation by the hotel for any reason other than a disaster",
            "All payments are returned, and the guest gets a further sum that makes up for the trouble",
        ],
    ]
    page, y = table(0, [0, 200], [["Event", "Consequence"]]), 18
    for left, right in ([textwrap.wrap(cell, 36) for cell in row] for row in rows):
        page += stack(0, y, left) + stack(200, y, right)
        y += 6 + 12 * max(len(left), len(right))
    assert text_of(page) == lines_of([["Event", "Consequence"], *rows])


def test_numbered_clauses_that_happen_to_be_level_are_read_in_turn():
    clauses = [f"{number}. {PROSE[:95]}" for number in range(1, 9)]
    places = [(x, y) for x in (0, 200) for y in range(0, 176, 44)]
    page = [word for it, place in zip(clauses, places, strict=True) for word in stack(*place, textwrap.wrap(it, 36))]
    assert text_of(page).split() == " ".join(clauses).split()


def test_headings_part_numbers_that_could_be_the_groups_of_one():
    page = words(0, 0, "Item") + words(90, 0, "Qty") + words(116, 0, "Price")
    page += table(12, [0, 100, 111], [["Pump", "2", "150,00"]] * 9)
    assert text_of(page) == lines_of([["Item", "Qty", "Price"], *[["Pump", "2", "150,00"]] * 9])


def test_a_large_total_beside_two_lines_is_no_stamp():
    page = stack(0, 0, ["Total", "with tax"]) + words(100, 12, "12.00", 30) + stack(0, 50, ["Thank you for the order"])
    assert text_of(page).split()[-1] == "order"


def test_cells_of_other_sizes_share_a_line():
    assert (
        text_of(words(0, 0, "Total", 8) + words(100, 0, "12.00", 22) + words(200, -3, "EUR", 6)) == "Total  12.00  EUR"
    )


def test_cells_that_are_as_close_as_words_are_parted_by_their_column():
    rows = [["Nuts", "4", "1.00"], ["Long steel bolt", "2", "2.00"], ["Pins", "1", "3.00"]]
    assert text_of(table(0, [0, 74, 120], rows)) == lines_of(rows)


SELLER = ["Acme Ltd", "12 High Street", "London SW1A 1AA"]


@pytest.mark.parametrize(
    ("left", "right", "pitch"),
    [
        (["Seller", *SELLER], ["Buyer", "Müller GmbH", "Hauptstraße 5", "10115 Berlin"], 12),
        (SELLER, ["Invoice no: 77", "Date: 2024-01-02"], 12),
        (["Bill to:", "Jo Bloggs", "Oslo"], ["Ship to:", "Al Bloggs", "Bergen"], 12),
        (["Jo Bloggs", "Head of Sales", "Acme", "Oslo", "Norway"], ["Al", "Buyer", "Zeta", "Bergen"], 15.7),
    ],
)
def test_blocks_side_by_side_stay_whole(left, right, pitch):
    assert text_of(stack(0, 0, left) + stack(200, 0, right, pitch)) == "\n".join([*left, "", *right])


def test_paragraphs_have_an_empty_line_between_them():
    assert text_of(stack(0, 0, ["One", "two"]) + stack(0, 32, ["Three", "four"])) == "One\ntwo\n\nThree\nfour"


def test_justified_words_are_no_cells():
    page = words(0, 0, "aaaa bbbb cccc dddd") + words(0, 12, "eeee ffff gggg", space=1.45)
    assert text_of(page) == "aaaa bbbb cccc dddd\neeee ffff gggg"


def test_a_wide_gap_after_a_sentence_makes_no_table():
    page = words(0, 0, "It ends with a full stop.") + words(122, 0, "Then it goes") + words(0, 12, "on below.")
    assert text_of(page).split() == ["It", "ends", "with", "a", "full", "stop.", "Then", "it", "goes", "on", "below."]


def test_a_row_in_hebrew_starts_at_the_right():
    assert text_of(words(0, 0, "12.50") + words(100, 0, "Acme Ltd עבור תשלום")) == "תשלום עבור Acme Ltd  12.50"


@pytest.mark.parametrize("seed", range(60))
def test_any_page_keeps_each_word_once_whatever_their_order(seed):
    rng, page = random.Random(seed), []
    for _ in range(rng.randrange(12)):
        lines = rng.choice([textwrap.wrap(PROSE, 25), SELLER, ["1.00", "2.00"], ["a:", "שלום", "円"]])[
            : rng.randint(1, 6)
        ]
        page += stack(
            rng.randrange(4) * 140, rng.randrange(30) * 6, lines, rng.choice([12, 15]), rng.choice([0, 7, 10, 10, 24])
        )
    assert sorted(piece for piece in arranged_apart([page]) if isinstance(piece, Word)) == sorted(
        it.word for it in page
    )
    assert arranged_apart([rng.sample(page, len(page))]) == arranged_apart([page])
