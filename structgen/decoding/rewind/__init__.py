"""When validation refuses a value, takes a writer back to where it can write that value differently."""

from structgen.decoding.rewind.loosening import with_repeats
from structgen.decoding.rewind.rewinder import Rewinder

__all__ = ["Rewinder", "with_repeats"]
