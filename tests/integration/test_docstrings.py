"""Each public function's docstring names its arguments and has an example, which runs."""

import asyncio
import doctest
import importlib
import re

import numpy as np
import pytest
from pydantic import BaseModel, Field

import structgen
from scripts import public
from structgen.integrations.transformers import LogitsProcessor
from tests.cli.running import in_scratch_folder, write  # noqa: F401
from tests.documents.pdf_files import pdf, placed


class Person(BaseModel):
    name: str = Field(max_length=20)
    age: int


def functions():
    """Each with the docstring that describes it, which for a constructor is its class's."""
    found = {}
    for member in (member for module in public.MODULES for member in public.exports(module).values()):
        if member.is_function:
            found[member.path] = member, member.docstring
        elif member.is_class:
            if constructor := public.constructor(member):
                found[member.path] = constructor, member.docstring
            for name, method in public.members(member).items():
                if method.is_function and (name == "__call__" or not name.startswith("_")):
                    found[method.path] = method, method.docstring
    return found


FUNCTIONS = functions()


@pytest.mark.parametrize("path", FUNCTIONS)
def test_a_docstring_names_each_argument(path):
    function, docstring = FUNCTIONS[path]
    words = re.findall(r"\w+", " ".join(re.findall(r"`[^`]*`", docstring.value.partition(">>>")[0])))
    assert [parameter.name for parameter in public.parameters(function) if parameter.name not in words] == []


@pytest.mark.parametrize("path", FUNCTIONS)
def test_a_docstrings_example_runs(path, model, pretrained):
    names = {"asyncio": asyncio, "np": np, "re": re, "structgen": structgen, "model": model, "Person": Person}
    names["weights"], names["tokenizer"] = pretrained
    names |= {name: getattr(structgen, name) for name in structgen.__all__}
    for module in public.MODULES[2:]:
        if path in {member.path for member in public.exports(module).values()} or path.startswith(module):
            names |= {name: getattr(importlib.import_module(module), name) for name in public.exports(module)}
    if path.startswith("structgen.integrations.processing"):  # What the processors of several engines share.
        names["LogitsProcessor"] = LogitsProcessor
    write({"invoice.pdf": pdf(placed(["Invoice for Ada, 36"], ["Total", "12.50"]))})
    example = doctest.DocTestParser().get_doctest(FUNCTIONS[path][1].value, names, path, None, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert (outcome.failed, bool(example.examples)) == (0, True)
