"""A program written against a release keeps working. released.txt holds what its docs showed, and only ever grows."""

import importlib

import pytest

import structgen
from scripts import interface, public


@pytest.fixture(scope="module")
def facts():
    return interface.facts()


def test_all_that_was_released_still_holds(facts):
    assert sorted(interface.released() - facts) == []


def test_all_that_is_public_is_on_record(facts):
    assert sorted(facts - interface.released()) == [], "If these are meant to be public for good, run `make api`."


@pytest.mark.parametrize("module", public.MODULES)
def test_each_name_in_the_source_can_be_imported(module):
    loaded = importlib.import_module(module)
    assert [name for name in public.exports(module) if not hasattr(loaded, name)] == []


def test_a_star_import_gives_the_recorded_names():
    assert set(structgen.__all__) == {"errors", *public.exports("structgen")}
