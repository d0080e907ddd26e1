"""One request's HTTP body, and how it gives way when a server will not take a part of it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from structgen.backends.openai.calls import OfferedTools
from structgen.backends.openai.connection import ServerConnection
from structgen.backends.openai.fields import Wanted, check_options, refusal, wanted_fields
from structgen.backends.openai.messages import estimate_prompt, raw_text, wire_messages
from structgen.backends.openai.rejections import Rejection
from structgen.backends.openai.sending import UNCONSTRAINED, Envelope, envelopes
from structgen.backends.openai.servers import Means, ServedModel
from structgen.chat.messages import Message, with_instructions
from structgen.constraints.grammar import Grammar, origin_of, program_of
from structgen.constraints.outputs import compile_output
from structgen.errors import InvalidOutputError, Option, UnsupportedError, json_pointer
from structgen.requests import Request
from structgen.requests.describing import describe

_LONGEST_ECHO = 4000  # characters of a refused reply that the model is shown again
_TOOL_FIELDS = {"tools", "tool_choice", "parallel_tool_calls"}
_OFTEN_UNKNOWN = ("usage", "logprobs")


@dataclass(frozen=True)
class RemoteModel:
    """All that requests to one model share. `failed` has the means that did not serve a grammar or a schema."""

    name: str
    connection: ServerConnection
    served: ServedModel
    first_means: Means | None
    retries: int
    failed: WeakKeyDictionary[object, set[Means]] = field(default_factory=WeakKeyDictionary)


class Asking:
    """Building one raises whatever is wrong with the request.

    Most servers let a constraint shut out every call. There, the model is first asked with the tools alone, and is
    `is_free` to answer. Only if it does, and wrongly, is it asked again under the constraint. Likewise, a model
    that fails to make a required call is asked for one as JSON, and then `writes_call`.
    """

    def __init__(self, remote: RemoteModel, request: Request) -> None:
        self._remote, self._request = remote, request
        settings, kind = request.settings, remote.served.kind
        check_options(settings, kind, remote.name)
        if program_of(request.grammar).names_tokens:
            raise UnsupportedError(f"{remote.name} cannot take a grammar that names tokens", option="output")
        self._raw = raw_text(request.prompt, remote.name) if settings.raw else None
        self._messages = [] if settings.raw else wire_messages(request.prompt, kind)
        self._feedback: list[Message] = []
        self.tools = OfferedTools(settings, kind)
        self.may_call = self.tools.may_call
        self.is_free = self.may_call and (settings.tool_choice.is_required or not kind.mixes)
        self.writes_call = False
        self._wanted: list[Wanted] = []
        self._failed: list[Means] = []
        self._suspects: list[str] = []
        self._guilty: str | None = None  # The suspect that was left out last, unless more has changed since.

    @property
    def envelope(self) -> Envelope:
        return UNCONSTRAINED if self.is_free else self._strongest

    @property
    def grammar(self) -> Grammar:
        return self._request.grammar

    def prompt_tokens(self) -> int:
        """An estimate, which needs no constraint to be exported."""
        return estimate_prompt(self._prompt("") | self.tools.fields(may_call=self.may_call))

    def body(self) -> dict[str, Any]:
        served, settings, envelope = self._remote.served, self._request.settings, self.envelope
        wanted = wanted_fields(settings, served, is_by_grammar=envelope.means == "grammar")
        self._wanted = [it for it in wanted if _is_firm(it) or it.option not in (*served.refused, *self._suspects)]
        # Unless the server enforces a schema, its words are all that the model has. JSON mode insists on "JSON".
        is_unsaid = envelope.means != "strict" or self._request.grammar.schema is None
        words = envelope.words if settings.describe and is_unsaid else "Answer with JSON." * (envelope.means == "json")
        is_enforced = envelope.means == "schema" and served.kind.name != "openai"
        body = {"model": served.id, **self._prompt("" if is_enforced else words), **envelope.fields}
        for it in self._wanted:
            body |= it.fields
        return body | self.tools.fields(may_call=self.may_call)

    def give_way(self, rejection: Rejection, body: dict[str, Any]) -> bool:
        """Changes what the server has refused, if there is another way to ask. An option of the user's raises."""
        served, backend = self._remote.served, self._remote.name
        options = {name: it for it in self._wanted for name in it.fields}
        blamed = rejection.blamed([*options, *self.envelope.fields, *(body.keys() & _TOOL_FIELDS)])
        if blamed == "max_tokens" and "max_completion_tokens" in rejection.message and self._raw is None:
            served.limit_field = "max_completion_tokens"
            return True
        if wanted := options.get(blamed or ""):
            is_moot = not _is_firm(wanted) and "unsupported_value" not in rejection.code
            if wanted.is_asked and not is_moot:
                raise refusal(backend, wanted.option, f": {rejection.message}")
            served.refused.add(wanted.option)
            return True
        if blamed in _TOOL_FIELDS or ("function" in rejection.message and rejection.is_about_constraint):
            if self.tools.relax():
                return True
            if self.may_call and self.envelope.fields:
                self.is_free = True
                return True
            if blamed:
                raise refusal(backend, blamed, f": {rejection.message}")
        if blamed or rejection.is_about_constraint:
            return self.weaken()
        return rejection.is_vague and served.kind.name == "openai" and (self._drop_suspect() or self.weaken())

    def _drop_suspect(self) -> bool:
        """Leaves out a field that small servers often lack, and that the user has not asked for."""
        suspect = next((it.option for it in self._wanted if it.option in _OFTEN_UNKNOWN and not it.is_asked), None)
        if suspect:
            self._suspects.append(suspect)
            self._guilty = suspect
        return bool(suspect)

    def weaken(self) -> bool:
        """Goes on to the next means, if there is one."""
        if self.is_free or (weaker := next(self._weaker, None)) is None:
            return False
        self._failed.append(self._strongest.means)
        self._strongest, self._guilty = weaker, None
        return True

    def remember(self) -> None:
        """Spares later requests what has failed, now that one has been served without it."""
        if self._guilty:
            self._remote.served.refused.add(self._guilty)
        for means in self._failed:
            self._remote.failed.setdefault(self._source(means), set()).add(means)

    def constrain(self) -> None:
        """The model has chosen to answer, so it is now held to the output."""
        self.is_free = self.may_call = False

    def constrain_to_call(self) -> None:
        grammar = compile_output(schema := self.tools.call_schema())
        self._request = replace(self._request, grammar=grammar, instructions=f"Call a tool. {describe(schema)}")
        self.constrain()
        self.writes_call, self._feedback = True, []

    def tell(self, reply: str, fault: InvalidOutputError) -> None:
        """Only the last fault is shown, so the prompt does not grow with each try."""
        if self._raw is None:
            place = f" at {json_pointer(fault.path)}" if fault.path else ""
            self._feedback = [
                {"role": "assistant", "content": reply[:_LONGEST_ECHO] or "(nothing)"},
                {"role": "user", "content": f"That is not valid{place}: {fault.reason}\nTry again, with no remarks."},
            ]

    def too_long(self, count: int) -> tuple[object, ...]:
        reason = f"the prompt has about {count:,} tokens, and {self._remote.name} is taken to have room for "
        return f"{reason}{self._remote.served.n_ctx:,}. Shorten it, or raise ", Option("n_ctx"), " if it has more."

    @cached_property
    def _weaker(self) -> Iterator[Envelope]:
        request, remote = self._request, self._remote
        every = envelopes(request.grammar, request.settings, remote.served.kind, remote.first_means)
        return (it for it in every if it.means not in remote.failed.get(self._source(it.means), ()))

    def _source(self, means: Means) -> object:
        """In extraction each text has a grammar of its own, and all have one schema."""
        return (means != "grammar" and origin_of(self._request.grammar)) or self._request.grammar

    @cached_property
    def _strongest(self) -> Envelope:
        return next(self._weaker)

    def _prompt(self, words: str) -> dict[str, Any]:
        if self._raw is not None:
            return {"prompt": self._raw}
        instructions = self._request.instructions or words
        messages = with_instructions(self._messages, instructions) if instructions else self._messages
        messages = [*messages, *self._feedback]
        if messages[-1]["role"] == "assistant" and self._remote.served.kind.name == "structgen":
            return {"messages": messages, "continue_final_message": False}  # To a `Model`, that turn is finished.
        return {"messages": messages}


def _is_firm(wanted: Wanted) -> bool:
    """A model that has never heard of reasoning does none, so to turn it off needs no field."""
    return wanted.is_asked and (wanted.option, wanted.fields) != ("think", {"reasoning_effort": "none"})
