"""A structural tag whose markers are control tokens of a real model."""

from structgen import Sampling
from tests.constraints.tags.building import INTEGER, compiled, tag, triggered

MARKER = "<jupyter_code>"


def test_a_control_token_opens_a_tag_and_is_written_by_its_name(model):
    (control,) = model.tokenize(MARKER, parse_special=True)
    assert model.vocabulary.pieces[control] == b""
    grammar = compiled(triggered([MARKER], tag(f"{MARKER}n=", INTEGER, ";"), stop_after_first=True))
    sampling = Sampling(seed=0, logit_bias={control: 100})
    result = model.generate("Say a number.", grammar, sampling=sampling, max_tokens=30, logprobs=0)
    assert result.logprobs[0].token == control
    assert result.value.startswith(f"{MARKER}n=")
    assert grammar.matches(result.value)
