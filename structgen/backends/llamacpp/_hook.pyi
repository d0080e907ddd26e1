"""The callback that llama.cpp shows each node of a graph to, built from `native/`."""

from collections.abc import Sequence

TENSOR_BYTES: int  # the size that it takes a `ggml_tensor` to have
CALLBACK: int  # the address of the function, whose argument is a hook's `address`

class Hook:
    """Serves one context, and must outlive it."""

    def __init__(self, ops: Sequence[int], traits: int, threads: int, /) -> None:
        """`ops` are ggml's numbers for `hook._OPS`, and `traits` is the address of `ggml_get_type_traits_cpu`."""

    def expect(self, rows: Sequence[Sequence[int] | None], /) -> None:
        """The tokens that each row of the next call is read for, or `None` for all. No rows leave the call as it is."""

    @property
    def address(self) -> int: ...
    @property
    def attention_nodes(self) -> int:
        """How many it has taken over."""

    @property
    def narrowed_rows(self) -> int:
        """How many it has computed for their candidates alone."""
