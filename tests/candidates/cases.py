"""A short way to state what a text holds."""

from structgen.candidates import Finder


def found(kind, text, **options):
    """Each candidate as its words and its value, which is a string so that a number's scale counts."""
    return [(text[slice(*each.span)], str(each.value)) for each in Finder(text, **options).find(kind)]


def values(kind, text, **options):
    return [value for _, value in found(kind, text, **options)]


def readings(kind, text, words, **options):
    """The values of the span that holds `words`, the likeliest first."""
    return [value for written, value in found(kind, text, **options) if written == words]
