"""OpenAI's Responses, without the server's memory: each request carries its whole conversation."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

from structgen.chat.reasoning import Effort
from structgen.masks import Tokenizer
from structgen.requests import Chunk, Options
from structgen.sampling import Sampling
from structgen.server import shapes
from structgen.server.bodies import Body, Items, checked, read
from structgen.server.constraints import Constraint, ResponseFormat
from structgen.server.events import Event, event_stream
from structgen.server.failures import Failure
from structgen.server.generations import Generations
from structgen.server.prompts import Conversation
from structgen.server.routes.response_items import ResponseBuilder
from structgen.server.service import service_of

router = APIRouter()


class _Part(Body):
    type: Literal["input_text", "output_text", "reasoning_text", "text"]
    text: str


class _Refusal(Body):
    type: Literal["refusal"]
    text: str = Field(alias="refusal")


class _Item(Body):
    type: Literal["message", "function_call", "function_call_output", "reasoning"] = "message"


class _Message(Body):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | Items[_Part | _Refusal]


class _Call(Body):
    call_id: str
    name: str
    arguments: str


class _CallOutput(Body):
    call_id: str | None = None
    output: str | Items[_Part]


class _Thought(Body):
    content: Items[_Part] = Field(default_factory=list)


class _Text(Body, extra="forbid"):
    verbosity: str | None = None
    format: ResponseFormat = Field(default_factory=lambda: ResponseFormat.model_validate({"type": "text"}))
    """The constraint, as in `response_format`."""


class _Reasoning(Body):
    effort: Effort | None = None
    """As `reasoning_effort`."""
    # The chat template decides which earlier thoughts the model sees, and there is one way to reason.
    context: Literal["auto"] = "auto"
    mode: Literal["standard"] = "standard"
    experimental: dict[str, Any] = Field(default_factory=dict, max_length=0)


class _ResponsesBody(Conversation):
    prompt_field = "input"

    input: str | Items[dict[str, Any]]
    """A user's message, or a list of messages, function calls, their outputs and reasoning."""
    instructions: str | None = None
    """The system message."""
    text: _Text = Field(default_factory=_Text)
    """The form of the answer. `verbosity` is ignored."""
    reasoning: _Reasoning = Field(default_factory=_Reasoning)
    """How the model reasons. `summary` is ignored."""
    include: Items[str] = Field(default_factory=list)
    """`message.output_text.logprobs` reports each token's probability. The rest is ignored."""
    metadata: dict[str, Any] = Field(default_factory=dict)
    """The reply repeats it."""
    n: int = Field(1, ge=1, le=1)
    """A response has one answer."""
    reasoning_format: Literal["auto", "deepseek"] = "auto"
    """Reasoning always comes in items of its own."""
    max_tool_calls: int | None = Field(None, ge=0)
    """Calls beyond this number are left out of the reply."""

    @property
    def wants_logprobs(self) -> bool:
        return "message.output_text.logprobs" in self.include or bool(self.top_logprobs)

    @property
    def effort(self) -> Effort | None:
        return self.reasoning.effort or self.reasoning_effort

    def options(self, tokenizer: Tokenizer, defaults: Sampling) -> Options:
        """The masks keep a limit of no call or of one. Calls beyond a higher limit are left out of the reply."""
        options = super().options(tokenizer, defaults)
        if self.max_tool_calls == 0:
            if self.tool_choice not in ("auto", "none"):
                raise Failure('is 0, so tool_choice must be "auto" or "none"', param="max_tool_calls")
            options["tool_choice"] = "none"
        return options | {"parallel_tool_calls": False} if self.max_tool_calls == 1 else options

    def _constraints(self) -> list[Constraint | None]:
        return [self.text.format.constraint("text.format"), *super()._constraints()]

    def conversation(self) -> list[dict[str, Any]]:
        messages = [{"role": "system", "content": self.instructions}] if self.instructions else []
        items = [{"role": "user", "content": self.input}] if isinstance(self.input, str) else self.input
        for index, item in enumerate(items):
            _add(messages, item, f"input[{index}]")
        return messages


def _add(messages: list[dict[str, Any]], item: dict[str, Any], place: str) -> None:
    """Reasoning, text and calls are items of their own here, and parts of one assistant turn to a chat template."""
    is_in_turn = bool(messages) and messages[-1]["role"] == "assistant"
    match checked(item, _Item, place).type:
        case "message":
            message = checked(item, _Message, place)
            if message.role == "assistant" and is_in_turn and not messages[-1]["content"]:
                messages[-1]["content"] = _joined(message.content)
            else:
                messages.append({"role": message.role, "content": _joined(message.content)})
        case "function_call":
            call = checked(item, _Call, place)
            if not is_in_turn:
                messages.append({"role": "assistant", "content": ""})
            function = {"name": call.name, "arguments": call.arguments}
            calls = messages[-1].setdefault("tool_calls", [])
            calls.append({"id": call.call_id, "type": "function", "function": function})
        case "function_call_output":
            output = checked(item, _CallOutput, place)
            messages.append({"role": "tool", "tool_call_id": output.call_id, "content": _joined(output.output)})
        case "reasoning":
            if thought := _joined(checked(item, _Thought, place).content):
                messages.append({"role": "assistant", "content": "", "reasoning_content": thought})


def _joined(content: str | Sequence[_Part | _Refusal]) -> str:
    return content if isinstance(content, str) else "\n".join(part.text for part in content)


@router.post("/v1/responses")
async def responses(request: Request) -> Response:
    """OpenAI's Responses. The server stores nothing, so send earlier output items back in `input`."""
    body, service = await read(request, _ResponsesBody), service_of(request)
    if "prompt" in (body.model_extra or {}):
        raise Failure("this server stores no prompts", param="prompt", code="unsupported_parameter")
    generations = Generations(request, body)

    def builder() -> ResponseBuilder:
        sampling = generations.options["sampling"]
        assert sampling
        echoed = {"instructions", "max_output_tokens", "metadata", "parallel_tool_calls", "tool_choice", "tools"}
        echoed |= {"max_tool_calls", "truncation"}
        settings = {"model": service.name, "temperature": sampling.temperature, "top_p": sampling.top_p}
        settings["text"] = body.text.model_dump(by_alias=True, exclude_none=True)  # LangChain parses by this.
        return ResponseBuilder(body.model_dump(include=echoed) | settings, service.tokenizer, body.max_tool_calls)

    if body.stream:
        chunks = await generations.chunks()
        return await event_stream(request, _events(builder(), chunks))
    (result,) = await generations.results()
    return await shapes.reply(lambda: builder().whole(result))


async def _events(builder: ResponseBuilder, chunks: AsyncIterator[tuple[int, Chunk[Any]]]) -> AsyncIterator[Event]:
    for event in builder.begin():
        yield event
    try:
        async for _, chunk in chunks:
            for event in builder.add(chunk):
                yield event
    except Exception as error:
        for event in builder.fail(Failure.of(error)):
            yield event
