"""The default model, with the tool format that it was trained on, in the library, the agent and the server."""

import json
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, create_model

import structgen
from tests.integration.server.clients import serving
from tests.integration.server.conftest import official_client

WEATHER = {"Oslo": 4, "Lima": 23}
BOTH = "Get the temperature in both Oslo and Lima."


def get_temperature(city: str) -> str:
    """Get the current temperature in a city."""
    return f"{WEATHER[city]} degrees Celsius"


def send_mail(to: str, text: str) -> str:
    """Send an email."""
    raise AssertionError("nobody asked for a mail")


TOOLS = [get_temperature, send_mail]
DEFINITIONS = [structgen.Tool.of(tool).definition for tool in TOOLS]


@pytest.fixture(scope="module")
def default():
    with structgen.Model() as model:
        yield model


@pytest.fixture(scope="module")
def client(default):
    with serving(default) as url, official_client(url) as opened:
        yield opened


def test_it_calls_in_its_own_format_and_answers_from_the_results(default):
    messages = [{"role": "user", "content": BOTH}]
    chunks = list(default.stream(messages, tools=TOOLS, max_tokens=100))
    result = chunks[-1].result
    assert [(call.name, call.arguments) for call in result.tool_calls] == [
        ("get_temperature", {"city": city}) for city in WEATHER
    ]
    assert "".join(chunk.text for chunk in chunks) == ""
    messages.append(result.message)
    messages += [{"role": "tool", "content": get_temperature(**call.arguments)} for call in result.tool_calls]
    prompt = default.detokenize(default.save_state(messages, tools=TOOLS).tokens)
    assert '<tool_call>\n{"name": "get_temperature", "arguments": {"city": "Lima"}}\n</tool_call>' in prompt
    answer = default.generate(messages, tools=TOOLS, max_tokens=60)
    assert (answer.tool_calls, "4" in answer.text, "23" in answer.text) == ((), True, True)


def test_it_answers_a_greeting_without_a_call(default):
    result = default.generate("Hello! How are you?", tools=TOOLS, max_tokens=40)
    assert (result.tool_calls, bool(result.text)) == ((), True)


def test_it_asks_for_an_amount_that_it_was_not_given(default):
    def transfer(account: str, amount: float):
        """Send money to an account."""

    prompt, options = "Send some money to account 55512078", {"tools": [transfer], "max_tokens": 60}
    [call] = default.generate(prompt, check_calls=False, **options).tool_calls
    assert call.confidence < 0.1
    result = default.generate(prompt, **options)
    assert (result.tool_calls, "amount" in result.text) == ((), True)


def test_its_liking_for_the_first_tool_is_corrected(default):
    order = {"properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
    tools = [
        structgen.Tool("get_order", "Look up an order.", order),
        structgen.Tool("cancel_order", "Cancel an order.", order),
    ]
    plain, checked = (
        default.generate("please cancel 99812", tools=tools, check_calls=check, max_tokens=40)
        for check in (False, True)
    )
    assert [plain.tool_calls[0].name, checked.tool_calls[0].name] == ["get_order", "cancel_order"]
    assert checked.usage.cached_tokens > 100


def test_an_agent_finds_its_tool_among_200_and_tells_the_hook_how_sure_it_is(default):
    others = [structgen.Tool(f"open_valve_{number}", "Open a valve.", function=dict) for number in range(199)]
    seen = []
    agent = structgen.Agent(
        default, [*others, get_temperature], approve=lambda call: not seen.append(call), max_tools=3
    )
    run = agent.run("How warm is it in Lima?")
    assert [(call.name, 0.5 < call.confidence <= 1) for call in seen] == [("get_temperature", True)]
    first, second = (step.usage for step in run.steps)
    assert first.prompt_tokens < 400
    assert second.cached_tokens >= first.prompt_tokens


class Reading(BaseModel):
    city: str
    celsius: int


def test_an_agent_calls_once_and_gives_a_typed_answer(default):
    run = structgen.Agent(default, TOOLS, output=Reading, max_steps=4).run("What is the temperature in Lima?")
    assert [call.content for call in run.calls] == ["23 degrees Celsius"]
    assert (run.value, run.finish_reason) == (Reading(city="Lima", celsius=23), "stop")


def test_chat_completions_call_and_answer(client):
    messages = [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": BOTH}]
    fields = {"model": "m", "tools": DEFINITIONS, "temperature": 0, "max_tokens": 100}
    with client.chat.completions.stream(messages=messages, **fields) as stream:
        message = stream.get_final_completion().choices[0].message
    cities = {call.id: json.loads(call.function.arguments)["city"] for call in message.tool_calls}
    assert list(cities.values()) == list(WEATHER)
    messages += [
        message,
        *({"role": "tool", "tool_call_id": id, "content": get_temperature(cities[id])} for id in cities),
    ]
    reply = client.chat.completions.create(messages=messages, **fields)
    assert (reply.choices[0].finish_reason, "23" in reply.choices[0].message.content) == ("stop", True)
    assert reply.usage.prompt_tokens_details.cached_tokens > reply.usage.prompt_tokens / 2


def test_responses_call_and_answer(client):
    items = [{"role": "developer", "content": "Use Celsius."}, {"role": "user", "content": "How warm is Lima now?"}]
    tools = [{"type": "function", **tool["function"]} for tool in DEFINITIONS]
    fields = {"model": "m", "tools": tools, "instructions": "Be brief.", "temperature": 0, "max_output_tokens": 100}
    (call,) = client.responses.create(input=items, **fields).output
    result = {"type": "function_call_output", "call_id": call.call_id}
    items += [call, result | {"output": get_temperature(**json.loads(call.arguments))}]
    assert "23" in client.responses.create(input=items, **fields).output_text


@pytest.mark.parametrize(
    ("question", "output", "answer"),
    [
        ("What is 2 + 2?", int, 4),
        ("How many months are in a year?", {"type": "integer", "maximum": 100}, 12),
        ("Tom has 6 apples. How many apples has Tom?", int | None, 6),
        ("The balance is -12.25. What is the balance?", float, -12.25),
        ("How many hours are in a day?", float, 24),
        ("What is the capital of Japan?", str, "Tokyo"),
    ],
)
def test_a_bare_value_is_the_models_answer_and_no_guess(default, question, output, answer):
    chunks = list(default.stream(question, output, logprobs=2))
    result = chunks[-1].result
    assert (result.value, result.finish_reason) == (answer, "stop")
    assert "".join(chunk.text for chunk in chunks) == result.text == result.text.strip()
    assert b"".join(entry.piece for entry in result.logprobs).decode() == result.text
    assert all(entry.top[0].piece == entry.piece for entry in result.logprobs if not entry.forced)
    assert result.usage.prompt_tokens == default.count_tokens(question, output)


def test_a_bare_value_follows_reasoning_a_rewind_and_a_limit(default):
    def is_odd(number):
        assert number % 2
        return number

    assert default("What is 3 times 12?", int, think=True, max_reasoning_tokens=60) == 36
    rewound = default.generate("What is 2 + 2?", Annotated[int, AfterValidator(is_odd)])
    assert (rewound.attempts[0].text, rewound.value % 2) == ("4", 1)
    closed = default.generate("Tell me all about the sea.", str, max_tokens=3)
    assert (closed.finish_reason, closed.usage.completion_tokens) == ("length", 3)


@pytest.mark.parametrize("is_field", [False, True])
def test_a_rewind_can_take_back_a_minus(default, is_field):
    def is_positive(number):
        assert number > 0
        return number

    degrees = Annotated[int, AfterValidator(is_positive)]
    output = create_model("Weather", degrees=(degrees, ...)) if is_field else degrees
    result = default.generate("It is -7 degrees outside. What is the temperature?", output)
    assert "-7" in result.attempts[0].text
    assert "-" not in result.text


def test_a_choice_of_labels_that_may_be_null_is_still_a_choice(default):
    assert default("Is grass red or green?", {"type": ["string", "null"], "enum": ["red", "green"]}) == "green"
