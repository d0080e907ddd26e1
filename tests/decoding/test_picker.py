import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from structgen import Grammar, Sampling, Vocabulary
from structgen.decoding.mask import Mask
from structgen.decoding.picker import Picker
from structgen.requests.options import Settings

VOCABULARY = Vocabulary([*(b"%d" % number for number in range(9001)), b""], [9001])
# From a mask of a few tokens, through one that is spread thin, to one of all.
GRAMMARS = [Grammar.from_regex(pattern) for pattern in ("7|8", "[0-9]{2}", "[0-9]*7", "[0-4]*", "[0-8]*", "[0-9]*")]
CHAINS = st.sampled_from([{}, {"xtc_probability": 0.5}, {"samplers": "tmk"}, {"samplers": "kp"}])


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.sampled_from(GRAMMARS), st.sampled_from([0, 0.8, 50]), st.integers(0, 200), st.integers(0, 2**32), CHAINS)
def test_the_shortcuts_pick_what_a_fully_masked_row_gives(grammar, temperature, top_k, seed, chain):
    sampling = Sampling(temperature=temperature, top_k=top_k, seed=seed, **chain)
    logits = np.random.default_rng(seed).normal(0, 2, len(VOCABULARY)).round(1).astype(np.float32)
    mask, before = Mask(grammar, VOCABULARY), logits.copy()
    quick = Picker(Settings(sampling=sampling))
    full = Picker(Settings(sampling=sampling, logits_processors=(lambda ids, scores: scores,)))
    for _ in range(3):
        assert (token := quick.pick([logits], mask, tokens=[0])) == full.pick([logits], mask, tokens=[0])
        assert mask.allows(token)
    assert np.array_equal(logits, before)
