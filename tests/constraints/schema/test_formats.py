import datetime as dt
import ipaddress
import random
import re
import uuid
from urllib.parse import urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structgen.constraints.grammar import from_node
from structgen.constraints.ir.automata import determinise
from structgen.constraints.ir.nodes import Difference, Intersection
from structgen.constraints.ir.nodes import walk as nodes_of
from structgen.constraints.schema.formats import EXACT_FORMATS, format_language
from tests.constraints.schema.walks import walk

# Each format's valid and invalid strings.
CASES = {
    "date": (
        ["2024-02-29", "2000-02-29", "0004-02-29", "0001-01-01", "9999-12-31"],
        ["2023-02-29", "1900-02-29", "2024-02-30", "2024-04-31", "0000-01-01", "0000-02-29", "2024-1-01", "२०२४-01-01"],
    ),
    "time": (
        ["08:30:06Z", "08:30:06.283185z", "00:00:00+23:59", "23:59:60Z", "23:59:60.5+00:00"],
        ["08:30:06", "24:00:00Z", "22:59:60Z", "23:59:60+01:00", "08:30:06.Z", "08:30Z", "08:30:06+24:00"],
    ),
    "date-time": (
        ["1963-06-19T08:30:06.283185Z", "1963-06-19t08:30:06-08:00", "2016-12-31T23:59:60Z"],
        ["1963-06-19T08:30:06", "1963-06-19 08:30:06Z", "2016-12-30T23:59:60Z", "1990-02-31T15:59:59Z"],
    ),
    "duration": (
        ["P4DT12H30M5S", "P1Y2M3D", "PT36H", "P2W", "PT0S", "P1M"],
        ["P", "PT", "P1YT", "PT1D", "P1Y2W", "P2D1Y", "P1Y2D", "PT1.5S", "-P1D"],
    ),
    "email": (
        ["ada.lovelace+notes@mail.example.org", "~@a.b", "a" * 64 + "@" + "b" * 63 + ".com"],
        ["ada", "@a.b", ".a@a.b", "a.@a.b", "a..b@a.b", "a@-a.b", "a@a..b", "a@b@c.d", "a" * 65 + "@a.b"],
    ),
    "hostname": (
        ["localhost", "www.example.com", "1host", "a" * 63 + ".com", "ec2-1-2-3-4.eu-west-1.compute.amazonaws.com"],
        ["", ".", "-a", "a-", "a_b", "a..b", "a.", "a" * 64, ".".join(["a" * 63] * 4)],
    ),
    "ipv4": (["0.0.0.0", "255.255.255.255"], ["256.0.0.1", "1.2.3", "01.2.3.4", "1.2.3.4/8"]),
    "ipv6": (
        ["::", "::1", "1:2:3:4:5:6:7:8", "1:2:3:4:5:6:7::", "::ffff:192.168.0.1", "FE80::a"],
        ["1::2::3", "1:2:3:4:5:6:7", "1:2:3:4::5:6:7:8", "12345::", "fe80::a%eth1", ":1"],
    ),
    "uri": (
        ["https://u:p@example.com:80/a%20b?c=d#e", "urn:isbn:0451450523", "ldap://[2001:db8::7]/c=GB", "file:///a"],
        ["//example.com", "/a", "abc", "http://a b", "http://a/%zz", "1a:b", "http://a/é", "http://a#b#c", "a://b:c"],
    ),
    "uri-reference": (["", "//a/b", "/a:b", "a/b:c", "#e", "../a?b", "http://a"], ["\\\\a", "#a\\b", "1a:b", "a b"]),
    "iri": (["http://ƒøø.example/π?∂#😀"], ["/é", "http://a/\u202e", "http://a b"]),
    "iri-reference": (["/é", "#ƒ"], ["\\é"]),
    "uri-template": (["/{term:1}/{term}{?a,b*}", "plain"], ["/{term", "{}", "{a:0}", "{a b}"]),
    "uuid": (
        ["2EB8AA08-AA98-11ea-B4Aa-73B441D16380", "00000000-0000-0000-0000-000000000000"],
        ["2eb8aa08aa9811eab4aa73b441d16380", "2eb8aa08-aa98-11ea-b4ga-73b441d16380"],
    ),
    "json-pointer": (["", "/", "/a~0b/~1/0", "/a b\n"], ["a", "#/a", "/~", "/~2"]),
    "relative-json-pointer": (["0", "1/a", "10#"], ["", "/a", "01", "-1", "0##"]),
    "regex": (
        ["", r"^(?=.*\d)(?:[a-z_-]+|\.){10,20}?$", r"[^\]]\b"],
        ["(", "a)", "[z-a]", "[a", "*", "a{3,2}", "a{20,10}", "a\\", r"\q"],
    ),
}


def check_date(text):
    assert dt.date.fromisoformat(text).isoformat() == text


def check_ipv6(text):
    assert ipaddress.IPv6Address(text).scope_id is None


def check_uuid(text):
    assert str(uuid.UUID(text)) == text.lower()


def check_hostname(text):
    assert len(text.encode("idna")) <= 253


def check_email(text):
    local, domain = text.split("@")
    assert len(local) <= 64
    assert len(text) <= 254
    check_hostname(domain)


# Independent readers, which raise for a string that is not of the format.
READERS = {
    "date": check_date,
    "date-time": lambda text: dt.datetime.fromisoformat(text.upper().replace("T23:59:60", "T23:59:59")),
    "email": check_email,
    "hostname": check_hostname,
    "ipv4": ipaddress.IPv4Address,
    "ipv6": check_ipv6,
    "regex": re.compile,
    "uri": urlsplit,
    "uuid": check_uuid,
}


@pytest.mark.parametrize(
    ("name", "text", "valid"),
    [(name, text, side == 0) for name, sides in CASES.items() for side, texts in enumerate(sides) for text in texts],
)
def test_a_format_follows_its_rfc(name, text, valid):
    assert from_node(format_language(name)).matches(text) == valid


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", READERS)
def test_an_independent_reader_accepts_every_string(name):
    grammar, chance = from_node(format_language(name)), random.Random(name)
    for length in range(0, 300, 3):
        READERS[name](walk(grammar, chance, length))


@pytest.mark.parametrize("name", sorted(EXACT_FORMATS))
@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(), at=st.integers(0, 40), cut=st.integers(0, 2), insert=st.text("0123459af:.-", max_size=2))
def test_an_exact_format_refuses_only_what_its_reader_refuses(name, seed, at, cut, insert):
    grammar = from_node(format_language(name))
    text = walk(grammar, random.Random(seed), 50)
    at %= len(text)
    text = text[:at] + insert + text[at + cut :]
    try:
        READERS[name](text)
    except (ValueError, AssertionError):
        assert not grammar.matches(text)
    else:
        assert grammar.matches(text)


def test_every_year_has_its_leap_day_or_not():
    grammar = from_node(format_language("date"))
    leap_years = [year for year in range(10000) if grammar.matches(f"{year:04}-02-29")]
    assert leap_years == [year for year in range(1, 10000) if dt.date(year, 3, 1).timetuple().tm_yday == 61]


@pytest.mark.parametrize("name", CASES)
def test_a_language_is_plain_and_small(name):
    language = format_language(name)
    assert not any(isinstance(node, Intersection | Difference) for node in nodes_of(language))
    assert len(determinise(language).edges) < (2000 if name == "regex" else 500)


def test_an_unknown_format_has_no_language():
    assert format_language("int32") is None
