"""The checks of a call, in every format, on a scripted model whose second wish is nearly as likely as its first."""

import numpy as np
import pytest

from structgen.backends.scripted.context import Script
from structgen.chat.calls import FORMATS
from structgen.tools import Tool
from tests.integration.decoding.test_tools import PAINT, RED, calls_of, streamed, write

TEXT, COUNT = {"type": "string"}, {"type": "integer"}
SHIP = Tool("ship", "", {"properties": {"id": TEXT, "count": COUNT, "by": TEXT}, "required": ["id"]})
formats = pytest.mark.parametrize("name", FORMATS)
parallel_formats = pytest.mark.parametrize("name", [name for name in FORMATS if FORMATS[name].separator is not None])


def torn(gap):
    """A filter that leaves `gap` between the logits of one wish and the next."""

    def closer(row):
        rank = row // 10_000
        for level in np.unique(rank[rank > 0]):
            row[rank == level] += 100 + gap * level - row[rank == level].max()
        return row

    return lambda _, rows: [closer(row.copy()) for row in rows]


@pytest.fixture
def ask(script):
    """Asks with and without a stream, which must agree."""

    def run(prompt, *wishes, name="hermes", gap=2, **options):
        script.wants(*(wish if isinstance(wish, str) else write(*wish, name=name) for wish in wishes))
        script.filter = torn(gap)
        options = {"tools": [SHIP], "tool_format": name, "max_tokens": 400} | options
        result = script.generate(prompt, **options)
        assert calls_of(streamed(script, prompt, **options)[-1].result) == calls_of(result)
        return result

    return run


@pytest.fixture
def aside(monkeypatch):
    """`aside(cue, *wishes)` gives the model other wishes for the turn after any prompt that holds `cue`."""
    usual, cues = Script.rests, {}

    def rests(self, tokens):
        prompt, _, written = b"".join(map(self.tokenizer.spelled, tokens)).rpartition(b"assistant\n")
        for cue, wishes in cues.items():
            if cue.encode() in prompt:
                return [wish.encode()[len(written) :] for wish in wishes if wish.encode().startswith(written)]
        return usual(self, tokens)

    monkeypatch.setattr(Script, "rests", rests)
    return lambda cue, *wishes: cues.update({cue: wishes})


def ship(id, **more):
    return "ship", {"id": id, **more}


@formats
def test_a_slip_in_an_id_is_mended(ask, name):
    result = ask("Ship é A-1042", [ship("A-1024")], [ship("A-1042")], name=name)
    assert calls_of(result) == [ship("A-1042")]
    assert result.tool_calls[0].confidence == pytest.approx(0.12, abs=0.01)


def test_a_model_that_is_sure_keeps_its_number(ask):
    wishes = [ship("A1", count=3)], [ship("A1", count=3000)]
    assert calls_of(ask("Ship A1, 3 thousand", *wishes)) == wishes[1]
    assert calls_of(ask("Ship A1, 3 thousand", *wishes, gap=8)) == wishes[0]


@formats
def test_a_made_up_id_is_never_shown(ask, name):
    result = ask("Ship my order", [ship("12345")], name=name)
    assert (result.tool_calls, result.finish_reason) == ((), "stop")


@pytest.mark.parametrize("options", [{"tool_choice": "required"}, {"check_calls": False}, {"output": int}])
def test_where_the_call_must_stand_its_confidence_is_low(ask, options):
    [call] = ask("Ship my order", [ship("12345")], **options).tool_calls
    assert call.confidence == pytest.approx(0.1, abs=0.01)
    assert ask("Ship 12345", [ship("12345")], **options).tool_calls[0].confidence > 0.99


@parallel_formats
def test_a_later_call_with_a_made_up_id_is_left_for_the_next_turn(ask, name):
    result = ask("Ship A1 and the next", [ship("A1"), ship("12345")], name=name)
    assert (calls_of(result), result.finish_reason) == ([ship("A1")], "tool_calls")


@formats
def test_an_optional_argument_is_added_only_if_it_was_given(ask, name):
    wishes = [ship("A1")], [ship("A1", by="sea")]
    assert calls_of(ask("Ship A1 by sea", *wishes, name=name)) == wishes[1]
    assert calls_of(ask("Ship A1", *wishes, name=name)) == wishes[0]


@pytest.mark.parametrize("name", ["hermes", "qwen-xml", "gemma", "mistral"])
def test_a_further_call_is_added_only_if_it_was_asked_for(ask, name):
    wishes = [ship("A1")], [ship("A1"), ship("B2")]
    result = ask("Ship A1 and B2", *wishes, name=name)
    assert (calls_of(result), [round(call.confidence, 1) for call in result.tool_calls]) == (wishes[1], [1, 0.1])
    assert calls_of(ask("Ship A1", *wishes, name=name)) == wishes[0]


@pytest.mark.parametrize(
    ("unasked", "asked", "is_called"),
    [("No Yes", "Yes No", True), ("Yes No", "No Yes", False), ("Yes No", "Yes No", False)],
)
def test_a_doubtful_call_gets_a_second_opinion_less_its_bias(ask, aside, unasked, asked, is_called):
    aside("Request: N/A\nDoes", *unasked.split())
    aside("Request: Ship A1\nDoes", *asked.split())
    result = ask("Ship A1", [ship("A1")], "No.", gap=0.5)
    assert (bool(result.tool_calls), result.text) == ((True, "") if is_called else (False, "No."))
    assert ask("Ship A1", [ship("A1")], "No.", gap=6).tool_calls


@pytest.mark.parametrize("name", ["hermes", "qwen-xml"])
def test_a_tool_that_the_model_names_whatever_is_asked_gives_way(ask, aside, name):
    first, second = [("rest", {})], [("wake", {})]
    options = {"tools": [Tool("rest"), Tool("wake")], "name": name}
    aside("N/A", write(*first, name=name))
    assert calls_of(ask("Go", first, second, **options)) == second
    assert calls_of(ask("Go", first, second, gap=6, **options)) == first
    aside("N/A", write(*second, name=name))
    assert calls_of(ask("Go", first, second, **options)) == first


def test_the_model_is_told_what_to_ask_for_and_does_not_reason_aloud(script, aside):
    tail = "{{ '<think>\\n' if enable_thinking is not false else '<think></think>' }}"
    aside("has not said what id should be", "<think>\nHm.</think>Which?", "<think></think>Which?")
    script.wants("<think>So.</think>\n\n" + write(ship("12345"), name="hermes"))
    result = script.variant(template_tail=tail).generate("Ship it", tools=[SHIP], tool_format="hermes", max_tokens=99)
    assert (result.reasoning, result.text, result.tool_calls) == ("So.", "Which?", ())


@formats
def test_a_guess_at_an_optional_value_is_left_out(ask, name):
    wishes = [ship("A1", by="air")], [ship("A1", by="sea")], [ship("A1")]
    assert calls_of(ask("Ship A1", *wishes, name=name, gap=0.5)) == wishes[2]
    assert calls_of(ask("Ship A1 by air", *wishes, name=name, gap=0.5)) == wishes[0]


def test_a_number_is_added_only_for_an_argument_that_the_request_names(ask):
    wishes = [ship("A1")], [ship("A1", count=5)]
    assert [calls_of(ask(text, *wishes)) for text in ("Ship A1 to dock 5", "Ship A1, count 5")] == [*wishes]


def test_a_model_that_cannot_rewind_reads_the_prompt_once(load_tiny):
    with load_tiny("mamba", n_ctx=2048) as model:
        prompt, tools = "Ship A1. " * 100, [SHIP, Tool("shop", "", SHIP.parameters)]
        result = model.generate(prompt, tools=tools, tool_choice="required", tool_format="hermes", max_tokens=80)
        assert model.activity().decoded_tokens < 2 * result.usage.prompt_tokens


def test_a_long_call_streams_before_it_ends(script):
    script.wants(write(ship("A1", by="a" * 400)))
    chunks = streamed(script, "Ship A1", tools=[SHIP])
    assert sum(len(chunk.tool_calls) for chunk in chunks) > 10


def test_a_call_with_a_value_of_the_models_own_needs_a_wider_margin(ask, aside):
    aside("Does the function", "Yes", "No")
    assert ask("Paint it red", [RED], "No.", gap=1, tools=[PAINT]).tool_calls
    assert ask("Paint it", [RED], "No.", gap=1, tools=[PAINT]).text == "No."
    assert ask("Paint it", [RED], "No.", gap=3, tools=[PAINT]).tool_calls


def test_a_list_gets_the_choices_that_were_asked_for(ask):
    extras = {"type": "array", "items": {"enum": ["Gym", "Free parking", "Pool"]}}
    tools = [Tool("book", "", {"properties": {"with": extras}, "required": ["with"]})]
    gym, pool, both = ([("book", {"with": items})] for items in (["Gym"], ["Pool"], ["Pool", "Free parking"]))
    assert calls_of(ask("A pool, please", gym, pool, tools=tools, gap=1)) == pool
    assert calls_of(ask("A pool and parking", pool, both, tools=tools)) == both
    assert calls_of(ask("A pool, no parking", pool, both, tools=tools)) == pool


def test_a_repeated_call_takes_the_value_that_is_left(ask):
    wishes = [ship("A1"), ship("A1")], [ship("A1"), ship("B2")]
    assert calls_of(ask("Ship A1 and B2", *wishes)) == wishes[1]
    assert calls_of(ask("Ship A1 twice", *wishes)) == wishes[0]


def test_a_call_does_not_take_what_is_meant_for_the_next(ask):
    wishes = [ship("A1"), ship("B2", by="sea")], [ship("A1", by="sea"), ship("B2", by="sea")]
    assert calls_of(ask("Ship A1, and B2 by sea", *wishes, gap=3)) == wishes[0]
