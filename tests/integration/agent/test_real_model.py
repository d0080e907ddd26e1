from pydantic import BaseModel

from structgen.agent import Agent
from tests.agent.servers import warehouse


class Stock(BaseModel):
    count: int


def test_a_real_model_reads_a_real_servers_answer_into_a_type(model):
    with warehouse(env={"STOCK": "583"}) as server:
        agent = Agent(model, server.tools()[:1], output=Stock, tool_choice="required", max_steps=2, max_tokens=80)
        result = agent.run("How many bolts are in stock?")
    assert result.calls[0].content == "There are 583 in stock."
    assert result.value == Stock(count=583)
    first, second = (step.usage for step in result.steps)
    assert second.cached_tokens > first.prompt_tokens
