"""Numbers, dates and other typed values are found and parsed by code. The model only chooses among them.

| Python | JSON Schema | Is read from |
|---|---|---|
| `str` | `string` | any run of whole words that meets the field's constraints, up to 400 characters |
| `int`, `float`, `Decimal` | `integer`, `number` | `1,321.45`, `1.321,45`, `(45.00)`, `12%`, `$1.5 million`, `ten` |
| `date` | `format: date` | `23/03/26`, `23rd day of March, 2026`, `23. März 2026`, `2026年3月23日`, `tomorrow` |
| `time`, `datetime` | `format: time`, `date-time` | `14:05`, `2pm EST`, `14h30`, `noon`, `3 March 2026 at 2pm` |
| `timedelta` | `format: duration` | `1h 30m`, `thirty (30) days`, `half an hour`. A month is 30 days |
| a `Literal` of ISO 4217 codes | such an `enum`, or `format: currency` | `£`, `EUR`, `US$`, `euros` |
| `EmailStr`, `HttpUrl` | `format: email`, `uri`, `phone` | addresses and numbers as people write them |
| `bool`, `Literal`, `Enum` | `boolean`, `enum` | no words: the model judges the text |

- In a string, each run of white space becomes one space, and a word that a line break hyphenated is joined.
- A string with a pattern is parsed if its name says so: `currency` with `^[A-Z]{3}$` turns `£` into `GBP`.
- To say what a label means, use `oneOf` with a `const` and a `description` for each. A list has each label once.
- If a schema's title ends in `Invoice`, `Receipt` or `Bill`, another kind of document, such as a letter, gives nulls.
- An item of a list takes its fields from its own row or lines. One that lacks a required field is left out.
- A field whose name has the word `address` takes all the lines of a postal address.
- If nothing settles `03/04/2026` or `1.234`, the confidence is at most 0.7. A year of two digits is from 1969 to 2068.
- JSON Schema's `time` and `date-time` need an offset. If the text has none, it is UTC and the confidence at most 0.5.
- Fractions, Roman numerals, a month without a day and business days are not parsed. Ask for a string.
"""

from structgen.candidates.conventions import check_locale
from structgen.candidates.finder import Finder
from structgen.candidates.reading import Kind, Reading

__all__ = ["Finder", "Kind", "Reading", "check_locale"]
