import pytest

from tests.candidates.cases import found, readings


@pytest.mark.parametrize(
    ("text", "written", "code"),
    [
        ("Prices in EUR", "EUR", "EUR"),
        ("USD5", "USD", "USD"),
        ("5 eur", "eur", "EUR"),
        ("50 TRY", "TRY", "TRY"),
        ("ALL 1,500.00", "ALL", "ALL"),
        ("£5", "£", "GBP"),
        ("Sum (€)", "€", "EUR"),
        ("₹500", "₹", "INR"),
        ("12,50 zł", "zł", "PLN"),
        ("RM12.50", "RM", "MYR"),
        ("Sum (RM): 12.50", "RM", "MYR"),
        ("R 120.00", "R", "ZAR"),
        ("US$5", "US$", "USD"),
        ("C$5", "C$", "CAD"),
        ("R$ 5", "R$", "BRL"),
        ("CAD$5", "CAD$", "CAD"),
        ("500円です", "円", "JPY"),
        ("five euros", "euros", "EUR"),
        ("5 Euro", "Euro", "EUR"),
        ("5 pounds", "pounds", "GBP"),
        ("in pounds sterling", "pounds sterling", "GBP"),
        ("in US dollars", "US dollars", "USD"),
        ("in U.S. Dollars", "U.S. Dollars", "USD"),
        ("in New Zealand\ndollars", "New Zealand\ndollars", "NZD"),
        ("Swiss francs", "Swiss francs", "CHF"),
    ],
)
def test_a_currency_is_found_by_code_symbol_or_name(text, written, code):
    assert found("currency", text) == [(written, code)]


@pytest.mark.parametrize(
    "text", ["TRY ALL OUR TOP 10", "1 CUP", "SOLD BY GYD (1234)", "RM and kr", "R2 R 5", "we won", "EUROPE", "NEUR 5"]
)
def test_what_is_no_currency(text):
    assert found("currency", text) == []


@pytest.mark.parametrize(
    ("text", "symbol", "locale", "code"),
    [
        ("$5, all in CAD", "$", None, "CAD"),
        ("$5, all in Australian dollars", "$", "en_US", "AUD"),
        ("$5 or 4 EUR", "$", "en_NZ", "NZD"),
        ("$5", "$", "es_AR", "ARS"),
        ("5 kr", "kr", "da", "DKK"),
        ("5 kr (NOK)", "kr", "sv", "NOK"),
        ("¥5", "¥", "zh_CN", "CNY"),
    ],
)
def test_a_shared_symbol_is_settled_by_the_document_or_the_locale(text, symbol, locale, code):
    assert readings("currency", text, symbol, locale=locale) == [code]


@pytest.mark.parametrize(("symbol", "code"), [("$", "USD"), ("kr", "SEK"), ("¥", "JPY")])
@pytest.mark.parametrize("locale", [None, "de"])
def test_otherwise_the_commonest_comes_first(symbol, code, locale):
    first, *others = readings("currency", f"{symbol} 5", symbol, locale=locale)
    assert first == code
    assert others
