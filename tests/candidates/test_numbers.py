import pytest

from tests.candidates.cases import found, readings, values


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("1,321.45", "1321.45"),
        ("1.321,45", "1321.45"),
        ("1\u00a0321,45", "1321.45"),
        ("1\u202f321\u202f000", "1321000"),
        ("1'321.45", "1321.45"),
        ("1’321.45", "1321.45"),
        ("1,23,456.00", "123456.00"),
        ("1.234.567", "1234567"),
        ("1.000.000.000", "1000000000"),
        ("0.125", "0.125"),
        ("0,125", "0.125"),
        ("1234,567", "1234.567"),
        (".50", "0.50"),
        ("-5,00", "-5.00"),
        ("−5", "-5"),
        ("-0.00", "0.00"),
        ("5.00-", "-5.00"),
        ("-$5.00", "-5.00"),
        ("-RM 5.00", "-5.00"),
        ("(45.00)", "-45.00"),
        ("($45)", "-45"),
        ("(45,00 €)", "-45.00"),
        ("12,-", "12"),
        ("12%", "12"),
        ("7,5 %", "7.5"),
        ("1.5 million", "1500000"),
        ("2,5 Mio", "2500000"),
        ("1.5e-3", "0.0015"),
        ("½", "0.5"),
        ("2¼", "2.25"),
        ("two", "2"),
        ("Twenty-One", "21"),
        ("one hundred and five", "105"),
        ("two thousand, three hundred", "2300"),
        ("a hundred", "100"),
        ("a dozen", "12"),
        ("two dozen", "24"),
        ("half a dozen", "6"),
        ("١٢٣٫٥", "123.5"),
        ("१२३", "123"),
        ("１，２３４．５０", "1234.50"),
    ],
)
@pytest.mark.parametrize("frame", ["{}", "Sum: {}.", "a\t{}, b"])
def test_a_number_is_found_whole(frame, written, value):
    assert found("number", frame.format(written)) == [(written, value)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("RM12.50", [("12.50", "12.50")]),
        ("Rs.500", [("500", "500")]),
        ("$5 for 5kg, 2x", [("5", "5"), ("5", "5"), ("2", "2")]),
        ("2x3.50", [("2", "2"), ("3.50", "3.50")]),
        ("$-5.00", [("-5.00", "-5.00")]),
        ("RM-0.02", [("-0.02", "-0.02")]),
        ("$3k for a 3k run", [("3k", "3000"), ("3", "3")]),
        ("$2 million twenty-one", [("2 million", "2000000"), ("twenty-one", "21")]),
        ("(380) and (2)", [("380", "380"), ("2", "2")]),
        ("(6.00%)", [("6.00%", "6.00")]),
        ("ten dollars ($10.00)", [("ten", "10"), ("10.00", "10.00")]),
        ("2 150,00", [("2 150,00", "2150.00"), ("2", "2"), ("150,00", "150.00")]),
        ("Sum......12.50", [("12.50", "12.50")]),
        ("TOTAL12.50", [("12.50", "12.50")]),
        ("合计120元", [("120", "120")]),
        ("3 March 2026", [("2026", "2026")]),
    ],
)
def test_the_span_is_the_number_without_its_neighbours(text, expected):
    assert found("number", text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("10-12", "10 12"),
        ("10 - 12", "10 12"),
        ("$10-$12", "10 12"),
        ("5.00-6.00", "5.00 6.00"),
        ("10€-12€", "10 12"),
        ("2 $-5.00", "2 -5.00"),
        ("1,00 € -3,00 €", "1.00 -3.00"),
        ("5%-10%", "5 10"),
        ("- 5 apples", "5"),
        ("-5 apples", "-5 5"),
        ("REF-204", "204"),
        ("---5.00---", "5.00"),
        ("2  150,00", "2 150.00"),
        ("2\t150,00", "2 150.00"),
        ("2\n150,00", "2 150.00"),
        ("2 150 300,00", "2150300.00 2150 2 150300.00 150 300.00"),
        ("1,2,3", "1 2 3"),
        ("two three", "2 3"),
        ("between twenty and two", "20 2"),
        ("between one hundred and two hundred", "100 200"),
        ("1 SET 12", "1 12"),
        ("2 MAR 12.50", "2 12.50"),
        ("someone often", ""),
        ("03/04/2026 12:14:08", ""),
        ("03-MAR-26", ""),
        ("v1.20, 1.2.3 and 192.168.100.200", ""),
        ("a1@b2.org https://x.org/12?p=3", ""),
        ("A1B22 4F2A9", ""),
    ],
)
def test_what_is_a_number_and_what_is_a_minus(text, expected):
    assert values("number", text) == expected.split()


@pytest.mark.parametrize(
    ("written", "rest", "locale", "expected"),
    [
        ("1.234", "", None, "1.234 1234"),
        ("1,234", "", None, "1234 1.234"),
        ("1.234", "€", None, "1234 1.234"),
        ("1.234", "", "de", "1234"),
        ("1,234", "", "de", "1.234"),
        ("1,234", "", "en_GB", "1234"),
        ("1.234", "; 12,50", None, "1234"),
        ("1.234", "; 12,50", "en_US", "1234"),
        ("1.234", "; 12.50", "de", "1.234"),
        ("1,234", "; 1,000,000", "de", "1234"),
        ("1.234", "; 12,50; 12.50", None, "1.234 1234"),
        ("1.234", "nach Ziffer 2.1 am 03.04.2026 um 14.30 Uhr", "de", "1234"),
        ("1,234", "is the number of people that came", None, "1234"),
    ],
)
def test_the_document_settles_the_decimal_mark_before_the_locale(written, rest, locale, expected):
    assert readings("number", f"{written} {rest}", written, locale=locale) == expected.split()


def test_words_of_another_language_need_its_locale():
    assert found("number", "treinta y dos", locale="es") == [("treinta y dos", "32")]
    assert found("number", "treinta y dos") == []
