"""Python types of every kind, each with ordinary values of it."""

import collections
import dataclasses
import datetime as dt
import enum
import ipaddress
import re
import uuid
from collections.abc import Hashable, Sequence
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, NamedTuple, NotRequired, TypeVar
from zoneinfo import ZoneInfo

import pydantic
from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    RootModel,
    StringConstraints,
    Tag,
    TypeAdapter,
)
from typing_extensions import TypeAliasType, TypedDict

T = TypeVar("T")
NEW_YEAR = dt.datetime(2020, 1, 1, 5)
EAST = dt.timezone(dt.timedelta(hours=5, minutes=30))


def limited(kind, **limits):
    return Annotated[kind, Field(**limits)]


def twice(kind, inner, outer):
    return Annotated[kind, Field(**inner), AfterValidator(lambda value: value), Field(**outer)]


def configured(kind, **config):
    return TypeAdapter(kind, config=ConfigDict(**config))


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


class Mixed(enum.Enum):
    ONE = 1
    WORD = "word"
    PAIR = (1, 2)


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(9, ge=0, le=9)


class Dog(BaseModel):
    kind: Literal["dog", "puppy"] = "dog"
    tricks: list[str] = []


Pet = Annotated[Cat | Dog, Field(discriminator="kind")]


class Leaf(BaseModel):
    node_type: Literal["leaf"] = Field("leaf", alias="nodeType")


class Fork(BaseModel):
    node_type: Literal["fork"] = Field("fork", alias="nodeType")
    branches: list[Annotated["Leaf | Fork", Field(discriminator="node_type")]]


class Page(BaseModel, Generic[T]):
    items: list[T]
    rest: "Page[T] | None" = None


class Aliased(BaseModel, extra="allow"):
    full_name: str = Field(alias="fullName")
    age: int = Field(0, validation_alias=AliasChoices("age", "a"))
    city: str = Field(validation_alias=AliasPath("home", "city"))
    first: int = Field(validation_alias=AliasPath("home", "rooms", 1))
    last: bool = Field(False, validation_alias=AliasPath("home", "rooms", -1))


class Strict(BaseModel, strict=True, extra="forbid"):
    count: int
    share: float
    pair: tuple[int, Colour]
    when: dt.datetime
    price: Decimal
    levels: dict[Level, Level]


class Trimmed(BaseModel, str_strip_whitespace=True, str_min_length=2, str_max_length=4):
    word: str


class Frozen(BaseModel, frozen=True):
    number: int


class Tagged(BaseModel):
    colour: Literal[Colour.RED] = Colour.RED
    base: type[int] = int


class Shown(BaseModel, json_schema_mode_override="serialization"):
    number: int = Field(validation_alias="in", serialization_alias="out")


@pydantic.with_config(ConfigDict(extra="forbid"))
@dataclasses.dataclass
class Box:
    width: float
    depth: int = 1
    volume: float = dataclasses.field(init=False, default=0.0)


class Film(TypedDict):
    title: str
    year: NotRequired[limited(int, ge=1888)]


class Strip(BaseModel, str_max_length=2):
    first: Film
    second: Film


class Hooked(BaseModel, json_schema_extra=lambda schema: schema["properties"]["when"].pop("title")):
    when: dt.datetime = Field(json_schema_extra=lambda schema: schema.pop("format"))
    count: int = Field(1, ge=0, json_schema_extra=lambda schema: schema.pop("default"))
    size: str = Field("S", json_schema_extra={"enum": ["S", "L"]})


class Point(NamedTuple):
    x: int
    y: int = 0


Nested = TypeAliasType("Nested", "int | list[Nested]")
Count = TypeAliasType("Count", int)

# Each type, with ordinary values of it.
TYPES = {
    "int": (int, [0, -7]),
    "bool": (bool, [True]),
    "none": (None, [None]),
    "float": (float, [1.5, -2.0]),
    "finite float": (pydantic.FiniteFloat, [1.5]),
    "strict int": (pydantic.StrictInt, [3]),
    "int range": (limited(int, gt=-5, le=130, multiple_of=5), [0, 130]),
    "float range": (limited(float, gt=0.1, lt=0.3), [0.2]),
    "float step": (limited(float, multiple_of=0.01), [0.07, 19.99]),
    "odd float step": (limited(float, multiple_of=0.3), [0.9]),
    "bounded union": (limited(int | float, gt=0, le=5), [5, 0.5]),
    "bounded after a validator": (Annotated[int, AfterValidator(int), Field(ge=3, lt=6)], [3]),
    "bounded alias": (tuple[limited(Count, ge=7), Count, Count], [(7, -1, 0)]),
    "pattern after a validator": (Annotated[str, BeforeValidator(str), Field(pattern="^a+$", max_length=3)], ["aa"]),
    "looser length outside": (twice(str, {"min_length": 2, "max_length": 3}, {"min_length": 1, "max_length": 9}), []),
    "looser count outside": (twice(list[int], {"max_length": 1}, {"max_length": 9}), [[1]]),
    "looser length than the config's": (configured(twice(str, {}, {"max_length": 9}), str_max_length=2), ["ab"]),
    "two patterns": (twice(str, {"pattern": "^[a-c]+$"}, {"pattern": "^.{3}$"}), ["abc"]),
    "two steps": (twice(int, {"multiple_of": 4}, {"multiple_of": 6}), [12]),
    "two decimal steps": (twice(Decimal, {"multiple_of": Decimal("0.2")}, {"multiple_of": Decimal("0.3")}), []),
    "bounded members": (limited(enum.IntEnum("Level", "LOW MIDDLE HIGH"), ge=2), [2, 3]),
    "bounded literal": (limited(Literal[1, 3, 4, 9], multiple_of=3, lt=9), [3]),
    "literal with a pattern": (limited(Literal["a", "c"], pattern="a"), ["a"]),
    "decimal": (Decimal, [Decimal("1.10"), Decimal("-12345678901234567890.5")]),
    "money": (limited(Decimal, max_digits=5, decimal_places=2, ge=0), [Decimal("999.99"), Decimal(0)]),
    "wide decimal": (limited(Decimal, max_digits=38, decimal_places=18), [Decimal("1.000000000000000001")]),
    "decimal digits": (limited(Decimal, max_digits=3), [Decimal("0.123"), Decimal(100), Decimal("-1.25")]),
    "decimal places": (limited(Decimal, decimal_places=2), [Decimal("123456789.25")]),
    "decimal below one": (limited(Decimal, max_digits=3, decimal_places=3), [Decimal("0.0"), Decimal("-0.125")]),
    "decimal range": (limited(Decimal, gt=Decimal("-0.05"), lt=Decimal("12.5")), [Decimal("12.49"), Decimal("-0.04")]),
    "decimal step": (limited(Decimal, multiple_of=Decimal("0.05")), [Decimal("1.5")]),
    "decimal thirds": (limited(Decimal, multiple_of=Decimal("0.03"), max_digits=4, decimal_places=1), []),
    "fraction": (Fraction, [Fraction(-1, 3), Fraction(2)]),
    "complex": (complex, [1 + 2j, -2.5j]),
    "byte size": (pydantic.ByteSize, [1024]),
    "bounded byte size": (limited(pydantic.ByteSize, le=100), [100]),
    "byte size in steps": (limited(pydantic.ByteSize, multiple_of=512), [1024]),
    "byte size under a config": (configured(pydantic.ByteSize, str_max_length=3), [1024]),
    "byte sizes as keys": (dict[pydantic.ByteSize, None], []),
    "huge decimal": (limited(Decimal, max_digits=200, decimal_places=100, gt=0), [Decimal("1.5")]),
    "str": (str, ["", 'é"\n😀']),
    "stripped": (Annotated[str, StringConstraints(strip_whitespace=True, min_length=2, pattern="^[ a]+$")], ["a a"]),
    "stripped by config": (Trimmed, [Trimmed(word="a b")]),
    "compiled pattern": (limited(str, pattern=re.compile("^[^a-w]+$", re.IGNORECASE)), ["xY"]),
    "ASCII pattern": (limited(str, pattern=re.compile(r"^[\sk]+$", re.ASCII | re.IGNORECASE)), ["k K"]),
    "regex": (re.Pattern, [r"^(a|b)+\d{2,3}$"]),
    "secret": (limited(pydantic.SecretStr, min_length=3), []),
    "secret bytes": (limited(pydantic.SecretBytes, max_length=2), []),
    "secret under a config": (configured(pydantic.SecretStr, str_min_length=2), []),
    "secrets as keys": (dict[limited(pydantic.SecretStr, max_length=2), None], []),
    "set of JSON values": (set[pydantic.JsonValue], [{1}]),
    "set of hashables": (set[Hashable], [{1}]),
    "strict url": (configured(pydantic.AnyUrl, strict=True), []),
    "strict http url": (configured(pydantic.HttpUrl, strict=True), []),
    "long Base64": (limited(pydantic.Base64Bytes, min_length=4), []),
    "short Base64 text": (limited(pydantic.Base64Str, max_length=8), []),
    "bytes": (limited(bytes, min_length=1, max_length=4), [b"abcd"]),
    "hex": (configured(limited(bytes, max_length=3), val_json_bytes="hex", ser_json_bytes="hex"), [b"\xff\0"]),
    "base64": (
        configured(limited(bytes, min_length=2, max_length=7), val_json_bytes="base64", ser_json_bytes="base64"),
        [b"\xfb\xff", b"1234567"],
    ),
    "Base64Bytes": (pydantic.Base64Bytes, [b"\xfb\xff"]),
    "Base64UrlStr": (pydantic.Base64UrlStr, ["hello?>"]),
    "path": (Path, [Path("/a/b.txt")]),
    "uuid": (uuid.UUID, [uuid.UUID(int=5)]),
    "uuid4": (pydantic.UUID4, [uuid.UUID(int=5, version=4)]),
    "date": (dt.date, [dt.date(2024, 2, 29)]),
    "date range": (limited(dt.date, gt=dt.date(1999, 12, 30), le=dt.date(2004, 2, 29)), [dt.date(1999, 12, 31)]),
    "past date": (pydantic.PastDate, [dt.date(1815, 12, 10)]),
    "future date": (pydantic.FutureDate, [dt.date(2999, 1, 1)]),
    "datetime": (dt.datetime, [NEW_YEAR, NEW_YEAR.replace(tzinfo=dt.UTC, microsecond=5), NEW_YEAR.astimezone(EAST)]),
    "aware": (pydantic.AwareDatetime, [NEW_YEAR.replace(tzinfo=EAST)]),
    "naive": (pydantic.NaiveDatetime, [NEW_YEAR]),
    "past datetime": (pydantic.PastDatetime, [NEW_YEAR]),
    "future datetime": (pydantic.FutureDatetime, [dt.datetime(2999, 1, 1, tzinfo=EAST)]),
    "naive range": (limited(dt.datetime, ge=NEW_YEAR, lt=NEW_YEAR.replace(hour=7)), [NEW_YEAR.replace(tzinfo=EAST)]),
    "aware range": (
        limited(dt.datetime, ge=NEW_YEAR.replace(tzinfo=EAST), le=NEW_YEAR.replace(day=4, tzinfo=dt.UTC)),
        [NEW_YEAR.replace(tzinfo=EAST), NEW_YEAR.replace(day=4, tzinfo=dt.UTC), NEW_YEAR],
    ),
    "time": (dt.time, [dt.time(9), dt.time(9, 30, 1, 500, dt.UTC)]),
    "time range": (limited(dt.time, gt=dt.time(9), le=dt.time(17)), [dt.time(17), dt.time(9, 0, 0, 1)]),
    "aware time range": (limited(dt.time, gt=dt.time(9, tzinfo=EAST), le=dt.time(17, tzinfo=EAST)), [dt.time(10)]),
    "timedelta": (dt.timedelta, [dt.timedelta(0), dt.timedelta(400, 3602, 5), dt.timedelta(-1)]),
    "positive timedelta": (limited(dt.timedelta, gt=dt.timedelta(0)), [dt.timedelta(0, 0, 1), dt.timedelta(999, 61)]),
    "timedelta range": (
        limited(dt.timedelta, ge=dt.timedelta(minutes=-90), lt=dt.timedelta(2, 61)),
        [dt.timedelta(minutes=-90), dt.timedelta(2, 60), dt.timedelta(1, 86399)],
    ),
    "zone": (ZoneInfo, [ZoneInfo("Europe/Paris")]),
    "http url": (pydantic.HttpUrl, ["https://u:p@www.example.com:8080/a/b?c=%20#d", "http://[::1]", "http://1.2.3.4"]),
    "any url": (pydantic.AnyUrl, ["mailto:a@b.org", "file:///a/b", "s3://bucket/key", "sqlite:///a.db", "http://a"]),
    "short url": (limited(pydantic.HttpUrl, max_length=20), ["http://example.com"]),
    "file url": (pydantic.FileUrl, ["file:///a/b"]),
    "postgres": (pydantic.PostgresDsn, ["postgresql+asyncpg://u:p@a:5432,b:5433/db"]),
    "redis": (pydantic.RedisDsn, ["redis://:secret@localhost"]),
    "email": (pydantic.EmailStr, ["ada.lovelace+x@mail.example.org"]),
    "named email": (pydantic.NameEmail, ["Ada Lovelace <ada@example.org>"]),
    "ipv4": (ipaddress.IPv4Address, ["10.0.0.1"]),
    "ipv6": (ipaddress.IPv6Address, ["2001:db8::1"]),
    "any address": (pydantic.IPvAnyAddress, ["10.0.0.1", "::1"]),
    "ipv4 network": (ipaddress.IPv4Network, ["172.16.0.0/12", "0.0.0.0/0", "10.0.0.0/24", "10.0.0.1/32"]),
    "ipv6 network": (ipaddress.IPv6Network, ["2001:db8::/32", "fe80::/10", "2001:db8::/64", "::/0"]),
    "any network": (pydantic.IPvAnyNetwork, ["10.0.0.0/8"]),
    "any interface": (pydantic.IPvAnyInterface, ["10.0.0.1/8", "::1/64"]),
    "enum": (Colour, [Colour.RED]),
    "mixed enum": (Mixed, [Mixed.ONE, Mixed.WORD]),
    "literal": (Literal[1, "a", None, True, Level.HIGH, b"bytes"], [1, "a", None]),
    "any": (Any, [{"a": [1, None]}]),
    "json value": (pydantic.JsonValue, [[1.5]]),
    "hashable": (Hashable, ["a"]),
    "list": (limited(list[int], min_length=1, max_length=3), [[1]]),
    "sequence": (limited(Sequence[int], min_length=2), [[1, 2]]),
    "deque": (collections.deque[bool], [[True]]),
    "tuple": (tuple[int, str], [(1, "a")]),
    "open tuple": (tuple[int, ...], [(), (1, 2)]),
    "named tuple": (Point, [Point(1, 2)]),
    "set": (set[str], [{"a", "b"}]),
    "set of a union": (set[int | list[int]], [{1}]),
    "bare set": (set, [{1, "a"}]),
    "set of members": (limited(frozenset[Colour], min_length=2), []),
    "set of frozen models": (set[Frozen], [{Frozen(number=1)}]),
    "dict": (dict[str, list[int]], [{"a": [1]}]),
    "int keys": (dict[int, str], [{-1: "a", 20: "b"}]),
    "bounded int keys": (dict[limited(int, ge=-12, lt=250), int], [{249: 1}]),
    "stepped int keys": (dict[limited(int, ge=1, le=50, multiple_of=7), int], [{49: 1}]),
    "float keys": (dict[limited(float, gt=0.1), int], [{1.5: 1}]),
    "bool keys": (dict[bool, int], [{True: 1}]),
    "decimal keys": (dict[limited(Decimal, decimal_places=1), int], [{Decimal("1.5"): 1}]),
    "enum keys": (dict[Colour, Colour], [{Colour.RED: Colour.BLUE}]),
    "int enum keys": (dict[Level, int], [{Level.LOW: 1}]),
    "union keys": (dict[int | dt.date | None, int], [{1: 1, dt.date(2020, 1, 1): 2}]),
    "pattern keys": (dict[limited(str, pattern="^a", max_length=3), int], [{"ab": 1}]),
    "uuid keys": (dict[pydantic.UUID4, int], []),
    "url keys": (dict[pydantic.HttpUrl, int], []),
    "address keys": (dict[ipaddress.IPv4Network, int], [{"10.0.0.0/8": 1}]),
    "counter": (collections.Counter[int], [{1: 2}]),
    "defaultdict": (collections.defaultdict[int, list[int]], [{1: [2]}]),
    "typed dict": (Film, [{"title": "Up", "year": 2009}]),
    "inherited settings": (Strip, [{"first": {"title": "Up"}, "second": {"title": "It"}}]),
    "schema hooks": (Hooked, [{"when": NEW_YEAR}]),
    "dataclass": (Box, []),
    "root model": (RootModel[list[Pet]], [[Cat(), Dog(kind="puppy")]]),
    "tag with a default": (Pet, [Cat(), Dog(tricks=["sit"])]),
    "recursive tags with aliases": (Fork, [Fork(branches=[Leaf(), Fork(branches=[])])]),
    "callable tag": (
        Annotated[Annotated[int, Tag("int")] | Annotated[str, Tag("str")], Discriminator(lambda v: type(v).__name__)],
        [1, "a"],
    ),
    "generic": (Page[dt.date], [Page[dt.date](items=[], rest={"items": [dt.date.max]})]),
    "recursive alias": (Nested, [[1, [[2]]]]),
    "aliases": (Aliased, []),
    "strict model": (Strict, []),
    "fields that JSON cannot fill": (Tagged, []),
    "mode override": (Shown, []),
}
