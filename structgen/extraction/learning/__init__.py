"""Learning from the user's labelled documents. No weight of the model changes.

A ranker for each field scores its possible values from the words around them and from the nearest examples. A blend
weighs that against the model's scores, and gives the probability that each value is right.

There are two stages because the model takes seconds to read an example. A ranker needs no model, so it is fitted to
hundreds. The blend has ten weights, which the few dozen examples that the model reads can fit. Rankers are linear or
kernel regressions, so that they are a few arrays and need no pickle.
"""

from structgen.extraction.learning.learned import Learned, examples_of

__all__ = ["Learned", "examples_of"]
