"""The pool's decisions, with handles that answer in a seeded order and need no Ray instance."""

import itertools
import random
from types import SimpleNamespace

import pytest
import ray

from structgen.documents.document import Document
from structgen.errors import GenerationError
from structgen.runs.actors import Death
from structgen.runs.outcomes import Outcome
from structgen.runs.pool import Pool


class Handle:
    """It dies if `dies(texts)`. One that `has_no_room` never answers."""

    def __init__(self, dies=lambda texts: False, has_no_room=False):
        self.dies, self.has_no_room = dies, has_no_room
        self.is_started, self.call, self.batches, self.deaths = False, None, [], 0

    def send(self, texts):
        assert not self.call
        assert self.is_started or not texts
        self.is_started, self.call = True, self
        self.batches.append(texts)

    def receive(self):
        self.call = None
        if self.dies(texts := self.batches[-1]):
            self.is_started, self.deaths = False, self.deaths + 1
            return Death("ran out of memory")
        return [Outcome(getattr(text, "text", text)) for text in texts]

    def stop(self):
        self.is_started, self.call = False, None


@pytest.fixture(autouse=True)
def without_ray(monkeypatch, tmp_path):
    chance = random.Random(0)

    def wait(calls, timeout, num_returns=1):
        assert timeout == 0 or not all(call.has_no_room for call in calls), "it would wait for ever"
        return [call for call in calls if not call.has_no_room and chance.random() < 0.5], []

    context = SimpleNamespace(get_temp_dir=lambda: tmp_path, get_session_name=str, get_job_id=str)
    monkeypatch.setattr(ray, "wait", wait)
    monkeypatch.setattr(ray, "get_runtime_context", lambda: context)


def values(handles, texts, batch_size=8):
    return [outcome.json for outcome in Pool(handles, batch_size).outcomes(texts)]


def numbers(count):
    return [str(number) for number in range(count)]


@pytest.mark.parametrize("seed", range(100))
def test_the_deadly_texts_fail_and_no_others(seed):
    chance = random.Random(seed)
    texts = numbers(chance.choice([1, 2, 9, 100]))
    deadly = set(chance.sample(texts, chance.randint(0, min(len(texts), 9))))
    calls, accidents = itertools.count(), chance.sample(range(20), 1)
    handles = [
        Handle(lambda texts: next(calls) in accidents or deadly & set(texts)) for _ in range(chance.randint(1, 4))
    ]
    assert values(handles, texts, chance.choice([1, 3, 64])) == [None if text in deadly else text for text in texts]
    assert sum(handle.deaths for handle in handles) <= 3 * len(deadly) + 2


def test_the_error_names_the_cause():
    [outcome] = Pool([Handle(lambda texts: "0" in texts)], 8).outcomes(["0"])
    assert outcome.error == "the record killed its worker on each of three tries: the worker ran out of memory"


def test_a_text_survives_two_accidents():
    tries = itertools.count()
    assert values([Handle(lambda texts: "0" in texts and next(tries) < 2)], ["0"]) == ["0"]


def test_a_deadly_sample_does_not_stop_a_run_that_has_harmless_texts():
    assert values([Handle(lambda texts: set(texts) - {"1", "2"})], numbers(3)) == [None, "1", "2"]


@pytest.mark.parametrize(
    ("dies", "message"),
    [(lambda texts: True, "while loading the model: it ran out of memory"), (bool, "should be harmless")],
)
@pytest.mark.parametrize("count", [1, 3])
def test_a_fault_of_no_text_stops_the_run_before_any_outcome(dies, message, count):
    with pytest.raises(GenerationError, match=message):
        next(Pool([Handle(dies) for _ in range(count)], 8).outcomes(numbers(100)))


def test_a_run_stops_if_only_the_sample_is_harmless():
    with pytest.raises(GenerationError, match="10 records have killed their workers, and none has given a value"):
        values([Handle(lambda texts: any(map(str.isdigit, texts)))], numbers(100))


def test_any_number_of_deadly_texts_may_follow_a_value():
    assert values([Handle(lambda texts: set(texts) - {"0"})], numbers(30)) == ["0"] + [None] * 29


def test_an_actor_that_finds_no_room_holds_nothing_up():
    assert values([Handle(), Handle(has_no_room=True)], numbers(100)) == numbers(100)


@pytest.mark.parametrize(("text", "most"), [("short", 32), (Document("long" * 2**17), 4)], ids=["short", "long"])
def test_texts_are_read_only_two_batches_ahead_for_each_actor(text, most):
    read, handles = itertools.count(), [Handle(), Handle()]
    next(Pool(handles, 8).outcomes(text for _ in read))
    assert next(read) == most
    assert {sent for handle in handles for batch in handle.batches for sent in batch} == {text}


def test_outcomes_come_while_slow_texts_are_read(monkeypatch):
    read, seconds = itertools.count(), itertools.count(step=0.06)
    monkeypatch.setattr("structgen.runs.pool.time", SimpleNamespace(monotonic=lambda: next(seconds)))
    assert next(Pool([Handle()], 64).outcomes(map(str, read))).json == "0"
    assert next(read) < 10


def test_an_error_of_the_input_follows_the_outcomes_before_it():
    def texts():
        yield from numbers(3)
        raise OSError("gone")

    outcomes = Pool([Handle()], 8).outcomes(texts())
    assert [outcome.json for outcome in itertools.islice(outcomes, 3)] == numbers(3)
    with pytest.raises(OSError, match=r"^gone$"):
        next(outcomes)
