"""Times of day."""

from __future__ import annotations

from datetime import time, timedelta, timezone

from structgen.candidates.reading import Reading
from structgen.candidates.search import END, SPACE, UNTIL, Hit, Search

# An abbreviation that several zones share, such as IST, is left out. CST and BST have their commonest meanings.
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "BST": 1, "CET": 1, "MEZ": 1, "CEST": 2, "MESZ": 2, "EET": 2, "EEST": 3}
_ZONES |= {"MSK": 3, "SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
_ZONES |= {"EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
_OFFSET = r"(?P<sign>[-+−])(?P<hours>0\d|1[0-4])(?::?(?P<minutes>00|30|45))"
# After minutes alone, `-15:00` ends a range.
_ZONE = (
    rf"(?:(?:Z|{SPACE}?(?:UTC|GMT))(?P<sign>[-+−])(?P<hours>1[0-4]|0?\d)(?::?(?P<minutes>00|30|45))?(?!\d)"
    rf"|(?-i:(?P<zone>Z)|{SPACE}?(?P<zone>{'|'.join(list(_ZONES)[1:])})){END}"
    rf"|(?:(?<=:\d\d:\d\d(?:[.,]\d{{1,9}})?|T\d\d:?\d\d(?:\d\d)?)|(?= ?\+| -\d{{4}})) ?{_OFFSET}(?!:?\d))?"
)
_HALF = rf"{SPACE}{{0,2}}(?P<half>[ap])(?:\. ?m\.|\.?m{END})"
_CLOCK = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?(?!:?\d)"
_OPEN = r"(?<![\p{LC}\d]|\d[.,:])"
_LOOSE = r"(?P<hour>\d\d?)(?:[.:](?P<minute>\d\d))?"
# Each form, with what it `needs`.
_FORMS = {
    rf"(?=\d)(?:(?<!\d|(?<![-/.]\d{{3}})\d[:.]|\d:\d\d ?\+)|(?<=[-/.]\d{{4}}))"
    rf"{_CLOCK}(?:{_HALF}|{SPACE}?(?:Uhr|hrs)\b)?{_ZONE}": ":",
    rf"(?=\d[\d.:]{{0,4}}+{SPACE}{{0,2}}[apou]){_OPEN}{_LOOSE}"
    rf"(?:{SPACE}o['’]clock\b(?:{_HALF})?|{_HALF}|{SPACE}?(?:Uhr|uur)\b){_ZONE}": "",
    rf"(?=\d\d? ?h){_OPEN}(?P<hour>\d\d?)(?:h| h )(?P<minute>\d\d){END}(?! ?m(?:in)?\b){_ZONE}": "h",
    rf"(?=\d)(?<=\b[àa] )(?P<hour>\d\d?) ?h(?:eures?)?{END}(?! \d\d)": "à a",
    # Without `at` or a leading zero, `1400 hours` is a duration.
    rf"(?=\d{{4}} ?h)(?:(?<=\bat )|{_OPEN}(?=0))(?P<hour>\d\d)(?P<minute>\d\d) ?h(?:ou)?rs\b{_ZONE}": "hrs hours",
    rf"T(?<=\d{{8}}T)\K(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)?(?!\d){_ZONE}": "t",
    r"(?P<half>午[前後]|[上下]午)?(?<!\d)(?P<hour>\d\d?)[時时点](?!間)"
    r"(?:(?P<minute>\d\d?)分(?:(?P<second>\d\d?)秒)?)?": "時 时 点",
    rf"\b(?:12 ?)?(?P<name>noon|midday|midnight)\b{_ZONE}": "noon mid",
}


def times(search: Search) -> list[Reading]:
    found: dict[int, Reading] = {}
    taken = search.covered([])
    for form, needs in _FORMS.items():
        for hit in search.hits(form, needs=needs):
            start, end = hit.span()
            if not any(taken[start:end]) and (value := _time(hit)):
                taken[start:end] = b"\1" * (end - start)
                found[start] = Reading((start, end), value)
                if opening := _range_start(search, hit, value):
                    found[opening.span[0]] = opening
    return list(found.values())


def _time(hit: Hit) -> time | None:
    parts = hit.groupdict()
    hour, minute, second = (int(parts.get(name) or 0) for name in ("hour", "minute", "second"))
    if name := parts.get("name"):
        hour = 0 if name.lower() == "midnight" else 12
    # Tills print `14:05 PM` too.
    if (half := parts.get("half")) and hour <= 12:
        hour = hour % 12 + 12 * (half in ("p", "P", "午後", "下午"))
    elif half and not parts.get("minute"):
        return None
    if (hour, minute, second) == (24, 0, 0):
        hour = 0
    if hour > 23 or minute > 59 or second > 59:
        return None
    return time(hour, minute, second, int((parts.get("fraction") or "").ljust(6, "0")[:6]), _zone(parts))


def _zone(parts: dict[str, str]) -> timezone | None:
    if parts.get("sign"):
        offset = timedelta(hours=int(parts["hours"]), minutes=int(parts["minutes"] or 0))
        return timezone(offset if parts["sign"] == "+" else -offset)
    return timezone(timedelta(hours=_ZONES[parts["zone"]])) if parts.get("zone") else None


def _range_start(search: Search, hit: Hit, end: time) -> Reading | None:
    """The start of `2-4pm` or `9 bis 17 Uhr`, which takes its half of the day from the end."""
    half = hit.groupdict().get("half")
    if not half and "uhr" not in hit[0].lower():
        return None
    opening = search.before(hit.start(), rf"(?<![\p{{LC}}\d]|\d[-.,:/])(?P<time>{_LOOSE}){UNTIL}")
    if not opening or not (start := _time(opening)) or (half and not 0 < start.hour <= 12):
        return None
    hour = start.hour
    if half:
        hour = hour % 12 + end.hour // 12 * 12
        if (hour, start.minute) > (end.hour, end.minute):
            hour = (hour + 12) % 24
    return Reading(opening.span("time"), start.replace(hour=hour, tzinfo=end.tzinfo))
