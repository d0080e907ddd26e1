import pytest

from tests.candidates.cases import found, values


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("email", "Write to a.b+c@mail.x.org.", ["a.b+c@mail.x.org"]),
        ("email", "Jo <o'neil@x.org>, 'jö@bücher.de'", ["o'neil@x.org", "jö@bücher.de"]),
        ("email", "2@3.50, @x.org, a@b", []),
        ("url", "See https://x.org/a?b=1#c.", ["https://x.org/a?b=1#c"]),
        ("url", "(www.x.org), WWW.X.ORG!", ["https://www.x.org", "https://WWW.X.ORG"]),
        ("url", "(http://x.org/A_(b))", ["http://x.org/A_(b)"]),
        ("url", "[x](https://x.org/a)", ["https://x.org/a"]),
        ("url", "at x.co.uk/shop, then", ["https://x.co.uk/shop"]),
        ("url", "a@x.org, notes.txt, http://, www.", []),
        ("phone", "555-0134 555-0135", ["555-0134", "555-0135"]),
        ("phone", "+1  (202)\u00a0555-0134", ["+1 (202) 555-0134"]),
        ("phone", "Tel: 55501347", ["55501347"]),
        ("phone", "Order 55501347", []),
        ("phone", "2026-03-04, 03.04.2026, 01-02-2026 10:00, 2019-2026", []),
        ("phone", "1 234 567,00 and 123.456.789 and $555 123 4567 and 192.168.100.200", []),
    ],
)
def test_the_contacts_of_a_text(kind, text, expected):
    assert values(kind, text) == expected


@pytest.mark.parametrize(
    "written",
    [
        *["555-0134", "(202) 555-0134", "202.555.0134", "1-800-555-0134", "202-555-0134 ext. 12", "03-7932 1023"],
        *["020 7946 0958", "030/901820", "01 23 45 67 89", "+44 (0)20 7946 0958", "+4930901820", "(+49) 30 901820"],
    ],
)
def test_a_phone_number_needs_no_region(written):
    assert found("phone", f"Us: {written}.") == [(written, written)]


def test_the_locale_knows_its_own_phone_numbers():
    assert values("phone", "612 34 56 78", locale="es") == ["612 34 56 78"]
    assert values("phone", "612 34 56 78") == []
