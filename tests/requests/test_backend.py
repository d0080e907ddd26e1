"""All that stands on `Backend` works with one that has no tokens, no scores and no states."""

from concurrent.futures import Future

import pytest
from pydantic import BaseModel

from structgen import Activity, Agent, Chunk, Result, ToolCall, Usage
from structgen.errors import BatchError, UnsupportedError
from structgen.model import _attached
from structgen.requests import Backend
from structgen.server import create_app


def model_of(backend):
    return _attached(lambda: backend, "auto")


class Canned(Backend):
    name, n_ctx, n_parallel = "the canned backend", 100_000, 1

    def __init__(self, *replies):
        self.replies = iter(replies)

    def submit(self, request, on_chunk=None):
        reply, usage = next(self.replies), Usage(prompt_tokens=1, sampled_tokens=1, forced_tokens=0)
        if isinstance(reply, ToolCall):
            result = Result(value=None, text="", finish_reason="tool_calls", usage=usage, tool_calls=(reply,))
        else:
            result = Result(value=request.grammar.parse(reply), text=reply, finish_reason="stop", usage=usage)
        if on_chunk:
            on_chunk(Chunk(text=result.text, result=result))
        (future := Future()).set_result(result)
        return future

    def count_tokens(self, request):
        return len(str(request if isinstance(request, str) else request.prompt))

    def activity(self):
        return Activity(running=0, waiting=0, cached_tokens=0, decode_calls=0, decoded_tokens=0)

    def close(self):
        pass


class Person(BaseModel):
    name: str


def test_a_model_generates_streams_and_batches():
    model = model_of(Canned("1", "2", "3", "x"))
    assert (model("a", int), [chunk.text for chunk in model.stream("b", int)]) == (1, ["2"])
    with pytest.raises(BatchError) as caught:
        model.batch(["c", "d"], int)
    assert (caught.value.results[0].value, list(caught.value.errors)) == (3, [1])


def test_an_agent_runs():
    def double(n: int) -> int:
        return 2 * n

    result = Agent(model_of(Canned(ToolCall("1", "double", {"n": 4}), "8")), [double], int).run("Go.")
    assert (result.calls[0].value, result.value) == (8, 8)


def test_extraction_writes_a_whole_record():
    record = model_of(Canned('{"name": "Ada"}')).extract("Dear Ada,", Person, verbatim=True)
    assert (record.value, record.spans) == (Person(name="Ada"), {"/name": (5, 8)})


@pytest.mark.parametrize(
    ("use", "lack"),
    [
        (lambda model: model.choose("a", ["b"]), "score"),
        (lambda model: model.tokenize("a"), "show its tokens"),
        (lambda model: model.vocabulary, "show its tokens"),
        (create_app, "show its tokens"),
        (lambda model: model.save_state("a"), "save"),
        (lambda model: model.clear_cache(), "save, restore or clear"),
    ],
)
def test_what_it_cannot_do_is_refused_by_its_name(use, lack):
    with pytest.raises(UnsupportedError, match=f"the canned backend cannot {lack}"):
        use(model_of(Canned()))
