import datetime
import json
import tomllib
from pathlib import Path

import jsonschema
import pytest

from structgen.constraints import bundled
from structgen.constraints.grammar import Grammar
from structgen.errors import OptionError

ROOT = Path(__file__).parents[2]
SAMPLES = {
    path.name.removesuffix(".samples.toml"): tomllib.loads(path.read_text(encoding="utf-8"))
    for folder in ("grammars", "schemas")
    for path in (ROOT / folder).glob("*.samples.toml")
}
SCHEMAS = [name for name in bundled.names() if bundled.load(name)[0] == "schema"]


def test_everything_bundled_has_samples():
    assert sorted(SAMPLES) == bundled.names()


@pytest.mark.parametrize("name", SAMPLES)
def test_each_accepts_and_rejects_its_samples(name):
    grammar, samples = Grammar.builtin(name), SAMPLES[name]
    assert [text for text in samples["accepts"] + samples["rejects"] if grammar.matches(text)] == samples["accepts"]


@pytest.mark.parametrize("name", SCHEMAS)
def test_jsonschema_agrees_with_a_schemas_samples(name):
    schema, samples = json.loads(bundled.load(name)[1]), SAMPLES[name]
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema, format_checker=jsonschema.FormatChecker())
    valid = [text for text in samples["accepts"] + samples["rejects"] if validator.is_valid(json.loads(text))]
    assert valid == samples["accepts"]


def test_iso_date_knows_the_calendar():
    def exists(year, month, day):
        try:
            return bool(datetime.date(year, month, day))
        except ValueError:
            return False

    grammar = Grammar.builtin("iso-date")
    days = [(year, 2, 29) for year in range(10_000)] + [(2023, month, day) for month in range(14) for day in range(33)]
    assert [day for day in days if grammar.matches("{:04}-{:02}-{:02}".format(*day)) != exists(*day)] == []


@pytest.mark.parametrize("name", ["jsn", "../pyproject", "json.samples", ["json"]])
def test_an_unknown_name_lists_the_known_ones(name):
    with pytest.raises(OptionError, match="arithmetic, calendar-event"):
        bundled.load(name)
