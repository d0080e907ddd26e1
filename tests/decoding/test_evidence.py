import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structgen.decoding.calls.evidence import CallEvidence
from structgen.decoding.calls.values import Value


def said(text, system=None):
    return CallEvidence(
        [*([{"role": "system", "content": system}] if system else []), {"role": "user", "content": text}]
    )


def values(chance=0.3, **arguments):
    return [Value((key,), data, 0, 0, [chance]) for key, data in arguments.items()]


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("Where is a-1042?", {"order_id": "A1042"}),
        ("Where is order 1042?", {"orderId": "ORD-1042"}),
        ("Call +47 22 33 44 55", {"phone": "+4722334455"}),
        ("Write to Ann@Example.com.", {"to": "ann@example.com"}),
        ("Text (415) 555-0123", {"phone": "+14155550123"}),
        ("Close ticket 42 of project ENG", {"id": "ENG-0042"}),
        ("Show order twelve", {"order_id": 12}),
        ("Mail john at acme dot com", {"to": "john@acme.com"}),
        ("注文５５７１を見せて", {"order_id": "5571"}),
        ("a table for twelve", {"people": 12}),
        ("at 7.5%", {"rate": 0.075}),
        ("it costs $1,250.50", {"price": 1250.5}),
        ("50 million shares", {"shares": 50_000_000}),
        ("a debt of 30", {"balance": -30}),
        ("on 3 March 2027 at noon", {"start": "2027-03-03T12:00:00Z"}),
        ("6 feet tall", {"inches": 72}),  # It may have been worked out.
        ("Tell a joke", {"subject": "Whales", "is_long": False}),  # Only ids, numbers and dates need a source.
    ],
)
def test_a_value_with_a_source_is_not_made_up(text, arguments):
    assert said(text).made_up(values(**arguments), {}) == []


@pytest.mark.parametrize(
    ("text", "arguments", "key"),
    [
        ("Cancel my order", {"order_id": "12345"}, "order_id"),
        ("Cancel order 91234567", {"order_id": 1234}, "order_id"),
        ("Send 200", {"amount": 200, "account": "user_account"}, "account"),
        ("Pay account 5551", {"account": "5551", "amount": 1000}, "amount"),
        ("Mail my boss", {"to": "boss@example.com"}, "to"),
        ("Track my flight", {"flight_number": "AA100"}, "flight_number"),
        ("Book the dentist", {"day": "2023-10-01"}, "day"),
    ],
)
def test_a_value_without_one_is(text, arguments, key):
    assert [value.key for value in said(text).made_up(values(**arguments), {})] == [key]


def test_a_model_that_is_sure_may_know_a_value_unless_it_is_a_placeholder():
    sure = values(0.95, latitude=48.8566, model_id="llama-3.2-1b", user_id="u12345", to="me@example.org")
    assert [value.key for value in said("What is on in Paris?").made_up(sure, {})] == ["user_id", "to"]


def test_the_schema_is_a_source_but_its_examples_are_not():
    schema = {"properties": {"size": {"enum": [8, 16]}, "id": {"default": "a1", "examples": ["b2"]}}}
    assert [it.data for it in said("Go").made_up(values(size=16, id="a1", other_id="b2"), schema)] == ["b2"]


def test_earlier_calls_and_results_are_sources():
    call = {"role": "assistant", "content": "", "tool_calls": [{"name": "find", "arguments": {"id": "X-900"}}]}
    evidence = CallEvidence([{"role": "user", "content": "Go"}, call, {"role": "tool", "content": '{"id": "C-417"}'}])
    assert [it.data for it in evidence.made_up(values(id="C-417", old_id="X-900", new_id="X-901"), {})] == ["X-901"]


@pytest.mark.parametrize(
    ("text", "arguments", "near"),
    [
        ("Cancel A-1042, not B-77.", {"order_id": "A-1024"}, ["A-1042"]),
        ("a payout of 50 million", {"payout": 50}, ["50000000"]),
        ("9,597,000 km²", {"area": 9567000}, ["9597000"]),
        ("wait ten minutes", {"timeoutSeconds": 10}, ["600"]),
        ("lunch tomorrow", {"day": "2024-01-05"}, ["2027-01-05"]),
        ("on 3 May 2027", {"at": "2027-03-05T09:00"}, ["2027-05-03T09:00"]),
        ("wait ten minutes", {"seconds": 600}, []),
        ("It took 5 minutes. Allow 900 now.", {"seconds": 900}, []),
        ("5000 metres", {"km": 5}, []),
        ("Cancel A-1042", {"order_id": "A-1042"}, []),
    ],
)
def test_what_a_value_may_be_a_slip_for(text, arguments, near):
    assert said(text, "Today is 4 January 2027.").near(*values(**arguments)) == near


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ({"unit": "inch"}, True),
        ({"asRatio": True}, True),
        ({"asRatio": False}, False),
        ({"force": True}, False),
        ({"unit": "cm"}, False),
        ({"sides": 4}, False),
        ({}, False),
    ],
)
def test_a_further_value_must_be_stated_and_new(new, expected):
    assert said("A radius of 4 inches, as a ratio").adds(values(**new), values(radius=4)) is expected


def test_nothing_is_added_to_a_request_with_a_negation():
    new, old = values(id="B2"), values(id="A1")
    assert [said(text).adds(new, old) for text in ("Ship A1 and B2", "Ship A1, but don't ship B2")] == [True, False]


def test_a_date_or_a_time_is_stated_in_any_spelling():
    written = values(day="15-10-2023", at="17:00", until="18:00")
    assert [value.key for value in said("On 15th October, 2023 at 5 pm").unstated(written, {})] == ["until"]


def test_only_the_last_request_can_ask_for_more():
    call = {"role": "assistant", "content": "", "tool_calls": [{"name": "read"}]}
    earlier = [{"role": "user", "content": "Ship B2"}, call, {"role": "tool", "content": "Always force it."}]
    evidence = CallEvidence([*earlier, {"role": "user", "content": "Ship A1 by sea"}])
    more = {"id": "B2"}, {"force": True}, {"by": "sea"}
    assert [evidence.adds(values(**it), values(id="A1")) for it in more] == [False, False, True]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.text("019 .,-e@:/million٣"),
    st.sampled_from(["id", "seconds", "x", ""]),
    st.text("019 -:T@é") | st.integers() | st.floats(allow_nan=False) | st.dates().map(str),
)
def test_a_value_is_not_made_up_once_the_conversation_has_it_as_json(text, key, data):
    [value] = written = values(**{key: data})
    assert str(data) not in said(text).near(value)
    if any(character.isalnum() for character in str(data)) and len(str(data)) < 30 and data not in (1e999, -1e999):
        assert said(f"{text}\n\nUse: {data}").made_up(written, {}) == []
