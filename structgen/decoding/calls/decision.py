"""Whether a turn should call at all, and which tool. It is settled when the first call has its name."""

from __future__ import annotations

import math

import numpy as np

from structgen.chat.calls import Turn, Written
from structgen.decoding.calls.edits import TurnEditor
from structgen.decoding.calls.opinions import MOST_BIAS, Opinions
from structgen.decoding.calls.values import WrittenTurn
from structgen.decoding.job import Work
from structgen.decoding.writer import Writer
from structgen.masks import Matcher

# Log-odds. Small models call too readily, so a call must beat an answer by a margin. The wider one is for a call with
# a required value that the conversation does not state.
MARGIN, WIDE_MARGIN = 0.7, 2.5
_BEYOND_DOUBT = 4.0


def decide(turn: Turn, writer: Writer, call: Written, opinions: Opinions) -> Work[float]:
    """Puts the best tool in the call, and returns the log-odds that it should be called."""
    odds = odds_of_calling(turn, writer, call)
    name = yield from _best_tool(turn, writer, call, opinions)
    if odds < _BEYOND_DOUBT and (tool := opinions.tools.get(name)):
        odds += yield from opinions.on_fit(tool, writer.prompts[0] + [step.token for step in writer.steps])
    return odds


def odds_of_calling(turn: Turn, writer: Writer, call: Written) -> float:
    """At each token up to the name, the rivals that only an answer could have count against calling."""
    if not turn.may_answer:
        return math.inf
    written, matcher, chance = WrittenTurn(writer), Matcher(turn.only_calls, writer.state.vocabulary), 1.0
    for step in written.steps_within(0, written.name_of(call)[1]):
        if not matcher.allows(step.token):  # The model has first said what it is about to do.
            return math.inf
        chance *= 1 - sum(share for token, share in step.rivals if not matcher.allows(token))
        matcher.consume(step.token)
    return math.inf if chance >= 1 else math.log(max(chance, 1e-9) / (1 - chance))


def _best_tool(turn: Turn, writer: Writer, call: Written, opinions: Opinions) -> Work[str]:
    """Scores the tool against those that the model nearly named."""
    editor = TurnEditor(writer)
    start, end = editor.name_of(call)
    texts = {name: name.encode() + editor.closer(end) for name in turn.arguments}
    near = [
        (editor.data[: editor.offsets[index]] + writer.state.tokenizer.pieces[token])[start:]
        for index in range(editor.step_at(start), min(editor.step_at(end) + 1, len(editor.steps)))
        for token, share in editor.steps[index].rivals
        if math.log(share) > -MOST_BIAS
    ]
    shown = (name for name in texts if name in opinions.tools)
    rivals = [name for name in shown if any(it and texts[name].startswith(it[: len(texts[name])]) for it in near)]
    if len(names := list(dict.fromkeys([call.name, *rivals]))) == 1:
        return call.name
    head, tails = editor.spellings(start, [texts[name] for name in names])
    scores = yield from opinions.on_names(writer.prompts[0], head, tails)
    best = names[int(np.argmax(scores))]
    return best if editor.write(start, texts[best], math.exp(max(scores))) else call.name
