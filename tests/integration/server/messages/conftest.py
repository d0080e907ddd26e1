import anthropic
import pytest

ASK = {"model": "m", "max_tokens": 200, "messages": [{"role": "user", "content": "a"}]}
COLOUR = {"type": "object", "properties": {"colour": {"type": "string"}}, "required": ["colour"]}
PAINT = {"name": "paint", "input_schema": COLOUR}
USE = {"type": "tool_use", "id": "one", "name": "paint", "input": {"colour": "red"}}
RESULT = {"type": "tool_result", "tool_use_id": "one", "content": "painted"}
MESSAGES = "/v1/messages"


def anthropic_client(url, api_key="none"):
    # The private option makes the client check every reply against its own types.
    return anthropic.Anthropic(base_url=url, api_key=api_key, max_retries=0, _strict_response_validation=True)


@pytest.fixture
def client(http):
    with anthropic_client(http.url) as opened:
        yield opened


def turns(*contents):
    """Messages of the user and the assistant in turn."""
    return [{"role": ("user", "assistant")[index % 2], "content": it} for index, it in enumerate(contents)]
