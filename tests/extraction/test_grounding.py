"""A record that a server has written is held to its text afterwards."""

import json
import threading
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, create_model

from structgen import Free, Grammar, Sampling
from structgen.errors import NoSpanError, UnsupportedError
from tests.backends.openai.conftest import no_waiting, remote, serve  # noqa: F401
from tests.backends.openai.fake_server import Fails, Says

TEXT = "ACME TOOLS (M) SDN BHD\n12 LONG MEADOW ROAD\nUPPER TOWN\n4 May 2021\nHammer 12.50\nNails 3.00\nTotal 15.50"


class Line(BaseModel):
    item: str
    price: float | None = None


class Cash(BaseModel):
    kind: Literal["cash"]
    given: float


@pytest.fixture
def extract(remote):  # noqa: F811
    def run(annotation, written, default=..., text=TEXT):
        model, _ = remote(json.dumps({"x": written}), send="prompt")
        record = model.extract(text, create_model("Record", x=(annotation, default)))
        return json.loads(record.text), {pointer: text[slice(*span)] for pointer, span in record.spans.items()}

    return run


@pytest.mark.parametrize(
    ("annotation", "written", "value", "words"),
    [
        (str, "Hammer", "Hammer", "Hammer"),
        (str, "Acme Tools (M)", "ACME TOOLS (M)", "ACME TOOLS (M)"),
        (str, "12 Long Meadow Road, Upper Town", "12 LONG MEADOW ROAD UPPER TOWN", "12 LONG MEADOW ROAD\nUPPER TOWN"),
        (str, "12 LONG MEADOWS ROAD UPPER", "12 LONG MEADOW ROAD UPPER", "12 LONG MEADOW ROAD\nUPPER"),
        (date, "2021-05-04", "2021-05-04", "4 May 2021"),
        (float, 15.500000000000002, 15.5, "15.50"),
        (Decimal, "15.500", "15.5", "15.50"),
        (int, 3.0, 3, "3.00"),
    ],
)
def test_a_value_that_the_text_has_is_spelled_as_it_is_there(extract, annotation, written, value, words):
    assert extract(annotation, written) == ({"x": value}, {"/x": words})


@pytest.mark.parametrize(
    ("annotation", "written"),
    [
        (str, "Screwdriver"),
        (str, "Ham"),
        (str, "13 LONG MEADOW ROAD UPPER TOWN"),
        (str, ""),
        (str, "1e999999999"),
        (date, "2021-05-05"),
        (float, 15),
        (float, 1),
        (Line, {"item": "Saw", "price": 12.5}),
        (Cash | Line, {"kind": "cash", "given": 20}),
    ],
)
def test_a_value_that_the_text_lacks_is_dropped_or_else_is_an_error(extract, annotation, written):
    assert extract(annotation | None, written) == ({"x": None}, {})
    assert extract(annotation, written, default=None) == ({}, {})
    with pytest.raises(NoSpanError, match="/x"):
        extract(annotation, written)


@pytest.mark.parametrize(
    ("text", "annotation", "written", "value"),
    [
        ("It is in C++ and C.", str, "c++", "C++"),
        ("By ACME INC. in May", str, "Acme Inc.", "ACME INC."),
        ("By Müller & Söhne", str, "Muller & Sohne", "Müller & Söhne"),
        ("Total RM 12.50", str, "$12.50", "12.50"),
        ("She has a type A- too", str, "A+", None),
        ("It was 5 outside", str, "-5", None),
        ("On 4 May 2021 at 14:30", datetime, "2021-05-04T14:30:00Z", "2021-05-04T14:30:00"),
        ("On 4 May 2021 at 14:30", datetime, "2021-05-04 14:30", "2021-05-04T14:30:00"),
        ("On 4 May 2021 at 14:30", datetime, "2021-05-04T15:30:00Z", None),
        ("It starts at 2:30 pm", time, "14:30:00.000Z", "14:30:00"),
        ("It took 90 minutes", timedelta, "PT90M", "PT1H30M"),
        ("Nails 3", tuple[str | None, int], ["Saw", 3], [None, 3]),
        ("Nails 3", list[tuple[str, int]], [["Saw", 3], ["Nails", 3]], [["Nails", 3]]),
    ],
)
def test_a_value_keeps_its_meaning_or_goes(extract, text, annotation, written, value):
    assert extract(annotation | None, written, text=text)[0] == {"x": value}


def test_a_value_never_moves_to_another_place_in_a_tuple(remote):  # noqa: F811
    schema = {"type": "array", "prefixItems": [{"type": "string"}] * 2, "items": False}
    assert remote('["Saw", "Nails"]', send="prompt")[0].extract(TEXT, schema).value == []


def test_a_list_loses_what_was_made_up_and_what_the_text_has_less_often(extract):
    written = [{"price": 12.5, "item": "hammer"}, {"item": "Saw", "price": 3}, {"item": "Nails", "price": 4}]
    assert extract(list[Line], written)[0] == {
        "x": [{"item": "Hammer", "price": 12.5}, {"item": "Nails", "price": None}]
    }
    assert extract(list[str], ["Saw", "Nails", "Nails"])[0] == {"x": ["Nails"]}
    assert extract(list[str], ["Saw"])[0] == {"x": []}
    with pytest.raises(NoSpanError):
        extract(Annotated[list[str], Field(min_length=1)], ["Saw"])


@pytest.mark.parametrize(
    ("annotation", "written"),
    [(Annotated[str, Free], "Café"), (Annotated[float, Free], 1e-7), (Literal["shop", "bank"], "shop"), (bool, True)],
)
def test_labels_and_free_fields_need_no_span(extract, annotation, written):
    assert extract(annotation, written)[0] == {"x": written}


def test_a_server_that_takes_a_grammar_gets_only_the_texts_own_values(remote):  # noqa: F811
    model, server = remote('{"item": "Nails"}', kind="llama.cpp")
    model.extract(TEXT, Line)
    grammar = Grammar.from_gbnf(server.seen[0]["grammar"])
    assert [grammar.matches(f'{{"item": "{item}"}}') for item in ("Nails", "Saw")] == [True, False]


@pytest.mark.parametrize(("kind", "gap"), [("llama.cpp", " "), ("ollama", "\n ")])
def test_a_list_that_goes_round_in_a_loop_is_ended_and_flagged(remote, kind, gap):  # noqa: F811
    items = f'{{"item": "Hammer"}},{gap}{{"item": "Nails"}},{gap}' * 20
    model, _ = remote(Says(f"[{items}", then=lambda handler: handler.wait_for_hang_up()), kind=kind)
    record = model.extract(TEXT, list[Line])
    assert (record.value, record.finish_reason) == ([Line(item="Hammer"), Line(item="Nails")], "length")


def test_lines_that_the_text_itself_repeats_are_no_loop(remote):  # noqa: F811
    class Priced(Line):
        currency: str

    lines = [{"item": item, "price": 3, "currency": "EUR"} for item in ["Beer"] * 9 + ["Wine"]]
    text = "item, price in EUR\n" + "".join(f"{line['item']} 3.00\n" for line in lines)
    record = remote(json.dumps(lines), send="prompt")[0].extract(text, list[Priced])
    assert ([line.item for line in record.value], record.finish_reason) == (["Beer"] * 9 + ["Wine"], "stop")


def test_the_passages_of_several_documents_are_read_side_by_side(remote):  # noqa: F811
    together = threading.Barrier(6, timeout=20)

    def reply(_):
        together.wait()
        return '{"item": "Nails"}'

    texts = ["Nails are here. " * 8 + "\n\n" + "Nails are there. " * 8] * 3
    records = remote(reply, n_parallel=6)[0].extract_many(texts, Line, chunk_tokens=48)
    assert [record.chunks for record in records] == [2] * 3


def test_one_passage_may_lack_what_another_has(remote):  # noqa: F811
    def reply(body):
        return json.dumps({"item": "Hammer" if "Hammer" in body["messages"][-1]["content"] else "Saw", "price": None})

    record = remote(reply)[0].extract("Nothing is here. " * 40 + TEXT, Line, chunk_tokens=64)
    assert (record.value.item, record.chunks > 2) == ("Hammer", True)


def test_confidence_follows_the_servers_log_probabilities_and_is_even_without_any(remote):  # noqa: F811
    reply = '{"item":"Nails","price":null}'
    models = [remote(Says(reply, logprob=logprob))[0] for logprob in (-0.001, -1)]
    models.append(remote(reply, refuses={"logprobs": Fails(403, "You are not allowed to request logprobs")})[0])
    sure, unsure, unknown = (model.extract(TEXT, Line).confidence["/item"] for model in models)
    assert (unsure < unknown < sure < 1, unknown) == (True, pytest.approx(0.5, abs=0.01))


def test_examples_are_shown_to_the_model_and_can_be_learned_once(remote, tmp_path):  # noqa: F811
    model, server = remote('{"item": "Nails", "price": 3}')
    learned = model.learn([(f"Shop\n{item} 2.00", {"item": item, "price": 2}) for item in ("Glue", "Tape")], Line)
    learned.save(tmp_path / "lines.learned")
    assert model.extract("Shop\nNails 3.00", Line, examples=tmp_path / "lines.learned").value == Line(
        item="Nails", price=3
    )
    assert "Glue" in json.dumps(server.seen[-1]["messages"])


def test_an_option_that_the_server_lacks_is_refused_before_any_text(remote):  # noqa: F811
    with pytest.raises(UnsupportedError, match="min_p"):
        remote("")[0].extract_many([], Line, sampling=Sampling(min_p=0.1))
