"""Keeps the fuzz targets working. `make fuzz` runs them on inputs that grow from these seeds."""

import importlib
from pathlib import Path

import pytest

TARGETS = sorted(path.stem for path in (Path(__file__).parent.parent / "fuzz" / "targets").glob("[!_]*.py"))


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_passes_on_its_seeds_and_on_no_input(name):
    target = importlib.import_module(f"fuzz.targets.{name}")
    assert target.SEEDS
    for seed in [*target.SEEDS, b""]:
        target.check(seed)
