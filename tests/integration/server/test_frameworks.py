"""Each client library finishes a streamed tool loop with a typed result, on the default model and its own defaults."""

import json

import pytest
from pydantic import BaseModel

import structgen
from tests.integration.server.clients import serving

QUESTION = "What is the temperature in Lima?"
MOST_TURNS = 4


class Reading(BaseModel):
    """The temperature in a city."""

    city: str
    celsius: int


@pytest.fixture(scope="module")
def url():
    with structgen.Model() as model, serving(model) as url:
        yield url


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    for name in "LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2":
        monkeypatch.setenv(name, "false")


@pytest.fixture
def asked():
    return []


@pytest.fixture
def get_temperature(asked):
    def get_temperature(city: str) -> str:
        """Get the current temperature in a city."""
        asked.append(city)
        return "23 degrees Celsius"

    return get_temperature


def openai_chat(url, get_temperature):
    import openai

    class Place(BaseModel):
        city: str

    tool = openai.pydantic_function_tool(Place, name="get_temperature", description=get_temperature.__doc__)
    messages = [{"role": "user", "content": QUESTION}]
    with openai.OpenAI(base_url=f"{url}/v1", api_key="none") as client:
        for _ in range(MOST_TURNS):
            with client.chat.completions.stream(
                model="m", messages=messages, tools=[tool], response_format=Reading
            ) as s:
                message = s.get_final_completion().choices[0].message
            if not message.tool_calls:
                break
            messages.append(message)
            for call in message.tool_calls:
                content = get_temperature(call.function.parsed_arguments.city)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": content})
    return message.parsed


def openai_responses(url, get_temperature):
    import openai

    tool = {"type": "function", **structgen.Tool.of(get_temperature).definition["function"]}
    items = [{"role": "user", "content": QUESTION}]
    with openai.OpenAI(base_url=f"{url}/v1", api_key="none") as client:
        for _ in range(MOST_TURNS):
            with client.responses.stream(model="m", input=items, tools=[tool], text_format=Reading) as stream:
                response = stream.get_final_response()
            if not (calls := [item for item in response.output if item.type == "function_call"]):
                break
            items += response.output
            for call in calls:
                output = get_temperature(**json.loads(call.arguments))
                items.append({"type": "function_call_output", "call_id": call.call_id, "output": output})
    return response.output_parsed


def anthropic_runner(url, get_temperature):
    import anthropic

    with anthropic.Anthropic(base_url=url, api_key="none") as client:
        runner = client.beta.messages.tool_runner(
            model="m",
            max_tokens=200,
            messages=[{"role": "user", "content": QUESTION}],
            tools=[anthropic.beta_tool(get_temperature)],
            output_format=Reading,
            stream=True,
            max_iterations=MOST_TURNS,
        )
        return runner.until_done().parsed_output


def pydantic_ai_on(model, get_temperature):
    from pydantic_ai import Agent, UsageLimits

    agent = Agent(model, tools=[get_temperature], output_type=Reading)
    return agent.run_stream_sync(QUESTION, usage_limits=UsageLimits(request_limit=MOST_TURNS)).get_output()


def pydantic_ai_openai(url, get_temperature):
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(base_url=f"{url}/v1", api_key="none")
    return pydantic_ai_on(OpenAIChatModel("m", provider=provider), get_temperature)


def pydantic_ai_anthropic(url, get_temperature):
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    provider = AnthropicProvider(base_url=url, api_key="none")
    return pydantic_ai_on(AnthropicModel("m", provider=provider), get_temperature)


def langchain_agent(url, get_temperature):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="m", base_url=f"{url}/v1", api_key="none")
    agent = create_agent(model, [get_temperature], response_format=Reading)
    question, config = {"messages": [{"role": "user", "content": QUESTION}]}, {"recursion_limit": 2 * MOST_TURNS}
    events = list(agent.stream(question, config, stream_mode=["messages", "values"]))
    assert sum(mode == "messages" for mode, _ in events) > 2 * MOST_TURNS  # The model's replies came in pieces.
    return events[-1][1]["structured_response"]


LOOPS = [openai_chat, openai_responses, anthropic_runner, pydantic_ai_openai, pydantic_ai_anthropic, langchain_agent]


@pytest.mark.parametrize("loop", LOOPS)
def test_a_streamed_tool_loop_ends_with_a_typed_result(url, get_temperature, asked, loop):
    assert (loop(url, get_temperature), set(asked)) == (Reading(city="Lima", celsius=23), {"Lima"})
