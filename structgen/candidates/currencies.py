"""Currencies by code, symbol and name."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date
from functools import lru_cache

from structgen.candidates.conventions import country
from structgen.candidates.reading import Reading, Span, readings
from structgen.candidates.search import Search, folded, words

# CLDR has each symbol in its own locale only, and does not say which of its currencies is the commonest.
_SYMBOLS = {"$": "USD CAD AUD NZD SGD HKD MXN", "US$": "USD", "U$S": "USD", "C$": "CAD", "AU$": "AUD", "S$": "SGD"}
_SYMBOLS |= {"¥": "JPY CNY", "￥": "JPY CNY", "元": "CNY TWD", "円": "JPY", "원": "KRW", "RMB": "CNY", "฿": "THB"}
_SYMBOLS |= dict.fromkeys(["kr", "Kr", "KR"], "SEK NOK DKK ISK") | dict.fromkeys(["Rs", "RS", "₨"], "INR PKR LKR NPR")
_SYMBOLS |= {"₽": "RUB", "руб": "RUB", "₴": "UAH", "грн": "UAH", "₺": "TRY", "TL": "TRY", "Fr": "CHF", "SFr": "CHF"}
_SYMBOLS |= {"zł": "PLN", "ZŁ": "PLN", "Kč": "CZK", "Ft": "HUF", "lei": "RON", "лв": "BGN", "Dhs": "AED"}
_SYMBOLS |= {"RM": "MYR", "Rp": "IDR", "RP": "IDR", "R": "ZAR", "₦": "NGN", "KSh": "KES"}
# Nor does it have the names without their countries.
_NOUNS = {"dollar dollars dolares": _SYMBOLS["$"], "euro euros евро": "EUR", "pounds sterling": "GBP", "yen": "JPY"}
_NOUNS |= {"rupee rupees": _SYMBOLS["Rs"], "franc francs franken": "CHF XOF XAF", "peso pesos": "MXN PHP COP ARS CLP"}
_NOUNS |= {"krona kronor": "SEK ISK", "krone kroner": "NOK DKK", "ruble rubles rouble roubles рублей": "RUB"}
_NOUNS |= {"zloty zlotys złoty złotych": "PLN", "dirham dirhams": "AED MAD", "yuan renminbi": "CNY"}
_NOUNS |= {"ringgit": "MYR", "rupiah": "IDR", "baht": "THB", "reais": "BRL"}
_NOUNS_AFTER_AMOUNTS = {"pound": "GBP", "quid": "GBP", "bucks": "USD", "won": "KRW", "rand": "ZAR", "lira": "TRY"}
_WORDS = "ALL AMD BAM BOB BSD COP CUP CVE DOP GEL KGS MAD MOP NAD PEN PHP RON RUB SCR SOS STN TOP TRY"
_ORDINARY_WORDS = set(_WORDS.split())
_COMMON = {code for meant in (*_SYMBOLS.values(), *_NOUNS.values()) for code in meant.split()}
_RARER_DOLLARS = {"ARS", "BBD", "BSD", "CLP", "COP", "DOP", "FJD", "JMD", "TTD", "TWD", "UYU"}
_LONGEST_NAME = 4


def currencies(search: Search) -> Iterator[Reading]:
    for span, codes in search.once(mentions).items():
        yield from readings(span, _settled(search, codes) if len(codes) > 1 else codes)


def mentions(search: Search) -> dict[Span, list[str]]:
    """Each mention of a currency with all the codes that it can stand for."""
    codes, symbols, names, last_words = _tables(str(search.locale or "en"))
    found: list[tuple[Span, list[str]]] = []
    for hit in search.hits(r"(?-i:U\$S|(?<!\p{L})[A-Z]{1,3}[$¥])|[\p{Sc}円元원]"):
        sign, (start, end) = hit[0], hit.span()
        if sign in symbols or sign[:-1] in codes:
            if not sign.isalpha() or search.before(start, r"\d ?"):
                found.append(((start, end), symbols.get(sign) or [sign[:-1]]))
        elif sign[-1] in symbols:
            found.append(((end - 1, end), symbols[sign[-1]]))
    for word, hit in search.once(words):
        token, (start, end) = hit[0], hit.span()
        if (code := token.upper()) in codes:
            if _is_code_here(search, start, end):
                found.append(((start, end), [code]))
        elif token in symbols:
            end += bool(search.after(end, r"\. ?\d"))
            if _is_symbol_here(search, start, end):
                found.append(((start, end), symbols[token]))
        elif word in last_words and (name := _name(search, start, end, names)):
            found.append(((name[0], end), name[1]))
        elif word in _NOUNS_AFTER_AMOUNTS and search.before(start, r"\d ?"):
            found.append(((start, end), [_NOUNS_AFTER_AMOUNTS[word]]))
    longest, reached = {}, 0
    for span, meant in sorted(found, key=lambda each: (each[0][0], -each[0][1])):
        if span[0] >= reached:
            longest[span], reached = meant, span[1]
    return longest


def _is_code_here(search: Search, start: int, end: int) -> bool:
    """A code that may be a word needs an amount, and more than the count of `1 CUP` or `TOP 10`."""
    token = search.text[start:end]
    if not token.isupper():
        return token.upper() in _COMMON - _ORDINARY_WORDS and _is_beside(search, start, end)
    # Among other capitals, a rare code is more likely an abbreviation.
    if token in _ORDINARY_WORDS or (token not in _COMMON and search.before(start, r"(?-i:\p{Lu}{2})\.? ")):
        return _is_beside(search, start, end, r"\d[.,]?\d", r"\d[\d.,]{2,20}+(?![-\w])")
    return True


def _is_beside(search: Search, start: int, end: int, amount_before: str = r"\d", amount_after: str = r"\.?\d") -> bool:
    return bool(
        search.before(start, rf"{amount_before}(?:[.,]-)?[^\S\n]{{0,3}}")
        or search.after(end, rf"[):]{{0,2}}[^\S\n]{{0,12}}+[-−]?{amount_after}")
    )


def _is_symbol_here(search: Search, start: int, end: int) -> bool:
    """Letters are a symbol beside an amount. A single one is so common in codes that it needs a price after it."""
    if end - start == 1 and search.text[start].isascii():
        return not search.before(start, r"\w") and bool(
            search.after(end, r" ?\d{1,3}(?:[ ,]?\d{3}){0,4}[.,]\d\d(?!\d)")
        )
    return _is_beside(search, start, end)


def _name(search: Search, start: int, end: int, names: dict[str, list[str]]) -> tuple[int, list[str]] | None:
    """The start and the codes of the longest name that ends with this word."""
    starts = [start]
    while len(starts) < _LONGEST_NAME and (word := search.before(starts[-1], r"[\p{L}\p{M}.]{1,20}(?:\s{1,3}|-)")):
        starts.append(word.start())
    return next(((at, names[key]) for at in reversed(starts) if (key := _key(search.text[at:end])) in names), None)


def _key(name: str) -> str:
    return " ".join(folded(name).replace(".", "").replace("-", " ").split())


def _settled(search: Search, codes: list[str]) -> list[str]:
    """Those of `codes` that the document names outright, or else the locale's own, or else all."""
    from babel.numbers import get_territory_currencies

    family = {*codes, *(_RARER_DOLLARS if "USD" in codes else ())}
    if named := [code for code in search.whole.once(_named_outright) if code in family]:
        return named
    territory = str(search.locale) != "en" and country(search)
    # A fixed day, since the result must not depend on the clock.
    own = get_territory_currencies(territory, date.max) if territory else []
    return [code for code in own if code in family] or codes


def _named_outright(search: Search) -> list[str]:
    return list(dict.fromkeys(codes[0] for codes in search.once(mentions).values() if len(codes) == 1))


@lru_cache(maxsize=16)
def _tables(locale: str) -> tuple[set[str], dict[str, list[str]], dict[str, list[str]], set[str]]:
    """The codes in use, the codes of each symbol and of each name, and the last words of the names."""
    from babel import Locale
    from babel.core import get_global
    from babel.numbers import get_currency_name

    # A currency that ended lately is still in documents. Older codes, such as `ARM` and `BAD`, are mostly words.
    rows = [row for rows in get_global("territory_currencies").values() for row in rows]
    codes = {code for code, _, ended, is_tender in rows if is_tender and (not ended or tuple(ended) > (2020,))}
    symbols: dict[str, list[str]] = {}
    names: dict[str, list[str]] = {"united states dollar": ["USD"], "united states dollars": ["USD"]}
    names |= {"pound sterling": ["GBP"], "pounds sterling": ["GBP"]}
    for language in map(Locale.parse, dict.fromkeys([locale, "en"])):
        for code in sorted(codes):
            symbols[language.currency_symbols.get(code, code)] = [code]
            for count in (None, 1, 2, 5):
                if (name := get_currency_name(code, count, language)) != code:
                    names[_key(name)] = [code]
    symbols |= {symbol: meant.split() for symbol, meant in _SYMBOLS.items()}
    names |= {_key(noun): meant.split() for nouns, meant in _NOUNS.items() for noun in nouns.split()}
    return codes, symbols, names, {name.split()[-1] for name in names}
