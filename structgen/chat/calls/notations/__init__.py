"""The ways in which formats spell a call's arguments. Each gives their grammar, reads them as JSON, and writes them."""

from structgen.chat.calls.notations.gemma import Gemma
from structgen.chat.calls.notations.notation import Arguments, Notation, Piece, Pieces, TurnText
from structgen.chat.calls.notations.plain import Json
from structgen.chat.calls.notations.tagged import Tagged

__all__ = ["Arguments", "Gemma", "Json", "Notation", "Piece", "Pieces", "Tagged", "TurnText"]
