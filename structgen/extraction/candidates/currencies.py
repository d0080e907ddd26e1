"""Currencies by code, symbol and name."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import date
from functools import lru_cache

from structgen.extraction.candidates.calendar_words import folded
from structgen.extraction.candidates.candidate import Candidate, Span, readings
from structgen.extraction.candidates.conventions import country
from structgen.extraction.candidates.scanning import Scan

# CLDR has each symbol in its own locale only, and does not say which of its currencies is the commonest.
_SYMBOLS = {
    "$": "USD CAD AUD NZD SGD HKD MXN",
    "¥": "JPY CNY",
    "￥": "JPY CNY",
    "元": "CNY TWD",
    "kr": "SEK NOK DKK ISK",
    "Rs": "INR PKR LKR NPR",
    "₨": "INR PKR LKR NPR",
    "US$": "USD", "U$S": "USD", "C$": "CAD", "AU$": "AUD", "S$": "SGD", "円": "JPY", "원": "KRW", "RMB": "CNY",
    "₽": "RUB", "руб": "RUB", "₴": "UAH", "грн": "UAH", "₺": "TRY", "TL": "TRY", "฿": "THB", "₦": "NGN",
    "zł": "PLN", "Kč": "CZK", "Ft": "HUF", "lei": "RON", "лв": "BGN", "RM": "MYR", "Rp": "IDR", "R": "ZAR",
    "Fr": "CHF", "SFr": "CHF", "KSh": "KES", "Dhs": "AED",
}
_NOUNS = {
    "dollar dollars dolares": _SYMBOLS["$"],
    "euro euros евро": "EUR",
    "pounds sterling": "GBP",
    "yen": "JPY",
    "yuan renminbi": "CNY",
    "rupee rupees": _SYMBOLS["Rs"],
    "franc francs franken": "CHF XOF XAF",
    "peso pesos": "MXN PHP COP ARS CLP",
    "krona kronor": "SEK ISK",
    "krone kroner": "NOK DKK",
    "ruble rubles rouble roubles рублеи": "RUB",
    "zloty zlotys złoty złotych": "PLN",
    "dirham dirhams": "AED MAD",
    "ringgit": "MYR",
    "rupiah": "IDR",
    "baht": "THB",
    "reais": "BRL",
}
_NOUNS_AFTER_AMOUNTS = {"pound": "GBP", "quid": "GBP", "bucks": "USD", "won": "KRW", "rand": "ZAR", "lira": "TRY"}
_ORDINARY_WORDS = "ALL AMD BAM BOB BSD COP CUP CVE DOP GEL KGS LSL MAD MOP NAD PEN PHP RON RUB SCR SOS SRD STN TOP TRY"
_TOKEN = r"U\$S|(?-i:\b[A-Z]{1,3})[$¥]|\p{Sc}|(?<=\d ?)[円元원]|[\p{L}\p{M}]++"
_LONGEST_NAME = 4


def currencies(scan: Scan) -> Iterator[Candidate]:
    for span, codes in scan.once(mentions).items():
        yield from readings(span, _settled(scan, codes) if len(codes) > 1 else codes)


def mentions(scan: Scan) -> dict[Span, list[str]]:
    """Each mention of a currency with all the codes that it can stand for."""
    codes, symbols, names, last_words = _tables(str(scan.locale or "en"))
    found: dict[Span, list[str]] = {}
    for hit in scan.hits(_TOKEN):
        token, (start, end) = hit[0][:40], hit.span()
        if token in codes:
            if token not in _ORDINARY_WORDS or _is_beside(scan, start, end, r"\d[.,]?\d", r"\d[\d.,]\d"):
                found[start, end] = [token]
        elif token in symbols:
            if token.isalpha() and scan.after(end, r"\.(?: ?\d)"):
                end += 1
            if not token.isalpha() or _is_symbol_here(scan, start, end):
                found[start, end] = symbols[token]
        elif token[-1] in "$¥":
            found[(start, end) if token[:3] in codes else (end - 1, end)] = (
                [token[:3]] if token[:3] in codes else symbols[token[-1]]
            )
        elif (word := folded(token)) in last_words and (name := _name(scan, start, end, names)):
            while found and next(reversed(found))[1] > name[0]:
                found.popitem()
            found[name[0], end] = name[1]
        elif word in _NOUNS_AFTER_AMOUNTS and scan.before(start, r"\d ?"):
            found[start, end] = [_NOUNS_AFTER_AMOUNTS[word]]
        elif len(word) == 3 and (code := token.upper()) in codes and code not in _ORDINARY_WORDS:
            if _is_beside(scan, start, end, r"\d", r"\d"):
                found[start, end] = [code]
    return found


def _is_beside(scan: Scan, start: int, end: int, amount_before: str, amount_after: str) -> bool:
    return bool(
        scan.before(start, rf"{amount_before}(?:[.,]-)?[^\S\n]{{0,3}}")
        or scan.after(end, rf"[):]{{0,2}}[^\S\n]{{0,12}}+[-−(]?{amount_after}")
    )


def _is_symbol_here(scan: Scan, start: int, end: int) -> bool:
    """Letters are a symbol beside an amount. A single one is so common in codes that it needs a price after it."""
    if end - start == 1 and scan.text[start].isascii():
        return not scan.before(start, r"\w") and bool(scan.after(end, r" ?\d{1,3}(?:[ ,]?\d{3}){0,4}[.,]\d\d(?!\d)"))
    return _is_beside(scan, start, end, r"\d", r"\.?\d")


def _name(scan: Scan, start: int, end: int, names: dict[str, list[str]]) -> tuple[int, list[str]] | None:
    """The start and the codes of the longest name that ends with this word."""
    starts = [start]
    while len(starts) < _LONGEST_NAME and (word := scan.before(starts[-1], r"[\p{L}\p{M}.]{1,20}(?:\s{1,3}|-)")):
        starts.append(word.start())
    return next(((at, names[key]) for at in reversed(starts) if (key := _key(scan.text[at:end])) in names), None)


def _key(name: str) -> str:
    return " ".join(folded(name).replace(".", "").replace("-", " ").split())


def _settled(scan: Scan, codes: list[str]) -> list[str]:
    """Those of `codes` that the document names outright, or else the locale's own, or else all."""
    from babel.numbers import get_territory_currencies

    family = _family(codes[0]) | set(codes)
    if named := [code for code in scan.whole.once(_named_outright) if code in family]:
        return named
    territory = (scan.locale and scan.locale.territory) or (scan.language != "en" and country(scan))
    # A fixed day, since the result must not depend on the clock.
    own = get_territory_currencies(territory, date.max) if territory else []
    return [code for code in own if code in family] or codes


def _family(code: str) -> set[str]:
    """The less common currencies that are written with the same sign."""
    return {"ARS", "CLP", "COP", "TWD", "UYU", "DOP", "JMD", "TTD", "FJD", "BBD", "BSD"} if code == "USD" else set()


def _named_outright(scan: Scan) -> list[str]:
    return list(dict.fromkeys(codes[0] for codes in scan.once(mentions).values() if len(codes) == 1))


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
    symbols |= {
        symbol.upper(): meant.split() for symbol, meant in _SYMBOLS.items() if symbol in ("kr", "Rs", "Rp", "zł")
    }
    symbols |= {symbol: meant.split() for symbol, meant in (_SYMBOLS | {"Kr": _SYMBOLS["kr"]}).items()}
    names |= {noun: meant.split() for nouns, meant in _NOUNS.items() for noun in nouns.split()}
    return codes, symbols, names, {name.split()[-1] for name in names}
