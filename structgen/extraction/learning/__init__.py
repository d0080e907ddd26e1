"""Learning from the user's labelled documents. No weight of the model changes.

A ranker for each field scores its possible values from the words around them and from the nearest examples. A blend
weighs that against the model's scores, and gives the probability that each value is right.
"""

from structgen.extraction.learning.learned import Learned, examples_of

__all__ = ["Learned", "examples_of"]
