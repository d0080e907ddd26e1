"""The parts of an evaluation, as plain data. Every share is from 0 to 1, or NaN if there is nothing to count."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True)
class Estimate:
    """A figure's `value` on the labelled documents, and its 95% interval on others like them, from `low` to `high`.

    The interval comes from resampling whole documents, and is never narrower than Wilson's for that many values.
    """

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class FieldScore:
    """How many values were `given`, how many were `labelled`, and how many were `right`. Nulls are not counted.

    In a comparison, `gain` is the `f1` less that of the first column, where it is `None`. Go by its interval: a gain
    can be sure even where the columns' own intervals overlap.
    """

    right: int
    given: int
    labelled: int
    precision: Estimate
    recall: Estimate
    f1: Estimate
    gain: Estimate | None


@dataclass(frozen=True)
class Excerpt:
    """The `words` that begin at the offset `start` of a document, with some text `before` and `after` them."""

    start: int
    before: str
    words: str
    after: str


@dataclass(frozen=True)
class Mistake:
    """A `value` that is not its `label`. Either is `None` where it is absent, and a number is a `Decimal`.

    `document` says where the labels stand. `passage` shows where the value was read, and `label_passage` where the text
    has the label. `error` says why the whole record failed, if it did.
    """

    document: str
    field: str
    value: str | Decimal | bool | None
    label: str | Decimal | bool | None
    confidence: float | None
    passage: Excerpt | None
    label_passage: Excerpt | None
    error: str | None


@dataclass(frozen=True)
class Cutoff:
    """This `share` of all values or records has a confidence of `threshold` or more, and had this `precision`."""

    threshold: float
    share: float
    precision: float


@dataclass(frozen=True)
class Acceptance:
    """How many of `total` values or records need no check, if the `target` share of those must be right.

    Accept what has a confidence of `threshold` or more. That is this `share` of all, and its precision is at least
    `lower_bound`, with 95% confidence. If the labels prove no threshold good enough, it is `None`, `share` is 0, and
    `lower_bound` is the highest target that they would prove. A proof takes at least `needed` right ones: 29 for a
    target of 0.9, and 149 for 0.98.

    `curve` has what was seen at up to 200 thresholds, with no allowance for luck.
    """

    target: float
    threshold: float | None
    share: float
    lower_bound: float
    total: int
    needed: int
    curve: tuple[Cutoff, ...]


@dataclass(frozen=True)
class ConfidenceBand:
    """The `count` values with a confidence from `low` to `high`: their mean `confidence`, and their `precision`."""

    low: float
    high: float
    count: int
    confidence: float
    precision: float


@dataclass(frozen=True)
class Scorecard:
    """How one model, set of options or earlier output did.

    `fields` has names such as `seller/city` and `lines/*/amount`. The most confident `mistakes` come first.
    `calibration_error` is the mean gap between confidence and precision over the `bands`. `failed` counts the records
    that had an error. `seconds_per_record` leaves out loading and `learning_seconds`, and is `None` for an output.
    """

    name: str
    overall: FieldScore
    fields: dict[str, FieldScore]
    accepted_values: Acceptance
    accepted_records: Acceptance
    calibration_error: float
    bands: tuple[ConfidenceBand, ...]
    failed: int
    seconds_per_record: float | None
    learning_seconds: float | None
    mistakes: tuple[Mistake, ...]
