"""An agent on a scripted model, which is told what to write at each step."""

import asyncio

import pytest

from structgen import ToolCall
from structgen.agent import Agent, StepStarted
from structgen.chat.calls import FORMATS
from tests.integration.decoding.conftest import load_tiny, script, scripted  # noqa: F401  # They are fixtures.


@pytest.fixture(scope="session")
def tiny(load_tiny):  # noqa: F811
    return load_tiny(n_ctx=4096)


def calls(*pairs):
    """A turn that makes the calls, each a name and its arguments."""
    return FORMATS["hermes"].write([ToolCall("", name, arguments) for name, arguments in pairs])


class Stage:
    def __init__(self, script, is_async):  # noqa: F811
        self.model, self.script, self.is_async = script, script, is_async
        self.events = []

    def agent(self, tools, **options):
        return Agent(self.model, tools, **{"tool_format": "hermes", "draft": False} | options)

    def watcher(self, turns, also=None):
        def watch(event):
            self.events.append(event)
            if isinstance(event, StepStarted):
                turn = turns[event.number - 1]
                self.script.wants(*[turn] if isinstance(turn, str) else turn)
            return also and also(event)

        return watch

    def run(self, agent, *turns, prompt="Go.", transcript=None, on_event=None):
        """The model writes one of `turns` at each step. A turn may be a list of texts, in order of preference."""
        arguments = {"transcript": transcript, "on_event": self.watcher(turns, on_event)}
        return asyncio.run(agent.arun(prompt, **arguments)) if self.is_async else agent.run(prompt, **arguments)


@pytest.fixture
def stage(script):  # noqa: F811
    return Stage(script, is_async=False)


@pytest.fixture(params=["run", "arun"])
def either(request, script):  # noqa: F811
    return Stage(script, is_async=request.param == "arun")
